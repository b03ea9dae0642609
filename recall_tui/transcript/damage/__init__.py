"""Problems in a session: where each is, what the host would lose, and what can be repaired."""

from recall_tui.core import branches
from recall_tui.core.history import History
from recall_tui.core.messages import Call
from recall_tui.core.view import View
from recall_tui.transcript.damage import media, pointers, refusal, request, structure
from recall_tui.transcript.damage.fault import Fault
from recall_tui.transcript.damage.request import NextRequest
from recall_tui.transcript.reader import Reader

_REQUEST_CHECKS = (
    media.faults,
    request.name_faults,
    request.server_faults,
    request.length_faults,
    request.empty_faults,
    request.thinking_faults,
)


def open_faults(
    reader: Reader, view: View, window: int, used: int, live: bool, known: list[Fault]
) -> list[Fault]:
    """The faults that the view leaves, besides those `known`. It fills `used` of the window.

    A running host has simply not finished its last line.
    """
    history, repaired_at = reader.history, view.steering.repaired_at
    may_run = live or "unfinished-call" in reader.format.handled_faults
    found = known + [
        fault
        for fault in (*structure.faults(reader), *pointers.faults(reader))
        if not (fault.remedy and branches.within(history, fault.record, repaired_at))
        and not (live and fault.in_tail)
        and not (may_run and _is_running(history, fault.call))
    ]
    upcoming = NextRequest(reader, view, window)
    for check in _REQUEST_CHECKS:
        found += [one for one in check(upcoming) if not upcoming.host_handles(one.problem.kind)]
    found += list(refusal.faults(upcoming, found, used > window))
    return sorted(found, key=lambda fault: fault.problem.line)


def _is_running(history: History, call: Call | None) -> bool:
    return call is not None and call.input.message.exchange == history.context[-1].exchange
