"""The board: the running agents, whose rows move by themselves, and then all other sessions."""

import asyncio
import time
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import ClassVar, Literal, NamedTuple

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, Vertical
from textual.screen import Screen

from recall_tui import hosts
from recall_tui.core.alerts import Alert, State, alerts
from recall_tui.search.results import Hit
from recall_tui.session.agents import Agent
from recall_tui.session.board import Board, Running
from recall_tui.session.overview.values import Overview
from recall_tui.store.samples import scratch_copy
from recall_tui.transcript.discovery import listings
from recall_tui.transcript.discovery.listings import Listing
from recall_tui.tui.background import in_thread, start
from recall_tui.tui.base_app import BaseApp
from recall_tui.tui.dialogs.base import LIST_KEYS
from recall_tui.tui.dialogs.questions import field
from recall_tui.tui.dialogs.search import Restoring, SearchDialog
from recall_tui.tui.overviews import Overviews, is_recent
from recall_tui.tui.text import MUTED, count, dotted, label, spread
from recall_tui.tui.widgets.canvas import Canvas
from recall_tui.tui.widgets.hints import Hint, hint_line
from recall_tui.tui.widgets.overview import REMEDIES, Found, Table, preview, state_name
from recall_tui.tui.widgets.row_list import RowList
from recall_tui.tui.widgets.status import StatusLine

_LABELS = [host.label for host in hosts.agents()]
_NONE = (
    f"No sessions of {', '.join(_LABELS[:-1])} or {_LABELS[-1]} were found on this machine.\n\n"
    "Press ^t to try a made-up one, or name a file: recall-tui PATH"
)
_NO_MATCH = "No title, folder, host or id matches. Enter searches all that was said."
_URGENCY: tuple[State, ...] = ("waiting", "working", "idle", "unknown")
_CLOCK_SECONDS = 30  # between drawings of the ages, and of the caches that cool
_GATHER_SECONDS = 0.05
_HINTS = (
    Hint("enter", "open", "open"),
    Hint("slash", "search all", "search"),
    Hint("ctrl+t", "try the demo", "demo"),
    Hint("ctrl+r", "look again", "look"),
)


class _Line(NamedTuple):
    kind: Literal["Running", "Earlier", "session", "activity", "alert", "subagent"]
    listing: Listing | None = None
    subagent: Agent | None = None

    @property
    def address(self) -> str:
        """Of the session that it belongs to; empty for a heading."""
        owner = self.subagent or self.listing
        return owner.address if owner else ""

    @property
    def takes_cursor(self) -> bool:
        return self.kind in ("session", "subagent")


class _Sessions(RowList):
    """A session may have several lines. The cursor rests on the first, and lights them all."""

    lines: Sequence[_Line] = ()

    @property
    def current(self) -> _Line | None:
        return self.lines[self.cursor] if self.lines else None

    def show(self, lines: Sequence[_Line], from_top: bool, wanted: str = "") -> None:
        """The cursor stays on its session, so that a key never reaches another by surprise.

        With `wanted`, it goes to the session with that address.
        """
        before, self.lines = self.current, lines
        self.length = len(lines)
        self.set_length(self.length)
        address, row = wanted or (before.address if before else ""), 0 if from_top else self.cursor
        same = (at for at, one in enumerate(lines) if one.takes_cursor and one.address == address)
        found = next(same, None) if wanted or not from_top else None
        if found != self.cursor:
            self.move_to(row if found is None else found)
        self.redraw()

    def is_lit(self, row: int) -> bool:
        return self.lines[row].address == self.lines[self.cursor].address

    def _put_cursor(self, row: int) -> None:
        row = max(0, min(row, self.length - 1))
        stops = [at for at, line in enumerate(self.lines) if line.takes_cursor]
        at = max(0, bisect_right(stops, row) - 1)
        super()._put_cursor(stops[at] if stops else 0)
        self.redraw()

    def move_by(self, rows: int) -> None:
        ahead = range(self.cursor + rows, self.length) if rows > 0 else ()
        self.move_to(next((at for at in ahead if self.lines[at].takes_cursor), self.cursor + rows))


