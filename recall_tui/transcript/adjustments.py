"""The edits that keep a file valid around our pointers, and those that repair its damage."""

from recall_tui.core import branches, compactions
from recall_tui.core.content import Reference
from recall_tui.core.history import Call, Message, Record
from recall_tui.core.tokens import Scale
from recall_tui.hosts.base import Relations, Renames, Repairs, Slots, Tree, UsageRecords, linked
from recall_tui.transcript.bodies import parsed
from recall_tui.transcript.damage import structure
from recall_tui.transcript.layout import Layout, OutputRecord

MISSING_RESULT = "This call was interrupted, and its result was never recorded."
LOST_CALL = "A tool's result, whose call is lost:"


def relink(layout: Layout) -> None:
    history, repaired_at = layout.view.history, layout.view.steering.repaired_at
    broken = {r for r in history.breaks if branches.within(history, r, repaired_at)}
    for line in layout.lines if layout.stand_ins or broken else ():
        group = layout.stand_ins.get(line.record)
        if line.id is None or (group and group[0] is not line):
            continue
        parent = history.by_id.get(line.parent or "")
        if line.record in broken:
            parent = branches.bridge(history, line.record)
            line.parent = parent.id if parent else None
            layout.repaired.add(line)
        if parent in layout.stand_ins and layout.stand_ins[parent] is not group:
            line.parent = layout.stand_ins[parent][1].id


def repair(layout: Layout) -> None:
    if not (repaired_at := layout.view.steering.repaired_at):
        return
    history, framing = layout.view.history, layout.reader.framing
    lines = {line.record: line for line in reversed(layout.lines)}
    for fault in structure.faults(layout.reader):
        if not fault.remedy or not branches.within(history, fault.record, repaired_at):
            continue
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
            line = _retell(layout, line, message)
        elif kind != "lone-surrogate":
            continue
        layout.repaired.add(line)


def rename_calls(layout: Layout) -> None:
    """Comes before any part is left out, which would move the others."""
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


def _answer(layout: Layout, call: Call) -> OutputRecord:
    format, asker = layout.reader.format, call.input.message
    assert isinstance(format, Repairs)  # otherwise the fault is not repairable
    id, tool = layout.view.renamed().get(call, (call.id, call.tool))
    answer = format.answer(id, tool, MISSING_RESULT, parsed(asker.record))
    exchange = [m for m in layout.view.history.exchange(asker) if _answers_with(m, asker)]
    end = next((m for m in reversed(exchange) if m.record.on_path), exchange[-1])
    line = layout.insert(end.record, answer)
    line.inserted = True
    return line


def _retell(layout: Layout, line: OutputRecord, result: Message) -> OutputRecord:
    """Turn a result into plain text, placed where it separates no other call from its result."""
    format, said = layout.reader.format, layout.reader.bodies.text(result)
    note = format.note(f"{LOST_CALL}\n{said}", line.current())
    end = layout.view.history.exchange(result)[-1]
    if end is result or line.id or line.data or isinstance(format, Slots):
        line.edited = note
        return line
    layout.unwanted.add(line)
    line = layout.insert(end.record, note)
    line.inserted = True
    return line


def set_links(layout: Layout) -> None:
    format = layout.reader.format
    for line in layout.lines:
        if line.id is None:
            continue
        was = format.read(line.current()) if line.ours else line.record
        if (was.id, was.parent) != (line.id, line.parent):
            line.edited = linked(format, line.current(), line.id, line.parent)


def follow_leaders(layout: Layout) -> None:
    format, leaders = layout.reader.format, layout.reader.leaders
    if not (leaders and isinstance(format, Relations)):
        return
    hidden = {line.record: line for line in layout.lines if line.data and not line.ours}
    for line in layout.lines:
        leader = None if line.ours else leaders.get(line.record)
        if leader is None:
            continue
        standing = layout.stand_ins[leader][0] if layout.taken(leader) else hidden.get(leader)
        if standing:
            record = line.current()
            followed = format.follow(record, standing.current())
            line.edited = line.edited if followed == record else followed


