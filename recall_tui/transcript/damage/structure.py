"""Damage to the file itself: its bytes, its links, and calls parted from their results.

A `Repair` step fixes exactly these faults, found anew at each write. Stored plans rely on that, so
a new kind of fault belongs in another module.
"""

import re
from collections.abc import Iterator
from itertools import filterfalse, pairwise

from recall_tui.core.history import History, Problem
from recall_tui.core.messages import Call, Part
from recall_tui.hosts.base import Relations, Repairs
from recall_tui.transcript.damage.fault import Fault
from recall_tui.transcript.reader import Reader

_WORD = re.compile(r"[\w|.:-]{4,}")


def faults(reader: Reader) -> list[Fault]:
    """Every fault of the original file, whether or not the plan repairs it."""
    found = [*_in_bytes(reader), *_in_links(reader.history), *_in_calls(reader)]
    return sorted(found, key=lambda fault: fault.problem.line)


def _in_bytes(reader: Reader) -> Iterator[Fault]:
    history, framing = reader.history, reader.framing
    for record in reader.odd_prefixes:
        for problem in framing.faults(record.prefix, record.line, between=True):
            yield Fault(problem, record)
    if history.records:
        for problem in framing.faults(history.tail, framing.tail_line, between=False):
            yield Fault(problem, history.records[-1], in_tail=True)
        yield from (Fault(problem, history.records[0], None) for problem in reader.file.problems)
    for record in reader.bad_text:
        text = (
            "the text has half of a surrogate pair or invalid UTF-8; a provider rejects the request"
        )
        yield Fault(Problem(record.line, "lone-surrogate", text), record)
    gaps = reader.format.gaps() if isinstance(reader.format, Relations) else ()
    for record in (history.records[index] for index in gaps):
        text = (
            "events before this one are missing or out of order; the host cannot load the session"
        )
        yield Fault(Problem(record.line, "missing-record", text), record, None)


def _in_links(history: History) -> Iterator[Fault]:
    for record in history.repeated:
        first = record.repeats.line if record.repeats else 0
        text = f"the record of line {first} is written again; the host reads one of them"
        yield Fault(Problem(record.line, "duplicate-record", text), record)
    for record in history.breaks:
        start = max((r.index for r in history.records[: record.index] if r.cut), default=0)
        lost = sum(1 for m in history.messages if start <= m.record.index < record.index)
        loops = record.parent in history.by_id
        kind = "parent-cycle" if loops else "missing-parent"
        cause = "leads in a circle" if loops else "names no record"
        text = f"the parent link {cause}; the host would lose the {lost} messages before it"
        yield Fault(Problem(record.line, kind, text), record)


def _in_calls(reader: Reader) -> Iterator[Fault]:
    history, doubtful = reader.history, _around_unknown(reader)
    asked: list[Call] = []
    answered: set[Call | None] = set()
    for message in history.context:
        is_certain = message.exchange not in doubtful
        for part in message.parts:
            if part.kind == "input" and part.call and is_certain:
                asked.append(part.call)
            elif part.kind == "output":
                answered.add(part.call)
                if is_certain and message.role == "tool" and _is_lost(history, part.call):
                    yield _without_call(part)
    for call in filterfalse(answered.__contains__, asked):
        yield _without_result(call, can_answer=isinstance(reader.format, Repairs))


def _without_call(result: Part) -> Fault:
    record, is_alone = result.message.record, len(result.message.parts) == 1
    text = f"the result {result.id} has no call before it; a provider rejects the request"
    problem = Problem(record.line, "result-without-call", text)
    return Fault(problem, record, "edit" if is_alone else None)


def _without_result(call: Call, can_answer: bool) -> Fault:
    message = call.input.message
    text = (
        f"the call {call.id} in {message.id} has no result; "
        "a provider rejects that unless the host fills one in"
    )
    problem = Problem(message.record.line, "call-without-result", text)
    return Fault(problem, message.record, "edit" if can_answer else None, call=call)


def _around_unknown(reader: Reader) -> set[int]:
    """The exchanges in which a call or a result that seems to be missing may only be unread."""
    history = reader.history
    exchanges = {part.message.exchange for part in history.unknown}
    for part in history.unknown:
        words = set(_WORD.findall(reader.bodies.content(part).text))
        named = (call for id in words & history.calls.keys() for call in history.calls[id])
        exchanges.update(call.input.message.exchange for call in named)
    if not (exchanges or reader.format.plain_log):
        return exchanges
    for before, message in pairwise(history.context):
        # Some programs pair calls and results by their order alone.
        unnamed = any(part.kind == "input" and not part.call for part in before.parts)
        if message.role == "tool" and (unnamed or before.exchange in exchanges):
            exchanges.add(message.exchange)
    return exchanges


def _is_lost(history: History, call: Call | None) -> bool:
    """A call that a broken link has cut off does not count: mending the link brings it back."""
    return call is None or not (call.input.message.place == "context" or history.breaks)
