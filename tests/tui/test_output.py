import subprocess
import sys

import pytest

from recall_tui import RecallError, open_session
from tests.support import fake_pi
from tests.support.driver import ROOT, opened

pytestmark = pytest.mark.anyio


@pytest.fixture
def with_a_discard(debugging):
    open_session(debugging).discard("m3")
    return debugging


async def test_the_review_says_which_prompts_the_host_will_lose(debugging):
    open_session(debugging).compress("m1..m9")
    async with opened(debugging) as me:
        await me.press("w")
        assert "pi cannot go back to" in me.screen


async def test_write_shows_a_review_and_then_the_resume_command(with_a_discard):
    original = with_a_discard.read_bytes()
    async with opened(with_a_discard) as me:
        await me.press("w")
        assert "bash output (failed)" in me.screen
        await me.press("escape")
        assert with_a_discard.read_bytes() == original
        await me.press("w", "enter")
        assert b"[RCL:o:" in with_a_discard.read_bytes()
        assert "pi --session" in me.screen
        await me.press("y")
        assert me.app.clipboard == me.session.resume_command()
        await me.press("u", "w", "enter", "enter")
        assert me.app.return_value.text == me.session.resume_command()
        assert not me.app.return_value.run
    assert with_a_discard.read_bytes() == original


async def test_a_live_session_is_refused_and_a_copy_offered(with_a_discard, tmp_path):
    async with opened(with_a_discard) as me:
        fake_pi.say(with_a_discard, "still here")
        await me.sees("still here")
        grown = with_a_discard.read_bytes()
        await me.press("w", "enter")
        assert "the session is live" in me.screen
        await me.press("c", "enter")
    assert with_a_discard.read_bytes() == grown
    assert b"[RCL:o:" in (tmp_path / "debugging.pruned.jsonl").read_bytes()


async def test_neither_a_copy_nor_an_export_replaces_a_file(with_a_discard, tmp_path):
    (tmp_path / "mine").write_text("precious")
    async with opened(with_a_discard) as me:
        await me.answer("W", "mine")
        assert "mine exists" in me.screen
        await me.press("escape")
        await me.answer("W", with_a_discard.name)
        assert "the session's own file" in me.screen
        await me.press("escape")
        await me.press("X")
        await me.answer("c", "mine")
        assert "mine exists" in me.screen
    assert (tmp_path / "mine").read_text() == "precious"


async def test_export_writes_the_context_or_the_history(with_a_discard, tmp_path):
    async with opened(with_a_discard) as me:
        await me.press("X", "c", "enter", "X")
        await me.answer("h", "all.html")
    assert "[RCL:o:" in (tmp_path / "debugging.md").read_text()
    assert "<html" in (tmp_path / "all.html").read_text()


async def test_a_file_that_is_no_session_ends_the_app_with_the_reason(tmp_path):
    (tmp_path / "empty").touch()
    async with opened(tmp_path / "empty") as me:
        assert isinstance(me.app.return_value, RecallError)
        assert "is empty" in str(me.app.return_value)


def test_resuming_hands_the_terminal_to_the_command():
    code = "from recall_tui.tui.base_app import ExitMessage\n"
    code += "ExitMessage('expr 6 + 1', True).deliver()"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, cwd=ROOT)
    assert done.stdout == "expr 6 + 1\n7\n"
