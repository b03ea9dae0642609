"""Originals, zstd-compressed and named by the hash of their content."""

import os
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import lru_cache
from pathlib import Path

import zstandard

from recall_tui.core.errors import RecallError, raise_if_out_of_memory
from recall_tui.store import atomic
from recall_tui.store.home import REDACTED_VERSION, Home

HASH_DIGITS = 12
LARGEST_BLOB = 1 << 30
# A redacted blob keeps its name, so that a backup's pointers still lead to it. That name is no
# longer its hash, so its first line gives both.
_REDACTED = re.compile(rb"redacted ([0-9a-f]{12}) ([0-9a-f]{12})\n")


class LostBlobError(RecallError):
    def __init__(self, blob: str, state: str, folder: Path) -> None:
        super().__init__(
            f"blob {blob} is {state} in {folder}; "
            "set RECALL_HOME to the store that pruned this session, run this in its project, "
            "or import its bundle"
        )
        self.blob = blob


def name_of(content: bytes) -> str:
    import hashlib  # slow to load

    return hashlib.sha256(content).hexdigest()[:HASH_DIGITS]


def checked(blob: str, stored: bytes) -> bytes | None:
    """The content of a blob as it is stored, or None if that does not match the name."""
    if marked := _REDACTED.match(stored):
        content = stored[marked.end() :]
        return content if marked.groups() == (blob.encode(), name_of(content).encode()) else None
    return stored if name_of(stored) == blob else None


def stored_form(blob: str, content: bytes) -> bytes:
    """The reverse of `checked`."""
    name = name_of(content)
    return content if name == blob else f"redacted {blob} {name}\n".encode() + content


class Blobs:
    """Reads from every store given. Writes to the first, and to `backup` if there is one."""

    def __init__(self, *homes: Home, backup: Home | None = None) -> None:
        self.homes, self._backup = homes, backup
        self.stored: dict[str, tuple[int, int]] = {}  # size and time of what this process stored
        self.get = lru_cache(maxsize=16)(self.load)

    def path(self, blob: str, home: Home | None = None) -> Path:
        return Path(_file_in(str((home or self.homes[0]).blobs), blob))

    def load(self, blob: str, only: Home | None = None) -> bytes:
        """The content, read from disk and checked against its name. `get` caches this."""
        state = "missing"
        for home in [only] if only else self.homes:
            try:
                packed = self.path(blob, home).read_bytes()
                if 0 <= zstandard.frame_content_size(packed) <= LARGEST_BLOB:
                    content = checked(blob, zstandard.decompress(packed))
                    if content is not None:
                        return content
                state = "corrupt"
            except (FileNotFoundError, NotADirectoryError):
                continue
            except zstandard.ZstdError as error:
                raise_if_out_of_memory(error)
                state = "corrupt"
            except OSError:
                state = "unreadable"
        raise LostBlobError(blob, state, self.homes[0].blobs)

    def has(self, blob: str) -> bool:
        with suppress(LostBlobError):
            self.get(blob)
            return True
        return False

    @contextmanager
    def batch(self) -> Iterator["Batch"]:
        """All that is put in the batch is durable once it ends."""
        with Blobs(self._backup).batch() if self._backup else nullcontext() as backup:
            batch = Batch(self, backup)
            try:
                yield batch
                batch.commit()
            finally:
                for staged in batch.waiting.values():
                    Path(staged).unlink(missing_ok=True)


class Batch:
    """Paths are strings here, since a batch can hold many thousands."""

    def __init__(self, blobs: Blobs, backup: "Batch | None" = None) -> None:
        self._blobs, self._home, self._backup = blobs, blobs.homes[0], backup
        self._folder = str(self._home.blobs)
        self._compressor = zstandard.ZstdCompressor()
        self._shards: set[str] = set()
        self.names: set[str] = set()
        self.waiting: dict[str, str] = {}  # the file that is to become each blob

    def put(self, content: bytes) -> str:
        """Store content that may gain trailing newlines, and repair its blob if that is corrupt."""
        blob = name_of(content)
        self.names.add(blob)
        if self._backup and self._backup.put(content) != blob:
            return self.put(content + b"\n")
        target = self._path(blob)
        if os.access(target, os.F_OK):
            with suppress(LostBlobError):
                # Short hashes can collide. The later content gains a newline, and so a new name.
                same = self._blobs.load(blob, self._home) == content
                return blob if same else self.put(content + b"\n")
        self._stage(blob, content)
        return blob

    def put_as(self, blob: str, content: bytes) -> None:
        """Store content under this name, in the place of any blob that has it."""
        self._stage(blob, stored := stored_form(blob, content))
        if stored is not content:
            with self._explained():
                self._home.raise_version(REDACTED_VERSION)

    def _stage(self, blob: str, stored: bytes) -> None:
        if blob in self.waiting:
            return
        target = self._path(blob)
        with self._explained():
            if blob[:2] not in self._shards:
                self._home.prepare(Path(target).parent)
                self._shards.add(blob[:2])
            self.waiting[blob] = staged = atomic.name_beside(target)
            with open(staged, "xb", opener=atomic.private) as file:
                file.write(self._compressor.compress(stored))

    def keep(self, blob: str) -> bool:
        """Count a blob as put, if this process stored it and its file is untouched since."""
        with suppress(OSError, KeyError):
            if self._blobs.stored[blob] == self._signature(blob):
                self.names.add(blob)
                return True
        return False

    def commit(self) -> None:
        if not self.waiting:
            return
        with self._explained():
            atomic.sync_all(list(self.waiting.values()))
            for blob, staged in self.waiting.items():
                os.replace(staged, self._path(blob))  # noqa: PTH105
                self._blobs.stored[blob] = self._signature(blob)
            shards = [f"{self._folder}/{shard}" for shard in self._shards]
            atomic.sync_all([*shards, self._folder, str(self._home.root)])
        self.waiting.clear()

    def _path(self, blob: str) -> str:
        return _file_in(self._folder, blob)

    def _signature(self, blob: str) -> tuple[int, int]:
        status = os.stat(self._path(blob))  # noqa: PTH116
        return status.st_size, status.st_ctime_ns

    def _explained(self) -> AbstractContextManager[None]:
        doing = f"store blobs in {self._folder}"
        return atomic.explained(doing, "free space there, or set RECALL_HOME")


class DryBatch(Batch):
    """Gives each content its name, and stores nothing."""

    def put(self, content: bytes) -> str:
        return name_of(content)


def _file_in(folder: str, blob: str) -> str:
    return f"{folder}/{blob[:2]}/{blob}.zst"
