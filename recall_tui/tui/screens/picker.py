"""Every host's sessions on this machine, this folder's first."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import Screen

from recall_tui import hosts
from recall_tui.discovery import listings
from recall_tui.discovery.listings import Listing
from recall_tui.samples import scratch_copy
from recall_tui.search.results import Hit
from recall_tui.settings import Settings
from recall_tui.tui.background import in_thread, start
from recall_tui.tui.dialogs.archive import ArchiveDialog
from recall_tui.tui.dialogs.base import LIST_KEYS
from recall_tui.tui.dialogs.questions import field
from recall_tui.tui.text import MUTED, count, dotted, fit, spread
from recall_tui.tui.widgets.canvas import Canvas
from recall_tui.tui.widgets.hints import Hint, hint_line
from recall_tui.tui.widgets.row_list import RowList
from recall_tui.tui.widgets.status import StatusLine

_LABELS = [host.label for host in hosts.agents()]
_NONE = (
    f"No sessions of {', '.join(_LABELS[:-1])} or {_LABELS[-1]} were found on this machine.\n\n"
    "Press ^t to try a made-up one, or name a file: recall-tui PATH"
)
_HINTS = (
    Hint("enter", "open", "open"),
    Hint("slash", "search all", "search"),
    Hint("ctrl+t", "try the demo", "demo"),
    Hint("ctrl+r", "look again", "look"),
)


class Picker(Screen[None]):
    AUTO_FOCUS = "Input"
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
        self._list = RowList(self._draw_row, "Looking for sessions…", "pane lit")
        self._list.border_title = "Sessions"
        self._heading = Canvas(self._draw_heading)
        self.status = StatusLine()

    def compose(self) -> ComposeResult:
        yield from (self._heading, self._filter, self._list, self.status)
        leave = Hint("escape", "back" if self._previous else "quit", "leave")
        yield Canvas(lambda width: [hint_line(_HINTS, width, [leave])])

    def on_mount(self) -> None:
        self.action_look()

    def action_look(self) -> None:
        async def look() -> None:
            self._all = await in_thread(listings.find_sessions)
            self.on_input_changed()

        start(self, look, self.status.show_error, group="look")

    def on_input_changed(self) -> None:
        if self._filter.value.startswith("/"):  # later in the filter, it is part of a folder
            self.action_search()
            return
        self.shown = listings.matching(self._all, self._filter.value)
        self._list.empty = "No session matches." if self._all else _NONE
        self._list.fill(len(self.shown), 0)
        self._heading.redraw()

    def on_input_submitted(self) -> None:
        self.action_open()

    def on_row_list_clicked(self, event: RowList.Clicked) -> None:
        if event.twice:
            self.action_open()

    def on_row_list_moved(self) -> None:
        listing = self.shown[self._list.cursor] if self.shown else None
        self.status.say(dotted([listing.short_id, listing.cwd], MUTED) if listing else "")

    def action_move(self, rows: int, pages: int) -> None:
        self._list.move_by(rows + pages * self._list.page)

    def action_open(self) -> None:
        if self.shown:
            address = self.shown[self._list.cursor].address
            self._open(lambda: address)

    def action_search(self) -> None:
        def open_hit(hit: Hit | None) -> None:
            if hit:
                self._open(lambda: hit.session, hit.target)

        typed = self._filter.value.removeprefix("/")
        self._filter.clear()
        if self.is_active:
            self.app.push_screen(ArchiveDialog(self._settings, typed), open_hit)

    def action_demo(self) -> None:
        self._open(lambda: str(scratch_copy()))

    def action_leave(self) -> None:
        if self._filter.value:
            self._filter.clear()
        elif self._previous:
            self._open(lambda: self._previous)
        else:
            self.app.exit()

    def _open(self, address: Callable[[], str], target: str = "") -> None:
        async def visit() -> None:
            if not self._opening.locked():  # a second press opens no second screen
                async with self._opening:
                    await self._open_session(await in_thread(address), target)

        start(self, visit, self.status.show_error)

    def _draw_heading(self, width: int) -> list[Text]:
        name = dotted([Text("recall", "bold blue"), Text("choose a session", "bold")])
        some = f"{len(self.shown):,} of " if self._filter.value else ""
        return [spread(name, Text(some + count(len(self._all), "session"), MUTED), width), Text()]

    def _draw_row(self, at: int, width: int) -> Text:
        one = self.shown[at]
        folder = Text("here", "green") if one.here else Text(Path(one.cwd).name, MUTED)
        age = Text("● live", "bold green") if one.live else Text(listings.age(one.modified), MUTED)
        columns = Text(" ").join([
            fit(folder, min(28, width // 6)),
            fit(one.host, 8, "cyan"),
            fit(age, 6, align="right"),
            fit(listings.file_size(one.size), 9, MUTED, "right"),
        ])  # fmt: skip
        return spread(Text(f" {one.title or one.short_id}"), columns, width)
