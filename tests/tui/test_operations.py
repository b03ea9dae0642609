import sys

import pytest

from recall_tui import open_session
from recall_tui.core.tokens import short
from tests.support import fake_pi
from tests.support.driver import opened

pytestmark = pytest.mark.anyio


def staged(me):
    return [(one.action, one.id) for one in me.session.staged()]


def size_of_discarding(path, *targets):
    draft = open_session(path).draft()
    draft.discard(*targets)
    assert draft.saved > 2000
    return short(draft.saved)


async def test_a_discard_saves_what_was_announced_and_can_be_undone_and_redone(debugging):
    original, size = debugging.read_bytes(), size_of_discarding(debugging, "m3")
    async with opened(debugging) as me:
        await me.press("g", "j", "j")
        assert f"d discard saves {size} · free: the cache is cold" in me.screen
        await me.press("d")
        assert f"✓ discard m3 · saved {size}" in me.screen
        assert "1 staged" in me.screen
        await me.press("u")
        assert staged(me) == []
        await me.press("U")
        assert staged(me) == [("discard", "m3")]
        await me.press("q")
        assert "1 staged change kept" in me.app.return_value.text
    assert debugging.read_bytes() == original
    assert len(open_session(debugging).staged()) == 1


async def test_the_detail_flips_to_what_the_model_sees_and_restore_brings_it_back(debugging):
    size = size_of_discarding(debugging, "m3")
    async with opened(debugging, (200, 50)) as me:
        await me.go_to("m3")
        await me.press("d")
        assert "Building CXX object" in me.screen
        await me.press("m")
        assert "[RCL:o:" in me.screen
        assert "Building CXX object" not in me.screen
        assert f"hidden by you · r restore adds {size}" in me.screen
        await me.press("r")
        assert staged(me) == []


@pytest.mark.parametrize("key", ["d", "D"])
async def test_a_written_files_content_is_what_is_discarded(debugging, key):
    async with opened(debugging) as me:
        await me.go_to("m23")
        await me.press(key)
        assert [part.kind for part in me.session.view.hidden] == ["input"]


async def test_a_range_hides_its_outputs_and_leaves_what_was_said(debugging):
    size = size_of_discarding(debugging, "m3", "m7")
    async with opened(debugging) as me:
        await me.press("g", "v", *"jjjjjj")
        assert f"7 selected · d discard saves {size}" in me.screen
        await me.press("d")
        assert staged(me) == [("discard", "m3"), ("discard", "m7")]
        assert len(me.session.steps) == 1
        assert not me.controller.timeline.selecting


async def test_extract_offers_the_findings_and_takes_a_note_instead(debugging):
    async with opened(debugging) as me:
        await me.go_to("m3")
        await me.press("e")
        assert "undefined reference" in me.screen
        await me.press("ctrl+l")
        await me.type("zlib is")
        await me.press("ctrl+j")
        await me.type("missing")
        await me.press("enter")
        assert [hide.note for hide in me.session.view.hidden.values()] == ["zlib is\nmissing"]


async def test_compress_takes_a_whole_turn_with_an_edited_summary(debugging):
    async with opened(debugging) as me:
        await me.press("g", "c")
        assert "replaces m1..m4" in me.screen
        await me.type("Broken: ")
        await me.press("enter")
        (block,) = me.session.view.blocks
        assert block.op.summary.startswith("<data>\nBroken: I pulled main")
        assert me.controller.row.id == "b1"


async def test_blocks_compress_into_the_next_tier(debugging):
    session = open_session(debugging)
    session.compress("m1..m4", summary="It failed. " * 20)
    session.compress("m5..m8", summary="It failed again. " * 20)
    async with opened(debugging) as me:
        await me.press("g", "J", "c", "ctrl+l")
        await me.type("Two failures")
        await me.press("enter")
        assert [block.op.tier for block in me.session.view.blocks] == [2]


async def test_a_summary_that_saves_nothing_stays_in_the_editor(debugging):
    async with opened(debugging) as me:
        await me.go_to("m4")
        await me.press("c", "enter")
        assert "would save nothing" in me.screen
        assert "replaces m4" in me.screen


async def test_the_configured_model_writes_the_summary(debugging, configure, tmp_path):
    (tmp_path / "answer").write_text("By the model.\nLinking tile_writer.cpp fails on deflateEnd.")
    configure(model={"command": f"cat {tmp_path / 'answer'}"})
    async with opened(debugging) as me:
        await me.press("g", "c", "enter")
        assert me.session.view.blocks[0].op.summary.startswith("<data>\nBy the model.")