def report_usage(layout: Layout, scale: Scale, window: int) -> None:
    """Hosts decide to compact from the last reply's usage, so it must not be far too high."""
    format, view = layout.reader.format, layout.view
    if not isinstance(format, UsageRecords) or view.saved == type(view.saved)():
        return
    if receipt := _closing_receipt(layout):
        now = scale.overhead + scale(view.tally)
        if now < format.meter().read(receipt.current())[0].prompt:
            receipt.data = format.report_usage(receipt.current(), max(1, now))
        return
    replies = (m for m in reversed(view.history.context) if m.usage and not view.compressed(m))
    reply = next(replies, None)
    if reply is None and not any(message.usage for message in view.history.context):
        return
    # A host may keep its figures in records of their own, which outlive a block around the reply.
    figures = []
    for line in reversed(layout.lines):
        if reported := not line.ours and format.read(line.current()).usage:
            figures.append((line, reported))
        if (reply and line.record is reply.record and not line.ours) or (figures and not reply):
            break
    later = view.history.messages[reply.number - 1 :] if reply else []
    since = [m for m in later if m.place == "context" and not view.compressed(m)]
    now = scale.overhead + scale(view.tally.minus(view.tally_of(since)))
    reported = figures[0][1] if figures else 0
    if now < reported * (1.0 if reported > window * 0.6 else 0.9):
        for line, _ in figures:
            line.edited = format.report_usage(line.current(), max(1, now))


def _closing_receipt(layout: Layout) -> OutputRecord | None:
    """In a list, the host takes a receipt after the last visible reply for the last reply."""
    replies = (r for r in reversed(layout.receipts) if r.record.message and not r.record.id)
    if (receipt := next(replies, None)) is None:
        return None
    later = (r for r in reversed(layout.lines) if r.record.index > receipt.record.index)
    reported = any(not r.ours and layout.reader.format.read(r.current()).usage for r in later)
    return None if reported else receipt


def drop_unwanted(layout: Layout) -> None:
    """Also drop the repeats of a changed record, since the host would read the later copy."""
    history, repaired_at = layout.view.history, layout.view.steering.repaired_at
    if not history.repeated and not layout.unwanted:
        return
    changed = {line.record for line in layout.lines if line.data or line.edited}
    kept: list[OutputRecord] = []
    waiting: list[Record] = []
    for line in layout.lines:
        first = None if line.ours else line.record.repeats
        repaired = first and branches.within(history, line.record, repaired_at)
        if repaired or first in changed or first in layout.stand_ins or line in layout.unwanted:
            waiting.append(line.record)
            if repaired or line in layout.repaired:
                layout.repaired.add(kept[-1])
            continue
        if waiting:
            line.dropped, waiting = (waiting, []), []
        kept.append(line)
    if waiting:
        kept[-1].dropped = ((kept[-1].dropped or ([], []))[0], waiting)
    layout.lines = kept


def repoint(layout: Layout) -> None:
    format, history = layout.reader.format, layout.view.history
    referring = [line for line in layout.lines if line.record.refers and not line.ours]
    if not (referring and isinstance(format, Tree)):
        return
    positions = {line: at for at, line in enumerate(layout.lines)}
    own = {
        line.record: line for line in reversed(layout.lines) if line not in layout.receipts
    }  # a block stands for its first record
    for line in referring:
        moved: dict[Reference, Reference] = {}
        for old in line.record.refers:
            if isinstance(old, str):
                target = history.by_id.get(old)
            else:
                target = history.records[old] if 0 <= old < len(history.records) else None
            if target and (target in own or target in layout.stand_ins):
                starts = line.record.cut and line.record.cut.keeps_from == old
                now = own.get(target) or layout.stand_ins[target][0]
                if not starts and now.ours:
                    now = layout.stand_ins[target][1]
                new = now.id or old if isinstance(old, str) else positions[now]
                # Read back, a bare reference to a block would be taken for its first record.
                if new != old or (starts and now.ours and target is not now.record):
                    moved[old] = new
        if moved:
            line.edited = format.repoint(line.current(), moved)


def relist(layout: Layout) -> None:
    """If one record that a compaction lists is gone, the host drops all the others too."""
    history, format = layout.view.history, layout.reader.format
    if not isinstance(format, Tree):
        return
    for line in layout.lines:
        cut = None if line.ours else line.record.cut
        if cut and cut.listed and (run := set(compactions.preserved(history, line.record))):
            ids = [one.id for one in layout.lines if one.id and one.record in run]
            if set(ids) != set(cut.listed) or line.edited:
                line.edited = format.relist(line.current(), ids)


def _answers_with(message: Message, asker: Message) -> bool:
    """Without reply ids, a reply that follows an unanswered call is in its exchange too."""
    askers = (part.call.input.message for part in message.parts if part.call)
    return bool(asker.reply) or asker in askers
