"""A file of concatenated zstd frames, unpacked for reading and packed again frame by frame.

No two compressors give the same bytes, so frames that we change are kept in a blob, and their
successor names that blob. The name is the value of a first "type" key in the frame's first record:
a JSON parser keeps the last of two equal keys, so the host never sees it.

Bytes that do not unpack are read as one torn line, so they are reported and mended like any other.
"""

import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain

import zstandard

from recall_tui.errors import RecallError, raise_if_out_of_memory

MAGIC = b"\x28\xb5\x2f\xfd"
LARGEST_UNPACKED = 1 << 30
_TOO_LARGE = "the file unpacks to more than the limit of 1 GB"
_STEP = 2048  # zstd expands at most 32,768 times, so one step gives at most 64 MB
_LINE = re.compile(rb"[^\r\n]*+\r?\n?")
_ORIGIN = re.compile(rb'([^{]*+\{)"type":"\[RCL:f:([0-9a-f]{12})\]",')


@dataclass(frozen=True, slots=True)
class Frame:
    packed: bytes
    plain: bytes
    origin: str = ""  # if this frame is ours, the blob of those whose place it took
    broken: bool = False


@dataclass(slots=True)
class _Run:
    """Lines that are in none of the host's frames, and the frames that they displace."""

    start: int
    end: int
    displaced: list[Frame] = field(default_factory=list)


def unpack(packed: bytes, room: int = LARGEST_UNPACKED) -> Iterator[Frame]:
    context, start = zstandard.ZstdDecompressor(), 0
    _refuse_if_larger(context, packed, room)
    while start < len(packed):
        reader, plain, at = context.decompressobj(), bytearray(), start
        with _until_damage():
            while not reader.eof and at < len(packed):
                piece = reader.decompress(packed[at : at + _STEP])
                at, room = min(at + _STEP, len(packed)), room - len(piece)
                if room < 0:
                    raise RecallError(_TOO_LARGE)
                plain += piece
        if not reader.eof:
            end = following if (following := packed.find(MAGIC, start + 1)) > 0 else len(packed)
            debris = packed[start:end]
            yield Frame(debris, b"broken zstd frame %08x\n" % zlib.crc32(debris), broken=True)
        else:
            end = at - len(reader.unused_data)
            origin = _ORIGIN.match(plain)
            lines = bytes(origin[1] + plain[origin.end() :] if origin else plain)
            yield Frame(packed[start:end], lines, origin[2].decode() if origin else "")
        start = end


@contextmanager
def _until_damage() -> Iterator[None]:
    try:
        yield
    except zstandard.ZstdError as error:
        raise_if_out_of_memory(error)


def _refuse_if_larger(context: zstandard.ZstdDecompressor, packed: bytes, room: int) -> None:
    """A first pass that keeps nothing, so that a refusal is quick and takes no memory."""
    reader = context.stream_reader(packed, read_across_frames=True)
    with _until_damage():
        while reader.read(1 << 17):
            if reader.tell() > room:
                raise RecallError(_TOO_LARGE)


def pack(
    plain: bytes,
    frames: Iterable[Frame],
    load: Callable[[str], Iterable[bytes]],
    keep: Callable[[list[bytes]], str],
) -> Iterator[bytes]:
    """New content, in the host's own frames wherever it has their lines.

    `keep` stores frames under one name; `load` gives them back, or none if they are lost.
    """
    hosts: list[Frame] = []
    for frame in frames:
        hosts += chain(*map(unpack, load(frame.origin))) if frame.origin else [frame]
    for piece in _align(plain, hosts):
        if isinstance(piece, Frame):
            yield piece.packed
            continue
        origin = keep([frame.packed for frame in piece.displaced]).encode()
        mark = b'{"type":"[RCL:f:%s]",' % origin
        lines = plain[piece.start : piece.end].replace(b"{", mark, 1)
        yield zstandard.ZstdCompressor(write_checksum=True).compress(lines)


def _align(plain: bytes, frames: list[Frame]) -> list[Frame | _Run]:
    opening: dict[bytes, list[int]] = {}
    for index, frame in enumerate(frames):
        opening.setdefault(_line_at(frame.plain, 0), []).append(index)
    pieces: list[Frame | _Run] = []
    run = _Run(0, 0)  # the latest, which also takes in frames that have left no line
    at = used = 0
    while line := _line_at(plain, at):
        fits = (
            i for i in opening.get(line, ()) if i >= used and plain.startswith(frames[i].plain, at)
        )
        if (found := next(fits, None)) is not None:
            run.displaced += frames[used:found]
            pieces.append(frames[found])
            at, used = at + len(frames[found].plain), found + 1
            continue
        if not pieces or pieces[-1] is not run:
            run = _Run(at, at, [] if run.end else run.displaced)
            pieces.append(run)
        at = run.end = at + len(line)
    run.displaced += frames[used:]
    return pieces


def _line_at(plain: bytes, at: int) -> bytes:
    return line[0] if (line := _LINE.match(plain, at)) else b""
