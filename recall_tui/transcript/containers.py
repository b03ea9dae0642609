"""Opens a session's bytes: a plain file, a host's container, or an export from its database."""

import io
import os
import weakref
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import BinaryIO

from msgspec import Struct

from recall_tui import hosts
from recall_tui.core.errors import RecallError
from recall_tui.hosts import zstd
from recall_tui.hosts.storage import Archive, Container, Database, Unpacked
from recall_tui.store import archive, atomic, posix
from recall_tui.store.blobs import Batch, Blobs, LostBlobError
from recall_tui.store.home import Home
from recall_tui.transcript.source import Movement, SessionFile


def locate(name: str | os.PathLike[str]) -> Path:
    """The path of a session that is named by one, or by its whole id in a host's database."""
    path = Path(name).expanduser()
    if not path.exists():
        for host in hosts.every():
            if host.database and host.database.is_id(str(path)):
                return Home.locate().cache / host.name / path
    return path


def database_of(path: Path) -> Database | None:
    """The database that holds the session, if the path is that of our export of one."""
    folder = path.resolve().parent
    database = hosts.named(folder.name).database if folder.name in hosts.NAMES else None
    if database and database.is_id(path.stem):
        return database if folder == (Home.locate().cache / folder.name).resolve() else None
    return None


def container_of(file: BinaryIO) -> Container | None:
    if archive.is_packed(file):
        return _Archived()
    for host in hosts.every():
        file.seek(0)
        if host.container and host.container.recognises(file):
            file.seek(0)
            return host.container
    file.seek(0)
    return None


def open_file(path: Path, blobs: Blobs) -> SessionFile:
    if database := database_of(path):
        return ExportedFile(path, database)
    file = SessionFile(path)
    if container := container_of(file.stream):
        file.close()
        kind = ArchivedFile if isinstance(container, _Archived) else PackedFile
        return kind(path, container, blobs)
    return file


class PackedFile(SessionFile):
    """Offsets are those of the unpacked records, which are held in a temporary file."""

    def __init__(self, path: Path, container: Container, blobs: Blobs) -> None:
        from tempfile import TemporaryFile  # slow to load

        super().__init__(path)
        self._container, self._blobs = container, blobs
        self.stream = TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self.stream.close)
        self._extensible = True
        with atomic.explained(f"unpack {path}", "free space for temporary files"):
            self.begin_read()
        self.only_appends = container.only_appends

    @property
    def host_packs(self) -> bool:
        return True

    def begin_read(self) -> None:
        super().begin_read()
        if self._extensible and (added := self._on_disk(self.size, self._seen.st_size)):
            unpacked = self._container.unpack(added)
            records, blobs, self._extensible, self.problems, self.origins = unpacked
            self.stream.write(records)
            self.stream.flush()
            self.blobs += blobs
            self.size += len(added)

    def end_read(self) -> None:
        self._ends_seen = self._ends()

    def movement(self) -> Movement:
        movement = super().movement()
        return "replaced" if movement == "grown" and not self._extensible else movement

    def replace(self, chunks: Iterable[bytes], before: Callable[[], None]) -> None:
        super().replace([self._packed(chunks)], before)

    def copy_to(self, target: Path, chunks: Iterable[bytes]) -> None:
        super().copy_to(target, [self._packed(chunks)])

    def _packed(self, chunks: Iterable[bytes]) -> bytes:
        with self._blobs.batch() as batch:
            kept = _BlobArchive(self._blobs, batch)
            return self._container.pack(b"".join(chunks), self._on_disk(0, self.size), kept)


class ArchivedFile(PackedFile):
    """A file of our archive. To all else, what it stores are the host's bytes inside it."""

    @property
    def host_packs(self) -> bool:
        return container_of(io.BytesIO(self.stored())) is not None

    def stored(self) -> bytes:
        return _host_bytes(super().stored())

    def overwrite(self, stored: bytes, before: Callable[[], None]) -> None:
        super().overwrite(b"".join(archive.pack([stored])), before)

    def copy_to(self, target: Path, chunks: Iterable[bytes]) -> None:
        SessionFile.copy_to(self, target, [_host_bytes(self._packed(chunks))])


class _Archived(Container):
    """Our own compression, around the host's plain file or its container."""

    def recognises(self, file: BinaryIO) -> bool:
        return archive.is_packed(file)

    def unpack(self, stored: bytes) -> Unpacked:
        inner = container_of(io.BytesIO(content := _host_bytes(stored)))
        self.only_appends = bool(inner and inner.only_appends)
        return inner.unpack(content)._replace(extensible=False) if inner else Unpacked(content)

    def pack(self, records: bytes, stored: bytes, kept: Archive) -> bytes:
        inner = container_of(io.BytesIO(content := _host_bytes(stored)))
        return b"".join(archive.pack([inner.pack(records, content, kept) if inner else records]))


def _host_bytes(stored: bytes) -> bytes:
    content = archive.start_of(io.BytesIO(stored), zstd.LARGEST_UNPACKED + 1)
    if len(content) > zstd.LARGEST_UNPACKED:
        raise RecallError("the archived file is over the limit of 1 GB", "put it back to open it")
    return content


class _BlobArchive(Struct, frozen=True):
    blobs: Blobs
    batch: Batch

    def keep(self, pieces: list[bytes]) -> str:
        from recall_tui.transcript import blob_format  # slow to load

        header = blob_format.BlobHeader("chunk")
        return blob_format.store(self.batch, header, [(b"", piece) for piece in pieces])

    def load(self, blob: str) -> list[bytes]:
        from recall_tui.transcript import blob_format

        try:
            return list(blob_format.bodies(self.blobs, blob))
        except LostBlobError:
            return []  # only the compression is lost, for the records have blobs of their own


class ExportedFile(SessionFile):
    """The path is that of an export in our cache, made anew whenever the session has changed."""

    def __init__(self, path: Path, database: Database) -> None:
        self._database, self._revision = database, database.revision(path.stem)
        with atomic.explained(f"export {path.stem}", "free space there, or set RECALL_HOME"):
            home = Home.locate()
            home.prepare(home.cache / path.resolve().parent.name)
            with posix.locked(path.with_suffix(".lock")):
                database.export(path.stem, self._revision, path)
                super().__init__(path)

    def movement(self) -> Movement:
        return "same" if self._database.revision(self.path.stem) == self._revision else "replaced"

    def replace(self, chunks: Iterable[bytes], before: Callable[[], None]) -> None:
        old, new = self.read(0, self.size), b"".join(chunks)
        before()
        if not self._database.replace(self.path.stem, old, new, self._revision):
            raise RecallError(
                f"the host changed {self.path.stem} meanwhile", "run the command again"
            )

    def overwrite(self, stored: bytes, before: Callable[[], None]) -> None:
        self.replace([stored], before)
