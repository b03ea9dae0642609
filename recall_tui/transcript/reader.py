"""Reads a session file into a history, and then whatever is appended to it."""

import hashlib
from collections.abc import Callable, Iterable
from copy import copy
from dataclasses import replace
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import cast

import orjson

from recall_tui import hosts
from recall_tui.core import branches, pointers
from recall_tui.core.content import Entry, Json, Reference
from recall_tui.core.errors import RecallError
from recall_tui.core.history import History
from recall_tui.core.messages import Message, Record
from recall_tui.core.operations import Compress, Hide, Lift, Operation, Quote, Repair, from_json
from recall_tui.hosts.base import Format, Relation, Relations, Slots
from recall_tui.hosts.json_document import JsonDocument
from recall_tui.hosts.jsonl import TOO_DEEP, Framing, JsonLines, Raw
from recall_tui.store.blobs import Blobs
from recall_tui.store.home import Home
from recall_tui.store.ledger import blobs_planned_for
from recall_tui.transcript import unknown
from recall_tui.transcript.blob_format import BlobHeader
from recall_tui.transcript.bodies import Bodies, parsed
from recall_tui.transcript.containers import open_file
from recall_tui.transcript.meanings import Meanings
from recall_tui.transcript.restorer import BlockEnd, Found, RestoreEvent, Restorer, rewritten
from recall_tui.transcript.source import SessionFile

# Called with the bytes read so far and their total. It may raise to cancel.
Progress = Callable[[int, int], None]

_OPENING_RECORDS = 20
_OPENING_BYTES = 1024
_PROGRESS_EVERY = 2000


class _EnoughReadError(Exception):
    """Ends a read, which may be in the midst of a block's originals."""


