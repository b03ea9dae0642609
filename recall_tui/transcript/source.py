"""The host's file: reading its bytes, noticing that it has changed, and replacing it."""

import os
import stat
import time
import weakref
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, Literal

from recall_tui.core.errors import RecallError
from recall_tui.hosts.storage import Origin
from recall_tui.store import atomic, posix
from recall_tui.store.index import Extent

if TYPE_CHECKING:
    from recall_tui.core.history import Problem

Movement = Literal["same", "grown", "replaced"]

_COMPARED_BYTES = 4096
_LATE_WRITER_SECONDS = 2.0
_APPEND_SECONDS = 1.0  # ample for a host to go from opening the file to having written its record


class SessionFile:
    """Holds the file open, so what was read stays readable after the path is replaced."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with atomic.explained(f"open {path}", "check the path"):
            if not stat.S_ISREG(path.stat().st_mode):
                raise RecallError(f"{path} is not a file; name a session file")
            self._disk = path.open("rb", buffering=1 << 17)
        weakref.finalize(self, self._disk.close)
        self.stream: BinaryIO = self._disk  # the content
        self.blobs: list[str] = []  # those that it points to from outside its records
        self.problems: tuple[Problem, ...] = ()  # likewise, damage outside its records
        self.origins: Mapping[int, Origin] = {}  # by line, if the content is not what is stored
        self.only_appends = False
        self._seen = os.fstat(self._disk.fileno())
        self.size = 0
        self._ends_seen = b""

    def read(self, start: int, end: int) -> bytes:
        try:
            return posix.read_at(self.stream, start, end)
        finally:
            # Checked afterwards: another thread may close the file during the read, which then
            # fails, or reads from whichever file has taken over the descriptor.
            if self.stream.closed:
                raise RecallError("the session is closed", "open it again")

    def close(self) -> None:
        self.stream.close()
        self._disk.close()

    def begin_read(self) -> None:
        self._seen = os.fstat(self._disk.fileno())
        self.stream.seek(0, os.SEEK_END)  # drops what is buffered

    def end_read(self) -> None:
        self.size = self.stream.tell()
        self._ends_seen = self._ends()

    def extent(self) -> Extent:
        return Extent.of(self.read, self._seen, self.size)

    def movement(self) -> Movement:
        with atomic.explained(f"read {self.path}", "put the file back, or open its new path"):
            now = self.path.stat()
        if not os.path.samestat(now, self._seen) or now.st_size < self.size:
            return "replaced"
        if now.st_size == self.size:
            grew_while_read = self._seen.st_size < self.size
            untouched = now.st_mtime_ns == self._seen.st_mtime_ns
            return "same" if grew_while_read or untouched else "replaced"
        return "grown" if self._ends() == self._ends_seen else "replaced"

    def replace(self, chunks: Iterable[bytes], before: Callable[[], None]) -> None:
        """Swap in new content, followed by whatever the host has appended since our read.

        `before` runs once the content is on disk, as the last step before the swap.
        """
        target = self.path.resolve()
        status = target.stat()
        staged = atomic.stage(target, chunks, stat.S_IMODE(status.st_mode))
        try:
            posix.keep_owner(staged, status)
            before()
            if self.movement() == "replaced":
                raise RecallError(f"{self.path} was rewritten meanwhile; run the command again")
            carried = self._carry(self.size, staged)
            self._keep_time(staged)
            staged.replace(target)
        finally:
            staged.unlink(missing_ok=True)
        if not posix.wait_for_writers(self._disk, _LATE_WRITER_SECONDS):
            time.sleep(_APPEND_SECONDS)
        self._carry(carried, target)  # an append that had opened the old file just before the swap
        atomic.sync(target.parent)

    def overwrite(self, stored: bytes, before: Callable[[], None]) -> None:
        """As `replace`, given the bytes as they are to be stored. Nothing of the old is kept."""
        SessionFile.replace(self, [stored], before)

    def stored(self) -> bytes:
        return self._on_disk(0, self.size)

    def copy_to(self, target: Path, chunks: Iterable[bytes]) -> None:
        atomic.write_file(target.resolve(), chunks, stat.S_IMODE(self._seen.st_mode) | 0o200)

    def _keep_time(self, staged: Path) -> None:
        """Hosts resume the file that was modified last, so our write must not count as use.

        The time goes back a microsecond, for caches that know a file by its size and time.
        """
        old = os.fstat(self._disk.fileno())
        os.utime(staged, ns=(old.st_atime_ns, max(0, old.st_mtime_ns - 1000)))

    def _carry(self, start: int, target: Path) -> int:
        """Append to `target` what the old file has from `start` on. Gives where that ended."""
        late = self._on_disk(start, os.fstat(self._disk.fileno()).st_size)
        if late:
            with target.open("ab") as file:
                file.write(late)
            atomic.sync(target)
        return start + len(late)

    def _on_disk(self, start: int, end: int) -> bytes:
        return posix.read_at(self._disk, start, end)

    def _ends(self) -> bytes:
        head = self._on_disk(0, min(self.size, _COMPARED_BYTES))
        return head + self._on_disk(max(0, self.size - _COMPARED_BYTES), self.size)
