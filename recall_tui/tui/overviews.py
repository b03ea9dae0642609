"""Fetches the overviews of the sessions in sight: from the cache, or else by measuring them."""

import time
from collections.abc import Awaitable, Callable, Collection, Iterator, Sequence
from functools import partial

from recall_tui.core.alerts import needs_prune_figure
from recall_tui.session.loader import COUNTED_AT_ONCE
from recall_tui.session.overview import cache
from recall_tui.session.overview.values import Overview, Unreadable
from recall_tui.session.overview.worker import Worker
from recall_tui.store.settings import Settings
from recall_tui.transcript.discovery.listings import Listing
from recall_tui.tui.background import in_thread, start
from recall_tui.tui.widgets.status import StatusLine

_MUCH_LARGER = 2  # a session this many times larger yields to the one under the cursor
_RECENT_SECONDS = 7 * 86400


def is_recent(listing: Listing) -> bool:
    """Likely enough to be resumed that its row says what that would cost."""
    return time.time() - listing.modified < _RECENT_SECONDS


class Overviews:
    """Slow sessions have a worker of their own, so that a huge one holds up no small one."""

    def __init__(self, status: StatusLine, settings: Settings, changed: Callable[[], None]) -> None:
        self._status, self._settings, self._changed = status, settings, changed
        self._known: dict[str, Overview | Unreadable] = {}  # by address
        self._uncached: set[str] = set()
        self._priced: set[str] = set()  # those for which a prune has been tried
        self._wanted: Sequence[Listing] = ()
        self._running: set[str] = set()  # the groups of our tasks that are at work
        self._workers: dict[str, Worker] = {}  # by group
        self._slow_size = 0  # of the session that the slow worker was last given

    def of(self, listing: Listing) -> Overview | Unreadable | None:
        return self._known.get(listing.address)

    def want(self, listings: Sequence[Listing]) -> None:
        """The most urgent first, which is the one under the cursor."""
        self._wanted = listings
        waiting = next(self._unmeasured(slow=True), None)
        if waiting and waiting is listings[0]:
            self._make_way(waiting)
        if any(self._unchecked()):
            self._start("cached", self._look_up)
        for group, slow in (("quick", False), ("slow", True)):
            if any(self._unmeasured(slow)):
                self._start(group, partial(self._measure, group, slow))
        if not self._running and any(self._unpriced()):
            self._start("prune", self._price_prune)

    def stop(self) -> None:
        """End all work and all processes. `want` starts them again."""
        self._wanted = ()
        for group in {*self._running, *self._workers}:
            self._end(group)

    def forget(self, addresses: Collection[str]) -> None:
        if any(one.address in addresses for one in self._wanted):
            self.stop()
        for address in addresses:
            self._known.pop(address, None)
            self._uncached.discard(address)
            self._priced.discard(address)

    def _make_way(self, listing: Listing) -> None:
        if self._slow_size > _MUCH_LARGER * (listing.size or 0):
            self._slow_size = 0
            self._end("slow")

    def _end(self, group: str) -> None:
        self._status.workers.cancel_group(self._status, group)
        self._running.discard(group)
        if worker := self._workers.pop(group, None):
            worker.close()

    def _start(self, group: str, step: Callable[[], Awaitable[None]]) -> None:
        async def run() -> None:
            await step()
            self._running.discard(group)
            self._changed()
            self.want(self._wanted)

        if group not in self._running:
            self._running.add(group)
            start(self._status, run, self._status.show_error, group)

    def _unchecked(self) -> Iterator[Listing]:
        return (one for one in self._missing() if one.address not in self._uncached)

    def _unmeasured(self, slow: bool) -> Iterator[Listing]:
        """A session in a database is exported by running its host, so it waits for the cursor."""
        for one in self._missing():
            is_due = one.address in self._uncached and (one.path or one is self._wanted[0])
            if is_due and slow == (one.size is None or one.size > COUNTED_AT_ONCE):
                yield one

    def _unpriced(self) -> Iterator[Listing]:
        """Sessions whose cold-cache alert needs a figure. A large one waits for the cursor."""
        now, muted = time.time(), self._settings.alerts.muted
        for one in self._wanted:
            found, is_small = self.of(one), one.size and one.size <= COUNTED_AT_ONCE
            is_due = one is self._wanted[0] or (is_small and is_recent(one))
            is_cold = isinstance(found, Overview) and needs_prune_figure(found.outlook, now, muted)
            if is_due and is_cold and one.address not in self._priced:
                yield one

    def _missing(self) -> Iterator[Listing]:
        return (one for one in self._wanted if one.address not in self._known)

    async def _look_up(self) -> None:
        listings = list(self._unchecked())
        found = await in_thread(lambda: [cache.cached(one, self._settings) for one in listings])
        for listing, overview in zip(listings, found, strict=True):
            if overview:
                self._known[listing.address] = overview
            else:
                self._uncached.add(listing.address)

    async def _measure(self, group: str, slow: bool) -> None:
        if (listing := next(self._unmeasured(slow), None)) is None:
            return
        if slow:
            self._slow_size = listing.size or 0
        worker = self._workers[group] = self._workers.get(group) or Worker()
        found = self._known[listing.address] = await in_thread(lambda: worker.measure(listing))
        if slow or isinstance(found, Unreadable):  # it holds much memory, or may have died
            self._workers.pop(group).close()

    async def _price_prune(self) -> None:
        if listing := next(self._unpriced(), None):
            worker = self._workers["prune"] = self._workers.get("prune") or Worker()
            found = await in_thread(lambda: worker.measure(listing, with_prune=True))
            self._priced.add(listing.address)
            if isinstance(found, Overview):
                self._known[listing.address] = found
            if isinstance(found, Unreadable) or not any(self._unpriced()):
                self._workers.pop("prune").close()
