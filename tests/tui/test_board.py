"""The picker's rows of running agents."""

import threading
import time

import pytest

from recall_tui.cli.agents import agent_json
from recall_tui.session import agents, board
from recall_tui.store.home import Home
from recall_tui.transcript.discovery.listings import find_sessions
from recall_tui.tui.dialogs.proposal import ProposalDialog
from tests.support.agents import agent  # noqa: F401
from tests.support.billed_story import Story
from tests.support.driver import opened

# ruff: noqa: F811
pytestmark = pytest.mark.anyio
LONG = "oven tray crust crumb " * 2000


def rows(me, title, count=2):
    lines = me.screen.splitlines()
    at = next(at for at, line in enumerate(lines) if title in line and " claude " in line)
    return " ".join(" ".join(lines[at : at + count]).split())


@pytest.mark.parametrize("size", [(80, 24), (200, 50)])
async def test_a_row_says_what_the_command_line_says(agent, size):

    agent("bakery", "Rye").grows(100_000, 102_000, 104_000).begins("Bash", command="npm test")
    said = agent_json(find_sessions()[0])
    async with opened(size=size) as me:
        await me.sees("npm test")
        figures = f"{said['fill']:.0%}", f"~{said['calls_left']} ", f"${said['usd']:.2f}", "+2.0K"
        for word in ("● working", "bakery", said["call"], "not steered", *figures):
            assert word in rows(me, "Rye")


async def test_agents_come_change_and_go_with_no_key_and_the_cursor_keeps_its_row(agent):
    first = agent("first", "Rye")
    async with opened() as me:
        await me.sees("● working")
        second = agent("second", "Spelt").begins("Bash", command="git push")
        await me.sees("Bash git push")
        second.reports("waiting")
        await me.sees("waiting for you: Bash git push")
        assert me.screen.index("◆ waiting") < me.screen.index("▌ ● working  Rye")
        second.end()
        await me.sees("Earlier")
        assert me.screen.index("Earlier") < me.screen.index("Spelt")
        await me.press("enter")
        assert me.session.path == first.path


async def test_the_cursor_starts_on_the_agent_that_waits_or_on_the_one_that_was_left(agent):
    agent("first", "Rye").begins("Bash", command="git push").reports("waiting")
    agent("second", "Spelt")
    async with opened() as me:
        await me.sees("● working  Spelt")
        await me.sees("▌ ◆ waiting  Rye")
        await me.press("down", "enter", "S")
        await me.sees("◆ waiting  Rye")
        await me.sees("▌ ● working  Spelt")


async def test_a_subagent_is_a_row_that_opens_its_own_transcript(agent):
    parent = agent("bakery").begins("Agent", description="Watch the oven", prompt="Bake.")
    child = Story(parent.path.with_suffix("") / "subagents/agent-a1.jsonl")
    child.time = time.time()
    child.call(0, 50_000)
    async with opened() as me:
        await me.sees("└ ● working Watch the oven")
        await me.press("down", "enter")
        assert me.session.path == child.path


async def test_an_alert_has_the_key_of_its_remedy(agent):
    agent("bakery").grows(*range(100_000, 150_001, 10_000))
    async with opened() as me:
        await me.sees("compacts in ~1 call  ^p prune")
        await me.press("ctrl+p")
        await me.until(lambda: isinstance(me.app.screen, ProposalDialog))


async def test_a_compaction_has_the_key_to_what_it_dropped(agent):
    agent("bakery").grows(100_000).compact()
    async with opened() as me:
        await me.sees("the host has compacted  ^o what went")
        await me.press("ctrl+o")
        await me.until(lambda: me.controller.arrangement.question)


async def test_an_alert_is_sent_once_to_a_person_who_looks_elsewhere(agent, monkeypatch):
    bakery, written = agent("bakery", "Rye").begins("Bash", command="git push"), []
    async with opened() as me:
        await me.sees("git push")
        monkeypatch.setattr(me.app._driver, "write", written.append)
        me.app.app_focus = False
        bakery.reports("waiting")
        await me.sees("◆ waiting")
        agent("other", "Spelt")
        await me.sees("Spelt")
    assert [one for one in written if "]9;" in one] == [
        "\x1b]9;recall · Rye: waiting for you: Bash git push\x07"
    ]


async def test_an_earlier_row_prices_its_resuming_with_and_without_a_prune(scratch_home):
    story = Story(scratch_home / ".claude/projects/a/s.jsonl")
    story.time = time.time() - 4000
    for number in range(12):
        story.call(number * 11_000, 11_000, f"{number} {LONG}")
    async with opened(size=(200, 50)) as me:
        await me.sees("a prune makes that $")
        assert "cache cold: resuming resends" in rows(me, "Bake.")


@pytest.mark.parametrize("mishap", ["deleted", "garbled", "huge", "slow"])
async def test_a_mishap_stays_in_its_own_row(agent, monkeypatch, mishap):
    good, bad, released = agent("good", "Rye"), agent("bad", "Spelt"), threading.Event()
    open_running = board.open_running

    def slowly(listing, settings):
        if listing.id == "bad":
            released.wait()
        return open_running(listing, settings)

    if mishap == "huge":
        bad.say(LONG)
        monkeypatch.setattr(agents, "_LARGEST_READ", len(LONG))
    elif mishap == "slow":
        monkeypatch.setattr(board, "open_running", slowly)
    async with opened() as me:
        await me.sees("● working  Rye")
        if mishap in ("deleted", "garbled"):
            await me.sees("● working  Spelt")
            bad.path.unlink() if mishap == "deleted" else bad.path.write_bytes(b"\xff\x00 no")
        await me.sees("? unknown  Spelt")
        good.begins("Bash", command="npm test")
        await me.sees("Bash npm test")
        released.set()


async def test_watching_changes_nothing_and_leaves_no_thread(agent, scratch_home):
    def files():
        found = (*(scratch_home / ".claude").rglob("*"), *Home.locate().plans.glob("*"))
        return {path: (path.stat().st_mtime_ns, path.stat().st_size) for path in found}

    agent("bakery").grows(100_000, 150_000).begins("Bash", command="[red]x\x1b]0;y\x07")
    before = files()
    async with opened() as me:
        await me.sees("Bash [red]x")
    await me.until(lambda: "recall-board" not in {one.name for one in threading.enumerate()})
    assert files() == before
