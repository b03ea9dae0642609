"""Reading files of zstd frames, for the hosts that compress their sessions."""

import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO, NamedTuple

import zstandard

from recall_tui.core.errors import RecallError, raise_if_out_of_memory

MAGIC = b"\x28\xb5\x2f\xfd"
LARGEST_UNPACKED = 1 << 30
_TOO_LARGE = "the file unpacks to more than the limit of 1 GB"
_STEP = 2048  # zstd expands at most 32,768 times, so one step gives at most 64 MB
_OPENING_BYTES = 256 << 10


class Frame(NamedTuple):
    packed: bytes
    plain: bytes
    broken: bool = False


def starts_with_frame(file: BinaryIO) -> bool:
    magic = file.read(len(MAGIC))
    file.seek(0)
    return magic == MAGIC


def frames(packed: bytes) -> Iterator[Frame]:
    """Bytes that do not unpack are given as a torn line, which is reported like any other."""
    context, start, room = zstandard.ZstdDecompressor(), 0, LARGEST_UNPACKED
    _refuse_if_too_large(context, packed)
    while start < len(packed):
        reader, plain, at = context.decompressobj(), bytearray(), start
        with _until_damage():
            while not reader.eof and at < len(packed):
                piece = reader.decompress(packed[at : at + _STEP])
                at, room = min(at + _STEP, len(packed)), room - len(piece)
                if room < 0:
                    raise RecallError(_TOO_LARGE)
                plain += piece
        if reader.eof:
            end = at - len(reader.unused_data)
            yield Frame(packed[start:end], bytes(plain))
        else:
            end = following if (following := packed.find(MAGIC, start + 1)) > 0 else len(packed)
            debris = packed[start:end]
            yield Frame(debris, b"broken zstd frame %08x\n" % zlib.crc32(debris), broken=True)
        start = end


def compress(plain: bytes) -> bytes:
    return zstandard.ZstdCompressor(write_checksum=True).compress(plain)


def opening(file: BinaryIO, size: int = _OPENING_BYTES) -> BinaryIO:
    """The start of the content, as far as it unpacks."""
    plain = bytearray()
    with _until_damage():
        reader = zstandard.ZstdDecompressor().stream_reader(
            file, read_across_frames=True, closefd=False
        )
        while len(plain) < size and (more := reader.read1(_OPENING_BYTES)):
            plain += more
    return io.BytesIO(plain)


@contextmanager
def _until_damage() -> Iterator[None]:
    try:
        yield
    except zstandard.ZstdError as error:
        raise_if_out_of_memory(error)


def _refuse_if_too_large(context: zstandard.ZstdDecompressor, packed: bytes) -> None:
    """A first pass that keeps nothing, so that a refusal is quick and takes no memory."""
    reader = context.stream_reader(packed, read_across_frames=True)
    with _until_damage():
        while reader.read(1 << 17):
            if reader.tell() > LARGEST_UNPACKED:
                raise RecallError(_TOO_LARGE)
