"""A file of concatenated zstd frames, unpacked for reading and packed again frame by frame.

No two compressors give the same bytes, so a frame that we change is kept as a blob, and its
successor names that blob. The name is the value of a first "type" key in the frame's first line:
a JSON parser keeps the last of two equal keys, so the host never sees it.

Bytes that do not unpack are read as one torn line, which spells them out, and are written back
from it. So they are reported, kept and mended like any other debris.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import zstandard

from recall_tui.errors import RecallError

MAGIC = b"\x28\xb5\x2f\xfd"
LARGEST_UNPACKED = 1 << 30
_STEP = 2048  # zstd expands at most 32,768 times, so one step gives at most 64 MB
_ORIGIN = re.compile(rb'\{"type":"\[RCL:f:([0-9a-f]{12})\]",')
_DEBRIS = re.compile(rb"(?<![^\n])broken zstd frame: ((?:[0-9a-f]{2})++)\n")


@dataclass(frozen=True, slots=True)
class Frame:
    packed: bytes
    plain: bytes
    origin: str = ""  # the blob of the host's frame, if this one is ours
    broken: bool = False


def unpack(packed: bytes, room: int = LARGEST_UNPACKED) -> Iterator[Frame]:
    context, start = zstandard.ZstdDecompressor(), 0
    while start < len(packed):
        reader, plain, at = context.decompressobj(), bytearray(), start
        try:
            while not reader.eof and at < len(packed):
                piece = reader.decompress(packed[at : at + _STEP])
                at, room = min(at + _STEP, len(packed)), room - len(piece)
                if room < 0:
                    raise RecallError("the file unpacks to more than the limit of 1 GB")
                plain += piece
        except zstandard.ZstdError:
            pass
        if not reader.eof:
            end = following if (following := packed.find(MAGIC, start + 1)) > 0 else len(packed)
            debris = packed[start:end]
            yield Frame(debris, b"broken zstd frame: %s\n" % debris.hex().encode(), broken=True)
        else:
            end = at - len(reader.unused_data)
            origin = _ORIGIN.match(plain)
            lines = b"{" + plain[origin.end() :] if origin else bytes(plain)
            yield Frame(packed[start:end], lines, origin[1].decode() if origin else "")
        start = end


def pack(
    plain: bytes,
    frames: Iterable[Frame],
    load: Callable[[str], bytes],
    keep: Callable[[bytes], str],
) -> Iterator[bytes]:
    """New content in the old frames. Each is the host's own again wherever its lines are.

    `keep` stores a frame and gives its name; `load` gives it back, or nothing if it is lost.
    """
    at = 0
    for frame in (frame for frame in frames if not frame.broken):
        while debris := _DEBRIS.match(plain, at):
            yield bytes.fromhex(debris[1].decode())
            at = debris.end()
        choices = [*unpack(load(frame.origin) if frame.origin else b""), frame]
        same = next((choice for choice in choices if plain.startswith(choice.plain, at)), None)
        end = at + len(same.plain) if same else _after_lines(plain, at, frame.plain)
        if same:
            yield same.packed
        elif end > at:
            yield from _compress(plain[at:end], frame.origin or keep(frame.packed))
        at = end
    yield from _compress(plain[at:], "")


def _after_lines(plain: bytes, at: int, like: bytes) -> int:
    for _ in range(like.count(b"\n") + (not like.endswith(b"\n"))):
        at = plain.find(b"\n", at) + 1 or len(plain)
    return at


def _compress(lines: bytes, origin: str) -> Iterator[bytes]:
    if origin and lines.startswith(b'{"'):
        lines = b'{"type":"[RCL:f:%s]",%s' % (origin.encode(), lines[1:])
    for number, piece in enumerate(_DEBRIS.split(lines)):
        if number % 2:
            yield bytes.fromhex(piece.decode())
        elif piece:
            yield zstandard.ZstdCompressor(write_checksum=True).compress(piece)
