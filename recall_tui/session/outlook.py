"""What an agent is doing and what lies ahead of it, from the end of its session.

Nothing here goes by a guess: where the host's records and its process do not tell, the state is
"unknown". A `pid` is the host's: None if it has ended, and 0 if it runs but is not known.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, TypeVar

from recall_tui.core.actions import ProposedPlan, Question
from recall_tui.core.alerts import Outlook, State
from recall_tui.core.content import Json
from recall_tui.core.messages import Call
from recall_tui.core.reports import Tokens
from recall_tui.core.wording import one_line
from recall_tui.hosts.jsonl import decode
from recall_tui.pruning.policy.fills import budget_for, first_fill
from recall_tui.pruning.policy.proposals import propose
from recall_tui.session.costs import cache_state
from recall_tui.session.session import Session
from recall_tui.store import extensions
from recall_tui.store.live_state import LiveState
from recall_tui.store.masking import masked_line
from recall_tui.transcript.call_titles import call_title
from recall_tui.transcript.discovery import liveness
from recall_tui.usage.prompt_cache import FORESEEN_CALLS

T = TypeVar("T")

_RECENT_MESSAGES = 200
_RECENT_CALLS = 20
_RECENT_RECORDS = 60
_TITLE_CHARS = 60


@dataclass(frozen=True, slots=True)
class Pace:
    growth: int  # tokens a call
    cache_hit: float
    calls_left: int | None  # before the host compacts; None if that is too far off to foresee


class Turn(NamedTuple):
    """Where the latest turn stands, by the file alone."""

    state: State  # "unknown" with a `call` is one that runs, or else waits for permission
    call: str = ""  # the title of the oldest that has no result yet
    time: float = 0  # of the latest message


def pace(session: Session, tokens: Tokens) -> Pace | None:
    """From the provider's figures for the latest calls, if there are any."""
    replies = [m for m in session.history.context[-_RECENT_MESSAGES:] if m.usage][-_RECENT_CALLS:]
    steps = [b.usage - a.usage for a, b in pairwise(replies) if b.usage >= a.usage]
    if not steps:
        return None
    growth = round(sum(steps) / len(steps))
    cache_hit = sum(m.cached for m in replies) / sum(m.usage for m in replies)
    if tokens.compacts_at is None or not growth:
        return Pace(growth, cache_hit, None)
    calls = max(0, tokens.compacts_at - next_request(session)) // growth
    return Pace(growth, cache_hit, calls if calls <= FORESEEN_CALLS else None)


def next_request(session: Session) -> int:
    """The tokens that the host will send. What is only staged goes out unless it is steered."""
    view = session.view if LiveState(session.path).presence() else session.written_view
    return session.scale.overhead + session.scale(view.tally)


def turn_of(session: Session) -> Turn:
    history, host = session.history, session.host
    if not history.messages:
        return Turn("unknown")
    state, time = _latest(session, host.state_after) or "unknown", history.messages[-1].time
    call = next(_open_calls(session), None) if state != "idle" else None
    if call is None:
        return Turn(state, "", time)
    title = call_title(call, session.bodies.content(call.input), history.about.cwd, literal=True)
    if any(isinstance(one, Question | ProposedPlan) for one in call.meaning.actions):
        state = "waiting"
    elif host.asks_permission:
        state = "unknown"
    return Turn(state, one_line(masked_line(f"{call.tool} {title}"), _TITLE_CHARS), time)


def state_of(session: Session, turn: Turn, pid: int | None) -> State:
    """The turn's state, corrected by the host's process. It can change while the file does not."""
    if pid is None:
        return "ended"
    host, path = session.host, session.path.resolve()
    if extensions.is_asking(path):
        return "waiting"
    if pid and (entry := host.registrations(path, pid).get(pid)):
        is_on_it = host.would_resume(path, entry.session_id)
        if is_on_it and entry.state != "unknown":
            return entry.state
    if pid and turn.state != "idle" and turn.time:
        if liveness.started(pid) > turn.time:
            return "idle"  # an earlier process was cut off in that turn
        if turn.state == "unknown" and turn.call:
            runs = liveness.has_command_since(pid, turn.time, session.history.about.cwd)
            return "working" if runs else "unknown"
    return turn.state


def outlook_of(session: Session, turn: Turn, state: State) -> Outlook:
    history, tokens = session.history, session.tokens()
    speed, summary = pace(session, tokens), history.summary
    cache = cache_state(session, marked=False, used=(used := next_request(session)))
    terms, replied = cache.terms, _latest_reply(session)
    # A compaction has replaced the prompt that was cached, and a provider may have no cache.
    is_cached = tokens.reported and any(m.cached for m in history.context[-_RECENT_MESSAGES:])
    warming = 0 if state == "ended" else session.host.warms_for()
    return Outlook(
        state, turn.call if state == "waiting" else "", used, tokens.compacts_at,
        speed.calls_left if speed else None, summary.time if summary else 0,
        cache.expires if is_cached or (tokens.reported and terms.needs_breakpoints) else 0,
        terms.lifetime if cache.expires else 0, terms.needs_breakpoints,
        replied + warming if warming else 0, terms.usd and terms.usd * terms.write,
        quotas=_latest(session, session.host.quotas) or LiveState(session.path).shown().quotas,
    )  # fmt: skip


def after_prune(session: Session) -> int:
    """The tokens of the next request after the prune that the dialog opens with. This is slow."""
    tokens = session.tokens()
    budget = budget_for(first_fill(tokens), tokens)
    return propose(session.draft("policy"), budget).after + tokens.overhead


def _latest(session: Session, read: Callable[[Json], T]) -> T | None:
    """The first answer that `read` gives, trying the newest records first."""
    records = reversed(session.history.records[-_RECENT_RECORDS:])
    said = (read(decode(one.body())[0] or {}) for one in records if one.on_path or not one.aside)
    return next(filter(None, said), None)


def _latest_reply(session: Session) -> float:
    recent = reversed(session.history.context[-_RECENT_MESSAGES:])
    return next((message.time for message in recent if message.usage), 0)


def _open_calls(session: Session) -> Iterator[Call]:
    history = session.history
    recent = reversed(history.context[-_RECENT_MESSAGES:])
    last = next((m for m in recent if m.role in ("user", "assistant")), None)
    for message in history.exchange(last) if last else ():
        yield from (p.call for p in message.parts if p.call and not p.call.output)