class Reader:
    def __init__(
        self, path: Path, blobs: Blobs, until: int | None = None, messages: int | None = None
    ) -> None:
        """It can read the session as it was: when the file had `until` bytes, or `messages`."""
        self.blobs, self._until, self._most_messages = blobs, until, messages
        self.file = open_file(path, blobs)
        self.format, self.framing = recognise(self.file)
        self.host = hosts.named(self.format.name)
        self._relate = self.format.relate if isinstance(self.format, Relations) else None
        self.bodies = Bodies(self.format, partial(self.host.spill_file, path))
        self.history = History(Meanings(self.format.tools, self.bodies))
        self.history.about = self.host.about(str(path))
        planned = cache(partial(blobs_planned_for, Home.locate(), path))  # it reads every plan
        self.restorer = Restorer(self.format, blobs, self.history, planned)
        self.operations: list[Operation] = []  # those that the file has had written into it
        # Messages whose reasoning the file leaves out: True if it was made with nothing hidden.
        self.omitted: dict[Message, bool] = {}
        self._omitting: Repair | None = None  # waits for the key of the message that it is about
        self.bad_text: list[Record] = []  # as `Raw.bad_text`
        self.odd_prefixes: list[Record] = []  # those with more than the usual separator before them
        self.leaders: dict[Record, Record] = {}  # for each record that "follows" another

    @property
    def fingerprint(self) -> str:
        return fingerprint([*self.restorer.pointers, *self.restorer.reworded])

    def last_message_before(self, offset: int) -> Message | None:
        last = None
        for record in self.history.records:
            if record.source is self.file and record.start >= offset:
                break
            last = record.message or last
        return last

    def read(self, repaired_at: int = 0, progress: Progress | None = None) -> None:
        is_first = not self.history.records
        try:
            self._read(progress)
        except _EnoughReadError:
            self.history.tail = self.framing.ending
        except orjson.JSONEncodeError:
            raise RecallError(TOO_DEEP) from None
        if is_first:
            unknown.refuse_if_foreign(self.file.path, self.format.name, self.history)
        branches.follow(self.history, repaired_at)

    def _read(self, progress: Progress | None) -> None:
        file, framing, history, restorer = self.file, self.framing, self.history, self.restorer
        file.begin_read()
        read, total, unclaimed = self.format.read, file.stream.tell(), self.bodies.unclaimed
        for count, raw in enumerate(framing.split(file.stream, file, self.format.owns), 1):
            if self._until is not None and raw.start >= self._until:
                break
            if file.origins:
                raw.line, raw.bad_text = file.origins.get(raw.line, (raw.line, raw.bad_text))
            if restorer.needs_restoring(raw):
                self._take(restorer.feed(raw))
            else:
                record = self._add_record(raw, entry := read(raw.data))
                if unclaimed is not None and record.message:
                    unclaimed[record] = entry.contents
            if progress and count % _PROGRESS_EVERY == 0:
                progress(raw.end, total)
        self._take(restorer.flush())
        file.end_read()
        history.tail = framing.tail
        if (tail := restorer.repaired_tail) is not None:
            untouched = framing.tail == framing.ending
            history.tail = tail if untouched else tail.rstrip(b"\r\n") + framing.tail

    def _take(self, events: Iterable[RestoreEvent]) -> None:
        """Operations get their keys from where they are found, since a fork may change them."""
        messages = self.history.messages
        for event in events:
            match event:
                case Found():
                    self._add_found(event)
                case BlockEnd(block, header, first) if first <= len(messages):  # not a repeat
                    self._add_blocks(block, header, first)
                case Quote() if messages:
                    after = event.after or messages[-1].key
                    self.operations.append(replace(event, after=after))
                case Repair():
                    self.operations.append(replace(event, omits=()))
                    self._omitting = event if event.omits else None

    def _add_blocks(self, block: Compress, header: BlobHeader, first: int) -> None:
        """The block whose originals have just been read, and the blocks inside it."""
        messages = self.history.messages
        inner = [(cast(Compress, from_json(op)), start, end) for op, start, end in header.family]
        outer = (block, self._lift_opening(block, first), len(messages) - first)
        for one, start, end in [*inner, outer]:
            opener, closer = messages[first - 1 + start], messages[first - 1 + end]
            self.operations.append(replace(one, first=opener.key, last=closer.key))

    def _lift_opening(self, block: Compress, first: int) -> int:
        """Where the block really starts, counted from `first`.

        With `Slots`, the messages at its start that stay visible are written before it.
        """
        opener = self.history.by_key.get(block.first) if isinstance(self.format, Slots) else None
        if opener is None or opener.number >= first:
            return 0
        visible = self.history.between(opener.number, first - 1)
        self.operations += [Lift(message.key, 0) for message in visible if not message.anchored]
        return opener.number - first

    def _add_found(self, found: Found) -> None:
        history = self.history
        if found.lost and found.entry.role == "user":
            found.entry.role = "note"
        if message := self._add_record(found.raw, found.entry).message:
            self.operations += [replace(hide, key=message.key) for hide in found.hides]
            history.lost |= {message.parts[index]: blob for index, blob in found.lost.items()}
            for index, blob in found.lost.items():
                if number := pointers.block_number(found.entry.contents[index]):
                    history.lost_blocks[number] = blob
            if found.omitted:
                self.omitted[message] = found.omitted == "original"
            if found.raw.has_pointer:
                self._note_strays(found, message)
            if found.edited and self._omitting:
                omits = tuple((message.key, part) for _, part in self._omitting.omits)
                self.operations.append(replace(self._omitting, omits=omits))
                self._omitting = None
            if found.kept and not message.anchored:
                self.operations.append(Lift(message.key, 0))

    def _note_strays(self, found: Found, message: Message) -> None:
        for part, content in zip(message.parts, found.entry.contents, strict=True):
            if (pointer := pointers.found_in(content)) and part.index not in found.lost:
                self.history.strays[part] = pointer.blob

    def _add_record(self, raw: Raw, entry: Entry) -> Record:
        history = self.history
        if len(history.messages) == self._most_messages:
            raise _EnoughReadError
        relation = self._relate(raw.data, entry, len(history.records)) if self._relate else None
        if relation is None and entry.id is None and entry.role:
            relation = self._repeat_of_last(raw, entry)
        if relation and (earlier := self._referred_to(relation.earlier)):
            record = self._add_related(raw, entry, relation, earlier)
        else:
            record = history.add(entry, raw.line, raw.prefix, raw.source, raw.start, raw.end)
        if raw.bad_text:
            self.bad_text.append(record)
        if raw.prefix != self.framing.separator:
            self.odd_prefixes.append(record)
        return record

    def _without_leaders_pointer(self, raw: Raw, leader: Record) -> Raw:
        """A migration drops our marks, which leaves a hidden part's pointer in its followers."""
        body, key = raw.source.read(raw.start, raw.end), leader.message and leader.message.key
        hides = (op for op in self.operations if isinstance(op, Hide) and op.key == key)
        if isinstance(self.format, Relations) and any(op.blob.encode() in body for op in hides):
            return rewritten(raw, self.format.follow(raw.data, parsed(leader)))
        return raw

    def _repeat_of_last(self, raw: Raw, entry: Entry) -> Relation | None:
        """With no ids to go by, a repeat is a message that has the bytes of the one before it."""
        if not (records := self.history.records):
            return None
        last = records[-1].repeats or records[-1]
        if last.end - last.start != raw.end - raw.start:
            return None
        unique = not self.format.plain_log or any(content.call_id for content in entry.contents)
        same = unique and last.body() == raw.source.read(raw.start, raw.end)
        return Relation("repeats", last.index) if same else None

    def _referred_to(self, reference: Reference) -> Record | None:
        if isinstance(reference, int):
            return self.history.records[reference]
        record = self.history.by_id.get(reference)
        return record if record and record.message else None

    def _add_related(self, raw: Raw, entry: Entry, relation: Relation, earlier: Record) -> Record:
        if relation.kind == "repeats":
            entry = Entry(entry.type, sticky=True)
        elif raw.has_pointer:
            raw = self._without_leaders_pointer(raw, earlier)
        record = self.history.add(entry, raw.line, raw.prefix, raw.source, raw.start, raw.end)
        if relation.kind == "repeats":
            record.repeats = earlier
            self.history.repeated.append(record)
            return record
        self.leaders[record] = earlier
        if earlier.message and (relation.omits or relation.replacement is not None):
            self.history.edits.setdefault(earlier.message, {})[record] = relation.replacement
        if relation.most_tokens and earlier.message:
            for part in earlier.message.parts:
                part.tokens = part.most_tokens = min(part.tokens, relation.most_tokens)
            self.history.epoch += 1
        return record


