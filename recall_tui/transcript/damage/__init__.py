"""Problems in a session: where each is, what the host would lose, and what can be repaired.

fault       a problem with its remedy
structure   torn bytes, broken links and missing results;  pointers  those that cannot be followed
request     what the host would send next, checked against the provider's limits in
            media,  calls  and  texts
refusal     the provider's error that the session ends in
"""

from recall_tui.core import branches
from recall_tui.core.history import Call, History
from recall_tui.core.view import View
from recall_tui.transcript.damage import calls, media, pointers, refusal, structure, texts
from recall_tui.transcript.damage.fault import Fault
from recall_tui.transcript.damage.request import NextRequest
from recall_tui.transcript.reader import Reader

_REQUEST_CHECKS = (
    media.faults,
    calls.name_faults,
    calls.server_faults,
    texts.length_faults,
    texts.empty_faults,
    texts.thinking_faults,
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
    request = NextRequest(reader, view, window)
    for check in _REQUEST_CHECKS:
        found += [fault for fault in check(request) if not request.host_handles(fault.problem.kind)]
    found += list(refusal.faults(request, found, used > window))
    return sorted(found, key=lambda fault: fault.problem.line)


def _is_running(history: History, call: Call | None) -> bool:
    return call is not None and call.input.message.exchange == history.context[-1].exchange