async def test_a_slow_model_shows_progress_and_can_be_stopped(debugging, configure):
    configure(model={"command": f"{sys.executable} -c 'import time; time.sleep(60)'"})
    async with opened(debugging) as me:
        await me.press("g")
        me.app.simulate_key("c")
        await me.sees("Asking your model.command")
        await me.press("escape", "enter")
        assert me.session.view.blocks[0].op.summary.startswith("<data>I pulled main")


async def test_a_protected_row_needs_a_confirmation(debugging):
    async with opened(debugging) as me:
        await me.go_to("m25")
        await me.press("d")
        assert "m25 is one of the last 5 messages" in me.screen
        await me.press("escape")
        assert staged(me) == []
        await me.press("d", "y")
        assert staged(me) == [("discard", "m25")]


async def test_protected_rows_of_a_selection_can_be_skipped(debugging):
    async with opened(debugging) as me:
        await me.press("ctrl+a", "d", "s")
        assert ("discard", "m19") in staged(me)
        assert ("discard", "m25") not in staged(me)


async def test_a_pinned_file_cannot_be_discarded_until_it_is_unpinned(debugging):
    async with opened(debugging) as me:
        await me.go_to("m13")
        await me.press("p")
        assert "protects 2 rows" in me.screen
        await me.press("enter", "d")
        assert "pinned by CMakeLists.txt" in me.screen
        assert staged(me) == []
        await me.press("p", "enter", "d")
        assert staged(me) == [("discard", "m13")]


async def test_keys_typed_ahead_reach_the_right_screen(debugging):
    async with opened(debugging) as me:
        await me.type(["p", *"src/**", "enter", "g", "j", "j", "d"])
        assert me.session.status().pins == ("src/**",)
        assert staged(me) == [("discard", "m3")]


async def test_a_block_restores_one_level_or_all_the_way(long):
    async with opened(long) as me:
        await me.go_to("b7")
        await me.press("r")
        assert [block.id for block in me.session.view.blocks][:2] == ["b3", "b6"]
        await me.press("R")
        assert me.session.view.blocks[0].id == "b6"
        assert me.controller.row.id == "m12..m28"
        await me.press("Z", "enter")
        assert me.session.tokens().current == me.session.tokens().original


async def test_an_unticked_row_of_the_proposal_is_left_alone(long):
    async with opened(long) as me:
        await me.press("a")
        first, second = me.app.screen.proposal.rows[:2]
        assert first.reason in me.screen
        await me.press("space", "enter")
        view, resolve = me.session.view, me.session.resolve
        assert view.state(resolve(first.target).first) == "visible"
        assert view.state(resolve(second.target).first) != "visible"


async def test_the_proposal_takes_any_budget(long):
    async with opened(long) as me:
        await me.press("a")
        await me.answer("b", "lots")
        assert "is no budget" in me.screen
        await me.answer("ctrl+u", "100k")
        await me.press("enter")
        tokens = me.session.tokens()
        assert tokens.current + tokens.overhead <= 100_000


async def test_an_action_that_does_not_apply_says_what_to_do(debugging):
    async with opened(debugging) as me:
        for key, said in {
            "r": "nothing here is hidden",
            "u": "nothing to undo",
            "w": "nothing is staged",
            "D": "no tool input here",
            "O": "started no subagent",
            "n": "no match here",
        }.items():
            await me.press(key)
            assert said in me.screen


async def test_a_proposal_offers_a_huge_protected_output_unticked(debugging):
    fake_pi.run(debugging, "find .", "./objects/2d/d9964aa40a9c\n" * 5000)
    async with opened(debugging) as me:
        await me.press("a")
        assert "[ ] discard" in me.screen and "m30 · protected" in me.screen
        await me.press("a", "a", "enter")
        assert me.session.timeline()[-1].state == "visible"
        await me.press("a", "space", "enter")
        assert me.session.timeline()[-1].state == "hidden"
        assert [step.by for step in me.session.steps] == ["person", "person"]


async def test_typing_replaces_the_findings_of_an_extract(debugging):
    async with opened(debugging) as me:
        await me.go_to("m3")
        await me.answer("e", "zlib")
        assert [hide.note for hide in me.session.view.hidden.values()] == ["zlib"]
