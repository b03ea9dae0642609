"""A file of concatenated zstd frames, unpacked for reading and packed again frame by frame.

No two compressors give the same bytes, so frames that we change are kept in a blob, and their
successor names that blob. The name is the value of a first "type" key in the frame's first record:
a JSON parser keeps the last of two equal keys, so the host never sees it.
"""

import re
from collections.abc import Iterator
from itertools import chain
from typing import BinaryIO

from msgspec import Struct

from recall_tui.hosts import zstd
from recall_tui.hosts.storage import Archive, Container, Unpacked

_LINE = re.compile(rb"[^\r\n]*+\r?\n?")
_MOST_LISTED = 256 << 20  # bytes; a title may be anywhere
_ORIGIN = re.compile(rb'([^{]*+\{)"type":"\[RCL:f:([0-9a-f]{12})\]",')


class MarkedFrame(Struct, frozen=True):
    packed: bytes
    plain: bytes
    origin: str  # if this frame is ours, the blob of those whose place it took
    broken: bool


class _Change(Struct):
    """Lines that are in none of the host's frames, and the frames that they displace."""

    start: int
    end: int
    displaced: list[MarkedFrame] = []


class Frames(Container):
    def recognises(self, file: BinaryIO) -> bool:
        return zstd.starts_with_frame(file)

    def unpack(self, stored: bytes) -> Unpacked:
        frames = list(_frames(stored))
        return Unpacked(
            b"".join([frame.plain for frame in frames]),
            tuple(frame.origin for frame in frames if frame.origin),
            extensible=not (frames and frames[-1].broken),  # DSH may still be writing that frame
        )

    def pack(self, records: bytes, stored: bytes, archive: Archive) -> bytes:
        """The new content, in DSH's own frames wherever it has their lines."""
        originals: list[MarkedFrame] = []
        for frame in _frames(stored):
            originals += (
                chain(*map(_frames, archive.load(frame.origin))) if frame.origin else [frame]
            )
        packed = []
        for piece in _align(records, originals):
            if isinstance(piece, MarkedFrame):
                packed.append(piece.packed)
                continue
            origin = archive.keep([frame.packed for frame in piece.displaced]).encode()
            mark = b'{"type":"[RCL:f:%s]",' % origin
            packed.append(zstd.compress(records[piece.start : piece.end].replace(b"{", mark, 1)))
        return b"".join(packed)

    def opening(self, file: BinaryIO) -> BinaryIO:
        return zstd.opening(file, _MOST_LISTED)


def _frames(stored: bytes) -> Iterator[MarkedFrame]:
    for packed, plain, broken in zstd.frames(stored):
        if marked := _ORIGIN.match(plain):
            yield MarkedFrame(packed, marked[1] + plain[marked.end() :], marked[2].decode(), broken)
        else:
            yield MarkedFrame(packed, plain, "", broken)


def _align(plain: bytes, frames: list[MarkedFrame]) -> list[MarkedFrame | _Change]:
    opening: dict[bytes, list[int]] = {}
    for index, frame in enumerate(frames):
        opening.setdefault(_line_at(frame.plain, 0), []).append(index)
    pieces: list[MarkedFrame | _Change] = []
    change = _Change(0, 0)  # the latest, which also takes in frames that have left no line
    at = used = 0
    while line := _line_at(plain, at):
        fits = (
            i for i in opening.get(line, ()) if i >= used and plain.startswith(frames[i].plain, at)
        )
        if (found := next(fits, None)) is not None:
            change.displaced += frames[used:found]
            pieces.append(frames[found])
            at, used = at + len(frames[found].plain), found + 1
            continue
        if not pieces or pieces[-1] is not change:
            change = _Change(at, at, [] if change.end else change.displaced)
            pieces.append(change)
        at = change.end = at + len(line)
    change.displaced += frames[used:]
    return pieces


def _line_at(plain: bytes, at: int) -> bytes:
    return line[0] if (line := _LINE.match(plain, at)) else b""