class Picker(Screen[None]):
    AUTO_FOCUS = "Input"
    HORIZONTAL_BREAKPOINTS = [(0, "narrow"), (150, "wide")]  # noqa: RUF012
    VERTICAL_BREAKPOINTS = [(0, "short"), (20, "tall")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [
        *LIST_KEYS,
        Binding("escape", "leave"),
        *(Binding(hint.key, hint.action) for hint in (*_HINTS, *REMEDIES.values())),
    ]

    def __init__(self, app: BaseApp, previous: str) -> None:
        super().__init__()
        self._owner, self._previous, self._settings = app, previous, app.settings
        self._opening = asyncio.Lock()
        self._board = Board(app.settings, self._tell)
        self._is_told = False  # of a change that is not shown yet
        self._is_settled = False  # the agents are in order, or the person has moved the cursor
        self._announced: set[str] = set()
        self._all: list[Listing] = []
        self.shown: list[Listing] = []
        self._live: list[Listing] = []
        self._earlier: list[_Line] = []
        self._filter = field(placeholder="Type to filter by title, folder, host or id")
        self._filter.cursor_blink = False  # it would draw the screen twice a second
        self._list = _Sessions(self._draw_line, "Looking for sessions…")
        self._preview = Canvas(self._draw_preview, "pane")
        self._preview.id = "preview"
        self._heading, self._footer = Canvas(self._draw_heading), Canvas(self._draw_footer)
        self.status = StatusLine()
        self._overviews = Overviews(self.status, app.settings, self._show_earlier)

    def compose(self) -> ComposeResult:
        sessions = Vertical(self._list, id="sessions", classes="pane lit")
        sessions.border_title = "Sessions"
        panes = Container(sessions, self._preview, id="panes")
        yield from (self._heading, self._filter, panes, self.status, self._footer)

    def on_mount(self) -> None:
        self.action_look()
        self._board.begin()
        self.watch(self._list, "scroll_y", self._want_overviews, init=False)
        self.set_interval(_CLOCK_SECONDS, self._show_earlier)

    def on_resize(self) -> None:
        self.call_after_refresh(self._want_overviews)

    def on_screen_resume(self) -> None:
        self._show_lines()

    def on_screen_suspend(self) -> None:
        """The agents stay watched, so that their alerts reach a person who follows one of them."""
        self._overviews.stop()  # leave the CPU to opening or searching

    def on_unmount(self) -> None:
        self._overviews.stop()
        self._board.close()

    def action_look(self) -> None:
        async def look() -> None:
            await in_thread(self._board.look)
            self._overviews.forget({one.address for one in self._all})
            self._take_in()
            self._apply_filter()

        start(self, look, self.status.show_error, group="look")

    def on_input_changed(self) -> None:
        if self._filter.value.startswith("/"):  # later in the filter, it is part of a folder
            self.action_search()
        else:
            self._is_settled |= bool(self._filter.value)
            self._apply_filter(from_top=True)

    def on_input_submitted(self) -> None:
        self.action_open()

    def on_row_list_clicked(self, event: RowList.Clicked) -> None:
        self._is_settled = True
        if event.twice:
            self.action_open()

    def on_row_list_moved(self) -> None:
        line = self._list.current
        listing = line.listing if line else None
        self.status.say(_about(listing) if listing else "")
        self._describe()

    def action_move(self, rows: int, pages: int) -> None:
        self._is_settled = True
        self._list.move_by(rows + pages * self._list.page)

    def action_open(self, action: str = "") -> None:
        if line := self._list.current:
            self._open(lambda: line.address, action=action)
        elif self._all and not action:
            self.action_search()

    def action_search(self) -> None:
        def open_hit(chosen: tuple[Hit, Restoring] | None) -> None:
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

    def _tell(self) -> None:
        """From the board's threads. Changes that come together are drawn together."""
        if not self._is_told:
            self._is_told = True
            with suppress(RuntimeError):  # the app has quit
                self.call_later(self.set_timer, _GATHER_SECONDS, self._take_in)

    def _take_in(self) -> None:
        self._is_told, found, running = False, self._board.listings, self._board.running
        for address in self._announced - {one.address for one in running}:
            self._owner.announce(address, "", ())
        self._announced = {one.address for one in running}
        for listing in running:
            if isinstance(watched := self._board.of(listing), Running):
                self._owner.announce(listing.address, listing.title, watched.agent.alerts)
        if found is self._all:
            self._show_lines()
            return
        before, now = ({(o.address, o.modified, o.live) for o in one} for one in (self._all, found))
        self._overviews.forget({address for address, _, _ in before - now})
        self._all = found
        self._apply_filter()

    def _apply_filter(self, from_top: bool = False) -> None:
        typed = self._filter.value
        self.shown = listings.matching(self._all, typed) if typed else self._all
        self._list.empty = _NO_MATCH if self._all else _NONE
        self._show_earlier(from_top)

    def _show_earlier(self, from_top: bool = False) -> None:
        self._live, self._earlier = [one for one in self.shown if one.live], []
        for listing in (one for one in self.shown if not one.live):
            self._earlier.append(_Line("session", listing))
            if is_recent(listing) and self._alerts(self._overviews.of(listing)):
                self._earlier.append(_Line("alert", listing))
        self._show_lines(from_top)

    def _show_lines(self, from_top: bool = False) -> None:
        if not self._owner.screen_stack:  # the app is quitting
            return
        matches = {one.address for one in self._live}
        agents = (one for one in self._board.running if one.address in matches)
        running = [line for listing in agents for line in self._lines_of(listing)]
        lines = [_Line("Running"), *running] if running else []
        lines += [_Line("Earlier"), *self._earlier] if self._earlier else []
        self.set_class(bool(running), "watching")
        if self._is_settled:
            self._list.show(lines, from_top)
        else:  # start on the session that was left, or else on the agent that waits
            self._list.show(lines, from_top=True, wanted=self._previous)
            self._is_settled = bool(lines) and all(map(self._board.of, self._live))
        self._heading.redraw()
        self._describe()

    def _lines_of(self, listing: Listing) -> Iterator[_Line]:
        yield from (_Line("session", listing), _Line("activity", listing))
        if isinstance(found := self._board.of(listing), Running):
            told = found.agent.alerts
            if told and told[0].kind != "waiting":  # which stands in the place of its call
                yield _Line("alert", listing)
            yield from (_Line("subagent", listing, one) for one in found.agent.subagents)

    def _describe(self) -> None:
        line = self._list.current
        self._preview.visible = line is not None
        self._preview.border_title = label(line.listing.title if line and line.listing else "")
        self._preview.redraw()
        self._footer.redraw()
        self._want_overviews()

    def _found(self, listing: Listing) -> Found:
        return self._board.of(listing) if listing.live else self._overviews.of(listing)

    def _alerts(self, found: Found) -> Sequence[Alert]:
        if isinstance(found, Overview):
            return alerts(found.outlook, time.time(), self._settings.alerts.muted)
        return found.agent.alerts if isinstance(found, Running) else ()

    def _want_overviews(self) -> None:
        """The cursor's row, those in sight, and the next page. The rest may never be looked at."""
        top, page, current = self._list.scroll_offset.y, self._list.size.height, self._list.current
        if self.is_active:
            lines = [current, *self._list.lines[top : top + 2 * page]] if current else []
            near = (line.listing for line in lines if line.kind == "session")
            self._overviews.want([one for one in near if one and not one.live])

    def _open(self, address: Callable[[], str], target: str = "", action: str = "") -> None:
        async def visit() -> None:
            if not self._opening.locked():  # a second press opens no second screen
                async with self._opening:
                    await self._owner.open_session(await in_thread(address), target, action=action)

        start(self, visit, self.status.show_error)

    def _draw_heading(self, width: int) -> list[Text]:
        found = map(self._board.of, self._board.running)
        states = Counter(
            one.agent.outlook.state if isinstance(one, Running) else "unknown" for one in found
        )
        told = [state_name(state, states[state]) for state in _URGENCY if states[state]]
        name = Text("  ").join(told) or Text("choose a session", "bold")
        some = f"{len(self.shown):,} of " if self._filter.value else ""
        total = Text(some + count(len(self._all), "session"), MUTED)
        return [spread(dotted([Text("recall", "bold blue"), name]), total, width)]

    def _draw_line(self, at: int, width: int) -> Text:
        kind, listing, subagent = self._list.lines[at]
        table = Table(width - 1, bool(self._live))
        if listing is None:
            drawn = table.heading(kind)
        elif subagent:
            drawn = table.subagent(subagent)
        elif kind == "session":
            drawn = table.session(listing, self._found(listing))
        elif kind == "activity":
            drawn = table.activity(self._found(listing))
        else:
            told = self._alerts(self._found(listing))
            drawn = table.alert(told[0], listing.live) if told else Text()
        return Text(" ") + drawn

    def _draw_preview(self, width: int) -> list[Text]:
        if (line := self._list.current) and line.listing:
            found = self._found(line.listing)
            return preview(found, self._alerts(found), width, self._preview.size.height)
        return []

    def _draw_footer(self, width: int) -> list[Text]:
        enter, *others = _HINTS
        if (line := self._list.current) and line.listing:
            others.insert(0, REMEDIES["prune"])
            enter = replace(enter, label="follow") if line.listing.live else enter
        leave = Hint("escape", "back" if self._previous else "quit", "leave")
        return [hint_line([enter, *others], width, [leave])]


def _about(listing: Listing) -> Text:
    """Its id and folder or, if the host is about to delete it or has, what can be done."""
    command = f"`recall-tui archive {listing.short_id}"
    if listing.only_archived:
        return Text(f"Only the archive has it. To resume: {command} --put-back`", MUTED)
    if listing.fate:
        return Text(f"Its host is about to delete it; {command}` keeps it.", "yellow")
    return dotted([listing.short_id, listing.cwd], MUTED)
