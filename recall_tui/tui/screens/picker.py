"""Every host's sessions on this machine, this folder's first."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, Vertical
from textual.screen import Screen

from recall_tui import hosts
from recall_tui.search.results import Hit
from recall_tui.store.samples import scratch_copy
from recall_tui.store.settings import Settings
from recall_tui.transcript.discovery import listings
from recall_tui.transcript.discovery.listings import Listing
from recall_tui.tui.background import in_thread, start
from recall_tui.tui.dialogs.base import LIST_KEYS
from recall_tui.tui.dialogs.questions import field
from recall_tui.tui.dialogs.search import SearchDialog
from recall_tui.tui.overviews import Overviews
from recall_tui.tui.text import MUTED, count, dotted, label, spread
from recall_tui.tui.widgets.canvas import Canvas
from recall_tui.tui.widgets.hints import Hint, hint_line
from recall_tui.tui.widgets.overview import column_names, listing_row, preview
from recall_tui.tui.widgets.row_list import RowList
from recall_tui.tui.widgets.status import StatusLine

_LABELS = [host.label for host in hosts.agents()]
_NONE = (
    f"No sessions of {', '.join(_LABELS[:-1])} or {_LABELS[-1]} were found on this machine.\n\n"
    "Press ^t to try a made-up one, or name a file: recall-tui PATH"
)
_NO_MATCH = "No title, folder, host or id matches. Enter searches all that was said."
_HINTS = (
    Hint("enter", "open", "open"),
    Hint("slash", "search all", "search"),
    Hint("ctrl+t", "try the demo", "demo"),
    Hint("ctrl+r", "look again", "look"),
)


class Picker(Screen[None]):
    AUTO_FOCUS = "Input"
    HORIZONTAL_BREAKPOINTS = [(0, "narrow"), (150, "wide")]  # noqa: RUF012
    VERTICAL_BREAKPOINTS = [(0, "short"), (20, "tall")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [
        *LIST_KEYS,
        Binding("escape", "leave"),
        *(Binding(hint.key, hint.action) for hint in _HINTS),
    ]

    def __init__(
        self, open_session: Callable[[str, str], Awaitable[None]], previous: str, settings: Settings
    ) -> None:
        super().__init__()
        self._open_session, self._previous = open_session, previous
        self._settings = settings
        self._opening = asyncio.Lock()
        self._all: list[Listing] = []
        self.shown: list[Listing] = []
        self._filter = field(placeholder="Type to filter by title, folder, host or id")
        self._list = RowList(self._draw_row, "Looking for sessions…")
        self._names = Canvas(self._draw_names)
        self._preview = Canvas(self._draw_preview, "pane")
        self._preview.id = "preview"
        self._heading = Canvas(self._draw_heading)
        self.status = StatusLine()
        self._overviews = Overviews(self.status, settings, self._show_overviews)

    def compose(self) -> ComposeResult:
        sessions = Vertical(self._names, self._list, id="sessions", classes="pane lit")
        sessions.border_title = "Sessions"
        panes = Container(sessions, self._preview, id="panes")
        yield from (self._heading, self._filter, panes, self.status)
        leave = Hint("escape", "back" if self._previous else "quit", "leave")
        yield Canvas(lambda width: [hint_line(_HINTS, width, [leave])])

    def on_mount(self) -> None:
        self.action_look()
        self.watch(self._list, "scroll_y", self._want_overviews, init=False)

    def on_resize(self) -> None:
        self.call_after_refresh(self._want_overviews)

    def on_screen_resume(self) -> None:
        self._want_overviews()

    def on_screen_suspend(self) -> None:
        self._overviews.stop()  # leave the CPU to opening or searching

    def on_unmount(self) -> None:
        self._overviews.stop()

    def action_look(self) -> None:
        async def look() -> None:
            self._all = await in_thread(listings.find_sessions)
            self._overviews.forget()
            self.on_input_changed()

        start(self, look, self.status.show_error, group="look")

    def on_input_changed(self) -> None:
        if self._filter.value.startswith("/"):  # later in the filter, it is part of a folder
            self.action_search()
            return
        self.shown = listings.matching(self._all, self._filter.value)
        self._list.empty = _NO_MATCH if self._all else _NONE
        self._list.fill(len(self.shown), 0)
        self._heading.redraw()
        self._names.redraw()

    def on_input_submitted(self) -> None:
        self.action_open()

    def on_row_list_clicked(self, event: RowList.Clicked) -> None:
        if event.twice:
            self.action_open()

    def on_row_list_moved(self) -> None:
        listing = self._current
        self.status.say(dotted([listing.short_id, listing.cwd], MUTED) if listing else "")
        self._preview.visible = listing is not None
        self._preview.border_title = label(listing.title if listing else "")
        self._preview.redraw()
        self._want_overviews()

    def action_move(self, rows: int, pages: int) -> None:
        self._list.move_by(rows + pages * self._list.page)

    def action_open(self) -> None:
        if listing := self._current:
            self._open(lambda: listing.address)
        elif self._all:
            self.action_search()

    def action_search(self) -> None:
        def open_hit(chosen: tuple[Hit, bool] | None) -> None:
            if chosen:
                hit, _ = chosen
                self._open(lambda: hit.session, hit.target)

        typed = self._filter.value.removeprefix("/")
        self._filter.clear()
        if self.is_active:
            present = sorted({one.host for one in self._all})
            self.app.push_screen(SearchDialog(self._settings, typed, hosts=present), open_hit)

    def action_demo(self) -> None:
        self._open(lambda: str(scratch_copy()))

    def action_leave(self) -> None:
        if self._filter.value:
            self._filter.clear()
        elif self._previous:
            self._open(lambda: self._previous)
        else:
            self.app.exit()

    @property
    def _current(self) -> Listing | None:
        return self.shown[self._list.cursor] if self.shown else None

    def _want_overviews(self) -> None:
        """The cursor's row, those in sight, and the next page. The rest may never be looked at."""
        top, page = self._list.scroll_offset.y, self._list.size.height
        if self.is_active:
            current = self._current
            self._overviews.want([current, *self.shown[top : top + 2 * page]] if current else [])

    def _show_overviews(self) -> None:
        self._list.redraw()
        self._preview.redraw()

    def _open(self, address: Callable[[], str], target: str = "") -> None:
        async def visit() -> None:
            if not self._opening.locked():  # a second press opens no second screen
                async with self._opening:
                    await self._open_session(await in_thread(address), target)

        start(self, visit, self.status.show_error)

    def _draw_heading(self, width: int) -> list[Text]:
        name = dotted([Text("recall", "bold blue"), Text("choose a session", "bold")])
        some = f"{len(self.shown):,} of " if self._filter.value else ""
        return [spread(name, Text(some + count(len(self._all), "session"), MUTED), width)]

    def _draw_row(self, at: int, width: int) -> Text:
        listing = self.shown[at]
        return Text(" ") + listing_row(listing, self._overviews.of(listing), width - 1)

    def _draw_names(self, width: int) -> list[Text]:
        return [column_names(width)] if self.shown else []

    def _draw_preview(self, width: int) -> list[Text]:
        if listing := self._current:
            return preview(self._overviews.of(listing), width, self._preview.size.height)
        return []
