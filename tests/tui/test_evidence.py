"""The four questions on the screen, and acting on their answers."""

import json

import pytest

from tests.support.call_logs import CodexLog, debugged
from tests.support.driver import opened

pytestmark = pytest.mark.anyio


@pytest.fixture
def path(tmp_path):
    return debugged(tmp_path / "session.jsonl").path


def quoted(session):
    return [session.history.by_key[quote.key].id for _, quote in session.view.quotes]


async def test_a_files_history_shows_a_compacted_edit_which_can_be_pinned_and_restored(path):
    async with opened(path) as me:
        start = me.controller.row
        await me.answer("F", "ledger.py")
        assert "no call in this session read or edited ledger.py" in me.screen
        await me.answer("F", "scales.py")
        assert "for m8: Then mend it." in me.screen
        assert "+wait = 45" in me.screen
        await me.press("r", "p", "enter")
        assert (quoted(me.session), me.session.status().pins) == (["m10"], ("scales.py",))
        assert "pin scales.py (holds 2 compacted calls)" in me.screen
        await me.press("escape")
        assert me.controller.row.id == start.id


async def test_a_commands_history_opens_at_its_first_failure_and_diffs_it(path):
    async with opened(path) as me:
        await me.answer("I", "pytest")
        assert me.controller.row.id == "m7"
        assert "first failure, 1 edit after m3 passed" in me.screen
        await me.press("equals_sign")
        assert "diff from m3 to m7" in me.screen
        assert "-12 passed in 1.0s" in me.screen


async def test_at_a_moment_a_restore_goes_to_the_present_and_other_changes_are_refused(path):
    async with opened(path) as me:
        present = me.session
        await me.answer("I", "pytest")
        await me.press("at")
        await me.sees("as it was at m7")
        await me.settle()
        assert "Then mend it" not in me.screen
        await me.press("d")
        assert "this is the past" in me.screen
        await me.press("r")
        assert quoted(present) == ["m7"]
        await me.answer("slash", "We changed")
        assert me.session is present
        assert me.controller.row.id == "m13"


async def test_the_chart_goes_to_the_context_of_a_call(path):
    async with opened(path) as me:
        await me.press("G", "C", "left", "enter")
        await me.sees("as it was at m16")


async def test_a_compactions_row_tells_what_went_and_one_key_restores_it(path):
    async with opened(path) as me:
        assert ", dropping 2 req" in me.screen
        await me.press("less_than_sign", "r")
        assert "not quoted or named in the summary" in me.screen
        assert (quoted(me.session), me.controller.row.state) == (["m1"], "restored")


async def test_the_filter_finds_rows_that_are_out_of_sight(path):
    async with opened(path) as me:
        await me.answer("f", "scales.py edit")
        assert [line.id for line in me.controller.view_model.outline.lines] == ["m5", "m10"]


async def test_a_name_typed_straight_after_its_key_presses_no_other_keys(path):
    async with opened(path) as me:
        await me.type([*"Ipytest", "enter"])
        await me.sees("runs of pytest")


async def test_a_pin_on_a_compacted_row_shows_and_leads_back_to_it(path):
    async with opened(path) as me:
        await me.answer("I", "pytest")
        await me.press("p")
        assert "keeps 1 earlier row for the recap" in me.screen
        await me.press("enter")
        assert "◆ pytest -q" in me.screen
        await me.press("escape", "P", "enter")
        assert me.controller.row.id == "m7"


async def test_a_row_is_no_longer_marked_as_restored_once_its_quote_is_compacted(tmp_path):
    log = debugged(tmp_path / "session.jsonl")
    with log.open() as session:
        session.restore("m7")
    links = {"uuid": f"u{log.count + 1}", "parentUuid": None, "logicalParentUuid": f"u{log.count}"}
    log.write({"type": "system", "subtype": "compact_boundary", "sessionId": "s", **links})
    log.ask("We chatted.", isCompactSummary=True)
    log.chat()
    async with opened(log.path) as me:
        await me.answer("I", "pytest")
        assert (me.controller.row.id, me.controller.row.state) == ("m7", "compacted")


@pytest.fixture
def fork(tmp_path):
    """Its parent's m3 passes and m5 fails, and it has compacted since."""
    id = "01900000-0000-7000-8000-000000000001"
    parent = CodexLog(tmp_path / f"rollout-2026-06-01T08-00-00-{id}.jsonl")
    parent.ask("Mend the ovens.")
    parent.shell("pytest", "12 passed in 1.0s", exit_code=0)
    failure = "warming\n" * 9 + "FAILED test_oven.py::test_heat\n1 failed in 1s"
    parent.shell("pytest", failure, exit_code=1)
    fork = CodexLog(tmp_path / "fork.jsonl")
    meta = json.loads(fork.path.read_text())
    meta["payload"]["history_base"] = {
        "thread_id": id, "end_byte_offset": parent.path.stat().st_size,
    }  # fmt: skip
    fork.path.write_text(json.dumps(meta) + "\n")
    fork.chat()
    fork.write({"type": "compacted", "payload": {"message": "Worked."}})
    fork.chat()
    return fork.path


async def test_what_a_fork_inherited_is_compared_pinned_and_restored_by_the_line(fork):
    async with opened(fork) as me:
        await me.answer("I", "pytest")
        assert (me.controller.row.id, me.controller.row.state) == ("parent:m5", "inherited")
        assert "Mend the ovens." in me.screen and "subagent" not in me.screen
        await me.press("equals_sign")
        assert "diff from parent:m3 to parent:m5" in me.screen
        await me.press("p", "enter")
        assert me.session.status().pins == ("parent:m5",) and "◆ pytest" in me.screen
        await me.press("k", "j", "tab", "v", "r", "enter")
        ((_, quote),) = me.session.view.quotes
        assert "FAILED test_oven.py" in quote.text and "warming" not in quote.text
        await me.press("P", "enter")
        assert "─ parent:m5 ─" in me.screen and "warming" in me.screen


async def test_a_rules_row_offers_to_unpin_it(path):
    async with opened(path) as me:
        await me.press("p", "ctrl+u")
        await me.type("never touch the billing tables")
        await me.press("enter", "G")
        assert "p unpin" in me.screen
        await me.press("p", "enter")
        assert not me.session.view.quotes
