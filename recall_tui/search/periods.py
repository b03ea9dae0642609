"""The days that a search is confined to, and how a person names them."""

import re
from contextlib import suppress
from datetime import date, timedelta

from msgspec import Struct

from recall_tui.core.errors import RecallError

EXAMPLES = "last month, 14d, 2026-03, 2026-03-05 or 2026-01..2026-03-15"

_DATE = re.compile(r"(\d{4})(?:-(\d\d?)(?:-(\d\d?))?)?")
_DAYS_BACK = re.compile(r"(\d+) ?d(?:ays?)?")


class Period(Struct, frozen=True):
    """Local days, both ends included. An end that is None is open."""

    since: date | None = None
    until: date | None = None

    def __bool__(self) -> bool:
        return bool(self.since or self.until)

    def __str__(self) -> str:
        if self.since == self.until:
            return str(self.since or "")
        return f"{self.since or ''}..{self.until or ''}"

    def holds(self, time: float) -> bool:
        """A time of 0 is unknown, and lies in no period that has an end."""
        return not self or bool(time and not (self.starts_after(time) or self.ends_before(time)))

    def starts_after(self, time: float) -> bool:
        return self.since is not None and self.since > date.fromtimestamp(time)

    def ends_before(self, time: float) -> bool:
        return self.until is not None and self.until < date.fromtimestamp(time)


ALWAYS = Period()


def parse_period(text: str, today: date) -> Period:
    """One of the `EXAMPLES`, or two with `..` between them, of which either may be left out."""
    first, dots, last = (piece.strip() for piece in text.lower().partition(".."))
    since, until = _named(first, today).since, _named(last if dots else first, today).until
    if since and until and since > until:
        raise RecallError(f"{since} is after {until}", "put the earlier date first")
    return Period(since, until)


def _named(text: str, today: date) -> Period:
    from calendar import monthrange  # slow to load

    monday, first = today - timedelta(today.weekday()), today.replace(day=1)
    day, week = timedelta(1), timedelta(7)
    words = {
        "": Period(),
        "today": Period(today, today),
        "yesterday": Period(today - day, today - day),
        "this week": Period(monday, today),
        "last week": Period(monday - week, monday - day),
        "this month": Period(first, today),
        "last month": Period((first - day).replace(day=1), first - day),
    }
    if text in words:
        return words[text]
    with suppress(ValueError, OverflowError):
        if back := _DAYS_BACK.fullmatch(text):
            return Period(today - timedelta(int(back[1])), today)
        if found := _DATE.fullmatch(text):
            year, last_month = int(found[1]), int(found[2] or 12)
            last_day = int(found[3] or monthrange(year, last_month)[1])
            since = date(year, int(found[2] or 1), int(found[3] or 1))
            return Period(since, date(year, last_month, last_day))
    raise RecallError(f"{text!r} is no date", f"try {EXAMPLES}")
