"""Search as you type, over the whole history."""

import asyncio
import threading
from collections.abc import Callable, Iterable
from typing import Any, ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType

from recall_tui.search.results import Event, Hit, SearchResult, address_of
from recall_tui.session import orders
from recall_tui.session.orders import Order
from recall_tui.session.session import Session
from recall_tui.tui import sections
from recall_tui.tui.background import in_thread
from recall_tui.tui.dialogs.base import LIST_KEYS, Dialog, key
from recall_tui.tui.dialogs.questions import TYPING_SECONDS, TextQuestion, field
from recall_tui.tui.text import MUTED, count, dotted, fit, label, reasoning_lost, saving
from recall_tui.tui.text_layout import Section
from recall_tui.tui.timeline.lines import line_of
from recall_tui.tui.widgets.canvas import Canvas
from recall_tui.tui.widgets.hints import Hint, filter_chip
from recall_tui.tui.widgets.row_list import RowList
from recall_tui.tui.widgets.rows import speaker
from recall_tui.tui.widgets.viewer import Viewer

_FILTERS = {
    "state": "ctrl+s",
    "role": "ctrl+o",
    "tool": "ctrl+t",
    "file": "ctrl+f",
    "scope": "ctrl+g",
}
_CHOICES = {
    "state": ("hidden", "compacted", "visible"),
    "role": ("user", "assistant", "tool", "block"),
    "scope": ("workspace", "all"),
}
_STATES = {"visible": "green", "hidden": "yellow", "compacted": "magenta"}
_EMPTY_TEXT = "Type what you remember. Hidden and compacted text is searched too, typos and all."
_HITS = 50
_RETRY_SECONDS = 0.5
_LEAD_IN = 16  # characters of a snippet before its match


