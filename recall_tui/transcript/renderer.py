"""Turns a view into the bytes of the host's file, always starting from the original's.

First come the pointers: hidden parts, blocks and quotes. Then come the other edits, such as
repairs, links and usage figures. Those leave no pointer in the text, so each edited record gets a
mark that names its blob. All other records are copied byte for byte.
"""

import re
from collections.abc import Iterator, Set
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise

from recall_tui.core import pointers
from recall_tui.core.content import Json
from recall_tui.core.messages import Call, Message, Part, Record
from recall_tui.core.operations import Omission, Quote, Repair, to_json
from recall_tui.core.tokens import Scale
from recall_tui.core.view import Block, Item, View
from recall_tui.hosts.base import Placeholders, Replies, Slots, Thinking, fresh_id, linked
from recall_tui.hosts.jsonl import decode, pad
from recall_tui.hosts.providers import mistral
from recall_tui.store.blobs import Batch
from recall_tui.transcript import adjustments, blob_format, blob_writer, repairs, usage_records
from recall_tui.transcript.blob_format import BlobHeader, ReasoningOrigin, RecordBytes
from recall_tui.transcript.bodies import parsed
from recall_tui.transcript.layout import BlockGroup, Layout, OutputRecord
from recall_tui.transcript.reader import Reader

_SENT_AS_USER = ("user", "note")


