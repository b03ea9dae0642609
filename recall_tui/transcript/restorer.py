"""Follows the pointers in a pruned file, and gives the records of the original.

This mirrors `renderer`: first an edit's mark is undone, then the pointers. If the record is as
we wrote it, the original's own bytes are used. If the host has rewritten it, in a fork or a
migration, the host's changes are kept and only ours are taken back.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, cast

import orjson
from msgspec import structs

from recall_tui.core import pointers
from recall_tui.core.content import Content, Entry, Json, Reference
from recall_tui.core.history import History
from recall_tui.core.json_values import dumps, rounded
from recall_tui.core.operations import Compress, Hide, Quote, Repair, from_json, to_json
from recall_tui.hosts.base import USAGE_STUB, Forks, Format, Tree, fresh_id, linked
from recall_tui.hosts.jsonl import Memory, Raw, decode
from recall_tui.store.blobs import Blobs, LostBlobError
from recall_tui.store.home import Home
from recall_tui.store.ledger import blobs_of_moved_sessions
from recall_tui.transcript import blob_format
from recall_tui.transcript.blob_format import BlobHeader, ReasoningOrigin
from recall_tui.transcript.blob_writer import identity

_STUB_MARK = re.compile(rb'"\[RCL:%s:([0-9a-f]{12})\]"' % USAGE_STUB.encode())
_ABSENT = object()
_SHORT_REPLY_BYTES = 100


@dataclass(slots=True)
class Found:
    """An original record, and what had been done to it."""

    raw: Raw
    entry: Entry
    hides: list[Hide] = field(default_factory=list)
    lost: dict[int, str] = field(default_factory=dict)  # by part, the hash of a lost blob
    kept: bool = False  # it stayed visible inside a block
    edited: bool = False  # it had a mark
    omitted: ReasoningOrigin = ""  # set if its reasoning was left out


@dataclass(slots=True)
class Expansion:
    """A block whose record has been read, while the records that follow it are gathered."""

    found: Found
    blob: str
    header: BlobHeader
    awaited: list[tuple[int, int, bool]]  # those of `header.followers` that have not come yet
    followers: dict[int, Found] = field(default_factory=dict)  # by their offset in the block
    bookkeeping: list[Found] = field(default_factory=list)  # that the host put in between
    last_id: str | None = None


@dataclass(frozen=True, slots=True)
class BlockEnd:
    """Comes after the originals of a block, whose first message has the number `first`."""

    block: Compress
    header: BlobHeader
    first: int


RestoreEvent = Found | BlockEnd | Quote | Repair


class Restorer:
    def __init__(
        self, format: Format, blobs: Blobs, history: History, planned: Callable[[], set[str]]
    ) -> None:
        """`planned` gives the blobs of every plan for this file."""
        self._format, self._blobs, self._history = format, blobs, history
        self._planned = planned
        self.pointers: list[str] = []  # the hashes of ours, so far
        self.reworded: list[str] = []  # the texts of pointers that someone has edited by hand
        self.losses: list[tuple[int, LostBlobError]] = []  # each with its line
        self.ids_in_blocks: set[str] = set()
        self.ids_in_file: set[str | None] = set()  # from the first pointer on
        self._extra_messages = 0  # how many more the blocks so far hold than the file shows
        self.repaired_tail: bytes | None = None
        self._open: Expansion | None = None
        # For each id in the file that the original lacks, the parent that its children get.
        self._parents: dict[str, str | None] = {}
        self._first_ids: dict[Reference, Reference] = {}  # a block's id, and its first record's
        self._loadable: dict[str, bool] = {}  # the blobs that stubs name
        self._stubs: list[str] = []  # the ids of the stubs since the last other record
        self._successors: dict[Reference, Reference] = {}  # by a stub's id, that next record's

    def needs_restoring(self, raw: Raw) -> bool:
        """False for the many records that are their own original and need no second look."""
        if raw.has_pointer or self.pointers or self.repaired_tail is not None:
            return True
        return bool(self._planned_edits)

    def feed(self, raw: Raw) -> Iterator[RestoreEvent]:
        """Take the file's next record. A block's events wait until its followers have come."""
        if raw.has_pointer and (blob := self._stub_blob(raw)):
            yield from self._drop_stub(raw, blob)
            return
        if self._stubs and (id := self._format.read(raw.data).id):
            self._successors |= dict.fromkeys(self._stubs, id)
            self._stubs = []
        if self.repaired_tail is not None:
            raw.prefix, self.repaired_tail = self.repaired_tail.rstrip(b"\r\n") + raw.prefix, None
        for item in self._undo_edit(raw):
            if isinstance(item, Repair | Quote):
                yield item
            else:
                yield from self._undo_pointers(item)

    def flush(self) -> Iterator[RestoreEvent]:
        """Stop waiting for the followers of a block."""
        if expansion := self._open:
            self._open = None
            yield from self._expand(expansion)
            yield from map(self._relink, expansion.bookkeeping)

    def _stub_blob(self, raw: Raw) -> str | None:
        """The hash, if this is a stub. One with content, or with no usage, only quotes one."""
        format, mark = self._format, _STUB_MARK.search(raw.source.read(raw.start, raw.end))
        if mark and not format.read(raw.data).contents and format.meter().read(raw.data):
            return mark[1].decode()
        return None

    def _drop_stub(self, raw: Raw, blob: str) -> Iterator[Found]:
        """Drop it, since the original has the usage. If that is lost, keep it as bookkeeping."""
        entry = self._format.read(raw.data)
        self.ids_in_file.add(entry.id)
        if blob not in self._loadable:
            losses = len(self.losses)
            self._loadable[blob] = self._load(blob, raw.line) is not None
            del self.losses[losses:]  # the block reports it
        if not self._loadable[blob]:
            yield Found(raw, Entry(entry.type, entry.id, entry.parent))
            return
        self._redirect(entry.id, entry.parent)
        self._stubs += filter(None, [entry.id])

    def _undo_edit(self, raw: Raw) -> Iterator[Found | Repair | Quote]:
        """The record as it was before the edit that its mark names, with any that this dropped."""
        marked = raw.has_pointer and self._format.marks.find(
            raw.data, raw.source.read(raw.start, raw.end)
        )
        mark, written = marked or ("", raw.data)
        blob = pointers.hash_in(mark) if mark else self._lost_mark(raw)
        header = self._load(blob, raw.line) if blob else None
        if not blob or not header or header.kind != "edit":
            entry = self._format.read(raw.data)
            self.ids_in_file.add(entry.id)
            yield Found(raw, entry)
            return
        if not mark:  # the bytes between the records are now the program's own
            header = replace(header, keeps_lead=False, tail=None)
        if header.operation or header.reasoning:
            self.pointers.append(blob)
        if header.operation:
            yield cast(Repair, from_json(header.operation))
        for index, original in enumerate(self._originals(blob, raw.line)):
            if index == header.own:
                original.prefix = original.prefix if header.keeps_lead else raw.prefix
                original = rewritten(original, _merge(header.wrote, written, original.data))
            found = Found(original, self._format.read(original.data), edited=index == header.own)
            if found.edited:
                found.omitted = header.reasoning
                edited = self._format.read(written)
                self.ids_in_file.add(edited.id)
                self._redirect(edited.id, found.entry.id)
                if edited.id and found.entry.id and edited.id != found.entry.id:
                    self._first_ids[edited.id] = found.entry.id
                yield from self._attached_quotes(
                    edited.contents[len(found.entry.contents) :], raw.line
                )
            yield found
        if header.own < 0:
            inserted = self._format.read(written)
            self.ids_in_file.add(inserted.id)
            self._redirect(inserted.id, inserted.parent)
        if header.tail is not None:
            self.repaired_tail = bytes.fromhex(header.tail)

    @cached_property
    def _planned_edits(self) -> dict[bytes, list[tuple[str, BlobHeader]]]:
        """The edits that a plain log's plans have made, by the record that each wrote."""
        edits: dict[bytes, list[tuple[str, BlobHeader]]] = {}
        for blob in sorted(self._planned()) if self._format.plain_log else ():
            with suppress(LostBlobError):
                if (header := blob_format.load(self._blobs, blob)).kind == "edit":
                    edits.setdefault(_canonical(header.wrote), []).append((blob, header))
        return edits

    def _lost_mark(self, raw: Raw) -> str | None:
        """A program that saves its log anew drops our marks. Its plan still has their blobs."""
        if not self._planned_edits:
            return None
        written, number = _canonical(raw.data), len(self._history.messages) + 1
        for blob, header in self._planned_edits.get(written, ()):
            if header.reasoning and not (self.pointers or raw.has_pointer):
                continue  # reasoning is left out only after a pointer
            # Short replies such as "Done." repeat, so for them the position has to agree too.
            has_call = any(content.call_id for content in self._format.read(raw.data).contents)
            distinct = len(written) > _SHORT_REPLY_BYTES or has_call or bool(self._open)
            placed = header.number == number or (distinct and blob not in self.pointers)
            if placed and self._is_in_effect(blob, header):
                return blob
        return None

    def _is_in_effect(self, blob: str, header: BlobHeader) -> bool:
        """Whether the edit added or changed its record, or dropped one that is still missing."""
        originals = [raw.data for raw in self._originals(blob, 0)]
        if header.own < 0 or originals[header.own] != header.wrote:
            return True
        previous = [decode(record.body())[0] for record in self._history.records[-1:]]
        return header.own > 0 and originals[header.own - 1] not in previous

    def _attached_quotes(self, added: Sequence[Content], line: int) -> Iterator[Quote]:
        """The quotes that were appended to a message, in a format that allows no new record."""
        for letter, blob in filter(None, map(pointers.found_in, added)):
            if letter == "q" and (header := self._load(blob, line)) and header.operation:
                self.pointers.append(blob)
                yield _operation(header, blob)

    def _undo_pointers(self, found: Found) -> Iterator[RestoreEvent]:
        """The record may follow the open block, be a block or a quote, or be the host's own."""
        whole = self._unhide(found) if found.raw.has_pointer else None
        if self._open:
            if not whole and self._take_follower(self._open, found):
                if not self._open.awaited:
                    yield from self.flush()
                return
            yield from self.flush()
        if whole and (header := self._accept_pointer(found, 0, whole)):
            operation = _operation(header, whole)
            if isinstance(operation, Quote):
                self._redirect(found.entry.id, found.entry.parent)
                yield replace(operation, after="")  # it follows whichever message came last
            else:
                self._open = Expansion(found, whole, header, list(header.followers))
                if not header.followers:
                    yield from self.flush()
            return
        yield self._relink(found)

    def _unhide(self, found: Found) -> str | None:
        """Put hidden parts back. If the whole record is a block or a quote, give its hash."""
        for index, content in enumerate(found.entry.contents):
            if pointer := pointers.found_in(content):
                letter, blob = pointer
                if letter in "bq":
                    if len(found.entry.contents) == 1 and content.kind == "text":
                        return blob
                elif header := self._accept_pointer(found, index, blob):
                    found.hides.append(_operation(header, blob))
        if found.hides:
            original = next(self._originals(found.hides[0].blob, found.raw.line))
            original.prefix = found.raw.prefix
            base, contents = original.data, self._format.read(original.data).contents
            for hide in found.hides:
                content = contents[hide.part]
                # Version 0.1 wrote every hidden input as JSON, even that of a custom tool.
                shown = found.entry.contents[hide.part].arguments or {}
                if pointers.INPUT_ARGUMENT in shown:
                    content = structs.replace(content, raw=False)
                stand_in = pointers.stand_in(hide, content)
                if rounded(stand_in) == rounded(shown):  # as version 0.1 or a host rounds them
                    stand_in = shown
                base = self._format.replace(base, hide.part, stand_in)
            data = _merge(base, found.raw.data, original.data)
            for hide in found.hides:  # if the host has moved the pointer within the record
                left = [] if data == original.data else self._format.read(data).contents
                if found.entry.contents[hide.part] in left[hide.part : hide.part + 1]:
                    content = contents[hide.part]
                    data = self._format.replace(data, hide.part, content.arguments or content.text)
            found.raw = rewritten(original, data)
            found.entry = self._format.read(found.raw.data)
        return None

    def _accept_pointer(self, found: Found, index: int, blob: str) -> BlobHeader | None:
        """The pointer's blob header, unless it is lost or the pointer is only being quoted.

        If a note or summary was edited in the file, the blob header's operation gets the new text.
        """
        header = self._load(blob, found.raw.line)
        if header is None:
            found.lost[index] = blob
        elif header.format != self._format.name or header.operation is None:
            return None
        else:
            written = _operation(header, blob)
            now = _with_text_of(written, found.entry.contents[index])
            if now is None or not self._belongs(header, now, found.entry, index, now == written):
                return None
            if now != written:
                self.reworded.append(repr(now))
                header = replace(header, operation=to_json(now))
        self.pointers.append(blob)
        return header

    def _belongs(
        self,
        header: BlobHeader,
        op: Hide | Compress | Quote,
        entry: Entry,
        index: int,
        intact: bool,
    ) -> bool:
        """Whether the pointer is where we wrote it: by its call, its time, or else its position.

        Only one whose text is `intact` is trusted to have moved.
        """
        if isinstance(op, Hide) and op.part != index:
            return False
        if header.call_id:
            return header.call_id == entry.contents[index].call_id
        if header.stamp:
            # A block's originals are whole records, which would not fit a migrated file.
            migrated = isinstance(op, Hide) and self._format.renumbered(header.stamp, entry.stamp)
            return migrated or header.stamp == entry.stamp
        if op.blob in self.pointers:
            return False
        count = len(self._history.messages)
        if isinstance(op, Quote):
            return header.number == count or (intact and self._may_have_moved(op.blob))
        unseen = (op.key if isinstance(op, Hide) else op.first) not in self._history.by_key
        # A store that lacked the blobs of earlier blocks counted each of them as one message.
        miscounted = count - self._extra_messages < header.number <= count
        return header.number == count + 1 or (
            intact and unseen and (miscounted or bool(self._open) or self._may_have_moved(op.blob))
        )

    def _may_have_moved(self, blob: str) -> bool:
        """Messages before a pointer come and go: in a fork, or when a program trims its log."""
        if not self._format.plain_log or self.losses:
            return True
        # With no ids or times to go by, it could be a quotation from a log that is still in place.
        return blob in self._planned() or blob in self._of_moved_files

    @cached_property
    def _of_moved_files(self) -> set[str]:
        return blobs_of_moved_sessions(Home.locate())

    def _take_follower(self, expansion: Expansion, found: Found) -> bool:
        """Take the record if the block awaits it. A fork may have dropped some that it awaits."""
        mine = identity(self._format.read(rounded(found.raw.data)))
        at = next((i for i, (_, other, _) in enumerate(expansion.awaited) if other == mine), None)
        if at is None:
            if not found.entry.role:
                expansion.bookkeeping.append(found)
            return not found.entry.role
        offset, _, is_original = expansion.awaited[at]
        del expansion.awaited[0 if found.entry.role else at : at + 1]
        if is_original:
            expansion.followers[offset] = found
        expansion.last_id = found.entry.id or expansion.last_id
        return True

    def _expand(self, expansion: Expansion) -> Iterator[RestoreEvent]:
        """A block's originals. After a fork or migration, they are fitted to the file as it is."""
        written, first = expansion.found, len(self._history.messages) + 1
        ids: set[str] = set()
        root = self._relink(replace(written)).entry.parent  # it may hang from another block
        tip = root
        migrated = rekeyed = False
        for offset, raw in enumerate(self._originals(expansion.blob, written.raw.line)):
            original = self._format.read(raw.data)
            if offset == 0:
                raw.prefix, opener = written.raw.prefix, raw.data
                migrated = original.id is None and written.entry.id is not None
                rekeyed = original.parent != root
            id, parent = original.id, original.parent
            if migrated:
                id, parent = fresh_id(self._format, expansion.blob, offset), tip
            elif rekeyed and id and parent not in ids:
                parent = root
            follower = expansion.followers.get(offset)
            if id:
                ids.add(id)
                tip = id
                if offset == 0 and written.entry.id:
                    self._first_ids[written.entry.id] = id
                if follower and follower.entry.id:
                    self._redirect(follower.entry.id, id)
                    self._first_ids[follower.entry.id] = id
            found = replace(follower, kept=True) if follower else Found(raw, original)
            data = found.raw.data
            if not follower and isinstance(self._format, Forks):
                data = self._format.forked(data, opener, written.raw.data)
            if (found.entry.id, found.entry.parent) != (id, parent):
                data = linked(self._format, data, id, parent)
            if follower or data is not raw.data:
                found.raw, found.entry = rewritten(raw, data), self._format.read(data)
            yield self._relink(found) if follower else found
        self.ids_in_blocks |= ids
        self._extra_messages += len(self._history.messages) - first - len(expansion.followers)
        self._redirect(written.entry.id, tip)
        if expansion.last_id not in ids:
            self._redirect(expansion.last_id, tip)
        yield BlockEnd(_operation(expansion.header, expansion.blob), expansion.header, first)

    def _relink(self, found: Found) -> Found:
        """Change the host's references to our records into references to the originals."""
        if not isinstance(self._format, Tree):
            return found
        entry, data = found.entry, found.raw.data
        if entry.parent in self._parents and entry.parent not in self._history.by_id:
            data = self._format.link(data, entry.id, self._parents[entry.parent])
        kept = entry.cut.keeps_from if entry.cut else None
        start = self._successors.get(kept or "", kept)
        first = self._first_ids.get(start or "", start)
        if kept and first and first != kept and not (found.edited and kept in self._history.by_id):
            data = self._format.repoint(data, {kept: first})
        if data is not found.raw.data:
            found.raw, found.entry = rewritten(found.raw, data), self._format.read(data)
        return found

    def _redirect(self, written_id: str | None, new_parent: str | None) -> None:
        """Note the parent that the children of a record of ours have in the original."""
        if written_id and written_id != new_parent:
            if new_parent and new_parent not in self._history.by_id:
                new_parent = self._parents.get(new_parent, new_parent)
            self._parents[written_id] = new_parent

    def _load(self, blob: str, line: int) -> BlobHeader | None:
        try:
            header = blob_format.load(self._blobs, blob)
            for chunk in header.chunks:
                self._blobs.get(chunk)
        except LostBlobError as loss:
            self.losses.append((line, loss))
            return None
        return header

    def _originals(self, blob: str, line: int) -> Iterator[Raw]:
        for (prefix, body), source, start in blob_format.originals(self._blobs, blob):
            data, bad_text = decode(body)
            end, has_pointer = start + len(body), pointers.PREFIX in body
            yield Raw(data or {}, line, prefix, source, start, end, has_pointer, bad_text)


