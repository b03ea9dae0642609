"""A long session, folded by turn."""

import json
import re

import pytest

from recall_tui import open_session
from recall_tui.core.tokens import short
from recall_tui.pruning.policy.proposals import waste_by_kind
from recall_tui.session.usage import usage_report
from recall_tui.tui.timeline.lines import takes_cursor
from tests.support import fake_pi
from tests.support.driver import opened

pytestmark = pytest.mark.anyio

TALL = (100, 50)
FIND_THE_RACE = "Find the race."


async def to_turn(me, words):
    await me.press("G")
    while words not in me.controller.row.title or me.controller.row.kind != "turn":
        await me.press("left_curly_bracket")


def raised(me):
    strip = re.search(r"oldest (\S+) newest", me.screen)[1]
    return strip.index("█"), strip.rindex("█"), len(strip)


@pytest.fixture
def running(debugging):
    for number in range(8):
        fake_pi.say(debugging, f"Build part {number}.")
        fake_pi.run(debugging, f"make part{number}", "built\n" * 300)
    return debugging


async def test_the_first_screen_says_what_happened_what_it_cost_and_what_could_go(long):
    async with opened(long, TALL) as me:
        screen, session = me.screen, me.session
        assert re.search(r"▸ 15:19 .* Nice catch\. Fix it.*\n.* 6 calls · 1 file \+6 −1", screen)
        assert re.search(r"┄ 1 h \d+ min later · .* not read from the cache", screen)
        assert "compacted " in screen and ", dropping " in screen
        assert re.search(rf"system and tools +{short(session.tokens().overhead)}", screen)
        assert "m187" in screen and "m140" not in screen
        assert usage_report(session).totals.price in screen.splitlines()[0]
        before = waste_by_kind(session.draft("policy")).total()
        assert f"{short(before)} could go" in screen
        await me.press("s", "d")
        assert (after := waste_by_kind(session.draft("policy")).total()) < before
        assert f"{short(after)} could go" in me.screen


async def test_one_key_gives_the_flat_list_and_the_cursor_keeps_its_place(long):
    async with opened(long) as me:
        await to_turn(me, FIND_THE_RACE)
        turn = me.controller.row.id
        await me.press("L")
        assert turn.startswith(f"{me.controller.row.id}..")
        assert me.controller.timeline.length == len(me.session.timeline()) + 1
        await me.press("j", "j", "L")
        assert me.controller.row.id == turn


async def test_the_cursor_passes_outcomes_and_pauses_and_a_click_finds_their_turn(long):
    async with opened(long, TALL) as me:
        stops = [line for line in me.controller.timeline.outline.lines if takes_cursor(line)]
        await me.press("g")
        for key, lines in (("j", stops[1:]), ("k", stops[-2::-1])):
            for line in lines:
                await me.press(key)
                assert me.controller.line is line
        await me.click("6 calls")
        assert me.controller.row.title.startswith("Nice catch")
        await me.click("min later")
        assert me.controller.row.title.startswith("CI is red")


async def test_a_turn_opens_in_place_and_closes_from_any_of_its_rows(long):
    async with opened(long, TALL) as me:
        await to_turn(me, "Nice catch")
        turn = me.controller.row.id
        assert re.search(r"files edited.*\n.*\.ts +\+6 −1", me.screen)
        await me.press("enter", "j", "j")
        assert "m140" in me.screen
        await me.press("h")
        assert me.controller.row.id == turn and "m140" not in me.screen


async def test_every_operation_works_on_a_folded_turn(long):
    async with opened(long) as me:
        await to_turn(me, FIND_THE_RACE)
        row, session = me.controller.row, me.session
        await me.press("y")
        assert session.show("m123") in me.app.clipboard
        for keys, back in ((["d"], "u"), (["e", "enter"], "r")):
            await me.press(*keys)
            assert me.controller.row.id == row.id
            assert me.controller.row.tokens < row.tokens / 4
            await me.press(back)
            assert me.controller.row == row
        await me.press("p", "enter")
        assert me.controller.row.pinned
        await me.press("p", "enter")
        assert session.status().pins == ()
        await me.press("c", "enter", "y")
        assert "..".join(me.controller.row.range) == row.id
        await me.press("u")
        assert me.controller.row == row


async def test_a_selection_takes_whole_folded_turns_but_not_the_rest_of_an_open_one(long):
    async with opened(long) as me:
        await me.press("k", "J")
        ids = [line.id for line in me.controller.timeline.chosen()]
        assert (ids[0], ids[-1]) == ("m164", "m186")
        await me.press("escape", "space")
        assert [line.id for line in me.controller.timeline.chosen()] == ["m187", "m188"]


async def test_the_strip_raises_the_cursors_share_of_the_context(long):
    async with opened(long) as me:
        tokens = me.session.tokens()
        whole = tokens.current + tokens.overhead
        await me.press("g")
        first, last, cells = raised(me)
        assert (first, last + 1) == (0, round(cells * tokens.overhead / whole))
        await to_turn(me, FIND_THE_RACE)
        first, last, cells = raised(me)
        assert last - first + 1 == pytest.approx(cells * me.controller.row.tokens / whole, abs=1.5)
        await me.press("G")
        assert raised(me)[0] == cells - 1


async def test_the_overhead_is_explained_and_cannot_be_changed(long):
    async with opened(long) as me:
        steps = len(me.session.steps)
        await me.press("g")
        assert "Every call carries this" in me.screen
        for key in "dDecrRxyop":
            await me.press(key, "escape")
        assert len(me.session.steps) == steps


async def test_a_live_session_is_followed_from_where_it_opened(running):
    async with opened(running) as me:
        assert me.controller.row.title == "Build part 7."
        fake_pi.say(running, "And now the docs.")
        fake_pi.run(running, "make docs", "docs are built")
        await me.sees("docs are built")
        assert "following" in me.screen
        await me.press("h")
        fake_pi.run(running, "pytest", "3 passed")
        await me.sees("2 calls · tests passed")
        assert me.controller.row.title == "And now the docs."


async def test_a_block_in_the_middle_of_a_turn_leaves_the_rest_as_its_continuation(long):
    open_session(long).compress("m119..m124")
    async with opened(long, TALL) as me:
        assert "(continued) Then don't paper over it" in me.screen


async def test_a_log_without_times_names_each_turn_by_its_first_message(tmp_path):
    path = tmp_path / "chat.jsonl"
    roles = ["user", "assistant"] * 30
    messages = ({"role": role, "content": f"Words {at}"} for at, role in enumerate(roles, 1))
    path.write_text("".join(f"{json.dumps(message)}\n" for message in messages))
    async with opened(path) as me:
        assert re.search(r"▸ m57 .* Words 57.*\n.*“Words 58”", me.screen)
