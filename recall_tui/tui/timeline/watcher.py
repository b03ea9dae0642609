"""Following a session while its host or another process changes it."""

import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from recall_tui.core.errors import RecallError
from recall_tui.core.reports import Delivery
from recall_tui.session.session import Session
from recall_tui.store import live_state
from recall_tui.store.live_state import LiveState
from recall_tui.store.settings import Mode
from recall_tui.transcript.discovery.steering import steering_of

POLL_SECONDS = 0.2
_OWNER_SECONDS = 10.0


@dataclass(frozen=True, slots=True)
class Activity:
    revision: int = -1
    live: bool = False
    presence: live_state.Presence | None = None  # while the host's requests are steered
    mode: Mode = "manual"
    error: str = ""  # why the file cannot be followed just now
    refusal: live_state.Refusal | None = None
    delivery: Delivery | None = None  # only while a host runs
    pid: int = 0  # the host's, if that is known


def watch(session: Session, stop: threading.Event, tell: Callable[[Activity], object]) -> None:
    """Tell of each change until `stop` is set. While nothing runs, no process is looked at."""
    # So that the first poll checks for a running host.
    last, live, asked_at = Activity(), True, -math.inf
    known, pid = len(session.history.records), 0
    delivery_basis: object = None
    while not stop.is_set():
        try:
            session.refresh()
            grew, known = len(session.history.records) > known, len(session.history.records)
            if grew:
                live, asked_at = True, time.monotonic()
                if not last.live and (owner := session.owner()):
                    pid = owner.pid
            elif live and time.monotonic() - asked_at > _OWNER_SECONDS:
                owner, asked_at = session.owner(), time.monotonic()
                live, pid = owner is not None, owner.pid if owner else 0
            steering = LiveState(session.path, session.settings.mode)
            presence = steering.presence()
            mode = steering.mode_under(presence)
            revision, running, delivery = session.revision, live or bool(presence), None
            if running:
                reach = steering_of(session.path, session.format, live)
                basis = revision, reach, presence, presence and steering.carried()
                delivery = last.delivery if basis == delivery_basis else None
                delivery, delivery_basis = delivery or session.delivery(live), basis
            refusal = steering.refusal()
            activity = Activity(revision, running, presence, mode, "", refusal, delivery, pid)
        except (RecallError, OSError) as error:
            activity = Activity(session.revision, error=str(error))
        if activity != last:
            tell(last := activity)
        stop.wait(POLL_SECONDS)