class SearchDialog(Dialog[tuple[Hit, bool]]):
    """The result is a hit, and whether to restore it."""

    BINDINGS: ClassVar[list[BindingType]] = [
        *LIST_KEYS,
        key("enter", "submit"),
        key("ctrl+r", "submit('restore')"),
        *(key(pressed, f"filter('{name}')") for name, pressed in _FILTERS.items()),
    ]
    closing = "close"

    def __init__(self, session: Session, query: str, index_progress: Callable[[], str]) -> None:
        super().__init__("Search", large=True)
        self._session, self._index_progress = session, index_progress
        self.field = field(query, "Search everything that was ever said")
        self.filters: dict[str, Any] = {}
        self.result: SearchResult | None = None
        self.moving = self._list = RowList(self._draw_row, _EMPTY_TEXT)
        self._chips = Canvas(self._draw_chips)
        self._preview = Viewer(classes="preview")
        self._settled = asyncio.Event()
        self._stop = threading.Event()

    def body(self) -> ComposeResult:
        yield from (self.field, self._chips, self._list, self._preview)

    def hints(self) -> list[Hint]:
        if (hit := self._hit) is None:
            return []
        does = "restore the whole block" if hit.role == "block" else "restore just this"
        restore = [Hint("ctrl+r", does, "restore")] if self._restorable else []
        return [Hint("enter", "go there", "accept"), *restore]

    def on_mount(self) -> None:
        self.set_interval(_RETRY_SECONDS, self._chips.redraw)

    def on_unmount(self) -> None:
        self._stop.set()

    def on_input_changed(self) -> None:
        self._settled.clear()
        self._stop.set()
        self._stop = threading.Event()
        self.begin(self._search, "search")

    def action_accept(self) -> None:
        self._choose(False)

    def on_row_list_clicked(self, event: RowList.Clicked) -> None:
        if event.twice:
            self._choose(False)

    def on_row_list_moved(self) -> None:
        hit = self._hit
        self._preview.display = hit is not None
        self.footer.redraw()
        if hit is None:
            self.status.say()
            return
        sources = self.result.sources if self.result else {}
        source = "" if self.is_here(hit) else str(sources.get(hit.session, hit.session))
        where = dotted(
            [hit.target, hit.date, hit.path, f"in {hit.block}" if hit.block else "", source]
        )
        self._preview.border_title = label(where, " ")
        self._preview.show(lambda: self._preview_sections(hit), matched(hit))
        self.begin(lambda: self._show_cost(hit), "price")

    def action_filter(self, name: str) -> None:
        async def change() -> None:
            if name == "file":
                ask = TextQuestion(
                    "Only this file", "A glob or a piece of a path; empty for any.", "filter"
                )
                value = await self.app.push_screen_wait(ask)
            else:
                known = await in_thread(self._tools) if name == "tool" else list(_CHOICES[name])
                choices = [None, *known]
                value = choices[(choices.index(self.filters.get(name)) + 1) % len(choices)]
            self.filters = {n: v for n, v in (self.filters | {name: value}).items() if v}
            self._chips.redraw()
            self.on_input_changed()

        self.begin(change)

    def action_restore(self) -> None:
        self._choose(True)

    def _choose(self, restore: bool) -> None:
        async def choose() -> None:
            await self._settled.wait()
            if (hit := self._hit) and (self._restorable or not restore):
                self.finish((hit, restore))

        self.begin(choose)

    def is_here(self, hit: Hit) -> bool:
        return hit.session == address_of(self._session.path)

    @property
    def _hit(self) -> Hit | None:
        return self.result.hits[self._list.cursor] if self.result and self.result.hits else None

    @property
    def _restorable(self) -> bool:
        return bool(
            (hit := self._hit) and (hit.hidden or hit.role == "block") and self.is_here(hit)
        )

    def _preview_sections(self, hit: Hit) -> Iterable[Section]:
        if not self.is_here(hit):
            return [Section(hit.snippet, "prose")]
        return sections.original(self._session.rows, line_of(self._session.resolve(hit.target)))

    def _tools(self) -> list[str]:
        calls = list(self._session.history.calls.values())
        return sorted({call.tool for same_id in calls for call in same_id})

    async def _search(self) -> None:
        await asyncio.sleep(TYPING_SECONDS)
        query, cursor = self.field.value, 0
        options: dict[str, Any] = dict(self.filters, limit=_HITS, tokens=None, cancel=self._stop)
        if query.strip() and "scope" in options:
            self.status.say("Searching other sessions…", MUTED)
        while True:
            found = await in_thread(lambda: self._session.search(query, wait=False, **options))
            self.result = found
            none = "Nothing matches." if found.complete else "Nothing yet; still indexing…"
            if found.unread:
                none = f"No hit, but {found.warning}."
            self._list.empty = none if query.strip() else _EMPTY_TEXT
            self._list.fill(len(found.hits), cursor)
            self._settled.set()
            if found.complete or not query.strip():
                return
            await asyncio.sleep(_RETRY_SECONDS)
            cursor = self._list.cursor

    async def _show_cost(self, hit: Hit) -> None:
        result, cost = self.result, Text()
        if result and self._restorable:
            order = Order("restore", (hit.target,))
            forecast = await in_thread(lambda: orders.forecast(self._session, order))
            if forecast.done:
                cost = Text.assemble("restoring it ", saving(forecast.saved))
                cost = dotted([cost, reasoning_lost(forecast.reasoning)])
        if result:
            hits = count(len(result.hits), "hit") + ("" if result.complete else ", still indexing")
            near = (e for e in result.events if e.session == hit.session and e.hits > 1)
            event = next((f"{e.hits} in {e.target}" for e in near if _holds(e, hit)), "")
            self.status.say(
                dotted([cost, hits, result.warning, event, ", ".join(result.layers)], MUTED)
            )

    def _draw_chips(self, width: int) -> list[Text]:
        chips = (
            filter_chip(
                pressed, name, self.filters.get(name), "this session" if name == "scope" else ""
            )
            for name, pressed in _FILTERS.items()
        )
        whole = self.result and self.result.complete and "semantic" in self.result.layers
        return [
            Text("  ").join(chips),
            fit("" if whole else self._index_progress(), width, MUTED, "right"),
        ]

    def _draw_row(self, at: int, width: int) -> Text:
        assert self.result
        hit = self.result.hits[at]
        source = None if self.is_here(hit) else self.result.sources.get(hit.session)
        state = Text(hit.state, _STATES.get(hit.state, MUTED))
        place = fit(source.title, 24, "bold") if source else fit(state, 10)
        return Text(" ").join([
            fit(hit.id, 7, MUTED),
            fit(speaker(hit.role, hit.tool), 8),
            place,
            marked_snippet(hit, width - place.cell_len - 22),
        ])  # fmt: skip


def marked_snippet(hit: Hit, width: int) -> Text:
    """It starts later if its first match would not fit in the width."""
    snippet = Text(hit.snippet)
    for span in hit.spans:
        snippet.stylize("bold underline yellow", *span)
    if hit.spans and hit.spans[0][1] > width and hit.spans[0][0] > _LEAD_IN:
        return Text("…") + snippet[hit.spans[0][0] - _LEAD_IN :]
    return snippet


def _holds(event: Event, hit: Hit) -> bool:
    first, last = (int(id[1:]) for id in event.range)
    return hit.id[0] == event.range[0][0] and first <= int(hit.id[1:]) <= last


def matched(hit: Hit) -> str:
    """The longest piece of text that made it a hit."""
    return max((hit.snippet[start:end] for start, end in hit.spans), key=len, default="")