def fingerprint(hashes: Iterable[str]) -> str:
    """Names a file's pruned state, whatever has been appended to it. Empty if it has none."""
    listed = " ".join(sorted(set(hashes)))
    return hashlib.sha256(listed.encode()).hexdigest()[:16] if listed else ""


def recognise(file: SessionFile) -> tuple[Format, Framing]:
    head = file.read(0, _OPENING_BYTES)
    known = ", ".join(hosts.NAMES)
    if not head.strip():
        raise RecallError(f"{file.path} is empty; name a session that has messages")
    if b"\0" in head.strip(b"\0") and b'{"' not in head:
        raise RecallError(f"{file.path} is binary, not a session; the formats are {known}")
    document = JsonDocument.detect(file.stream)
    listed = _opening(file, copy(document)) if document else []
    if document and listed and (format := hosts.recognise(listed)):
        return format, document
    lines = _opening(file, JsonLines())
    if lines and (format := hosts.recognise(lines)):
        return format, JsonLines(format.skips_debris)
    raise unknown.unrecognised(file.path, [*listed, *lines])


def _opening(file: SessionFile, framing: Framing) -> list[Json]:
    raws = framing.split(file.stream, file, hosts.any_owns)
    return [raw.data for raw in islice(raws, _OPENING_RECORDS)]
