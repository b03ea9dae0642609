"""A session's problems: those of its file and its next request, and its invalid reasoning."""

from dataclasses import dataclass
from typing import Literal

from recall_tui.core import branches
from recall_tui.core.history import Problem
from recall_tui.core.view import View
from recall_tui.session.state import SessionState
from recall_tui.transcript import damage
from recall_tui.transcript.damage.fault import Fault
from recall_tui.transcript.damage.refusal import named_in
from recall_tui.transcript.damage.request import NextRequest, last_failure


@dataclass(frozen=True, slots=True)
class NextStep:
    """The likeliest way to get a session with problems going again."""

    action: Literal["repair", "prune", "compress", "handoff"]
    target: str = ""  # to compress: the message that the provider's error seems to mean


def faults(state: SessionState, view: View, live: bool) -> list[Fault]:
    reasoning = state.plan.reasoning.problem(view)
    known = [Fault(reasoning, view.history.records[0], "omit")] if reasoning else []
    used = state.scale(view.tally) + state.scale.overhead
    return damage.open_faults(state.reader, view, state.tokens().window, used, live, known)


def faults_to_repair(state: SessionState, live: bool) -> list[Fault]:
    """With those of the messages that a repair of broken links brings back. Needs the lock."""
    view = state.plan.view
    history = view.history
    if not history.breaks:
        return faults(state, view, live)
    branches.retrace(history, len(history.messages))
    try:
        return faults(state, View(history, view.steering, view.pins.all), live)
    finally:
        branches.retrace(history, view.steering.repaired_at)


def next_step(state: SessionState, live: bool) -> NextStep | None:
    """None if there is no problem, or only such as neither stop the session nor have a repair."""
    found = faults(state, state.view, live)
    if any(fault.remedy for fault in found):
        return NextStep("repair")
    request = NextRequest(state.reader, state.view, state.tokens().window)
    if not (request.failure and any(fault.problem.kind == "provider-error" for fault in found)):
        return None
    if request.failure.error.is_overflow:
        return NextStep("prune")
    named = named_in(request)
    return NextStep("compress", named.id) if named else NextStep("handoff")


def last_error(state: SessionState) -> Problem | None:
    if failure := last_failure(state.reader):
        said = f"the last request failed: {failure.quotation}"
        return Problem(failure.record.line, "provider-error", said)
    return None
