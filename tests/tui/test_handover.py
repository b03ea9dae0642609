"""Continuing a task in another agent."""

import json

import pytest

from recall_tui.session import handoff
from recall_tui.store.home import Home
from tests.support.driver import opened
from tests.support.hosts_in_miniature import Pi

pytestmark = pytest.mark.anyio


@pytest.fixture
def path(tmp_path):
    host = Pi(tmp_path / "a.jsonl").turn(ask="Move the walrus to the new pool").turns(9)
    folder = json.dumps(str(tmp_path)).encode()
    host.path.write_bytes(host.path.read_bytes().replace(b'"/app"', folder))
    return host.path


def install(monkeypatch, *programs):
    monkeypatch.setattr(handoff, "which", lambda program: program in programs)


@pytest.mark.parametrize("size", [(80, 24), (200, 50)])
async def test_the_handover_is_shown_before_an_agent_is_started(path, monkeypatch, size):
    install(monkeypatch, "codex")
    async with opened(path, size) as me:
        await me.press("greater_than_sign")
        await me.sees("You are taking over")
        assert "tokens, in place of" in me.screen and "start Codex" in me.screen
        await me.press("enter")
    words = ("handoff", str(path), "--to", "codex", "--writer", "digest")
    assert me.app.return_value.command[-6:] == words


async def test_with_no_agent_installed_it_can_be_read_and_saved(path, monkeypatch):
    install(monkeypatch)
    before = path.read_bytes()
    async with opened(path) as me:
        await me.press("greater_than_sign")
        assert "none is on the PATH" in me.screen
        await me.press(*["pagedown"] * 12)
        await me.sees("given a `query`")
        await me.press("enter")
        (file,) = Home.locate().root.glob("handoffs/*/handoff.md")
        assert str(file) in me.controller.status.text
    assert "Move the walrus" in file.read_text() and path.read_bytes() == before


async def test_no_agent_is_offered_if_the_folder_is_gone(tmp_path, monkeypatch):
    install(monkeypatch, "codex")
    gone = Pi(tmp_path / "a.jsonl").turn().path
    gone.write_bytes(gone.read_bytes().replace(b'"/app"', b'"/no/more"'))
    async with opened(gone) as me:
        await me.press("greater_than_sign")
        assert "/no/more is gone" in me.screen and "start Codex" not in me.screen
