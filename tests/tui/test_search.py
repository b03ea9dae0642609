import shutil

import pytest
from textual import events

from recall_tui import open_session
from tests.support import fake_pi
from tests.support.driver import opened

pytestmark = pytest.mark.anyio


@pytest.fixture
def hosted(debugging, long, scratch_home):
    """The samples, where their hosts would keep them."""
    for sample, folder in ((debugging, ".pi/agent/sessions/--a--"), (long, ".claude/projects/-b")):
        (scratch_home / folder).mkdir(parents=True)
        shutil.copy(sample, scratch_home / folder)


async def test_enter_on_a_hit_jumps_into_a_nested_block(long):
    async with opened(long) as me:
        await me.press("slash")
        await me.type("pool.connect")
        await me.press("ctrl+s")
        hits = me.app.screen.result.hits
        assert {hit.state for hit in hits} == {"hidden"}
        await me.press("enter")
        assert me.controller.row.state == "compressed"
        assert "match 1 of" in me.screen


async def test_search_filters_by_role_tool_and_file(debugging):
    async with opened(debugging) as me:
        await me.press("slash")
        await me.type("build")
        dialog = me.app.screen
        await me.press("ctrl+o")
        assert {hit.role for hit in dialog.result.hits} == {"user"}
        await me.press(*["ctrl+o"] * 4, "ctrl+t")
        assert {hit.tool for hit in dialog.result.hits} == {"bash"}
        await me.press(*["ctrl+t"] * 4)
        await me.answer("ctrl+f", "NOTES")
        assert {hit.path.rpartition("/")[2] for hit in dialog.result.hits} == {"NOTES.md"}


async def test_a_hit_in_another_session_opens_it_and_escape_leads_back(hosted, debugging):
    async with opened(debugging) as me:
        await me.press("slash", "ctrl+g", "ctrl+g")
        await me.type("READONLY You")
        await me.press("enter")
        assert (me.session.format, me.controller.row.id) == ("claude", "m7")
        await me.press("escape")
        assert me.session.format == "pi"


async def test_a_pattern_may_be_half_typed_and_hits_sorted_by_time(debugging):
    async with opened(debugging) as me:
        await me.press("slash", "ctrl+e", "ctrl+e", "ctrl+n")
        await me.type("bui(l")
        assert "the pattern is not valid" in me.screen
        await me.type("d)")
        times = [hit.time for hit in me.app.screen.result.hits]
        assert len(times) > 1
        assert times == sorted(times)


async def test_one_key_resumes_the_session_of_a_hit(hosted, debugging):
    async with opened(debugging) as me:
        await me.press("slash", "ctrl+g", "ctrl+g")
        await me.type("READONLY You")
        await me.press("ctrl+y")
    assert me.app.return_value.run
    assert "claude --resume" in me.app.return_value.text


async def test_find_within_reaches_the_end_of_a_huge_output(debugging):
    lines = "".join(f"line {number} of a long log\n" for number in range(40_000))
    fake_pi.run(debugging, "make", f"{lines}needle one\n{'x' * 20_000}needle two\n{lines}end")
    async with opened(debugging) as me:
        assert "+ lines" in me.screen
        await me.press("enter")
        await me.answer("slash", "needle")
        assert "needle one" in me.screen
        await me.press("n")
        assert "match 2 of 2" in me.screen
        await me.press("N")
        assert "match 1 of 2" in me.screen
        await me.press("G")
        assert "line 39999 of a long log" in me.screen


async def test_explore_answers_without_restoring(debugging):
    open_session(debugging).discard("m3")
    async with opened(debugging) as me:
        await me.go_to("m3")
        await me.answer("x", "undefined reference")
        await me.sees("the best passages")
        await me.sees("deflateInit")
        assert len(me.session.staged()) == 1


async def test_the_picker_filters_opens_and_is_returned_to(hosted):
    async with opened() as me:
        assert "2 sessions" in me.screen
        await me.type("login")
        assert "Why does the build fail?" not in me.screen
        await me.press("enter")
        assert me.session.format == "claude"
        await me.press("S")
        assert "2 sessions" in me.screen


async def test_slash_in_the_picker_searches_every_session_and_enter_opens_the_hit(hosted):
    async with opened() as me:
        await me.press("slash")
        await me.type("READONLY You")
        await me.sees("Search all sessions")
        await me.sees("Fix login")
        await me.press("enter")
        assert (me.session.format, me.controller.row.id) == ("claude", "m7")


async def test_a_session_that_has_gone_leaves_the_picker_open(hosted, scratch_home):
    async with opened() as me:
        for path in scratch_home.glob(".*/**/*.jsonl"):
            path.write_bytes(b"")
        await me.press("enter")
        assert "empty" in me.screen
        assert "choose a session" in me.screen


async def test_an_empty_picker_offers_the_demo():
    async with opened() as me:
        assert "No sessions" in me.screen
        await me.press("ctrl+t")
        await me.sees("Fix login timeouts")


async def test_a_subagent_opens_from_its_call(shared):
    path = next((shared / "corpus" / "claude").glob("*/subagents")).parent.with_suffix(".jsonl")
    async with opened(path) as me:
        await me.go_to(next(r.id for r in me.session.timeline() if r.tool in ("Task", "Agent")))
        assert "O open subagent" in me.screen
        await me.press("O")
        assert me.session.path.parent.name == "subagents"
        await me.press("escape")
        assert me.session.path == path


async def test_problems_are_shown_and_mended_by_a_staged_repair(debugging):
    fake_pi.append(debugging, b'{"type":"message","id":"to')
    async with opened(debugging) as me:
        await me.sees("⚠ 1 problem")
        await me.press("exclamation_mark")
        assert "torn-line" in me.screen
        await me.press("enter", "escape")
        await me.until(lambda: "⚠" not in me.screen)
        await me.press("u")
        await me.sees("⚠ 1 problem")


async def test_a_summary_ranks_below_the_evidence_and_is_restored_only_after_asking(debugging):
    open_session(debugging).compress("m1..m14", summary="It was: undefined reference.")
    async with opened(debugging) as me:
        await me.press("slash")
        me.app.post_message(events.Paste("undefined\nreference"))
        await me.sees("restore it all")
        assert me.app.screen.field.value == "undefined reference"
        await me.press("ctrl+o", "ctrl+o", "ctrl+o", "ctrl+o", "ctrl+r")
        assert "All of b1 adds" in me.screen
        await me.press("escape")
        assert me.session.view.blocks


async def test_a_wrong_answer_stays_in_its_prompt_to_be_mended(debugging):
    async with opened(debugging) as me:
        await me.answer("number_sign", "m399")
        assert "there is no m399" in me.screen
        await me.press("backspace", "backspace", "enter")
        assert me.controller.row.id == "m3"


async def test_escape_leads_from_the_picker_back_to_the_session(debugging):
    async with opened(debugging) as me:
        await me.press("S")
        await me.sees("esc back")
        await me.press("escape")
        await me.sees("Timeline")
