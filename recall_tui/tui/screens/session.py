"""The session screen. It lays out the controller's widgets, and routes keys and events to them."""

import asyncio
from collections import Counter
from contextlib import suppress
from functools import partial
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container
from textual.screen import Screen

from recall_tui.core.alerts import Alert
from recall_tui.core.tokens import short
from recall_tui.core.wording import local_time
from recall_tui.session.moments import Moment
from recall_tui.session.session import Session
from recall_tui.tui.actions import ACTIONS, footer, press, welcome
from recall_tui.tui.background import in_thread, start
from recall_tui.tui.base_app import BaseApp
from recall_tui.tui.controller import SessionController
from recall_tui.tui.dialogs.base import Dialog
from recall_tui.tui.dialogs.palette import Palette
from recall_tui.tui.follower import Follower
from recall_tui.tui.text import MUTED, count, dotted, label
from recall_tui.tui.timeline.lines import Fold
from recall_tui.tui.timeline.turns import Turn
from recall_tui.tui.view_model import ViewModel
from recall_tui.tui.widgets.canvas import Canvas
from recall_tui.tui.widgets.gauge import alert_lines, context_strip, gauge
from recall_tui.tui.widgets.row_list import RowList

_FOLD_COLUMNS = range(2, 7)
_LEAST_WASTE = 1000  # tokens
_BORDER_MARGIN = 8
_ALERT_SECONDS = 1.0


