"""A session's problems: those of its file and its next request, and its invalid reasoning."""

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


def last_error(state: SessionState) -> Problem | None:
    if failure := last_failure(state.reader):
        said = f"the last request failed: {failure.quotation}"
        return Problem(failure.record.line, "provider-error", said)
    return None
