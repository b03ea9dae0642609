"""The index's SQLite file. It is a cache: when it is damaged, it is replaced."""

import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from recall_tui.store import posix

T = TypeVar("T")

FORMAT = 2
"""Part of the file's name, so that two releases never read each other's index."""

_WAIT_SECONDS = 120
_SCHEMA = """
BEGIN;
-- `epoch` changes whenever rows are replaced, which tells readers to drop what they remember.
CREATE TABLE notes (name TEXT PRIMARY KEY, value TEXT NOT NULL);
INSERT INTO notes VALUES ('epoch', hex(randomblob(8)));
CREATE TABLE documents (number INTEGER PRIMARY KEY, stamp TEXT NOT NULL);
-- A chunk whose digest is 0 is not embedded.
-- Ids are never reused, so what `postings` still says of a replaced chunk is harmless.
CREATE TABLE chunks (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    document INTEGER NOT NULL, part INTEGER NOT NULL, size INTEGER NOT NULL, digest INTEGER NOT NULL
);
CREATE INDEX chunks_of_document ON chunks (document);
CREATE TABLE texts (id INTEGER PRIMARY KEY, line INTEGER NOT NULL, text TEXT NOT NULL);
CREATE VIRTUAL TABLE postings USING fts5 (
    text, content='', columnsize=0, tokenize='porter unicode61 remove_diacritics 2'
);
-- The words inside camel-case names. A second column would slow every look-up down.
CREATE VIRTUAL TABLE humps USING fts5 (
    text, content='', columnsize=0, tokenize='porter unicode61 remove_diacritics 2'
);
CREATE TABLE words (id INTEGER PRIMARY KEY, word TEXT NOT NULL UNIQUE);
-- Keyed by content, so that an output seen ten times is embedded once.
CREATE TABLE vectors (
    id INTEGER PRIMARY KEY, model TEXT NOT NULL, digest INTEGER NOT NULL, vector BLOB NOT NULL,
    UNIQUE (model, digest)
);
PRAGMA user_version = 1;
COMMIT;
"""

# SQLite's codes for a file that may be whole, but cannot be used just now.
_UNAVAILABLE = {
    sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_FULL, sqlite3.SQLITE_READONLY,
    sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_PERM,
}  # fmt: skip


class TransactionError(Exception):
    """A transaction failed in a way that the file may be to blame for."""


class IndexFile:
    """Transactions on the index called `name` in `folder`, or in memory without a folder.

    Each transaction has a connection of its own. That makes threads and processes alike, lets a
    search read while another thread writes, and notices at once when the file has been deleted.
    """

    def __init__(self, folder: Path | None, name: str, schema: str = _SCHEMA) -> None:
        self._schema = schema
        self._path = folder / f"{name}.v{FORMAT}.sqlite" if folder else None
        self._memory: sqlite3.Connection | None = None
        self._memory_lock = threading.RLock()

    @contextmanager
    def transaction(self, *, write: bool = False) -> Iterator[sqlite3.Connection]:
        try:
            with self._connection() as connection, connection:
                connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                yield connection
        # A damaged page can also come back as rows that make no sense.
        except (sqlite3.DatabaseError, OSError, ValueError, IndexError, TypeError) as error:
            raise TransactionError(error) from error

    def is_damaged(self, failure: TransactionError) -> bool:
        """Only SQLite's own word counts, since embeddings take minutes to make again."""
        if isinstance(failure.__cause__, sqlite3.DatabaseError):
            return _reports_damage(failure.__cause__)
        try:
            with self._connection() as connection:
                return bool(connection.execute("PRAGMA integrity_check").fetchone() != ("ok",))
        except sqlite3.DatabaseError as error:
            return _reports_damage(error)
        except OSError:
            return False

    def replacing_if_damaged(self, work: Callable[[], T]) -> T:
        try:
            return work()
        except TransactionError as failure:
            if not self.is_damaged(failure):
                raise
        self.discard()
        return work()

    def discard(self) -> None:
        """Delete the file; the next transaction starts an empty one."""
        if self._path:
            with suppress(OSError), _creation_lock(self._path):
                for suffix in ("-wal", "-shm", ""):
                    Path(f"{self._path}{suffix}").unlink(missing_ok=True)

    def move_to_memory(self) -> None:
        """Go on with an empty index and no file, as on a full or read-only disk."""
        self._path = None

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        if path := self._path:
            with closing(_open(path, self._schema)) as connection:
                yield connection
            return
        with self._memory_lock:
            if self._memory is None:
                self._memory = sqlite3.connect(
                    ":memory:", isolation_level=None, check_same_thread=False
                )
                self._memory.executescript(self._schema)
            yield self._memory


def read_note(connection: sqlite3.Connection, name: str) -> str:
    row = connection.execute("SELECT value FROM notes WHERE name = ?", (name,)).fetchone()
    return str(row[0]) if row else ""


def _reports_damage(error: sqlite3.DatabaseError) -> bool:
    primary_code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return primary_code not in _UNAVAILABLE and not isinstance(error, sqlite3.ProgrammingError)


def _open(path: Path, schema: str) -> sqlite3.Connection:
    if not path.exists():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.touch(mode=0o600)
    connection = sqlite3.connect(path, timeout=_WAIT_SECONDS, isolation_level=None)
    try:
        if not _has_schema(connection):
            # SQLite does not wait its turn to change the journal mode.
            with _creation_lock(path):
                if not _has_schema(connection):
                    connection.execute("PRAGMA journal_mode = WAL")
                    connection.executescript(schema)
        connection.execute("PRAGMA synchronous = NORMAL")
    except BaseException:
        connection.close()
        raise
    return connection


def _has_schema(connection: sqlite3.Connection) -> bool:
    return bool(connection.execute("PRAGMA user_version").fetchone()[0])


def _creation_lock(path: Path) -> AbstractContextManager[None]:
    return posix.locked(path.with_name("creation.lock"))
