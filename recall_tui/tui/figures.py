"""What the session screen shows but does not wait for: the map, the bill, waste and alerts."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable
from typing import Generic, TypeVar

from textual.dom import DOMNode

from recall_tui.core.alerts import Alert
from recall_tui.core.view import View
from recall_tui.pruning.policy.proposals import waste_by_kind
from recall_tui.session.agents import AgentWatcher
from recall_tui.session.session import Session
from recall_tui.session.usage import overhead_of, usage_totals
from recall_tui.tui.background import in_thread, start
from recall_tui.tui.timeline.context_map import map_context
from recall_tui.tui.timeline.watcher import Activity

T = TypeVar("T")

_REST = 5  # wait this many times a figure's own duration, so that it cannot hog a core
_MOST_MESSAGES_FOR_WASTE = 5000  # finding it means parsing every call


class Figure(Generic[T]):
    """A value that a thread works out, and again on request."""

    def __init__(self, name: str, work: Callable[[], T]) -> None:
        self.value: T | None = None
        self._name, self._work = name, work
        self._wanted = self._running = False
        self._not_before = 0.0

    def update(self, node: DOMNode, show: Callable[[], None]) -> None:
        self._wanted = True
        if not self._running:
            self._running = True
            start(node, lambda: self._run(show), node.log, group=self._name)

    async def _run(self, show: Callable[[], None]) -> None:
        try:
            while self._wanted:
                await asyncio.sleep(self._not_before - time.monotonic())
                self._wanted = False
                self.value = await in_thread(self._timed)
                show()
        finally:
            self._running = False

    def _timed(self) -> T:
        began = time.thread_time()
        value = self._work()
        self._not_before = time.monotonic() + _REST * (time.thread_time() - began)
        return value


class Figures:
    def __init__(self, session: Session) -> None:
        self._session = session
        self.map = Figure("map", lambda: map_context(session.rows))
        self.spent = Figure("spent", lambda: usage_totals(session))
        self.overhead = Figure("overhead", lambda: overhead_of(session))
        self._waste = Figure("waste", self._find_waste)
        self.alerts = Figure("alerts", self._find_alerts)
        self._watcher = AgentWatcher(session, with_subagents=False)
        self._pid: int | None = None
        self._revision = self._records = -1

    @property
    def waste(self) -> Counter[str]:
        """Empty from a change of plan until it has been found again."""
        view, kinds = self._waste.value or (None, Counter())
        return kinds if view is self._session.view else Counter()

    def update(self, node: DOMNode, show: Callable[[], None]) -> None:
        """Bring those up to date that may have changed, and `show` each as it comes."""
        revision, records = self._session.revision, len(self._session.history.records)
        if revision != self._revision:
            for figure in (self.map, self._waste, self.overhead):
                figure.update(node, show)
        if records != self._records:
            self.spent.update(node, show)
        self._revision, self._records = revision, records

    def update_alerts(self, node: DOMNode, activity: Activity, show: Callable[[], None]) -> None:
        """They change with the time too, so this is called whether or not the session has."""
        if activity.revision >= 0 and not activity.error:
            self._pid = activity.pid if activity.live else None
            self.alerts.update(node, show)

    def _find_alerts(self) -> tuple[Alert, ...]:
        small = len(self._session.history.context) <= _MOST_MESSAGES_FOR_WASTE
        return self._watcher.poll(self._pid, with_prune=small).alerts

    def _find_waste(self) -> tuple[View, Counter[str]]:
        view = self._session.view
        small = len(view.history.context) <= _MOST_MESSAGES_FOR_WASTE
        return view, waste_by_kind(self._session.draft("policy")) if small else Counter()
