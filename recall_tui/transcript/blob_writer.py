"""Puts the originals behind an operation into blobs, and gives the operation their hash.

The same originals always give the same hash, so a write stores everything again: that repairs a
lost blob, and takes in whatever the host has rewritten since the operation was staged. It skips
only what this process has stored from the same reading of the file, and is untouched since.
"""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from recall_tui.core.content import Entry, Json
from recall_tui.core.history import History
from recall_tui.core.json_values import object_of, rounded
from recall_tui.core.messages import Part, Record
from recall_tui.core.operations import Compress, Hide, Operation, Quote, to_json
from recall_tui.core.view import Block, View
from recall_tui.hosts.base import Format, Placeholders
from recall_tui.store.blobs import Batch
from recall_tui.transcript import blob_format
from recall_tui.transcript.blob_format import BlobHeader, BlobKind
from recall_tui.transcript.bodies import parsed

CHUNK_BYTES = 4 << 20


def identity(entry: Entry) -> int:
    """Recognises a record even after the host has given it new ids."""
    if entry.is_unknown:  # earlier releases took it for bookkeeping
        entry = Entry(entry.type, stamp=entry.stamp)
    role = entry.stored_role or entry.role or entry.type
    # They also passed over a message's unknown fields, each of which is now a part.
    read = (
        c for c in entry.contents if not (c.unknown and list(object_of(c.blocks)) == [c.unknown])
    )
    pieces = [role, entry.stamp, *(c.call_id + c.text for c in read)]
    return zlib.crc32("\0".join(pieces).encode())


def span(history: History, block: Block) -> list[Record]:
    return history.records[block.first.record.index : block.last.record.index + 1]


def followers(
    format: Format, history: History, block: Block
) -> Iterator[tuple[Record, Json | None]]:
    """The records of a block's span that leave a line in the file: themselves, or a placeholder."""
    kept = {message.record for message in block.kept}
    for record in span(history, block):
        needed = record.sticky and not record.repeats and (record.on_path or record.id is None)
        if record in kept or needed:
            yield record, None
        elif isinstance(format, Placeholders) and (placeholder := format.vacate(parsed(record))):
            yield record, placeholder


@dataclass(frozen=True, slots=True)
class BlobWriter:
    format: Format
    history: History
    batch: Batch

    def all(self, operations: list[Operation], view: View) -> list[Operation]:
        """The operations that led to `view`, each with its hash if it leaves a pointer."""
        compresses = any(isinstance(op, Compress) for op in operations)
        blocks = {block.op: block for block in view.all_blocks()} if compresses else {}
        by_key, stored = self.history.by_key, []
        for op in operations:
            if isinstance(op, Hide):
                op = self.hide(op, by_key[op.key].parts[op.part])
            elif isinstance(op, Compress) and op in blocks:
                op = self.block(blocks[op])
            elif isinstance(op, Quote):
                op = self.quote(op, by_key[op.after].record)
            stored.append(op)
        return stored

    def hide(self, hide: Hide, part: Part) -> Hide:
        record = part.message.record
        if self.history.stored_hides.get(part) == hide and self.batch.keep(hide.blob):
            return hide
        header = self._header("part", hide, record, call_id=part.call.id if part.call else "")
        blob = blob_format.store(self.batch, header, [(b"", record.body())])
        self.history.stored_hides[part] = stored = replace(hide, blob=blob)
        return stored

    def block(self, block: Block) -> Compress:
        start, first = block.first.record.index, block.first.number
        family, read = list(block.family()), self.format.read
        header = self._header(
            "block",
            block.op,
            block.first.record,
            chunks=[self._chunk(indexes) for indexes in self._chunks(family)],
            family=[
                (to_json(one.op), one.first.number - first, one.last.number - first)
                for one in family[1:]
            ],
            followers=[
                (record.index - start, identity(read(rounded(held or parsed(record)))), not held)
                for record, held in followers(self.format, self.history, block)
            ],
        )
        return replace(block.op, blob=blob_format.store(self.batch, header))

    def quote(self, quote: Quote, like: Record) -> Quote:
        header = self._header("quote", quote, like)
        return replace(quote, blob=blob_format.store(self.batch, header))

    def _header(
        self, kind: BlobKind, op: Hide | Compress | Quote, at: Record, **more: Any
    ) -> BlobHeader:
        stamp, number = (at.message.stamp, at.message.number) if at.message else ("", 0)
        return BlobHeader(
            kind, self.format.name, to_json(op) | {"blob": ""}, stamp, number=number, **more
        )

    def _chunk(self, indexes: range) -> str:
        stored = self.history.stored_chunks
        if indexes not in stored or not self.batch.keep(stored[indexes]):
            records = self.history.records[indexes.start : indexes.stop]
            pieces = [(record.prefix, record.body()) for record in records]
            stored[indexes] = blob_format.store(self.batch, BlobHeader("chunk"), pieces)
        return stored[indexes]

    def _chunks(self, family: list[Block]) -> Iterator[range]:
        """Cut at the children's edges, so that a parent shares their chunks."""
        edges = {at for b in family for at in (b.first.record.index, b.last.record.index + 1)}
        start, size = family[0].first.record.index, 0
        for record in span(self.history, family[0]):
            if record.index > start and (record.index in edges or size >= CHUNK_BYTES):
                yield range(start, record.index)
                start, size = record.index, 0
            size += record.end - record.start
        yield range(start, family[0].last.record.index + 1)
