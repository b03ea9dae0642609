"""What people come for, each from start to end."""

import re
import subprocess
import sys

import pytest

from recall_tui import open_session
from recall_tui.store.live_state import LiveState
from tests.support import fake_pi
from tests.support.driver import opened

pytestmark = pytest.mark.anyio


async def test_a_nearly_full_session_gets_under_a_third_in_seven_keys(long):
    async with opened(long) as me:
        assert "74%" in me.screen
        assert re.search(r"■ outputs [78]\d%", me.screen)
        await me.answer("p", "src/auth/**")
        await me.press("a", "enter", "w", "enter", "r")
        assert me.app.return_value.run
        assert me.app.return_value.text.startswith("claude --resume")
    session = open_session(long)
    tokens = session.tokens()
    assert tokens.current + tokens.overhead < tokens.window / 3
    assert session.staged() == []
    assert {row.state for row in session.timeline() if "src/auth/" in row.path} == {"visible"}


async def test_an_error_from_before_the_compaction_is_put_back(long):
    before = long.read_bytes().count(b"READONLY You can't write")
    async with opened(long) as me:
        await me.press("slash")
        await me.type("READONLY")
        foretold = re.search(r"restoring it adds (\S+)", me.screen)[1]
        await me.press("ctrl+r")
        assert f"added {foretold}" in me.screen
        assert [(one.action, one.id) for one in me.session.staged()] == [("quote", "q7")]
        assert me.controller.row.id == "q7"
        await me.press("w", "enter")
    assert long.read_bytes().count(b"READONLY You can't write") == before + 1


async def test_a_running_agents_huge_log_is_not_sent_again(debugging):
    async with opened(debugging) as me:
        LiveState(me.session.path, me.session.settings.mode).announce()
        fake_pi.run(debugging, "cat huge.log", "a line of the huge log\n" * 5000)
        await me.sees("$ cat huge.log")
        await me.press("d", "y")
        assert "waiting for the next request" in me.screen
    assert open_session(debugging).timeline()[-1].state == "hidden"


async def test_yesterdays_pruning_is_taken_back(debugging):
    original = debugging.read_bytes()
    session = open_session(debugging)
    session.discard("m3")
    session.compress("m5..m14")
    session.write()
    async with opened(debugging) as me:
        await me.press("H", "G", "enter", "escape", "w", "enter")
    assert debugging.read_bytes() == original


@pytest.mark.parametrize("host", ["pi", "claude"])
async def test_a_real_session_is_steered_written_and_restored(host, shared, copy_of):
    real = min((shared / "corpus" / host).glob("*.jsonl"))
    path = copy_of(real.relative_to(shared))

    def judge(*words):
        command = [sys.executable, "-B", shared / "tools" / "judge.py", *words]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    async def confirm(*keys):
        await me.press(*keys)
        if "Protected" in me.screen:
            await me.press("y")

    async with opened(path) as me:
        rows = [row for row in me.session.timeline() if row.tool]
        big = sorted(rows, key=lambda row: -len(me.session.show(row.id)))
        await me.answer("p", "README.md")
        await me.go_to(big[0].id)
        await confirm("d")
        await me.go_to(big[1].id)
        await confirm("e", "enter")
        await me.go_to(rows[len(rows) // 2].id)
        await me.type("KKKKKK")
        await confirm("c", "enter")
        assert len(me.session.steps) == 4
        await me.press("w", "enter")
    judge("valid", real, path)
    assert path.stat().st_size < real.stat().st_size
    async with opened(path) as me:
        await me.press("slash", "ctrl+s")
        await me.type(max(me.session.show(big[0].id).split("\n"), key=len).strip()[:60])
        await me.press("ctrl+r")
        assert me.session.steps[-1].label.startswith("restore")
        await me.press("Z", "enter", "w", "enter")
    assert path.read_bytes() == real.read_bytes()
