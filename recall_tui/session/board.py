"""Every session on this machine, and what the running agents do, kept up to date by threads.

Each agent has a thread of its own, so that a session that is slow or broken holds up no other.
"""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass

import psutil

from recall_tui.core.alerts import needs_prune_figure
from recall_tui.core.errors import NO_MEMORY, RecallError
from recall_tui.core.wording import one_line
from recall_tui.session.agents import Agent, AgentWatcher, open_running
from recall_tui.session.overview.values import Excerpt, Unreadable, last_exchange
from recall_tui.store.settings import Settings
from recall_tui.transcript.discovery import listings, liveness
from recall_tui.transcript.discovery.listings import Listing

POLL_SECONDS = 0.5
_RETRY_POLLS = 6  # before a session that could not be opened is tried again
_SIGN_POLLS = 2  # between looks for a sign of a new or ended session
_EAGER_SECONDS = 6.0  # after such a sign, in which a host may still be opening its session
# Before listing again, wait this many times as long as listing took.
_REST, _EAGER_REST = 200, 5
_WATCHED_SESSIONS = 100  # the newest, in whose folders a new one is looked for
_MOST_MESSAGES_TO_PRUNE = 5000


@dataclass(frozen=True, slots=True)
class Running:
    agent: Agent
    request: Excerpt | None
    reply: Excerpt | None


class Board:
    """`changed` is called from any thread, when `listings` or a result of `of` is another."""

    def __init__(self, settings: Settings, changed: Callable[[], None]) -> None:
        self.listings: list[Listing] = []
        self._settings, self._changed = settings, changed
        self._followers: dict[str, _Follower] = {}  # by address, in the order of their coming
        self._looking, self._pruning = threading.Lock(), threading.Lock()
        self._closed = threading.Event()
        self._looked_at = self._look_seconds = 0.0
        self._folders: dict[str, int] = {}  # when each was last changed

    @property
    def running(self) -> list[Listing]:
        """Those that wait for the person come first. The others keep their places."""
        followers = sorted(self._followers.values(), key=lambda one: not one.is_waiting)
        return [follower.listing for follower in followers]

    def of(self, listing: Listing) -> Running | Unreadable | None:
        """None until a running agent's session has been read."""
        follower = self._followers.get(listing.address)
        return follower.found if follower else None

    def begin(self) -> None:
        threading.Thread(target=self._keep_looking, name="recall-board", daemon=True).start()

    def close(self) -> None:
        """Returns at once. Each thread closes its own session."""
        self._closed.set()
        for follower in self._followers.values():
            follower.stopped.set()

    def look(self, thorough: bool = True) -> None:
        """List the sessions. Unless `thorough`, a large running one keeps the title it had."""
        with self._looking:
            began, before = time.thread_time(), self._followers
            found = listings.find_sessions(growing=() if thorough else before)
            # An agent whose file has gone, or cannot be read, keeps its row to say so.
            addresses, pids = {one.address for one in found}, {one.pid for one in found}
            lost = (one.listing for address, one in before.items() if address not in addresses)
            found += [
                one for one in lost if one.pid not in pids and psutil.pid_exists(one.pid or -1)
            ]
            self._follow({one.address: one for one in found if one.live})
            self._folders = {folder: _changed_at(folder) for folder in _folders_of(found)}
            self._looked_at, self._look_seconds = time.monotonic(), time.thread_time() - began
            if found != self.listings:
                self.listings = found
                self._changed()

    def _follow(self, live: dict[str, Listing]) -> None:
        followers = {}
        for address, follower in self._followers.items():
            if address in live:
                follower.listing, followers[address] = live.pop(address), follower
            else:
                follower.stopped.set()
        for address, listing in live.items():
            followers[address] = _Follower(listing, self._settings, self._pruning, self._changed)
        self._followers = followers
        if self._closed.is_set():  # while we were listing
            self.close()

    def _keep_looking(self) -> None:
        """Listing thousands of sessions is costly, so it is done soon only after a cheap sign."""
        eager_until, earlier = 0.0, set(psutil.pids())
        settled = earlier
        while not self._closed.wait(_SIGN_POLLS * POLL_SECONDS):
            now, pids = time.monotonic(), set(psutil.pids())
            # A new process is looked at twice, since it may not have started its program yet.
            started = any(map(liveness.is_host, pids - settled))
            ended = any(one.listing.pid not in pids for one in self._followers.values())
            settled, earlier = earlier & pids, pids
            if started or ended or any(_changed_at(f) != at for f, at in self._folders.items()):
                eager_until = now + _EAGER_SECONDS
            rest = _EAGER_REST if now < eager_until else _REST
            if now - self._looked_at > rest * self._look_seconds:
                with suppress(RecallError, OSError):
                    self.look(thorough=False)


class _Follower:
    def __init__(
        self, listing: Listing, settings: Settings, pruning: threading.Lock,
        changed: Callable[[], None],
    ) -> None:  # fmt: skip
        self.listing, self.stopped = listing, threading.Event()
        self.found: Running | Unreadable | None = None
        self._settings, self._pruning, self._changed = settings, pruning, changed
        threading.Thread(target=self._run, name="recall-board", daemon=True).start()

    @property
    def is_waiting(self) -> bool:
        found = self.found
        return isinstance(found, Running) and found.agent.outlook.state == "waiting"

    def _run(self) -> None:
        while not self.stopped.is_set():
            try:
                with (
                    open_running(self.listing, self._settings) as session,
                    closing(AgentWatcher(session)) as watcher,
                ):
                    self._watch(watcher)
            except Exception as error:  # whatever it is, the row must not go on as if it were live
                reason = NO_MEMORY if isinstance(error, MemoryError) else one_line(str(error))
                self._show(Unreadable(reason))
                self.stopped.wait(_RETRY_POLLS * POLL_SECONDS)

    def _watch(self, watcher: AgentWatcher) -> None:
        session, revision = watcher.session, -1
        while not self.stopped.is_set():
            try:
                agent = watcher.poll(self.listing.pid, with_prune=False)
                if session.revision != revision:
                    revision, exchange = session.revision, last_exchange(session)
                self._show(Running(agent, *exchange))
                self._price_prune(watcher, agent)
            except (RecallError, OSError) as error:
                self._show(Unreadable(one_line(str(error))))
            # All threads wake together, so that the screen draws their changes at once.
            self.stopped.wait(POLL_SECONDS - time.monotonic() % POLL_SECONDS)

    def _price_prune(self, watcher: AgentWatcher, agent: Agent) -> None:
        """For the next poll to show. It can take seconds, so the agents take turns."""
        session = watcher.session
        if (
            needs_prune_figure(agent.outlook, time.time(), session.settings.alerts.muted)
            and len(session.history.context) <= _MOST_MESSAGES_TO_PRUNE
            and self._pruning.acquire(blocking=False)
        ):
            try:
                watcher.poll(self.listing.pid)
            finally:
                self._pruning.release()

    def _show(self, found: Running | Unreadable) -> None:
        if found != self.found:
            self.found = found
            self._changed()


def _folders_of(found: list[Listing]) -> Iterator[str]:
    """A new session's file changes its folder or, if that is new too, the one above."""
    for listing in sorted(found, key=lambda one: (not one.live, -one.modified))[:_WATCHED_SESSIONS]:
        if path := listing.path:
            yield from map(str, path.parents[:2])


def _changed_at(folder: str) -> int:
    try:
        return os.stat(folder).st_mtime_ns  # noqa: PTH116
    except OSError:
        return 0
