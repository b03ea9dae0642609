"""Turns a view into the bytes of the host's file, always starting from the original's.

First come the pointers: hidden parts, blocks and quotes. Then come the edits that keep the file
valid around them, such as links and usage figures. Those leave no pointer in the text, so each
edited record gets a mark that names its blob. All other records are copied byte for byte.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import accumulate

from recall_tui.core import branches, pointers
from recall_tui.core.content import Json, Reference
from recall_tui.core.history import Message, Part, Record
from recall_tui.core.operations import Repair, to_json
from recall_tui.core.tokens import Scale
from recall_tui.core.view import Block, View
from recall_tui.engine import damage, receipts, sealing
from recall_tui.engine.bodies import parsed
from recall_tui.engine.reading import Reader
from recall_tui.engine.receipts import Piece, Receipt
from recall_tui.engine.unpruning import fresh_id
from recall_tui.formats.framing import encode
from recall_tui.store.blobs import Batch

_MISSING_RESULT = "This call was interrupted, and its result was never recorded."


@dataclass(slots=True, eq=False)
class Line:
    """A record of the new file."""

    record: Record  # the original or, for one of ours, the record that it is modelled on
    lead: bytes
    id: str | None
    parent: str | None
    data: Json | None = None  # with its pointers in, if it has any
    ours: bool = False
    edited: Json | None = None
    mark: str = ""
    inserted: bool = False
    dropped: tuple[list[Record], list[Record]] | None = None  # just before it, and just after

    def current(self) -> Json:
        return self.edited or self.data or parsed(self.record)

    def body(self) -> bytes:
        return encode(self.data) if self.data else self.record.body()


@dataclass(slots=True)
class Rendering:
    reader: Reader
    view: View
    batch: Batch
    scale: Scale
    window: int
    pointers: list[str] = field(default_factory=list)
    _lines: list[Line] = field(default_factory=list)
    _stand_ins: dict[Record, tuple[Line, Line]] = field(default_factory=dict)  # block, its tip
    _hidden: dict[Record, list[Part]] = field(default_factory=dict)
    _mended: set[Line] = field(default_factory=set)
    _tail: bytes = b""

    def prepare(self) -> None:
        """Work out the new file, and put every original that it points to into the batch."""
        self._tail = self.view.history.tail
        self._place_pointers()
        self._relink()
        self._mend()
        self._insert_quotes()
        self._set_links()
        self._follow_leaders()
        self._report_usage()
        self._drop_repeats()
        self._repoint()
        if self.view.steering.mended and not self._mended:  # the damage lies inside blocks
            self._mended.update([line for line in self._lines if line.ours][:1])
        for line in self._lines:
            if line.edited or line.dropped or line in self._mended:
                self._mark(line)

    def chunks(self) -> Iterator[bytes]:
        records = self.view.history.records
        padded = self.reader.format.keeps_offsets(parsed(records[0]))
        ends = list(accumulate(len(r.lead) + r.end - r.start for r in records)) if padded else []
        at = 0
        for line in self._lines:
            body = (
                self.reader.format.marked(line.current(), line.mark) if line.mark else line.body()
            )
            if padded and (line.mark or line.data):
                short = ends[line.record.index] - at - len(line.lead) - len(body)
                body = body[:-1] + b" " * short + b"}"
            at += len(line.lead) + len(body)
            yield line.lead
            yield body
        yield self._tail

    @property
    def _sealer(self) -> sealing.Sealer:
        return sealing.Sealer(self.reader.format, self.view.history, self.batch)

    def _place_pointers(self) -> None:
        records, at = self.view.history.records, 0
        for part in self.view.hidden:
            self._hidden.setdefault(part.message.record, []).append(part)
        for block in self.view.blocks:
            block = _from_first_taken(self.view, block) if self.reader.format.has_slots else block
            self._lines += map(self._line, records[at : block.first.record.index])
            self._lines += self._block_lines(block)
            at = block.last.record.index + 1
        self._lines += map(self._line, records[at:])

    def _line(self, record: Record) -> Line:
        line = Line(record, record.lead, record.id, record.parent)
        if parts := self._hidden.get(record):
            format, line.data = self.reader.format, parsed(record)
            contents = format.read(line.data).contents
            for part in sorted(parts, key=lambda part: part.index):
                hide = self._sealer.hide(self.view.hidden[part], part)
                self.pointers.append(hide.blob)
                stand_in = pointers.stand_in(hide, contents[part.index])
                line.data = format.replace(line.data, part.index, stand_in)
        return line

    def _block_lines(self, block: Block) -> list[Line]:
        """The group hangs from its first record's parent and ends in its last record's id.

        So no line outside it has to change, and what the host appends fits the original too.
        """
        format, history = self.reader.format, self.view.history
        first, last = block.first.record, block.last.record
        sealed = self._sealer.block(block)
        self.pointers.append(sealed.blob)
        rest = [
            Line(record, self.reader.framing.separator, None, None, held, ours=True)
            if held
            else self._line(record)
            for record, held in sealing.followers(format, history, block)
            if not (format.has_slots and (record is first or record.repeats))
        ]
        for line in rest:
            line.lead = self.reader.framing.separator
        chained = [line for line in rest if line.id]
        id = fresh_id(format, first.id, "block") if chained else last.id
        data = format.link(
            format.note(pointers.block_text(sealed), parsed(first)), id, first.parent
        )
        head = tip = Line(first, first.lead, id, first.parent, data, ours=True)
        for line in chained:
            line.parent, tip = tip.id, line
        tip.id = last.id
        self._stand_ins |= dict.fromkeys(sealing.span(history, block), (head, tip))
        return [head, *rest]

    def _relink(self) -> None:
        history, mended = self.view.history, self.view.steering.mended
        broken = {r for r in history.breaks if branches.within(history, r, mended)}
        for line in self._lines if self._stand_ins or broken else ():
            group = self._stand_ins.get(line.record)
            if line.id is None or (group and group[0] is not line):
                continue
            parent = history.by_id.get(line.parent or "")
            if line.record in broken:
                parent = branches.bridge(history, line.record)
                line.parent = parent.id if parent else None
                self._mended.add(line)
            if parent in self._stand_ins and self._stand_ins[parent] is not group:
                line.parent = self._stand_ins[parent][1].id

    def _mend(self) -> None:
        if not (mended := self.view.steering.mended):
            return
        format, history, framing = self.reader.format, self.view.history, self.reader.framing
        lines = {line.record: line for line in reversed(self._lines)}
        for fault in damage.faults(self.reader):
            line = lines.get(fault.record)
            if not line or not fault.mendable or not branches.within(history, fault.record, mended):
                continue
            kind = fault.problem.kind
            if fault.in_tail:
                self._tail = framing.ending
                line = self._lines[-1]
            elif kind in ("torn-line", "nul-run") and line.lead == fault.record.lead:
                line.lead = framing.mended(line.lead, first=not fault.record.index)
            elif kind == "call-without-result" and fault.call and not self._taken(fault.record):
                answer = format.answer(
                    fault.call.id, fault.call.tool, _MISSING_RESULT, parsed(fault.record)
                )
                asker = fault.call.input.message
                exchange = [m for m in history.exchange(asker) if _answers_with(m, asker)]
                end = next((m for m in reversed(exchange) if m.record.on_path), exchange[-1])
                line = self._insert(end.record, answer or {})
                line.inserted = True
            elif (
                kind == "result-without-call"
                and fault.record.message
                and not self._taken(fault.record)
            ):
                said = self.reader.bodies.text(fault.record.message)
                line.edited = format.note(
                    f"A tool's result, whose call is lost:\n{said}", line.current()
                )
            elif kind != "lone-surrogate":
                continue
            self._mended.add(line)

    def _taken(self, record: Record) -> bool:
        return bool(record.message and self.view.compressed(record.message))

    def _insert_quotes(self) -> None:
        for anchor, quote in self.view.quotes:
            around = self.view.block_around(anchor)
            like = around.last.record if around else anchor.record
            sealed = self._sealer.quote(quote, like)
            self.pointers.append(sealed.blob)
            text = pointers.quote_text(sealed)
            if note := self.reader.format.inserted(text, parsed(like)):
                self._insert(like, note)
            else:
                self._attach(like, text)

    def _attach(self, before: Record, text: str) -> None:
        """Add text to the latest message in the context that takes any."""
        for line in reversed(self._lines):
            message = line.record.message
            reachable = line.record.index <= before.index and message and message.place == "context"
            if reachable and (extended := self.reader.format.extend(line.current(), text)):
                line.edited = extended
                return

    def _insert(self, after: Record, data: Json) -> Line:
        """The new line takes over the id of the one before it, so that its children stay put."""
        group = self._stand_ins.get(after)
        near = [
            (at, line)
            for at, line in enumerate(self._lines)
            if (self._stand_ins.get(line.record) is group if group else line.record is after)
        ]
        tip = next((line for _, line in reversed(near) if line.id), near[-1][1])
        new = Line(after, self.reader.framing.separator, tip.id, None, data, ours=True)
        if tip.id:
            tip.id = new.parent = fresh_id(self.reader.format, tip.id, len(near))
        self._lines.insert(near[-1][0] + 1, new)
        return new

    def _set_links(self) -> None:
        format = self.reader.format
        for line in self._lines:
            if line.id is None:
                continue
            was = format.read(line.current()) if line.ours else line.record
            if (was.id, was.parent) != (line.id, line.parent):
                line.edited = format.link(line.current(), line.id, line.parent)

    def _follow_leaders(self) -> None:
        if not (leaders := self.reader.leaders):
            return
        hidden = {line.record: line for line in self._lines if line.data and not line.ours}
        for line in self._lines:
            leader = None if line.ours else leaders.get(line.record)
            if leader is None:
                continue
            standing = self._stand_ins[leader][0] if self._taken(leader) else hidden.get(leader)
            if standing:
                record = line.current()
                followed = self.reader.format.follow(record, standing.current())
                line.edited = line.edited if followed == record else followed

    def _report_usage(self) -> None:
        """Hosts decide to compact from the last reply's usage, so it must not be far too high."""
        format, view = self.reader.format, self.view
        if view.saved == type(view.saved)():
            return
        replies = (m for m in reversed(view.history.context) if m.usage and not view.compressed(m))
        reply = next(replies, None)
        if reply is None and not any(message.usage for message in view.history.context):
            return
        # Codex keeps its figures in records of their own, which outlive a block around the reply.
        figures = []
        for line in reversed(self._lines):
            if reported := not line.ours and format.read(line.current()).usage:
                figures.append((line, reported))
            if (reply and line.record is reply.record and not line.ours) or (figures and not reply):
                break
        later = view.history.messages[reply.number - 1 :] if reply else []
        since = [m for m in later if m.place == "context" and not view.compressed(m)]
        now = self.scale.overhead + self.scale(view.tally.minus(view.tally_of(since)))
        reported = figures[0][1] if figures else 0
        if now < reported * (1.0 if reported > self.window * 0.6 else 0.9):
            for line, _ in figures:
                line.edited = format.report_usage(line.current(), max(1, now))

    def _drop_repeats(self) -> None:
        """A host reads the later copy of a record, which would undo a change to the first."""
        history, mended = self.view.history, self.view.steering.mended
        if not history.repeated:
            return
        changed = {line.record for line in self._lines if line.data or line.edited}
        kept: list[Line] = []
        waiting: list[Record] = []
        for line in self._lines:
            first = None if line.ours else line.record.repeats
            repaired = first and branches.within(history, line.record, mended)
            if first and (repaired or first in changed or first in self._stand_ins):
                waiting.append(line.record)
                if repaired or line in self._mended:
                    self._mended.add(kept[-1])
                continue
            if waiting:
                line.dropped, waiting = (waiting, []), []
            kept.append(line)
        if waiting:
            kept[-1].dropped = ((kept[-1].dropped or ([], []))[0], waiting)
        self._lines = kept

    def _repoint(self) -> None:
        history = self.view.history
        referring = [line for line in self._lines if line.record.refers and not line.ours]
        if not referring:
            return
        positions = {line: at for at, line in enumerate(self._lines)}
        own = {line.record: line for line in reversed(self._lines)}  # a block, for its first
        for line in referring:
            moved: dict[Reference, Reference] = {}
            for old in line.record.refers:
                if isinstance(old, str):
                    target = history.by_id.get(old)
                else:
                    target = history.records[old] if 0 <= old < len(history.records) else None
                if target and (target in own or target in self._stand_ins):
                    starts = line.record.cut and line.record.cut.keeps_from == old
                    now = own.get(target) or self._stand_ins[target][0]
                    if not starts and now.ours:
                        now = self._stand_ins[target][1]
                    new = now.id or old if isinstance(old, str) else positions[now]
                    # Read back, a bare reference to a block would be taken for its first record.
                    if new != old or (starts and now.ours and target is not now.record):
                        moved[old] = new
            if moved:
                line.edited = self.reader.format.repoint(line.current(), moved)

    def _mark(self, line: Line) -> None:
        before, after = line.dropped or ([], [])
        mended, history = line in self._mended, self.view.history
        keeps_lead = mended and not line.inserted and line.lead != line.record.lead
        own: list[Piece] = [] if line.inserted else [(line.record.lead, line.body())]
        tail_mended = line is self._lines[-1] and self._tail != history.tail
        receipt = Receipt(
            "edit",
            operation=to_json(Repair(self.view.steering.mended)) if mended else None,
            wrote=line.current(),
            own=len(before) if own else -1,
            keeps_lead=keeps_lead,
            tail=history.tail.hex() if tail_mended else None,
        )
        pieces = [*map(_piece, before), *own, *map(_piece, after)]
        blob = receipts.store(self.batch, receipt, pieces)
        if mended:
            self.pointers.append(blob)
        line.mark = pointers.pointer("r", blob)


def _from_first_taken(view: View, block: Block) -> Block:
    """Messages that stay visible keep their slots, so a block's is that of the first it hides."""
    inside = view.history.between(block.first.number, block.last.number)
    first = next(filter(view.compressed, inside))
    return replace(block, first=first, kept=tuple(m for m in block.kept if m.number > first.number))


def _answers_with(message: Message, asker: Message) -> bool:
    """Without reply ids, a reply that follows an unanswered call is in its exchange too."""
    askers = (part.call.input.message for part in message.parts if part.call)
    return bool(asker.reply) or asker in askers


def _piece(record: Record) -> Piece:
    return record.lead, record.body()
