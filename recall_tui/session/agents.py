"""Watching an agent: one value for its row on the board, updated by reading only new records."""

import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from recall_tui.core.actions import Delegation
from recall_tui.core.alerts import Alert, Outlook, State, alerts, needs_prune_figure
from recall_tui.core.charges import Charge
from recall_tui.core.errors import RecallError
from recall_tui.core.messages import Call
from recall_tui.core.reports import SteeringKind, Tokens
from recall_tui.session.files import subagent_files, subagent_transcript
from recall_tui.session.loader import open_session
from recall_tui.session.outlook import Pace, Turn, after_prune, outlook_of, pace, state_of, turn_of
from recall_tui.session.session import Session
from recall_tui.store.live_state import LiveState
from recall_tui.store.masking import masked_line
from recall_tui.store.settings import Mode, Settings
from recall_tui.transcript.discovery.listings import Listing, file_size
from recall_tui.transcript.discovery.lookup import delegates
from recall_tui.transcript.discovery.steering import steering_of
from recall_tui.usage.charges import recorded_in
from recall_tui.usage.prices import Prices

_LARGEST_READ = 256_000_000  # bytes; a larger file would take too much time and memory for a row
_PROCESS_SECONDS = 0.9  # between looks at the host's process
_STALE_SECONDS = 10.0  # settings, the quota and steering change with no sign in the session's file
_RECENT_MESSAGES = 400  # in which a subagent that still runs is looked for
_UNSETTLED_CALLS = 20  # the latest, whose counts may still rise
_SILENT_SECONDS = 1800  # after which a subagent in the background is no longer followed


@dataclass(frozen=True, slots=True)
class Agent:
    address: str  # what `open_session` takes
    outlook: Outlook
    call: str  # the one that runs or waits; masked, and one line
    tokens: Tokens
    pace: Pace | None
    steering: SteeringKind
    mode: Mode  # who prunes it, if its steering is "full"
    usd: float | None = None  # with its subagents'; None if a model's price is unknown
    alerts: tuple[Alert, ...] = ()
    task: str = ""  # what a subagent was started for
    subagents: tuple["Agent", ...] = ()  # those that are running

    @property
    def fill(self) -> float:
        """Of the window, as the host will send it."""
        return self.tokens.fill(self.outlook.used)

    @property
    def steering_in_words(self) -> str:
        words = {"full": f"steered, {self.mode}", "append": "append only", "none": "not steered"}
        return words[self.steering]


def open_running(listing: Listing, settings: Settings | None = None) -> Session:
    """A listed session, for an `AgentWatcher`."""
    if (listing.size or 0) > _LARGEST_READ:
        raise RecallError(f"not read, since it has {file_size(listing.size)}")
    return open_session(listing.address, settings=settings, count=False)


