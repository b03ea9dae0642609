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

from recall_tui import hosts
from recall_tui.core.alerts import needs_prune_figure
from recall_tui.core.errors import NO_MEMORY, RecallError
from recall_tui.core.wording import one_line
from recall_tui.hosts.host import Registration
from recall_tui.session.agents import Agent, AgentWatcher, open_running
from recall_tui.session.overview.values import Excerpt, Unreadable, last_exchange
from recall_tui.store.settings import Settings
from recall_tui.transcript.discovery import listings, liveness, lookup
from recall_tui.transcript.discovery.listings import Listing

POLL_SECONDS = 0.3
_THREAD_NAME = "recall-board"
_RETRY_POLLS = 10  # before a session that could not be opened is tried again
_SIGN_POLLS = 3  # between looks for a sign of a new or ended session
_EAGER_SECONDS = 6.0  # after such a sign, in which a host may still be opening its session
# Before listing again, wait this many times the CPU time that it took.
_REST, _EAGER_REST = 400, 5
# For each agent on the board: between polls of a quiet one, and between readings of its settings.
_QUIET_SECONDS_EACH, _STALE_SECONDS_EACH = 0.8, 6.0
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
        for work in (self._keep_looking, self._wake_followers):
            threading.Thread(target=work, name=_THREAD_NAME, daemon=True).start()

    def close(self) -> None:
        """Returns at once. Each thread closes its own session."""
        self._closed.set()
        for follower in self._followers.values():
            follower.stop()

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
                follower.stop()
        for address, listing in live.items():
            followers[address] = _Follower(listing, self._settings, self._pruning, self._changed)
        self._followers = followers
        if self._closed.is_set():  # while we were listing
            self.close()

    def _wake_followers(self) -> None:
        while not self._closed.wait(POLL_SECONDS):
            for follower in (followers := self._followers).values():
                follower.wake_for_news(len(followers))

    def _keep_looking(self) -> None:
        """Listing thousands of sessions is costly, so it is done soon only after a cheap sign."""
        eager_until, registered = 0.0, _registrations()
        settled = earlier = set(psutil.pids())
        signs: object = None
        while not self._closed.wait(_SIGN_POLLS * POLL_SECONDS):
            now, pids, followers = time.monotonic(), set(psutil.pids()), self._followers.values()
            before, registered = registered, _registrations()
            for follower in followers:
                if registered.get(pid := follower.listing.pid or 0) != before.get(pid):
                    follower.woken.set()
            # A new process is looked at twice, since it may not have started its program yet.
            started = any(map(liveness.is_host, pids - settled))
            settled, earlier = earlier & pids, pids
            ended = any(one.listing.pid not in pids for one in followers)
            moved = any(_changed_at(folder) != at for folder, at in self._folders.items())
            stored = sum(len(lookup.database_sessions(host)) for host in hosts.agents())
            last, signs = signs, (stored, {one.session_id for one in registered.values()})
            if started or ended or moved or signs != last:
                eager_until = now + _EAGER_SECONDS
            rest = _EAGER_REST if now < eager_until else _REST
            if now - self._looked_at > rest * self._look_seconds:
                with suppress(RecallError, OSError):
                    self.look(thorough=False)


class _Follower:
    """Polls an agent when one of its files changes, and now and then for what shows in none."""

    def __init__(
        self, listing: Listing, settings: Settings, pruning: threading.Lock,
        changed: Callable[[], None],
    ) -> None:  # fmt: skip
        self.listing = listing
        self.found: Running | Unreadable | None = None
        self._settings, self._pruning, self._changed = settings, pruning, changed
        self._stopped, self.woken = threading.Event(), threading.Event()
        self._files: list[str] = []
        self._seen: list[int] = []
        self._agents = 1  # how many are on the board; they share its CPU time
        threading.Thread(target=self._run, name=_THREAD_NAME, daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()
        self.woken.set()

    def wake_for_news(self, agents: int) -> None:
        seen, self._agents = list(map(_changed_at, self._files)), agents
        if seen != self._seen or os.sep not in self.listing.address:  # a database has no such file
            self._seen = seen
            self.woken.set()

    @property
    def is_waiting(self) -> bool:
        found = self.found
        return isinstance(found, Running) and found.agent.outlook.state == "waiting"

    def _run(self) -> None:
        while not self._stopped.is_set():
            try:
                with (
                    open_running(self.listing, self._settings) as session,
                    closing(AgentWatcher(session)) as watcher,
                ):
                    self._watch(watcher)
            except Exception as error:  # whatever it is, the row must not go on as if it were live
                reason = NO_MEMORY if isinstance(error, MemoryError) else one_line(str(error))
                self._show(Unreadable(reason))
                self._stopped.wait(_RETRY_POLLS * POLL_SECONDS)

    def _watch(self, watcher: AgentWatcher) -> None:
        session, revision = watcher.session, -1
        history, read, request, reply = session.history, 0, None, None
        while not self._stopped.is_set():
            pid, rest = self.listing.pid, _SIGN_POLLS * POLL_SECONDS
            watcher.stale_seconds = max(watcher.stale_seconds, _STALE_SECONDS_EACH * self._agents)
            try:
                agent = watcher.poll(pid, with_prune=False, at_once=True)
                # A call's process or subagent starts just after its record, so look again soon.
                if has_grown := session.revision != revision:
                    if session.history is not history:  # the file was replaced
                        history, read, request, reply = session.history, 0, None, None
                    asked, said = last_exchange(session, max(0, read - 1))
                    request, reply = (asked, said) if asked else (request, said or reply)
                    revision, read = session.revision, len(history.messages)
                self._files = watcher.files
                self._show(Running(agent, request, reply))
                if not (self._price_prune(watcher, agent) or has_grown):
                    rest = max(rest, _QUIET_SECONDS_EACH * self._agents)
            except (RecallError, OSError) as error:
                self._show(Unreadable(one_line(str(error))))
            self.woken.wait(rest)
            self.woken.clear()

    def _price_prune(self, watcher: AgentWatcher, agent: Agent) -> bool:
        """Work out what a prune would save, if due. It can take seconds, so agents take turns."""
        session = watcher.session
        is_due = needs_prune_figure(agent.outlook, time.time(), session.settings.alerts.muted)
        if not is_due or len(session.history.context) > _MOST_MESSAGES_TO_PRUNE:
            return False
        if self._pruning.acquire(blocking=False):
            try:
                watcher.poll(self.listing.pid)  # the next poll shows it
            finally:
                self._pruning.release()
        return True

    def _show(self, found: Running | Unreadable) -> None:
        if found != self.found:
            self.found = found
            self._changed()


def _registrations() -> dict[int, Registration]:
    return {pid: one for host in hosts.agents() for pid, one in host.registrations(None).items()}


def _folders_of(found: list[Listing]) -> Iterator[str]:
    """A new session's file changes its folder or, if that is new too, the one above."""
    for listing in sorted(found, key=lambda one: (not one.live, -one.modified))[:_WATCHED_SESSIONS]:
        if path := listing.path:
            yield from map(str, path.parents[:2])


def _changed_at(path: str) -> int:
    """With the size, since a file system's clock may be coarse."""
    try:
        status = os.stat(path)  # noqa: PTH116
        return status.st_ctime_ns + status.st_size
    except OSError:
        return 0
