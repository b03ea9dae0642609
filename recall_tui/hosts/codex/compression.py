"""A rollout that Codex has compressed, as `.jsonl.zst`.

No two compressors give the same bytes, so a changed file keeps the original in a blob. It names
that blob in a skippable frame at its end, which every zstd reader passes over.
"""

import re
import struct
from typing import BinaryIO

from recall_tui.hosts import zstd
from recall_tui.hosts.storage import Archive, Container, Unpacked

_SKIPPABLE = 0x184D2A50
_MARK = re.compile(rb"\[RCL:f:([0-9a-f]{12})\]")
_MARK_BYTES = len("[RCL:f:]") + 12
_HEADER_WITHIN = 200


class CompressedRollout(Container):
    def recognises(self, file: BinaryIO) -> bool:
        return (
            zstd.starts_with_frame(file)
            and b'"session_meta"' in zstd.opening(file, _HEADER_WITHIN).read()
        )

    def unpack(self, stored: bytes) -> Unpacked:
        mark = _MARK.fullmatch(stored[-_MARK_BYTES:])
        records = b"".join([frame.plain for frame in zstd.frames(stored)])
        return Unpacked(records, (mark[1].decode(),) if mark else ())

    def pack(self, records: bytes, stored: bytes, archive: Archive) -> bytes:
        mark = _MARK.fullmatch(stored[-_MARK_BYTES:])
        original = b"".join(archive.load(mark[1].decode())) if mark else stored
        if not original:  # only the host's own compression is lost
            return zstd.compress(records)
        if self.unpack(original).records == records:
            return original
        name = f"[RCL:f:{archive.keep([original])}]".encode()
        return zstd.compress(records) + struct.pack("<II", _SKIPPABLE, len(name)) + name

    def opening(self, file: BinaryIO) -> BinaryIO:
        return zstd.opening(file)
