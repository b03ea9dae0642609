"""The offer to let the session's agent write summaries."""

import os
import sys

import pytest

from recall_tui.store.settings import load_settings
from tests.support.driver import opened

pytestmark = pytest.mark.anyio

OFFER = "Who writes summaries?"
AGENT = """\
import os, re, sys, time
text = sys.stdin.read()
open({calls!r}, "a").write("call\\n")
time.sleep(60 * os.path.exists({calls!r} + ".slow"))
names = re.findall(r"\\w+_\\w+|\\w+\\.(?:txt|cpp|py)\\b", text.partition("<transcript>")[2])
print("By the agent\\n-", *dict.fromkeys(names[-25:] + names[:9]))
"""


@pytest.fixture
def calls(tmp_path, monkeypatch):
    """A stand-in for pi, and the file in which it notes its calls."""
    program, calls = tmp_path / "bin/pi", tmp_path / "calls"
    program.parent.mkdir()
    program.write_text(f"#!{sys.executable}\n{AGENT.format(calls=str(calls))}")
    program.chmod(0o700)
    monkeypatch.setenv("PATH", f"{program.parent}{os.pathsep}{os.environ['PATH']}")
    return calls


async def test_the_agent_is_offered_once_with_what_it_costs_and_the_answer_is_kept(
    debugging, calls
):
    async with opened(debugging) as me:
        await me.press("g", "c", "enter")
        assert OFFER in me.screen and "its provider" in me.screen and "tokens in" in me.screen
        assert not calls.exists()
        await me.press("y", "enter")
        assert me.session.view.blocks[0].op.summary.startswith("<data>\nBy the agent")
    assert load_settings().writer == "agent"
    async with opened(debugging) as me:
        await me.press("u", "g", "c")
        assert "Written by pi" in me.screen and calls.read_text() == "call\n"


@pytest.mark.parametrize(("key", "kept"), [("n", "digest"), ("escape", None)])
async def test_declining_calls_nothing_and_is_not_asked_again(debugging, calls, key, kept):
    async with opened(debugging) as me:
        await me.press("g", "c", key, "enter", "u", "g", "c")
        assert OFFER not in me.screen and "Compress" in me.screen
    assert load_settings().writer == kept and not calls.exists()


async def test_prune_asks_the_agent_only_once_enter_is_pressed(debugging, calls):
    async with opened(debugging) as me:
        await me.press("A", "y", "a", "left")
        assert "enter get summaries" in me.screen and not calls.exists()
        await me.press("enter", "enter")
        assert me.session.view.blocks[0].op.summary.startswith("<data>\nBy the agent")


async def test_cancelling_the_wait_stages_nothing(debugging, calls, configure):
    configure(writer="agent")
    calls.with_suffix(".slow").touch()
    async with opened(debugging) as me:
        await me.press("a", "left")
        me.app.simulate_key("enter")
        await me.sees("0 of 1 done")
        await me.press("escape")
        assert not me.session.staged() and "cancelled" in me.screen
