"""Keeps the usage records of a pruned file right.

Hosts and other tools add the bill up from the replies' records. So each call whose record we take
away leaves a usage stub: a record with its usage and nothing to send, which the restorer drops.
A host also decides to compact from its last usage record, so that one is lowered.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping

from recall_tui.core import pointers
from recall_tui.core.content import Json
from recall_tui.core.messages import Record
from recall_tui.core.tokens import Scale, Tally
from recall_tui.core.view import Block
from recall_tui.hosts.base import (
    USAGE_STUB,
    Meter,
    Placeholders,
    Slots,
    UsageRecords,
    fresh_id,
    linked,
)
from recall_tui.hosts.jsonl import decode
from recall_tui.transcript import blob_writer
from recall_tui.transcript.bodies import parsed
from recall_tui.transcript.layout import BlockGroup, Layout, OutputRecord

_NEARLY_FULL = 0.6  # of the window; from here on, any saving is worth reporting
_NOTABLY_LESS = 0.9  # of the recorded figure


def make(layout: Layout, blobs: Mapping[Block, str]) -> None:
    """Make the blocks' stubs. In a tree they form a side branch, which is never sent."""
    format = layout.reader.format
    if isinstance(format, Placeholders):  # the record that holds a reply's place has its usage
        for group in dict.fromkeys(layout.groups.values()) if isinstance(format, Slots) else ():
            _keep_usage_of_slot(layout, group)
        held = (line for line in layout.lines if line.ours and format.meter().read(line.current()))
        layout.stubs = {line: line.record.index for line in held}
        return
    if layout.reader.file.only_appends:  # the replies' own lines stay
        return
    for block, blob in blobs.items():
        layout.stubs |= _stubs_of(layout, block, blob)


def place(layout: Layout) -> None:
    """Put the stubs among the lines, each where its call was."""
    waiting = deque(line for line in layout.stubs if line.mark)
    if not waiting:
        return
    lines = []
    for line in layout.lines:
        group = layout.groups.get(line.record)
        is_quote = line.ours and not (group and group.head is line)
        while waiting and layout.stubs[waiting[0]] < line.record.index + is_quote:
            lines.append(waiting.popleft())
        lines.append(line)
    layout.lines = [*lines, *waiting]


def leave_for_reasoning(layout: Layout) -> None:
    """Add a stub where a reply's last record has lost its usage along with its reasoning."""
    format, messages, lines = layout.reader.format, layout.view.history.messages, []
    for line in layout.lines:
        lines.append(line)
        message, meter = line.record.message, format.meter()
        if not (line.omitted and message) or meter.read(line.current()):
            continue
        goes_on = any(m.reply == message.reply for m in messages[message.number :][:1])
        mark = pointers.pointer(USAGE_STUB, pointers.hash_in(line.mark) or "")
        if not goes_on and meter.read(original := parsed(line.record)):
            stub = meter.usage_stub(original, None, mark)
            lines += [_line(layout, line.record, stub, mark)] if stub else []
    layout.lines = lines


def _keep_usage_of_slot(layout: Layout, group: BlockGroup) -> None:
    """A block that has taken a reply's slot passes its usage to a placeholder, or else keeps it."""
    format, original = layout.reader.format, parsed(group.head.record)
    if not format.meter().read(original):
        return
    ours = (line for line in layout.lines if line.ours and layout.groups.get(line.record) is group)
    empty = (line for line in ours if not format.read(line.current()).contents)
    line = next((one for one in empty if not format.meter().read(one.current())), group.head)
    line.data = format.meter().usage_stub(original, line.current(), "") or line.data


def _stubs_of(layout: Layout, block: Block, blob: str) -> Iterator[tuple[OutputRecord, int]]:
    format, view, meter = layout.reader.format, layout.view, layout.reader.format.meter()
    head, latest = layout.groups[block.first.record].head, view.history.context[-1:]
    goes_on = any(message.number > block.last.number for message in latest)
    staying = {record for record, _ in blob_writer.followers(format, view.history, block)}
    taken = (record for record in blob_writer.span(view.history, block) if record not in staying)
    parent, mark = None, pointers.pointer(USAGE_STUB, blob)

    def could_end(record: Record) -> bool:
        """A host takes the newest record of a tree for the end of the conversation."""
        return bool(record.id) and not goes_on

    last: dict[str, tuple[Record, Json | None]] = {}  # for each call
    for call, record, data in _charged(taken, meter):
        beside = None if could_end(record) else head.current()
        last[call] = record, meter.usage_stub(data, beside, mark)
    for record, stub in sorted(last.values(), key=lambda one: one[0].index):
        if not stub:
            continue
        after = record.index
        if record.id and format.read(stub).id:
            id = fresh_id(format, record.id, "receipt")  # the seed of released files
            stub, parent = linked(format, stub, id, parent), id
            after = head.record.index - 1 if could_end(record) else after
        yield _line(layout, record, stub, mark), after


def _charged(records: Iterable[Record], meter: Meter) -> Iterator[tuple[str, Record, Json]]:
    """The records that hold usage, each with its call's id and its value."""
    for record in records:
        if not record.repeats and meter.concerns(body := record.body()):
            for charge in meter.read(data := decode(body)[0] or {})[:1]:
                if charge.prompt or charge.output:
                    yield charge.id, record, data


def _line(layout: Layout, record: Record, stub: Json, mark: str) -> OutputRecord:
    prefix = layout.reader.framing.separator
    return OutputRecord(record, prefix, None, None, stub, ours=True, mark=mark)


def lower_last_usage(layout: Layout, scale: Scale, window: int) -> None:
    """Report the context's size as it is now, if the recorded one is far too high."""
    format, view = layout.reader.format, layout.view
    if not isinstance(format, UsageRecords) or view.saved == Tally():
        return
    if stub := _closing_stub(layout):
        now = scale.overhead + scale(view.tally)
        if now < format.meter().read(stub.current())[0].prompt:
            stub.data = format.report_usage(stub.current(), max(1, now))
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
    if now < reported * (1.0 if reported > window * _NEARLY_FULL else _NOTABLY_LESS):
        for line, _ in figures:
            line.edited = format.report_usage(line.current(), max(1, now))


def _closing_stub(layout: Layout) -> OutputRecord | None:
    """In a list, the host takes a stub after the last visible reply for the last reply."""
    replies = (r for r in reversed(layout.stubs) if r.record.message and not r.record.id)
    if (stub := next(replies, None)) is None:
        return None
    later = (r for r in reversed(layout.lines) if r.record.index > stub.record.index)
    reported = any(not r.ours and layout.reader.format.read(r.current()).usage for r in later)
    return None if reported else stub
