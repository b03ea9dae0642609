"""The four questions on the screen, and acting on their answers."""

import pytest

from tests.support.call_logs import debugged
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