class SessionScreen(Screen[None], inherit_bindings=False):
    AUTO_FOCUS = "Timeline"
    HORIZONTAL_BREAKPOINTS = [(0, "narrow"), (130, "wide")]  # noqa: RUF012
    VERTICAL_BREAKPOINTS = [(0, "short"), (18, "tall")]  # noqa: RUF012
    # With priority, a key is dealt with before the next is read, however fast they come.
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(a.keys, f"do('{a.id}')", a.label, tooltip=a.tooltip, id=a.id, priority=True)
        for a in ACTIONS.values()
    ]

    def __init__(
        self, app: BaseApp, session: Session, first: ViewModel, target: str, nested: bool,
        present: SessionController | None = None,
    ) -> None:  # fmt: skip
        super().__init__()
        controller = SessionController(app, session, first, nested, self._show_moment, present)
        self.controller = controller
        self._target, figures = target, controller.figures
        self._gauge = Canvas(
            lambda width: (
                gauge(
                    controller.view_model,
                    controller.activity,
                    figures.spent.value,
                    width,
                    app.no_color,
                )
                + alert_lines(self._alerts, partial(press, controller), width)
            )
        )
        self._strip = Canvas(
            lambda width: [context_strip(figures.map.value, controller.timeline.current, width)],
            classes="strip",
        )
        self._footer = Canvas(lambda width: [footer(controller, width)])
        self._follower = Follower(controller, self._follow)
        self._alerts: tuple[Alert, ...] = ()
        self._heading: tuple[Text, Text] | None = None

    @property
    def followed_path(self) -> str | None:
        controller = self.controller
        return (
            None
            if controller.nested or controller.changing.locked()
            else str(controller.session.path)
        )

    def compose(self) -> ComposeResult:
        yield self._gauge
        yield Container(self.controller.timeline, self.controller.detail, id="panes")
        yield self._strip
        yield self.controller.status
        yield self._footer

    def on_mount(self) -> None:
        controller = self.controller
        controller.timeline.show(controller.view_model.outline)
        self.watch(controller.timeline, "scroll_y", self._title_timeline, init=False)
        unknown = sorted(controller.app.settings.keys.keys() - ACTIONS.keys())
        warnings = [
            *dict.fromkeys([*controller.app.warnings, *controller.session.settings.warnings]),
            *(f"keys: there is no action {id!r}" for id in unknown),
        ]
        if not controller.is_past:
            controller.status.say(Text("; ".join(warnings), "yellow") or welcome(controller))
            self.call_after_refresh(self._follower.begin)
        self.set_interval(_ALERT_SECONDS, self._look_ahead)
        if self._target:
            start(self, lambda: controller.go_to(self._target), controller.status.show_error)
        else:
            self.call_after_refresh(controller.timeline.open_on_newest_turn)

    async def on_unmount(self) -> None:
        self._follower.end()
        await in_thread(self.controller.session.close)  # it waits for a write that is under way

    async def action_do(self, id: str) -> None:
        controller = self.controller
        controller.status.say()
        start(self, partial(self._do, id), controller.status.show_error)
        await asyncio.sleep(0)  # let the action start before the next key is handled
        if isinstance(dialog := self.app.screen, Dialog | Palette):
            with suppress(TimeoutError):
                await asyncio.wait_for(dialog.ready.wait(), 1)

    async def _do(self, id: str) -> None:
        controller = self.controller
        await ACTIONS[id].run(controller)
        if controller.pane is controller.detail:  # no row moves, but lines may be selected
            self._footer.redraw()
            if controller.detail.selected:
                down, restore = press(controller, "extend_down"), press(controller, "restore")
                said = f"Move to a line; {down} adds the next, and {restore} restores them."
                controller.status.say(said)

    def on_row_list_moved(self) -> None:
        controller = self.controller
        controller.describe()
        controller.status.show_forecast(
            controller.session,
            [] if controller.is_past else controller.timeline.chosen(),
            controller.timeline.selecting,
            isinstance(controller.timeline.current, Turn) and not controller.timeline.selecting,
            partial(press, controller),
        )
        self._redraw()

    async def on_row_list_clicked(self, event: RowList.Clicked) -> None:
        on_fold = (
            isinstance(self.controller.timeline.current, Fold) and event.column in _FOLD_COLUMNS
        )
        self.controller.status.say()
        if event.twice != on_fold:
            await self.action_do("enter")

    def on_descendant_focus(self) -> None:
        self._redraw()

    def _show_moment(self, then: Moment, first: ViewModel) -> None:
        """It has a screen like this one, from which Escape returns to the present."""
        app, present = self.controller.app, self.controller.present
        screen = SessionScreen(app, then, first, then.newest.id, nested=True, present=present)
        if self.controller.is_past:
            app.switch_screen(screen)
        else:
            app.push_screen(screen)

    def _show_figures(self) -> None:
        self.controller.timeline.redraw()
        self._redraw()

    def _look_ahead(self) -> None:
        if not (controller := self.controller).is_past:
            controller.figures.update_alerts(self, controller.activity, self._show_alerts)

    def _show_alerts(self) -> None:
        controller = self.controller
        if (alerts := controller.figures.alerts.value or ()) != self._alerts:
            self._alerts = alerts
            self._gauge.redraw()
            path = str(controller.session.path)
            controller.app.announce(path, controller.view_model.title, alerts)

    def _follow(self) -> None:
        self._look_ahead()
        self._redraw()

    def _redraw(self) -> None:
        self.controller.figures.update(self, self._show_figures)
        self._gauge.redraw()
        self._strip.redraw()
        self._footer.redraw()
        self._title_timeline()

    def _title_timeline(self) -> None:
        controller, timeline = self.controller, self.controller.timeline
        arranged = controller.view_model.outline.arrangement
        problems, answer = len(controller.problems), controller.view_model.outline.answer
        where = "opened from another session" if controller.nested else ""
        if isinstance(session := controller.session, Moment):
            when = local_time(session.newest.time, ", %a %-d %b %H:%M")
            where = f"as it was at {session.newest.id}{when}"
        title = dotted([
            "Timeline",
            Text(where, "yellow"),
            Text(answer.title if answer else "", "yellow"),
            Text("largest first" if arranged.by_size else "", "yellow"),
            Text(f"only {arranged.filter}" if arranged.filter else "", "yellow"),
            Text(f"⚠ {count(problems, 'problem')}" if problems else "", "bold red"),
        ])  # fmt: skip
        place = Text("" if arranged.has_turns else count(timeline.length, "row"), MUTED)
        if answer:
            place = Text(answer.headline if answer.trail else "", MUTED)
        elif controller.activity.live:
            paused = Text(f"paused: {press(controller, 'bottom')} follows", "yellow")
            place = dotted([Text("following", "green") if timeline.following else paused, place])
        if not (answer or controller.is_past):
            waste = _waste(controller.figures.waste, timeline.size.width - len(place))
            place = dotted([waste, place])
        if (title, place) != self._heading:
            self._heading = title, place
            timeline.border_title, timeline.border_subtitle = label(title), label(place)


def _waste(kinds: Counter[str], width: int) -> Text:
    """How much the strategies would hide, with as many of the largest kinds as fit."""
    if kinds.total() < _LEAST_WASTE:
        return Text()
    line = Text(f"{short(kinds.total())} could go:", "yellow")
    for at, (kind, tokens) in enumerate(kinds.most_common(3)):
        entry = f"{',' if at else ''} {kind} {short(tokens)}"
        if at == 0 or line.cell_len + len(entry) + _BORDER_MARGIN <= width:
            line.append(entry, MUTED)
    return line
