"""One open session: its widgets, and how they are kept in step with the engine."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from rich.text import Text
from textual.screen import Screen

from recall_tui.core.errors import RecallError
from recall_tui.core.history import Problem
from recall_tui.core.reports import Change, Row
from recall_tui.core.terminal import printable
from recall_tui.session.moments import Moment
from recall_tui.session.session import Session
from recall_tui.tui.background import Job, in_thread, is_quitting
from recall_tui.tui.base_app import BaseApp
from recall_tui.tui.dialogs.reports import ProgressDialog
from recall_tui.tui.figures import Figures
from recall_tui.tui.text import MUTED, count, dotted, reasoning_lost, saving
from recall_tui.tui.timeline.answers import Answer
from recall_tui.tui.timeline.lines import (
    Delegated,
    Fold,
    Line,
    SystemAndTools,
    fold_key,
    folds_around,
    key_of,
    line_of,
)
from recall_tui.tui.timeline.outline import Arrangement
from recall_tui.tui.timeline.watcher import Activity
from recall_tui.tui.view_model import ViewModel, build_view_model
from recall_tui.tui.widgets.detail import Detail
from recall_tui.tui.widgets.status import StatusLine
from recall_tui.tui.widgets.timeline import Timeline

T = TypeVar("T")


class SessionController:
    """What every action works with."""

    def __init__(
        self, app: BaseApp, session: Session, first: ViewModel, nested: bool,
        show_moment: Callable[[Moment, ViewModel], None], present: "SessionController | None",
    ) -> None:  # fmt: skip
        """With `present`, the session is an earlier moment, and changes are made to the present."""
        self.show_moment, self._present = show_moment, present
        self.app, self.session, self.view_model, self.nested = app, session, first, nested
        self.figures = Figures(session)
        self.timeline = Timeline(first.outline, lambda: self.figures.overhead.value)
        self.detail = Detail(session)
        self.status = StatusLine()
        self.arrangement = first.outline.arrangement
        self.origin: Line | None = None  # the row from which a question was asked
        self.activity = Activity(session.revision) if present else Activity()
        self.problems: list[Problem] = []
        self.query = ""  # the last search
        self.index_progress = ""  # what the search index is busy with
        self.changing: asyncio.Lock = present.changing if present else asyncio.Lock()
        self.changed_at = 0.0
        self._syncing = asyncio.Lock()

    @property
    def present(self) -> "SessionController":
        return self._present or self

    @property
    def is_past(self) -> bool:
        return self._present is not None

    @property
    def line(self) -> Line:
        if (line := self.timeline.current) is None:
            raise RecallError("there is no row here")
        return line

    @property
    def row(self) -> Row | None:
        line = self.timeline.current
        return self.timeline.row(line) if line else None

    @property
    def target(self) -> str:
        if isinstance(self.line, SystemAndTools):
            raise RecallError("this is no part of the conversation; choose a turn or a message")
        if isinstance(self.line, Delegated) and not self.line.id:
            raise RecallError("this call is a subagent's; open its transcript to work on it")
        if not (id := self.timeline.row(self.line).id):
            raise RecallError("open this row, and choose a message in it")
        return id

    @property
    def pane(self) -> Timeline | Detail:
        return self.detail if self.timeline.screen.focused is self.detail else self.timeline

    def switch_pane(self) -> None:
        leaving = self.pane
        entering = self.timeline if leaving is self.detail else self.detail
        leaving.set_class(entering.has_class("away"), "away")
        entering.remove_class("away")
        entering.screen.set_focus(entering)

    async def ask(self, dialog: Screen[T]) -> T:
        if is_quitting(self.app):  # it would wait for its own screen to close
            raise RecallError("cancelled")
        return await self.app.push_screen_wait(dialog)

    async def wait_for(self, heading: str, work: Callable[[Job], T]) -> T:
        """Do long work behind a dialog that shows its progress and can cancel it."""

        outcome = await self.ask(ProgressDialog(heading, work))
        if outcome is None or isinstance(outcome, RecallError):
            raise outcome or RecallError("cancelled")
        return outcome

    async def sync(self, follow: bool = False, answer: Answer | None = None) -> None:
        """Show the session as it is now."""
        async with self._syncing:
            shown = self.view_model
            if (shown.revision, shown.outline.arrangement) != (
                self.session.revision,
                self.arrangement,
            ):
                self.view_model = await in_thread(
                    lambda: build_view_model(self.session, self.arrangement, shown, answer)
                )
                self.timeline.show(self.view_model.outline, follow)

    async def arrange(self, arrangement: Arrangement, answer: Answer | None = None) -> None:
        self.arrangement = arrangement
        with self.status.busy("Arranging"):
            await self.sync(answer=answer)

    async def run_exclusive(self, work: Callable[[], T], doing: str = "Working") -> T:
        """Changes happen one at a time, in the order asked for."""
        async with self.changing:
            with self.status.busy(doing):
                outcome = await in_thread(work)
                self.present.changed_at = time.time()
                await self.present.sync()
            return outcome

    async def change(self, work: Callable[[], Change], idle: str = "nothing to do") -> Change:
        """Make a change of plan, and say what came of it."""
        change = await self.run_exclusive(work)
        if change.targets:
            self.timeline.select([])
        activity = self.present.activity
        when = Text("in the present" if self.is_past else "", MUTED)
        if activity.live and change.saved:
            delivery = await in_thread(lambda: self.present.session.delivery(live=True))
            if delivery.count("waiting") and (change.saved < 0 or delivery.steering == "full"):
                when = Text(f"waiting for {delivery.when}", MUTED)
            elif delivery.count("staged"):
                when = Text("the running host sees this only after a write and a resume", "yellow")
        self.status.say(
            dotted([describe_change(change), when]) if change.targets else Text(idle, MUTED)
        )
        return change

    async def go_to(self, target: str, wanted: str = "") -> None:
        """Put the cursor on a target, opening what it lies in, and find `wanted` in its text."""
        found = await in_thread(lambda: self.session.resolve(target))
        folds = folds_around(self.session.view, found.first)
        line = line_of(found)
        if key_of(line) in folds:
            folds = folds[: folds.index(key_of(line))]
        if self.view_model.outline.find(key_of(line)) is None:
            now = self.arrangement.filtered().opening(*folds)
            await self.arrange(replace(now, by_size=now.by_size and found.first.place == "context"))
        if (at := self.view_model.outline.nearest(line)) is not None:
            self.timeline.move_to(at, centre=True)
            self.describe(wanted)

    def go_to_quote_of(self, id: str, wanted: str = "") -> None:
        """A compacted message is restored as a quote at the end, so move the cursor there."""
        view = self.view_model.outline.rows.view
        for _, quote in view.quotes:
            source = view.history.by_key.get(quote.source)
            at = self.view_model.outline.find(key_of(quote))
            if source and source.id == id and at is not None:
                self.timeline.move_to(at, centre=True)
                self.describe(wanted)

    async def fold(self, line: Fold, opened: bool) -> None:
        now, key = self.arrangement, fold_key(line)
        await self.arrange(now.opening(key) if opened else now.closing(key))

    def describe(self, wanted: str = "") -> None:
        self.detail.describe(self.view_model.outline, self.timeline.current, self.row, wanted)


def describe_change(change: Change) -> Text:
    """What a change did, in one line."""
    passed = Text()
    if left := (*change.lost, *change.skipped):
        passed = Text(f"passed over {count(len(left), 'row')}: {left[0]}", "yellow")
    done = Text.assemble(("✓ ", "bold green"), change.label)
    saved = saving(change.saved, past=True) if change.saved else ""
    lost, notice = reasoning_lost(change.reasoning, past=True), printable(change.notice)
    return dotted([done, saved, lost, Text(notice, "yellow"), passed])
