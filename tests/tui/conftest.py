import json

import pytest

from recall_tui.store.samples import scratch_copy
from recall_tui.store.settings import user_file
from recall_tui.tui import figures
from recall_tui.tui.dialogs import editor, questions, search
from recall_tui.tui.timeline import watcher
from recall_tui.tui.widgets import detail, status


@pytest.fixture(autouse=True)
def anyio_backend():
    return "asyncio"


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def no_delays(monkeypatch):
    """The TUI waits for a held key or for typing to pause. A test's keys come one at a time."""
    for module in (editor, questions, search):
        monkeypatch.setattr(module, "TYPING_SECONDS", 0)
    for module in (detail, status):
        monkeypatch.setattr(module, "_DELAY_SECONDS", 0)
    monkeypatch.setattr(figures, "_REST", 0)
    monkeypatch.setattr(watcher, "POLL_SECONDS", 0.05)


@pytest.fixture
def debugging(tmp_path):
    return scratch_copy("debugging", tmp_path)


@pytest.fixture
def long(tmp_path):
    return scratch_copy("long", tmp_path)


@pytest.fixture
def configure():
    def write(**settings):
        user_file().parent.mkdir(parents=True, exist_ok=True)
        user_file().write_text(json.dumps(settings))

    return write
