"""Originals, zstd-compressed and named by the hash of their content."""

import hashlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import lru_cache
from pathlib import Path

import zstandard

from recall_tui.errors import RecallError
from recall_tui.store import atomic
from recall_tui.store.home import Home

HASH_DIGITS = 12
LARGEST_BLOB = 1 << 30


class LostBlobError(RecallError):
    def __init__(self, blob: str, state: str, folder: Path) -> None:
        super().__init__(
            f"blob {blob} is {state} in {folder}; "
            "set RECALL_HOME to the store that pruned this session, or import its bundle"
        )
        self.blob = blob


def name_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:HASH_DIGITS]


class Blobs:
    """Reads from every store given, and writes to the first."""

    def __init__(self, *homes: Home) -> None:
        self.homes = homes
        self.get = lru_cache(maxsize=16)(self.load)

    def path(self, blob: str, home: Home | None = None) -> Path:
        return (home or self.homes[0]).blobs / blob[:2] / f"{blob}.zst"

    def load(self, blob: str, only: Home | None = None) -> bytes:
        """The content, read from disk and checked against its name. `get` caches this."""
        state = "missing"
        for home in [only] if only else self.homes:
            try:
                packed = self.path(blob, home).read_bytes()
                if 0 <= zstandard.frame_content_size(packed) <= LARGEST_BLOB:
                    content = zstandard.decompress(packed)
                    if name_of(content) == blob:
                        return content
                state = "corrupt"
            except (FileNotFoundError, NotADirectoryError):
                continue
            except zstandard.ZstdError:
                state = "corrupt"
            except OSError:
                state = "unreadable"
        raise LostBlobError(blob, state, self.homes[0].blobs)

    @contextmanager
    def batch(self) -> Iterator["Batch"]:
        """All that is put in the batch is durable once it ends."""
        batch = Batch(self)
        try:
            yield batch
            batch.commit()
        finally:
            for staged, _ in batch.waiting.values():
                staged.unlink(missing_ok=True)


class Batch:
    def __init__(self, blobs: Blobs) -> None:
        self._blobs = blobs
        self._compressor = zstandard.ZstdCompressor()
        self.names: set[str] = set()
        self.waiting: dict[str, tuple[Path, Path]] = {}

    def put(self, content: bytes) -> str:
        """Store content that may gain trailing newlines, and mend its blob if that is corrupt."""
        blob = name_of(content)
        self.names.add(blob)
        try:
            # Short hashes can collide, and the first owner keeps the name.
            stored = self._blobs.load(blob, self._blobs.homes[0])
            return blob if stored == content else self.put(content + b"\n")
        except LostBlobError:
            if blob not in self.waiting:
                target = self._blobs.path(blob)
                with self._explained():
                    self._blobs.homes[0].prepare(target.parent)
                    packed = self._compressor.compress(content)
                    self.waiting[blob] = (atomic.stage(target, [packed], durable=False), target)
            return blob

    def commit(self) -> None:
        if not self.waiting:
            return
        with self._explained():
            for staged, _ in self.waiting.values():
                atomic.sync(staged)
            for staged, target in self.waiting.values():
                staged.replace(target)
            home = self._blobs.homes[0]
            for folder in {home.root, home.blobs, *(t.parent for _, t in self.waiting.values())}:
                atomic.sync(folder)
        self.waiting.clear()

    def _explained(self) -> AbstractContextManager[None]:
        folder = self._blobs.homes[0].blobs
        return atomic.explained(f"store blobs in {folder}", "free space there, or set RECALL_HOME")
