"""A session's problems: those of its file and its next request, and its invalid reasoning."""

from recall_tui.core import branches
from recall_tui.core.history import Problem
from recall_tui.core.view import View
from recall_tui.session.state import SessionState
from recall_tui.transcript import damage
from recall_tui.transcript.damage.fault import Fault
from recall_tui.transcript.damage.request import last_failure


def faults(state: SessionState, view: View, live: bool) -> list[Fault]:
    reasoning = state.plan.reasoning.problem(view)
    known = [Fault(reasoning, view.history.records[0], "omit")] if reasoning else []
    return damage.open_faults(state.reader, view, state.tokens().window, live, known)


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


def last_error(state: SessionState) -> Problem | None:
    if failure := last_failure(state.reader):
        said = f"the last request failed: {failure.quotation}"
        return Problem(failure.record.line, "provider-error", said)
    return None
