from datetime import date, datetime

import pytest

from recall_tui.core.errors import RecallError
from recall_tui.search.periods import ALWAYS, parse_period

TODAY = date(2026, 1, 14)  # a Wednesday


@pytest.mark.parametrize(
    ("text", "meant"),
    [("Last month", "2025-12-01..2025-12-31"), ("last week", "2026-01-05..2026-01-11"),
     ("yesterday", "2026-01-13"), ("14d", "2025-12-31..2026-01-14"), ("", ""),
     ("2024-2", "2024-02-01..2024-02-29"), ("2025", "2025-01-01..2025-12-31"),
     ("2025-03 .. 2025-04-02", "2025-03-01..2025-04-02"), ("..2025-06", "..2025-06-30"),
     ("last month..", "2025-12-01..")],
)  # fmt: skip
def test_days_are_named_as_people_name_them(text, meant):
    assert str(parse_period(text, TODAY)) == meant


@pytest.mark.parametrize(
    "text", ["soon", "2026-13", "2026-02-30", "0000", "9" * 30 + "d", "2026..2025"]
)
def test_what_is_no_period_is_refused(text):
    with pytest.raises(RecallError):
        parse_period(text, TODAY)


def test_both_ends_are_whole_local_days_and_an_unknown_time_is_in_no_period():
    period = parse_period("..yesterday", TODAY)
    midnight = datetime(2026, 1, 14).timestamp()
    assert [period.holds(time) for time in (midnight - 1, midnight, 0)] == [True, False, False]
    assert ALWAYS.holds(0)
