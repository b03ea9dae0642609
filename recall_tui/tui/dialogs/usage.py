"""What was spent, and why: a plot over a list, on one page for each question."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cache
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType

from recall_tui.core.tokens import short
from recall_tui.store.settings import Settings
from recall_tui.tui.dialogs.base import key
from recall_tui.tui.dialogs.table import Column, Table, TableSpec
from recall_tui.tui.text import MUTED, count, dotted, wrapped
from recall_tui.tui.widgets.canvas import Canvas
from recall_tui.tui.widgets.hints import Hint
from recall_tui.tui.widgets.plot import Curve, plot
from recall_tui.usage.report import UsageReport, explain
from recall_tui.usage.spending import GROUPINGS, Grouping, Spending, spending_here
from recall_tui.usage.totals import Totals, dollars, total

_MILLIONTHS = 1_000_000
_PLOTTED_DAYS = 90
_OWN_PAGES = ("outputs", "misses", "overhead")
_PAGES = (*_OWN_PAGES, *GROUPINGS[:4])
_EMPTY = {
    "outputs": "No output has been sent to the model.",
    "misses": "No cache miss is recorded.",
    "overhead": "The file does not record its system prompt or tools.",
}


@dataclass(frozen=True, slots=True)
class Expense:
    price: str
    tokens: int
    what: str
    detail: str = ""
    target: str = ""  # a row of the timeline


class UsageDialog(Table[Expense]):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("right,tab,l", "turn(1)"),
        key("left,shift+tab,h", "turn(-1)"),
    ]

    def __init__(self, report: UsageReport, settings: Settings) -> None:
        self._report, self._page = report, 0
        self._read_all: Callable[[], Spending] = cache(lambda: spending_here(settings))
        self._all: Spending | None = None  # read when one of its pages is first shown
        super().__init__(self._spec())
        self._top = Canvas(self._draw_top)

    def body(self) -> ComposeResult:
        yield self._top
        yield from super().body()

    def hints(self) -> list[Hint]:
        return [Hint("tab", "next page", "turn(1)"), *super().hints()]

    def action_turn(self, pages: int) -> None:
        self._page = (self._page + pages) % len(_PAGES)
        self.spec, self.items = self._spec(), ()
        self._list.empty = "Reading every session…"
        self._list.fill(0, 0)
        self._top.redraw()
        self.begin(self._load, "load")

    async def _load(self) -> None:
        await super()._load()
        self._top.redraw()

    def _spec(self) -> TableSpec[Expense]:
        page = _PAGES[self._page]
        columns: list[Column[Expense]] = [
            Column("price", lambda one: one.price, 10, True),
            Column("tokens", lambda one: short(one.tokens), 7, True),
            Column("", lambda one: one.what),
            Column("", lambda one: Text(one.detail, MUTED), 23 if page == "overhead" else 12),
        ]
        empty = _EMPTY.get(page, "No session on this machine records a call of a model.")
        spec = TableSpec("Usage", lambda: self._expenses(page), columns, empty)
        if page == "overhead" and self._report.advice:
            return replace(spec, summary=lambda _: Text(" ".join(self._report.advice), "yellow"))
        return replace(spec, enter="go there") if page in _OWN_PAGES[:2] else spec

    def _expenses(self, page: str) -> list[Expense]:
        report = self._report
        if grouping := next((one for one in GROUPINGS if one == page), None):
            self._all = self._read_all()
            return _shares(self._all, grouping)
        if page == "outputs":
            return [
                Expense(dollars(o.usd), o.tokens, f"{o.id} {o.title}", f"sent {o.calls}×", o.id)
                for o in report.outputs
            ]
        if page == "misses":
            return [
                Expense(dollars(miss.usd), miss.tokens, f"{miss.id} {explain(miss)}", "", miss.id)
                for miss in report.misses
            ]
        return [Expense("", one.tokens, one.label, one.use) for one in report.overhead.items]

    def _draw_top(self, width: int) -> list[Text]:
        if _PAGES[self._page] in _OWN_PAGES:
            heading = _heading("This session", self._report.totals)
            curve = _curve(self._report.calls)
        else:
            days = self._all.by("day") if self._all else {}
            heading, curve = _heading("All sessions", total(days.values())), _daily(days)
        height = max(5, self.app.size.height // 3)
        drawn = plot(curve, None, width, height) if curve.values else [Text()] * height
        return [*wrapped(heading, width), *drawn, Text(), self._tabs()]

    def _tabs(self) -> Text:
        tabs = Text()
        for at, page in enumerate(_PAGES):
            tabs.append({0: "Here: ", len(_OWN_PAGES): "  All, by: "}.get(at, ""), MUTED)
            tabs.append(*((f"[{page}]", "bold") if at == self._page else (f" {page} ",)))
        return tabs


def _heading(scope: str, whole: Totals) -> Text:
    if not whole.calls:
        return Text(scope, "bold")
    price = whole.price + (" at API prices" if whole.unpriced_calls < whole.calls else "")
    said = Text(f"{scope}: {price}", "bold")
    return dotted([said, count(whole.calls, "call"), f"{short(whole.tokens)} tokens"])


def _shares(spent: Spending, grouping: Grouping) -> list[Expense]:
    rows = [
        Expense(one.price, one.tokens, spent.label(grouping, name), count(one.calls, "call"))
        for name, one in spent.by(grouping).items()
    ]
    return rows[::-1] if grouping == "day" else rows


def _curve(parts: Sequence[Totals]) -> Curve:
    """In money if any of it has a price, and else in tokens."""
    if not any(part.priced_usd for part in parts):
        return Curve([part.tokens for part in parts], "blue")
    amounts = [round(part.priced_usd * _MILLIONTHS) for part in parts]
    return Curve(amounts, "green", _axis_label)


def _axis_label(millionths: int) -> str:
    usd = millionths / _MILLIONTHS
    return f"${usd:.{2 if usd < 100 else 0}f}"


def _daily(days: Mapping[str, Totals]) -> Curve:
    if not (dated := [date.fromisoformat(day) for day in days if day]):
        return Curve((), "")
    span = min(_PLOTTED_DAYS, (dated[-1] - dated[0]).days + 1)
    names = [str(dated[-1] - timedelta(back)) for back in reversed(range(span))]
    curve = _curve([days.get(name, Totals()) for name in names])
    return replace(curve, ends=(names[0], names[-1]))
