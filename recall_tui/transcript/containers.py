"""Sessions that are no plain file: compressed logs, and those in OpenCode's store."""

import os
import weakref
from collections.abc import Callable, Iterable
from pathlib import Path
from tempfile import TemporaryFile

from recall_tui.errors import RecallError
from recall_tui.hosts.dsh import frames
from recall_tui.hosts.opencode import database
from recall_tui.hosts.opencode.format import EXPORTS
from recall_tui.store import atomic
from recall_tui.store.blobs import Blobs, LostBlobError
from recall_tui.store.home import Home
from recall_tui.transcript import blob_format
from recall_tui.transcript.source import Movement, SessionFile


def locate(name: str | os.PathLike[str]) -> Path:
    """The path of a session that is named by one, or by the whole id that OpenCode gave it."""
    path = Path(name).expanduser()
    if database.SESSION_ID.fullmatch(str(path)) and not path.exists():
        return Home.locate().cache / EXPORTS / path
    return path


def open_file(path: Path, blobs: Blobs) -> SessionFile:
    if database.SESSION_ID.fullmatch(path.stem):
        home = Home.locate()
        if path.resolve().parent == (home.cache / EXPORTS).resolve():
            return StoredSession(path, home)
    file = SessionFile(path)
    return PackedFile(path, blobs) if file.read(0, len(frames.MAGIC)) == frames.MAGIC else file


class PackedFile(SessionFile):
    """Offsets are those of the unpacked content, which is held in a temporary file."""

    def __init__(self, path: Path, blobs: Blobs) -> None:
        super().__init__(path)
        self._blobs = blobs
        self.stream = TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self.stream.close)
        self._ends_broken = False
        with atomic.explained(f"unpack {path}", "free space for temporary files"):
            self.begin_read()

    def begin_read(self) -> None:
        super().begin_read()
        added = self._on_disk(self.size, self._seen.st_size)
        for frame in frames.unpack(added, frames.LARGEST_UNPACKED - self.stream.tell()):
            self.stream.write(frame.plain)
            self._ends_broken = frame.broken
            self.blobs += [frame.origin] if frame.origin else []
        self.stream.flush()
        self.size += len(added)

    def end_read(self) -> None:
        self._witness = self._ends()

    def movement(self) -> Movement:
        movement = super().movement()
        return "replaced" if movement == "grown" and self._ends_broken else movement

    def replace(self, chunks: Iterable[bytes], before: Callable[[], None]) -> None:
        super().replace(self._packed(chunks), before)

    def copy_to(self, target: Path, chunks: Iterable[bytes]) -> None:
        super().copy_to(target, self._packed(chunks))

    def _packed(self, chunks: Iterable[bytes]) -> list[bytes]:
        with self._blobs.batch() as batch:

            def keep(packed: list[bytes]) -> str:
                pieces = [(b"", frame) for frame in packed]
                return blob_format.store(batch, blob_format.BlobHeader("chunk"), pieces)

            old = frames.unpack(self._on_disk(0, self.size))
            return list(frames.pack(b"".join(chunks), old, self._load, keep))

    def _load(self, blob: str) -> list[bytes]:
        try:
            return [body for (_, body), _, _ in blob_format.originals(self._blobs, blob)]
        except LostBlobError:
            return []  # only the compression is lost, for the lines have blobs of their own


class StoredSession(SessionFile):
    """The path is that of an export in our cache, made anew whenever the session has changed."""

    def __init__(self, path: Path, home: Home) -> None:
        from filelock import FileLock

        self._revision = database.revision(path.stem)
        with atomic.explained(f"export {path.stem}", "free space there, or set RECALL_HOME"):
            home.prepare(home.cache / EXPORTS)
            with FileLock(path.with_suffix(".lock")):
                self._update(path)
                super().__init__(path)

    def _update(self, path: Path) -> None:
        """An export takes seconds. Once the rows are seen to say the same, we read them."""
        note = path.with_suffix(".revision")
        known = note.read_text().split() if note.exists() and path.exists() else []
        if self._revision in known:
            return
        note.unlink(missing_ok=True)
        content = database.reread(path.stem, path.read_bytes()) if "rows" in known else None
        agree = content is not None
        if content is None:
            content = database.export(path.stem)
            agree = database.reread(path.stem, content) == content
        atomic.write_file(path, [content])
        note.write_text(self._revision + " rows" * agree)

    def movement(self) -> Movement:
        return "same" if database.revision(self.path.stem) == self._revision else "replaced"

    def replace(self, chunks: Iterable[bytes], before: Callable[[], None]) -> None:
        old, new = self.read(0, self.size), b"".join(chunks)
        before()
        if not database.replace(self.path.stem, old, new, self._revision):
            raise RecallError(f"OpenCode changed {self.path.stem} meanwhile; run the command again")