@dataclass(slots=True)
class FileRenderer:
    reader: Reader
    view: View
    batch: Batch
    scale: Scale
    window: int
    from_original: Set[Message] = frozenset()  # omitted, but valid once all is restored
    corrects_usage: bool = True  # lowers the last usage record, which takes one more blob
    pointers: list[str] = field(default_factory=list)  # the hashes of those written
    rehashed: dict[str, str] = field(default_factory=dict)  # blobs that differ from the plan's
    _layout: Layout = field(init=False)
    _after_mistral: dict[Block | Quote, Call] = field(init=False)
    _block_blobs: dict[Block, str] = field(default_factory=dict)
    _hidden: dict[Record, list[Part]] = field(default_factory=dict)

    def prepare(self) -> None:
        """Work out the new file, and put every original that it points to into the batch."""
        layout = self._layout = Layout(self.reader, self.view, self.view.history.tail)
        self._after_mistral = _after_mistrals_results(self.view)
        self._place_pointers()
        repairs.rename_calls(layout)
        self._strip_fields()
        self._omit_reasoning()
        adjustments.relink(layout)
        repairs.repair_structure(layout)
        self._insert_quotes()
        self._insert_bridges()
        adjustments.set_links(layout)
        adjustments.follow_leaders(layout)
        adjustments.keep_checkpoints(layout)
        adjustments.keep_title(layout)
        usage_records.make(layout, self._block_blobs)
        if self.corrects_usage:
            usage_records.lower_last_usage(layout, self.scale, self.window)
        adjustments.drop_unwanted(layout)
        usage_records.place(layout)
        adjustments.repoint(layout)
        adjustments.relist(layout)
        if layout.tail != self.view.history.tail:  # the last line's blob keeps what followed it
            layout.repaired.add(layout.last)
        if self.view.steering.repaired_at and not layout.repaired:  # the damage lies inside blocks
            layout.repaired.update([one for one in layout.lines if one.ours and not one.mark][:1])
        for line in layout.lines:
            if line.edited or line.dropped or line in layout.repaired:
                self._mark(line)
        usage_records.leave_for_reasoning(layout)

    def chunks(self) -> Iterator[bytes]:
        format, records, padded = self.reader.format, self.view.history.records, self._keeps_offsets
        ends = list(accumulate(len(r.prefix) + r.end - r.start for r in records)) if padded else []
        at = 0
        for line in self._layout.lines:
            body = format.marks.add(line.current(), line.mark) if line.mark else line.body()
            if padded and (line.mark or line.data):
                body = pad(body, ends[line.record.index] - at - len(line.prefix))
            at += len(line.prefix) + len(body)
            yield line.prefix
            yield body
        yield self._layout.tail

    def lost_line_ends(self) -> set[int]:
        """The offsets that the host may hold, and that will not follow the same messages now."""
        if not self._keeps_offsets:
            return set()
        kept, at = set[int](), 0
        for chunk in self.chunks():
            kept.update(at + found.end() for found in re.finditer(b"\n", chunk))
            at += len(chunk)
        lost, end, moved = set(), 0, False
        self.reader.file.stream.seek(0)
        for line in self.reader.file.stream:
            end += len(line)
            if end in kept:
                moved = False
            elif moved or self.reader.format.read(decode(line)[0] or {}).role:
                moved = True
                lost.add(end)
        return lost

    @property
    def _keeps_offsets(self) -> bool:
        format, first = self.reader.format, self.view.history.records[0]
        return isinstance(format, Placeholders) and format.keeps_offsets(parsed(first))

    @property
    def _blob_writer(self) -> blob_writer.BlobWriter:
        return blob_writer.BlobWriter(self.reader.format, self.view.history, self.batch)

    def _place_pointers(self) -> None:
        records, at = self.view.history.records, 0
        for part in self.view.hidden:
            self._hidden.setdefault(part.message.record, []).append(part)
        for block in self.view.blocks:
            if isinstance(self.reader.format, Slots):
                block = _from_first_taken(self.view, block)
            self._layout.lines += map(self._line, records[at : block.first.record.index])
            self._layout.lines += self._block_lines(block)
            at = block.last.record.index + 1
        self._layout.lines += map(self._line, records[at:])

    def _line(self, record: Record) -> OutputRecord:
        line = OutputRecord(record, record.prefix, record.id, record.parent)
        if parts := self._hidden.get(record):
            format, line.data = self.reader.format, parsed(record)
            contents = format.read(line.data).contents
            for part in sorted(parts, key=lambda part: part.index):
                hide = self._blob_writer.hide(self.view.hidden[part], part)
                self._note_pointer(self.view.hidden[part].blob, hide.blob)
                stand_in = pointers.stand_in(hide, contents[part.index])
                line.data = format.replace(line.data, part.index, stand_in)
        return line

    def _note_pointer(self, planned: str, blob: str) -> None:
        self.pointers.append(blob)
        if planned and planned != blob:
            self.rehashed[planned] = blob

    def _strip_fields(self) -> None:
        for line in self._layout.lines if self.view.stripped else ():
            for name in self._stripped(line):
                line.edited = self.reader.format.strip(line.current(), name)
                self._layout.repaired.add(line)

    def _stripped(self, line: OutputRecord) -> list[str]:
        message = None if line.ours else line.record.message
        return sorted(self.view.stripped.get(message, ())) if message else []

    def _omit_reasoning(self) -> None:
        format, view = self.reader.format, self.view
        for line in self._layout.lines if view.omitted or view.refused else ():
            message = line.record.message
            if not message or line.ours or not isinstance(format, Thinking):
                continue
            line.omitted = message in view.omitted
            if not view.refused.isdisjoint(message.parts):
                self._layout.repaired.add(line)
            parts = (p for p in message.parts if (line.omitted if p.signed else p in view.refused))
            if gone := [part.index for part in parts]:
                line.edited = format.omit(line.current(), gone)

    def _block_lines(self, block: Block) -> list[OutputRecord]:
        """The group hangs from its first record's parent and ends in its last record's id.

        So no line outside it has to change, and what the host appends fits the original too.
        """
        format, history = self.reader.format, self.view.history
        first, last = block.first.record, block.last.record
        stored = self._blob_writer.block(block)
        self._note_pointer(block.op.blob, stored.blob)
        self._block_blobs[block] = stored.blob
        rest = [
            OutputRecord(record, self.reader.framing.separator, None, None, held, ours=True)
            if held
            else self._line(record)
            for record, held in blob_writer.followers(format, history, block)
            if not (isinstance(format, Slots) and (record is first or record.repeats))
        ]
        for line in rest:
            line.prefix = self.reader.framing.separator
        chained = [line for line in rest if line.id]
        id = fresh_id(format, first.id, "block") if chained else last.id
        data = linked(
            format, self._message_for(block, pointers.block_text(stored), first), id, first.parent
        )
        head = tip = OutputRecord(first, first.prefix, id, first.parent, data, ours=True)
        for line in chained:
            line.parent, tip = tip.id, line
        tip.id = last.id
        self._layout.groups |= dict.fromkeys(
            blob_writer.span(history, block), BlockGroup(head, tip)
        )
        return [head, *rest]

    def _message_for(self, item: Block | Quote, text: str, like: Record) -> Json:
        """Our text as the user's or, where Mistral would refuse that, as the assistant's."""
        format = self.reader.format
        if isinstance(format, Replies) and (call := self._after_mistral.get(item)):
            return format.reply(text, parsed(like), parsed(call.input.message.record))
        return format.note(text, parsed(like))

    def _insert_quotes(self) -> None:
        latest: dict[Record, Json] = {}  # where ids give the order, each is made from the last
        for anchor, quote in self.view.quotes:
            around = self.view.block_around(anchor)
            like = around.last.record if around else anchor.record
            stored = self._blob_writer.quote(quote, like)
            self._note_pointer(quote.blob, stored.blob)
            text = pointers.quote_text(stored)
            format = self.reader.format
            if not isinstance(format, Slots):
                self._layout.insert(like, self._message_for(quote, text, like))
            elif note := format.inserted(text, latest.get(like) or parsed(like)):
                latest[like] = note
                self._layout.insert(like, note)
            else:
                self._attach(format, like, text)

    def _insert_bridges(self) -> None:
        """Where a block has hidden the reply to a result that stays, Mistral needs another."""
        format, view = self.reader.format, self.view
        if not (isinstance(format, Replies) and _is_mistral(view)):
            return
        for before, item in pairwise([*view.items(), None]):
            call = _call_answered_by(before)
            block = view.block_around(before) if isinstance(before, Message) else None
            user_next = item is None or (isinstance(item, Message) and item.role in _SENT_AS_USER)
            if call and block and user_next and before is not block.last:
                like, asker = block.last.record, call.input.message.record
                bridge = format.reply(mistral.BRIDGE, parsed(like), parsed(asker))
                line = self._layout.insert(like, bridge)
                line.edited, line.inserted = bridge, True

    def _attach(self, format: Slots, before: Record, text: str) -> None:
        """Append the text to the latest message in the context that can hold text."""
        for line in reversed(self._layout.lines):
            message = line.record.message
            reachable = line.record.index <= before.index and message and message.place == "context"
            if reachable and (extended := format.extend(line.current(), text)):
                line.edited = extended
                return

    def _repair_of(self, line: OutputRecord) -> Repair:
        """A mark holds only its own line's share of the repairs."""
        omits: tuple[Omission, ...] = ()
        if (message := line.record.message) and not line.ours:
            gone: list[int | str] = [p.index for p in message.parts if p in self.view.refused]
            gone += self._stripped(line)
            omits = tuple((message.key, what) for what in gone)
        return Repair(self.view.steering.repaired_at, line.renames, omits)

    def _mark(self, line: OutputRecord) -> None:
        """Store the line as it was before its edit, with the records dropped around it."""
        before, after = line.dropped or ([], [])
        repaired, history = line in self._layout.repaired, self.view.history
        keeps_lead = repaired and not line.inserted and line.prefix != line.record.prefix
        own: list[RecordBytes] = [] if line.inserted else [(line.record.prefix, line.body())]
        tail_repaired = self._layout.tail != history.tail and line is self._layout.last
        header = BlobHeader(
            "edit",
            operation=to_json(self._repair_of(line)) if repaired else None,
            wrote=line.current(),
            own=len(before) if own else -1,
            keeps_lead=keeps_lead,
            tail=history.tail.hex() if tail_repaired else None,
        )
        if self.reader.format.plain_log and (message := line.record.message):
            header = replace(header, number=message.number + line.inserted)  # to find a lost mark
        if line.omitted and (message := line.record.message):
            origin: ReasoningOrigin = "original" if message in self.from_original else "steered"
            header = replace(header, reasoning=origin, number=message.number)
        pieces = [*map(_piece, before), *own, *map(_piece, after)]
        blob = blob_format.store(self.batch, header, pieces)
        if repaired or line.omitted:
            self.pointers.append(blob)
        line.mark = pointers.pointer("r", blob)


def _after_mistrals_results(view: View) -> dict[Block | Quote, Call]:
    """The blocks and quotes that directly follow a result in a session with Mistral."""
    if not _is_mistral(view):
        return {}
    return {
        item: call
        for before, item in pairwise(view.items())
        if not isinstance(item, Message) and (call := _call_answered_by(before))
    }


def _is_mistral(view: View) -> bool:
    return mistral.is_session(view.history.about.model, view.history.calls)


def _call_answered_by(item: Item | None) -> Call | None:
    if isinstance(item, Message) and item.role == "tool":
        return next(filter(None, (part.call for part in item.parts)), None)
    return None


def _from_first_taken(view: View, block: Block) -> Block:
    """Messages that stay visible keep their slots, so a block's is that of the first it hides."""
    inside = view.history.between(block.first.number, block.last.number)
    first = next(filter(view.compressed, inside))
    return replace(block, first=first, kept=tuple(m for m in block.kept if m.number > first.number))


def _piece(record: Record) -> RecordBytes:
    return record.prefix, record.body()
