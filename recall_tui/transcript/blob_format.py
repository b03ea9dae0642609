"""What a pointer's blob holds: a line of JSON, then the original records byte for byte.

The header carries its operation too, so a pruned file and its blobs give back the plan.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields
from operator import attrgetter
from typing import Literal

from recall_tui.core.content import Json
from recall_tui.core.json_values import dumps, loads
from recall_tui.store.blobs import Batch, Blobs
from recall_tui.store.home import BLOB_VERSION, refuse_newer

# A record as it stood in the file: its prefix, and its body.
RecordBytes = tuple[bytes, bytes]
BlobKind = Literal["part", "block", "quote", "chunk", "edit"]
# Whether reasoning was made with nothing hidden ("original"), or with something hidden.
ReasoningOrigin = Literal["", "original", "steered"]


@dataclass(frozen=True, slots=True)
class BlobHeader:
    """A hidden "part", a "block", a "quote", a "chunk" of a block, or any other "edit"."""

    kind: BlobKind
    format: str = ""
    operation: Json | None = None

    # Where the pointer belongs. Anywhere else it is text that merely quotes one.
    stamp: str = ""
    call_id: str = ""
    number: int = 0

    chunks: list[str] = field(default_factory=list)
    # The blocks inside a block, each with its first and last message, counted from the outer one's.
    family: list[tuple[Json, int, int]] = field(default_factory=list)
    # The records written after a block's own. Each has the offset of its original in the block,
    # its `blob_writer.identity`, and whether it is that original or only holds its place.
    followers: list[tuple[int, int, bool]] = field(default_factory=list)

    wrote: Json | None = None  # an edit's result, to tell what the host has changed since
    own: int = -1  # which piece was edited; -1 if the record was inserted. The others were dropped
    keeps_lead: bool = False  # the prefix was repaired too. Field names are on disk
    tail: str | None = None  # in hex: what followed the file's last record, if that was repaired

    reasoning: ReasoningOrigin = ""  # set if the edit left reasoning out

    sizes: list[tuple[int, int]] = field(default_factory=list)  # of each prefix and body


_NAMES = [item.name for item in fields(BlobHeader)]
_values = attrgetter(*_NAMES[:-1])
# By field, the value that is not stored. `kind` is always stored, and `sizes` is the last field.
_DEFAULTS: tuple[object, ...] = (None, *_values(BlobHeader("chunk"))[1:], [])


def store(batch: Batch, header: BlobHeader, pieces: Sequence[RecordBytes] = ()) -> str:
    values = (*_values(header), [(len(prefix), len(body)) for prefix, body in pieces])
    given = zip(_NAMES, values, _DEFAULTS, strict=True)
    line: Json = {"version": _version(header)}
    line |= {name: value for name, value, usual in given if value != usual}
    content = [dumps(line), b"\n", *(part for piece in pieces for part in piece)]
    return batch.put(b"".join(content))


def _version(header: BlobHeader) -> int:
    """The lowest format version that can hold this header, so that old blobs keep their hashes."""
    from recall_tui.core.operations import FIELDS_OF_2, FIELDS_OF_3  # slow to load

    operation = header.operation or {}
    if any(one.keys() & FIELDS_OF_3 for one in (operation, *(op for op, _, _ in header.family))):
        return 3
    return 2 if header.reasoning or operation.keys() & FIELDS_OF_2 else 1


def load(blobs: Blobs, blob: str) -> BlobHeader:
    content = blobs.get(blob)
    header = loads(content[: content.index(b"\n")])
    refuse_newer(header.pop("version"), f"blob {blob}", BLOB_VERSION)
    return BlobHeader(**header)


@dataclass(frozen=True, slots=True)
class BlobSource:
    blobs: Blobs
    blob: str

    def read(self, start: int, end: int) -> bytes:
        return self.blobs.get(self.blob)[start:end]


def originals(blobs: Blobs, blob: str) -> Iterator[tuple[RecordBytes, BlobSource, int]]:
    """Each record behind a pointer, with the blob that holds it and where its body starts."""
    header = load(blobs, blob)
    for chunk in header.chunks:
        yield from originals(blobs, chunk)
    content, source = blobs.get(blob), BlobSource(blobs, blob)
    at = content.index(b"\n") + 1
    for prefix_size, body_size in header.sizes:
        start = at + prefix_size
        yield (content[at:start], content[start : start + body_size]), source, start
        at = start + body_size


def bodies(blobs: Blobs, blob: str) -> Iterator[bytes]:
    return (body for (_, body), _, _ in originals(blobs, blob))
