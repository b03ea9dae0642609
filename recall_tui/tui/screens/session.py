"""The session screen. It lays out the desk's widgets, and routes keys and news to them."""

import asyncio
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container
from textual.screen import Screen

from recall_tui.session import Session
from recall_tui.tui.actions import ACTIONS, footer, press, welcome
from recall_tui.tui.background import start
from recall_tui.tui.controller import Desk
from recall_tui.tui.dialogs.base import Dialog
from recall_tui.tui.follower import Follower
from recall_tui.tui.text import MUTED, count, dotted, label
from recall_tui.tui.view_model import Picture
from recall_tui.tui.widgets.canvas import Canvas
from recall_tui.tui.widgets.gauge import gauge
from recall_tui.tui.widgets.row_list import RowList

if TYPE_CHECKING:
    from recall_tui.tui.app import RecallApp

_FOLD_COLUMNS = range(2, 7)


class SessionScreen(Screen[None], inherit_bindings=False):
    AUTO_FOCUS = "Timeline"
    HORIZONTAL_BREAKPOINTS = [(0, "narrow"), (130, "wide")]  # noqa: RUF012
    # With priority, a key is dealt with before the next is read, however fast they come.
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(a.keys, f"do('{a.id}')", a.label, tooltip=a.tooltip, id=a.id, priority=True)
        for a in ACTIONS.values()
    ]

    def __init__(
        self, app: "RecallApp", session: Session, first: Picture, target: str, nested: bool
    ) -> None:
        super().__init__()
        self.desk = desk = Desk(app, session, first, nested)
        self._target = target
        self._gauge = Canvas(lambda width: gauge(desk.picture, desk.pulse, width, app.no_color))
        self._footer = Canvas(lambda width: [footer(desk, width)])
        self._follower = Follower(desk, self._redraw)
        self._heading: tuple[Text, Text] | None = None

    def compose(self) -> ComposeResult:
        yield self._gauge
        yield Container(self.desk.timeline, self.desk.detail, id="panes")
        yield self.desk.status
        yield self._footer

    def on_mount(self) -> None:
        desk = self.desk
        desk.timeline.show(desk.picture.outline)
        self.watch(desk.timeline, "scroll_y", self._title_timeline, init=False)
        unknown = sorted(desk.app.settings.keys.keys() - ACTIONS.keys())
        warnings = [*desk.app.warnings, *(f"keys: there is no action {id!r}" for id in unknown)]
        desk.status.say(Text("; ".join(warnings), "yellow") or welcome(desk))
        if self._target:
            start(self, lambda: desk.go_to(self._target), desk.status.complain)
        self.call_after_refresh(self._follower.begin)

    def on_unmount(self) -> None:
        self._follower.end()

    async def action_do(self, id: str) -> None:
        desk = self.desk
        desk.status.say()
        start(self, lambda: ACTIONS[id].run(desk), desk.status.complain)
        await asyncio.sleep(0)  # the action takes its first step before the next key can
        if isinstance(dialog := self.app.screen, Dialog):
            with suppress(TimeoutError):
                await asyncio.wait_for(dialog.ready.wait(), 1)

    def on_row_list_moved(self) -> None:
        desk = self.desk
        desk.describe()
        desk.status.foresee(
            desk.session, desk.timeline.chosen(), desk.timeline.selecting, partial(press, desk)
        )
        self._redraw()

    async def on_row_list_clicked(self, event: RowList.Clicked) -> None:
        row = self.desk.row
        on_fold = row and row.kind in ("block", "past") and event.column in _FOLD_COLUMNS
        self.desk.status.say()
        if event.twice != bool(on_fold):
            await self.action_do("enter")

    def on_descendant_focus(self) -> None:
        self._redraw()

    def _redraw(self) -> None:
        self._gauge.redraw()
        self._footer.redraw()
        self._title_timeline()

    def _title_timeline(self) -> None:
        desk, timeline = self.desk, self.desk.timeline
        arranged = desk.picture.outline.arrangement
        title = dotted([
            "Timeline",
            Text("opened from another session" if desk.nested else "", "yellow"),
            Text("largest first" if arranged.by_size else "", "yellow"),
            Text(f"only {arranged.filter}" if arranged.filter else "", "yellow"),
            Text(f"⚠ {count(len(desk.problems), 'problem')}" if desk.problems else "", "bold red"),
        ])  # fmt: skip
        place = Text(count(timeline.length, "row"), MUTED)
        if desk.pulse.live:
            paused = Text(f"paused: {press(desk, 'bottom')} follows", "yellow")
            place = dotted([Text("following", "green") if timeline.following else paused, place])
        if (title, place) != self._heading:
            self._heading = title, place
            timeline.border_title, timeline.border_subtitle = label(title), label(place)