def _operation(header: BlobHeader, blob: str) -> Any:
    return from_json({**(header.operation or {}), "blob": blob})


def _with_text_of(op: Hide | Compress | Quote, content: Content) -> Hide | Compress | Quote | None:
    """The operation with its note or summary as edited in the file. None if its heading differs."""
    text = pointers.pointer_text(content)
    rest = text.partition("\n")[2]
    if isinstance(op, Hide):
        op = replace(op, note=rest)
        return op if pointers.hide_text(op, content.kind == "input") == text else None
    if isinstance(op, Compress):
        summary = rest.removesuffix(f"\n{op.postscript}") if op.postscript else rest
        op = replace(op, summary=summary, postscript=op.postscript if summary != rest else "")
        return op if pointers.block_text(op) == text else None
    op = replace(op, text=rest)
    return op if pointers.quote_text(op) == text else None


def _canonical(record: Json | None) -> bytes:
    return dumps(rounded(record), orjson.OPT_SORT_KEYS)


def rewritten(original: Raw, data: Json) -> Raw:
    """The original's own bytes if the data is unchanged; otherwise the data encoded anew."""
    if data == original.data:
        return original
    body = dumps(data)
    return Raw(
        data, original.line, original.prefix, Memory(body), 0, len(body), pointers.PREFIX in body
    )


def _merge(wrote: Any, found: Any, original: Any) -> Any:
    """Take back our change from `original` to `wrote`; keep the host's, from there to `found`."""
    if found == wrote or rounded(found) == rounded(wrote):  # rounding a number is no change
        return original
    if isinstance(wrote, dict) and isinstance(found, dict) and isinstance(original, dict):
        sides = (wrote, found, original)
        merged = {
            key: _merge(*(side.get(key, _ABSENT) for side in sides))
            for key in {**found, **original}
        }
        return {key: value for key, value in merged.items() if value is not _ABSENT}
    if all(isinstance(side, list) and len(side) == len(wrote) for side in (wrote, found, original)):
        return list(map(_merge, wrote, found, original))
    return found