class AgentWatcher:
    """Follows a session that the caller has opened, and will close. It changes nothing."""

    def __init__(self, session: Session, with_subagents: bool = True) -> None:
        self.session, self._with_subagents = session, with_subagents
        self.stale_seconds = _STALE_SECONDS
        self._agent: Agent | None = None
        self._turn = Turn("unknown")
        self._state: State = "unknown"
        self._pid: int | None = None
        self._revision, self._measured_at, self._asked_at = -1, 0.0, 0.0
        self._prices = Prices(session.settings.prices)
        self._usd: dict[str, float | None] = {}  # by the id of each call
        self._billed = self._searched = 0  # calls of the model, and messages
        self._history = session.history
        self._delegations: dict[Call, Path | None] = {}
        self._children: dict[Path, AgentWatcher] = {}
        for path in subagent_files(session) if with_subagents else ():
            self._bill_file(path)

    def close(self) -> None:
        while self._children:
            self._children.popitem()[1].session.close()

    @property
    def files(self) -> list[str]:
        """The session's and its running subagents', for a caller that polls when they change."""
        return [str(path) for path in (self.session.path, *self._children)]

    def poll(self, pid: int | None, with_prune: bool = True, at_once: bool = False) -> Agent:
        """`pid` is the host's: None if it has ended, and 0 if it runs but is not known.

        Raises RecallError or OSError while the session cannot be read. `with_prune` lets a
        cache alert say what a prune would save, which can take seconds, once. `at_once` asks the
        host's process even if that was done a moment ago.
        """
        session, now, agent = self.session, time.time(), self._agent
        session.refresh()
        if changed := session.revision != self._revision:
            self._revision, self._turn = session.revision, turn_of(session)
            self._bill_appended()
        if changed or at_once or pid != self._pid or now - self._asked_at > _PROCESS_SECONDS:
            self._state, self._pid, self._asked_at = state_of(session, self._turn, pid), pid, now
        state, muted = self._state, session.settings.alerts.muted
        is_stale = now - self._measured_at > self.stale_seconds
        if agent is None or changed or is_stale or state != agent.outlook.state:
            pruned = agent.outlook.pruned if agent and not changed else None
            outlook = outlook_of(session, self._turn, state)._replace(pruned=pruned)
            tokens, self._measured_at = session.tokens(), now
            call = "" if state in ("idle", "ended") else self._turn.call
            steering = steering_of(session.path, session.format, pid is not None)
            agent = Agent(
                str(session.path), outlook, call, tokens, pace(session, tokens), steering,
                _mode(session),
            )  # fmt: skip
        if with_prune and needs_prune_figure(agent.outlook, now, muted):
            agent = replace(agent, outlook=agent.outlook._replace(pruned=after_prune(session)))
        subagents = self._subagents(pid) if self._with_subagents else ()
        usd = None if None in self._usd.values() else sum(filter(None, self._usd.values()))
        said = tuple(alerts(agent.outlook, now, muted))
        self._agent = replace(agent, usd=usd, alerts=said, subagents=subagents)
        return self._agent

    def _subagents(self, pid: int | None) -> tuple[Agent, ...]:
        history = self.session.history
        if history is not self._history:  # the file was replaced
            self.close()
            self._history, self._searched, self._delegations = history, 0, {}
        added = history.messages[max(self._searched, len(history.messages) - _RECENT_MESSAGES) :]
        self._searched = len(history.messages)
        calls = (part.call for m in added for part in m.parts if part.kind == "input" and part.call)
        reader = self.session._state.reader
        self._delegations |= {call: None for call in calls if delegates(reader, call)}
        running: list[Agent] = []
        for call in list(self._delegations):
            with suppress(RecallError, OSError):  # its file may have only just begun
                running += filter(None, [self._follow(call, pid)])
        return tuple(running)

    def _follow(self, call: Call, pid: int | None) -> Agent | None:
        """The subagent that this call started, while it runs."""
        path = self._delegations[call] or subagent_transcript(self.session, call)
        self._delegations[call], task = path, call.meaning.of(Delegation)[0]
        is_awaited = not call.output and bool(self._turn.call)
        if path and pid is not None and (is_awaited or task.background or _outlives(path, call)):
            if path not in self._children:
                child = Session(path, self.session.settings)
                self._children[path] = AgentWatcher(child, with_subagents=False)
            watcher = self._children[path]
            agent = watcher.poll(pid, with_prune=False)
            self._usd |= watcher._usd
            is_silent = time.time() - watcher._turn.time > _SILENT_SECONDS
            if agent.outlook.state != "idle" and (is_awaited or not is_silent):
                return replace(agent, task=masked_line(task.title), alerts=())
        if pid is None or not is_awaited:
            del self._delegations[call]
            if path and (ended := self._children.pop(path, None)):
                ended.session.close()
            elif path:
                self._bill_file(path)
        return None

    def _bill_appended(self) -> None:
        charges = self.session._state.charges()
        self._bill(charges[max(0, min(self._billed, len(charges)) - _UNSETTLED_CALLS) :])
        self._billed = len(charges)

    def _bill_file(self, path: Path) -> None:
        with suppress(RecallError, OSError):
            self._bill(recorded_in(path, self.session._state.blobs))

    def _bill(self, charges: Iterable[Charge]) -> None:
        self._usd |= {charge.id: self._prices.usd(charge) for charge in charges}


def _mode(session: Session) -> Mode:
    live = LiveState(session.path, session.settings.mode)
    return live.mode_under(live.presence())


def _outlives(path: Path, call: Call) -> bool:
    """A host may send a subagent to the background unasked, and give the call a result at once."""
    return bool(call.output and path.stat().st_mtime > call.output.message.time)
