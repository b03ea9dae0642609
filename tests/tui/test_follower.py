import json

import pytest

from recall_tui import open_session
from recall_tui.core.tokens import short
from recall_tui.store.live_state import LiveState
from tests.support import fake_pi
from tests.support.driver import opened

pytestmark = pytest.mark.anyio


async def test_new_rows_are_followed_until_the_person_moves(debugging):
    async with opened(debugging) as me:
        call = fake_pi.call(debugging, "make install")
        await me.sees("make install")
        fake_pi.answer(debugging, call, "installed it all")
        await me.sees("installed it all")
        assert me.controller.timeline.length == 23
        for sign in ("● live", "following", "a call · cache hits"):
            assert sign in me.screen
        assert "to compaction" not in me.screen  # it is hundreds of calls away
        await me.press("k")
        fake_pi.say(debugging, "one more thing")
        await me.sees("24 rows")
        assert "paused" in me.screen
        assert me.controller.row.id == "m28"
        await me.press("G")
        assert "following" in me.screen


async def test_a_half_written_line_waits_and_is_no_problem(debugging):
    async with opened(debugging) as me:
        fake_pi.say(debugging, "first")
        line = fake_pi.line(debugging, {"role": "user", "content": "slowly written"})
        fake_pi.append(debugging, line[:30])
        await me.sees("● live")
        await me.settle()
        assert me.controller.problems == []
        fake_pi.append(debugging, line[30:])
        await me.sees("slowly written")


async def test_a_rewind_and_a_compaction_move_rows_into_the_past(debugging):
    async with opened(debugging) as me:
        await me.press("g")
        kept = me.session.history.message(20).record.id
        fake_pi.say(debugging, "let us try again", parent=kept)
        await me.until(lambda: me.controller.timeline.length == 18)
        await me.press("g")
        assert "8 messages rewound" in me.screen
        last = me.session.history.records[-1].id
        cut = {"type": "compaction", "id": "c", "parentId": last, "firstKeptEntryId": last}
        fake_pi.append(debugging, json.dumps(cut | {"summary": "So far"}).encode() + b"\n")
        await me.until(lambda: me.controller.timeline.length == 4)
        await me.press("g")
        assert "20 messages compacted" in me.screen


async def test_a_deleted_file_is_reported_and_taken_up_again_when_it_returns(debugging):
    whole = debugging.read_bytes()
    async with opened(debugging) as me:
        debugging.unlink()
        await me.sees("unreadable")
        await me.press("k", "d")
        debugging.write_bytes(b"".join(whole.splitlines(keepends=True)[:6]))
        await me.sees("3 rows")
        assert "unreadable" not in me.screen


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({}, "the agent: extract m3 · saved {}"),
        ({"pruneNotification": "minimal"}, "the agent · saved {}"),
        ({"pruneNotification": "off"}, ""),
        (
            {"tools": {"extract": {"showDistillation": True}}},
            "the agent: extract m3 · saved {} · zlib",
        ),
    ],
)
async def test_what_the_agent_did_is_told_as_the_settings_say(debugging, configure, settings, said):
    configure(**settings)
    async with opened(debugging) as me:
        await me.press("k")
        with open_session(debugging).change("extract", by="agent") as draft:
            draft.extract("m3", note="zlib")
        await me.sees("1 staged")
        await me.settle()
        told = me.controller.status.text
        size = short(me.session.steps[-1].saved)
        assert told == said.format(size) if said else "the agent" not in told
        await me.press("H")
        assert "agent   extract m3" in me.screen
        await me.press("enter")
        assert me.session.staged() == []


async def test_the_mode_is_switched_and_a_proxys_failure_shown(debugging):
    async with opened(debugging) as me:
        LiveState(me.session.path, me.session.settings.mode).announce()
        await me.sees("steered, manual")
        await me.press("M", "j", "enter")
        await me.sees("steered, auto")
        LiveState(me.session.path, me.session.settings.mode).announce(
            "rendering failed", failed=True
        )
        await me.sees("✗ rendering failed")
        await me.press("j")
        assert "✗ not steered" in me.screen


async def test_a_providers_refusal_is_shown_with_its_cause_after_the_proxy_has_gone(debugging):
    async with opened(debugging) as me:
        LiveState(me.session.path).record_refusal("400 messages.3: [bold]no")
        await me.sees("Refused by the provider at")
        assert me.controller.status.text.endswith(": 400 messages.3: [bold]no")


async def test_the_person_is_told_when_steering_stops(debugging):
    async with opened(debugging) as me:
        LiveState(me.session.path, me.session.settings.mode).announce()
        await me.go_to("m3")
        await me.press("d")
        await me.sees("1 waiting")
        fake_pi.say(debugging, "carry on")
        await me.sees("23 rows")
        LiveState(me.session.path).withdraw()
        await me.sees("Steering has stopped")
        assert "live, not steered" in me.screen


async def test_a_sorted_list_keeps_its_place_and_can_be_left_to_follow(debugging):
    async with opened(debugging) as me:
        await me.press("s", "d")
        fake_pi.say(debugging, "carry on")
        await me.sees("23 rows")
        assert me.controller.timeline.cursor == 0
        assert me.controller.row.tokens > 1000
        await me.press("G")
        assert "following" in me.screen
        assert me.controller.row.title == "carry on"
