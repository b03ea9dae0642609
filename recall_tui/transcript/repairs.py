"""The edits that repair a file's damage, as `damage` has found it."""

from collections.abc import Mapping

from recall_tui.core import branches
from recall_tui.core.messages import Call, Message, Record
from recall_tui.core.view import View
from recall_tui.hosts.base import Renames, Repairs, Slots
from recall_tui.transcript.bodies import parsed
from recall_tui.transcript.damage import structure
from recall_tui.transcript.damage.fault import Fault
from recall_tui.transcript.layout import Layout, OutputRecord
from recall_tui.transcript.reader import Reader
from recall_tui.transcript.sent import MISSING_RESULT, SentContext, lost_call_text


def repaired_context(reader: Reader, view: View, hashes: Mapping[str, str]) -> SentContext:
    """What is sent, with the repairs that `repair_structure` makes in the file."""
    faults = _faults_to_repair(reader, view)
    answered = {fault.call for fault in faults if fault.call}
    retold = {fault.record for fault in faults if fault.problem.kind == "result-without-call"}
    return SentContext(view, reader.format, reader.bodies, hashes, answered, retold)


def repair_structure(layout: Layout) -> None:
    """All but broken links and repeated records, which `adjustments` deals with."""
    if not (faults := _faults_to_repair(layout.reader, layout.view)):
        return
    framing = layout.reader.framing
    lines = {line.record: line for line in reversed(layout.lines)}
    for fault in faults:
        if fault.in_tail:
            layout.tail = framing.ending
            continue
        if (line := lines.get(fault.record)) is None:
            continue
        kind, message = fault.problem.kind, fault.record.message
        if kind in ("torn-line", "nul-run") and line.prefix == fault.record.prefix:
            line.prefix = framing.cleaned(line.prefix, first=not fault.record.index)
        elif kind == "call-without-result" and fault.call and not layout.taken(fault.record):
            line = _answer(layout, fault.call)
        elif kind == "result-without-call" and message and not layout.taken(fault.record):
            line = _as_plain_text(layout, line, message)
        elif kind != "lone-surrogate":
            continue
        layout.repaired.add(line)


def rename_calls(layout: Layout) -> None:
    """Call this before any part is left out, since that moves the indexes of the others."""
    format, history, renamed = layout.reader.format, layout.view.history, layout.view.renamed()
    if not (renamed and isinstance(format, Renames)):
        return
    lines = {line.record: line for line in layout.lines if not line.ours}
    followers: dict[Record, list[Record]] = {}
    for record, leader in layout.reader.leaders.items():
        followers.setdefault(leader, []).append(record)
    for call, (id, tool) in renamed.items():
        asker = call.input.message
        sides = [p for m in history.exchange(asker) for p in m.parts if p.call is call]
        places = [(part.message.record, part.index) for part in sides]
        # A host may repeat each call of a reply in a record of its own, and a result too.
        nth = [part for part in asker.parts if part.kind == "input"].index(call.input)
        repeats = followers.get(asker.record, [])[nth : nth + 1]
        if call.output and call.output.message is not asker:
            repeats += followers.get(call.output.message.record, [])
        for record, part in [*places, *((record, 0) for record in repeats)]:
            if line := lines.get(record):
                line.edited = format.rename(line.current(), part, id, tool)
        lines[asker.record].renames += ((call.id, history.calls[call.id].index(call), id, tool),)
        layout.repaired.add(lines[asker.record])


def _faults_to_repair(reader: Reader, view: View) -> list[Fault]:
    if not (repaired_at := view.steering.repaired_at):
        return []
    remediable = (fault for fault in structure.faults(reader) if fault.remedy)
    return [one for one in remediable if branches.within(view.history, one.record, repaired_at)]


def _answer(layout: Layout, call: Call) -> OutputRecord:
    """Insert a result for a call that has none."""
    format, asker = layout.reader.format, call.input.message
    assert isinstance(format, Repairs)  # otherwise the fault is not repairable
    id, tool = layout.view.renamed().get(call, (call.id, call.tool))
    answer = format.answer(id, tool, MISSING_RESULT, parsed(asker.record))
    exchange = [m for m in layout.view.history.exchange(asker) if _answers_with(m, asker)]
    end = next((m for m in reversed(exchange) if m.record.on_path), exchange[-1])
    line = layout.insert(end.record, answer)
    line.inserted = True
    return line


def _as_plain_text(layout: Layout, line: OutputRecord, result: Message) -> OutputRecord:
    """Turn a result into plain text, placed where it separates no other call from its result."""
    format, text = layout.reader.format, layout.reader.bodies.text(result)
    note = format.note(lost_call_text(text), line.current())
    end = layout.view.history.exchange(result)[-1]
    if end is result or line.id or line.data or isinstance(format, Slots):
        line.edited = note
        return line
    layout.unwanted.add(line)
    line = layout.insert(end.record, note)
    line.inserted = True
    return line


def _answers_with(message: Message, asker: Message) -> bool:
    """Without reply ids, a reply that follows an unanswered call is in its exchange too."""
    askers = (part.call.input.message for part in message.parts if part.call)
    return bool(asker.reply) or asker in askers
