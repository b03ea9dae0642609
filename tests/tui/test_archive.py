"""Finding something from a while ago, in whichever session."""

import os
import time

import pytest

from tests.support.driver import opened
from tests.support.hosts_in_miniature import Claude, Pi

pytestmark = pytest.mark.anyio


@pytest.fixture(autouse=True)
def machine(scratch_home):
    """Both files are new, but one of them is about an earlier year."""
    pi, claude = scratch_home / ".pi/agent/sessions/app", scratch_home / ".claude/projects/app"
    pi.mkdir(parents=True)
    claude.mkdir(parents=True)
    old = Pi(pi / "1_old.jsonl").turn(ask="Pick a queue")
    old.say("We chose the walrus broker. " + "It was close. " * 12 + "It keeps the order.")
    content = old.path.read_bytes().replace(b'"/app"', b'"/shop"')
    old.path.write_bytes(content.replace(b"2026-03-01", b"2020-05-17"))
    Claude(claude / "new.jsonl").turn(ask="Upgrade the walrus broker")


async def search(me):
    await me.press("slash")
    await me.type("walrus")
    await me.sees("2 hits")


@pytest.mark.parametrize("size", [(80, 24), (200, 50)])
async def test_a_hit_is_found_by_its_own_date_read_whole_and_opened(size):
    async with opened(size=size) as me:
        await search(me)
        assert "2020-05-17" in me.screen and "2026-03-01" in me.screen
        await me.answer("ctrl+t", "2020-05")
        await me.sees("1 hit")
        assert "date 2020-05" in me.screen and "pi · shop · Pick a queue" in me.screen
        await me.sees("the order.")
        await me.press("enter")
        assert me.controller.row.title.startswith("We chose the walrus")


async def test_host_role_project_and_file_narrow_the_hits():
    async with opened() as me:
        await search(me)
        dialog = me.app.screen

        def days():
            return sorted(hit.date for hit in dialog.result.hits)

        for keys, left in [
            (["ctrl+s"], ["2026-03-01"]), (["ctrl+s"], ["2020-05-17"]),
            (["ctrl+s", "ctrl+o"], ["2026-03-01"]), (["ctrl+o"], ["2020-05-17"]),
        ]:  # fmt: skip
            await me.press(*keys)
            assert days() == left
        await me.answer("ctrl+g", "SHOP")
        assert days() == ["2020-05-17"]
        await me.answer("ctrl+f", "*.md")
        await me.sees("Nothing matches with these filters")


async def test_a_wrong_date_is_explained_and_escape_keeps_the_hits():
    async with opened() as me:
        await search(me)
        await me.answer("ctrl+t", "soon")
        assert "'soon' is no date" in me.screen
        await me.press("escape")
        assert "any date" in me.screen and "2 hits" in me.screen


async def test_words_that_no_title_has_are_searched_for_with_enter():
    async with opened() as me:
        await me.type("keeps order")
        assert "Enter searches all that was said" in me.screen
        await me.press("enter")
        await me.sees("2020-05-17")


async def test_a_session_that_is_about_to_go_says_what_keeps_it(scratch_home, recall):
    path = scratch_home / ".claude/projects/app/new.jsonl"
    os.utime(path, (time.time() - 27.5 * 86400,) * 2)
    async with opened() as me:
        await me.type("claude")
        assert "goes in 2d" in me.screen
        recall(*me.screen.split("`")[1].split()[1:])
        path.unlink()
        await me.press("ctrl+r")
        await me.sees("Only the archive has it")
        recall(*me.screen.split("`")[1].split()[1:])
        assert path.exists()


async def test_no_filter_is_split_between_two_lines():
    async with opened() as me:
        await search(me)
        assert "^e any match" in me.screen
