"""Following a session while a host, a proxy or another process changes it."""

import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

from recall_tui.core.errors import RecallError
from recall_tui.core.reports import Tokens
from recall_tui.session.session import Session
from recall_tui.store import live_state
from recall_tui.store.live_state import LiveState
from recall_tui.store.settings import Mode
from recall_tui.usage.prompt_cache import FORESEEN_CALLS

POLL_SECONDS = 0.2
# Hosts compact a little before the window is full.
COMPACTS_AT = 0.9
_OWNER_SECONDS = 10.0
_RECENT_MESSAGES = 200
_RECENT_CALLS = 20


@dataclass(frozen=True, slots=True)
class Pace:
    growth: int  # tokens a call
    cache_hit: float
    calls_left: int | None  # before the host compacts; None if that is too far off to foresee


@dataclass(frozen=True, slots=True)
class Activity:
    revision: int = -1
    live: bool = False
    proxy: live_state.Presence | None = None
    mode: Mode = "manual"
    error: str = ""  # why the file cannot be followed just now
    refusal: live_state.Refusal | None = None


def pace(session: Session, tokens: Tokens) -> Pace | None:
    """From the provider's figures for the latest calls, if there are any."""
    replies = [m for m in session.history.context[-_RECENT_MESSAGES:] if m.usage][-_RECENT_CALLS:]
    steps = [b.usage - a.usage for a, b in pairwise(replies) if b.usage >= a.usage]
    if not steps:
        return None
    growth = round(sum(steps) / len(steps))
    cache_hit = sum(m.cached for m in replies) / sum(m.usage for m in replies)
    room = max(0.0, tokens.window * COMPACTS_AT - tokens.current - tokens.overhead)
    is_near = growth and room / growth <= FORESEEN_CALLS
    return Pace(growth, cache_hit, int(room / growth) if is_near else None)


def watch(session: Session, stop: threading.Event, tell: Callable[[Activity], object]) -> None:
    """Tell of each change until `stop` is set. While nothing runs, no process is looked at."""
    # So that the first poll checks for a running host.
    last, live, asked_at = Activity(), True, -math.inf
    while not stop.is_set():
        try:
            known = len(session.history.records)
            session.refresh()
            if len(session.history.records) > known:
                live, asked_at = True, time.monotonic()
            elif live and time.monotonic() - asked_at > _OWNER_SECONDS:
                live, asked_at = session.owner() is not None, time.monotonic()
            steering = LiveState(session.path, session.settings.mode)
            proxy = steering.presence()
            mode = steering.chosen_mode() or (proxy and proxy.mode) or steering.mode()
            mode, refusal = mode, steering.refusal()
            activity = Activity(session.revision, live or bool(proxy), proxy, mode, refusal=refusal)
        except (RecallError, OSError) as error:
            activity = Activity(session.revision, error=str(error))
        if activity != last:
            tell(last := activity)
        stop.wait(POLL_SECONDS)
