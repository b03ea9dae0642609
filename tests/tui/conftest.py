import json

import pytest

from recall_tui.store.samples import scratch_copy
from recall_tui.store.settings import user_file
from tests.support.driver import no_delays  # noqa: F401


@pytest.fixture(autouse=True)
def anyio_backend():
    return "asyncio"


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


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
