"""The index: one SQLite file with all that is cached about every session.

It holds entries, such as a session's title, status or cost, and the words for search. An entry is
stale once a file that it was made from has changed. The index is only a cache: a damaged one is
replaced, and whoever cannot use it does the work without it.
"""

import os
import sqlite3
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple, Self, TypeVar

from recall_tui.core.errors import RecallError
from recall_tui.store import posix
from recall_tui.store.home import Home

T = TypeVar("T")

SESSION_SHIFT = 32
"""A chunk's id is its session's id, shifted by this, plus a count. So a session is a range."""
ALL_SESSIONS = 0
"""In `vocabularies`, the id whose rows list each word of `words` once."""

_FILE = "index-3.sqlite"  # with its format, so that two releases never read each other's
_SEAL = "index-3.lock"  # held to open or close the file; says how we last left it
_OF_EARLIER_RELEASES = (
    "search", "status", "statusline", "overviews", "owners", "summaries", "windows.json",
    "usage-1.msgpack",
)  # fmt: skip
_READY, _HAS_TRACES = 1, 2  # the file's `user_version`; traces are deleted rows not yet wiped
_COMPARED_BYTES = 4096
_WORD_START = 16  # characters of a long word, which are sure to lie within one chunk
_MOST_ERASED = 50  # sessions; more take longer to erase than all take to index again
_LOCK_SECONDS = 10.0
_WAIT_SECONDS = 120.0
_ENTRY_WAIT_SECONDS = 2.0  # an entry that is not kept is only made again
_SCHEMA = """
BEGIN;
CREATE TABLE entries (
    kind TEXT, path BLOB, sources BLOB, versions TEXT, conditions TEXT, value BLOB,
    UNIQUE (kind, path)
);
CREATE TABLE sessions (
    id INTEGER PRIMARY KEY AUTOINCREMENT, path BLOB UNIQUE,
    chunks INTEGER DEFAULT 0, characters INTEGER DEFAULT 0, warning BLOB
);
-- A message, or with a negative number a block. A new `stamp` means a new text.
CREATE TABLE documents (
    session INTEGER, number INTEGER, stamp INTEGER, time REAL, about BLOB,
    PRIMARY KEY (session, number)
) WITHOUT ROWID;
-- Ids are never reused, so what `postings` still says of a replaced chunk finds nothing.
CREATE TABLE chunks (
    id INTEGER PRIMARY KEY, document INTEGER, part INTEGER, start INTEGER, size INTEGER,
    digest INTEGER, embed INTEGER
);
CREATE VIRTUAL TABLE postings USING fts5 (text, content='', columnsize=0, tokenize='ascii');
INSERT INTO postings (postings, rank) VALUES ('hashsize', 16000000);
INSERT INTO postings (postings, rank) VALUES ('automerge', 16);
CREATE TABLE words (word TEXT PRIMARY KEY) WITHOUT ROWID;
-- Words between spaces. A session's own are compressed.
CREATE TABLE vocabularies (session INTEGER, words BLOB);
CREATE INDEX vocabulary_of_session ON vocabularies (session);
-- Keyed by content, so that a text seen ten times is embedded once.
CREATE TABLE vectors (model TEXT, digest INTEGER, vector BLOB, UNIQUE (model, digest));
PRAGMA user_version = 1;
COMMIT;
"""
# SQLite's codes for a file that may be whole, but cannot be used just now.
_UNAVAILABLE = {
    sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_FULL, sqlite3.SQLITE_READONLY,
    sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_PERM, sqlite3.SQLITE_PROTOCOL,
}  # fmt: skip


class UnavailableError(RecallError):
    """The index cannot be used just now, as on a full or read-only disk."""

    @classmethod
    def of(cls, folder: Path, error: Exception) -> Self:
        cause = f"cannot write the index in {folder}: {getattr(error, 'strerror', error)}"
        return cls(cause, "free some space there, or set RECALL_HOME")


class DamageError(Exception):
    """Rows of the index make no sense, although SQLite has noticed nothing."""


class Basis(NamedTuple):
    """What an entry is made from. Take it before reading, so that a change meanwhile counts."""

    sources: bytes = b""  # the paths of files, between NULs
    versions: str = ""  # with none, it never holds
    conditions: str = ""  # all else that it depends on, such as settings

    @classmethod
    def of(cls, files: Iterable[str | Path], conditions: str = "") -> Self:
        sources = b"\0".join(map(os.fsencode, files))
        return cls(sources, _versions(sources), conditions)

    @property
    def is_ours(self) -> bool:
        """Whether this very program made the entry. Another may read a file differently."""
        return self.versions.startswith(f"{_program_version()} ")

    def holds(self, conditions: str = "") -> bool:
        return self.conditions == conditions and self.versions == _versions(self.sources)


class Extent(NamedTuple):
    """How much of a plain file was read, so that a stale entry can go on from there."""

    inode: int
    changed: int
    size: int
    ends: int  # a checksum of its first and last bytes

    @classmethod
    def of(cls, read: Callable[[int, int], bytes], status: os.stat_result, size: int) -> Self:
        """`status` is from before the reading."""
        return cls(status.st_ino, status.st_ctime_ns, size, _ends(read, size))

    def holds(self, path: Path) -> bool:
        """Whether the file is as it was, or has only grown."""
        with path.open("rb", buffering=0) as file:
            now = os.fstat(file.fileno())
            if now.st_ino != self.inode or now.st_size <= self.size:
                return (now.st_ino, now.st_ctime_ns) == (self.inode, self.changed)
            return _ends(partial(posix.read_at, file), self.size) == self.ends


def _ends(read: Callable[[int, int], bytes], size: int) -> int:
    head = read(0, min(size, _COMPARED_BYTES))
    return zlib.crc32(head + read(max(0, size - _COMPARED_BYTES), size))


class Entry(NamedTuple):
    basis: Basis
    value: bytes


def key_of(session: str | Path) -> str:
    """What the index calls a session, however its path was spelt: the real path."""
    folder, name = os.path.split(session)
    if os.path.islink(session) or not os.path.isabs(folder):  # noqa: PTH114, PTH117
        return os.path.realpath(session)
    return f"{_real_folder(folder)}/{name}"


@cache
def _real_folder(folder: str) -> str:
    """Thousands of sessions lie in a few folders, which share most of their paths."""
    parent, name = os.path.split(folder)
    if name in ("", ".", "..") or os.path.islink(folder):  # noqa: PTH114
        return os.path.realpath(folder)
    return os.path.join(_real_folder(parent), name)  # noqa: PTH118


def _versions(sources: bytes) -> str:
    return " ".join([_program_version(), *map(_version, sources.split(b"\0"))])


@cache
def _program_version() -> str:
    return _version(os.fsencode(__file__))


def _version(file: bytes) -> str:
    """No program can set back the time of a change. A file that is not there has a version too."""
    try:
        status = os.stat(file)  # noqa: PTH116
    except OSError:
        return "-"
    return f"{status.st_ino}:{status.st_size}:{status.st_ctime_ns}"


class Index:
    """One connection, for one thread at a time. Without a folder, the index is in memory."""

    def __init__(self, folder: Path | None = None, wait: float = _WAIT_SECONDS) -> None:
        self.folder = folder
        with _alone(folder) if folder else nullcontext():
            if folder:
                _create_unless_sealed(folder)
            self.connection = sqlite3.connect(
                folder / _FILE if folder else ":memory:",
                timeout=wait, isolation_level=None, check_same_thread=False,
            )  # fmt: skip
            self.run = self.connection.execute
            try:
                if not self.run("PRAGMA user_version").fetchone()[0]:
                    self.run("PRAGMA journal_mode = WAL")
                    self.connection.executescript(_SCHEMA)
                self.run("PRAGMA synchronous = NORMAL")
            except BaseException:
                self.connection.close()
                raise

    def close(self) -> None:
        with suppress(OSError):  # then the next to open it starts afresh
            if folder := self.folder:
                with _alone(folder):
                    self.connection.close()
                    if (seal := _seal(folder)) != (folder / _SEAL).read_text(errors="replace"):
                        (folder / _SEAL).write_text(seal)
        self.connection.close()

    @contextmanager
    def transaction(self, write: bool = False) -> Iterator[None]:
        with self.connection:
            self.run("BEGIN IMMEDIATE" if write else "BEGIN")
            yield

    def entries(self, kind: str, session: str | None = None) -> dict[str, Entry]:
        """By session, whether they are stale or not."""
        query = "SELECT path, sources, versions, conditions, value FROM entries WHERE kind = ?"
        if session is None:
            rows = self.run(query, (kind,))
        else:
            rows = self.run(f"{query} AND path = ?", (kind, os.fsencode(session)))
        return {os.fsdecode(row[0]): Entry(Basis(*row[1:4]), row[4]) for row in rows}

    def bases(self, kind: str) -> dict[str, Basis]:
        rows = self.run(
            "SELECT path, sources, versions, conditions FROM entries WHERE kind = ?", (kind,)
        )
        return {os.fsdecode(path): Basis(*basis) for path, *basis in rows}

    def keep(self, kind: str, entries: Mapping[str, Entry]) -> None:
        rows = [(kind, os.fsencode(path), *one.basis, one.value) for path, one in entries.items()]
        with self.transaction(write=True):
            self.connection.executemany("REPLACE INTO entries VALUES (?, ?, ?, ?, ?, ?)", rows)

    def session_id(self, session: str) -> int:
        path, query = (os.fsencode(session),), "SELECT id FROM sessions WHERE path = ?"
        if not (row := self.run(query, path).fetchone()):
            self.run("INSERT OR IGNORE INTO sessions (path) VALUES (?)", path)
            row = self.run(query, path).fetchone()
        return int(row[0])

    def vocabulary(self, session: int) -> bytes:
        rows = self.run("SELECT words FROM vocabularies WHERE session = ?", (session,))
        lists = (words for (words,) in rows)
        return b" ".join(lists if session == ALL_SESSIONS else map(zlib.decompress, lists))

    def sessions(self) -> list[str]:
        """The paths of the sessions that have an entry or words here."""
        rows = self.run("SELECT path FROM entries UNION SELECT path FROM sessions")
        return [os.fsdecode(path) for (path,) in rows if path]

    def holders(self, texts: Collection[Collection[str]]) -> set[str]:
        """The sessions that have, or once had, all the words of a text, even inside other words."""
        found = set()
        for id, path in self.run("SELECT id, path FROM sessions").fetchall():
            known = self.vocabulary(id).decode(errors="replace")
            if any(all(word[:_WORD_START] in known for word in words) for words in texts):
                found.add(os.fsdecode(path))
        return found

    def forget(self, sessions: Collection[str]) -> None:
        """Delete their rows, and every word that only they had."""
        self.run("PRAGMA secure_delete = ON")
        with self.transaction(write=True):
            words: set[str] = set()
            for path in map(os.fsencode, sessions):
                self.run("DELETE FROM entries WHERE path = ?", (path,))
                found = self.run("DELETE FROM sessions WHERE path = ? RETURNING id", (path,))
                for (session,) in found.fetchall():
                    words |= self._remove_text(session)
            if words:
                self._remove_words(words)
            query = (
                "DELETE FROM vectors WHERE digest NOT IN (SELECT digest FROM chunks WHERE embed)"
            )
            self.run(query)
            self.run(f"PRAGMA user_version = {_HAS_TRACES}")

    def has_traces(self) -> bool:
        return bool(self.run("PRAGMA user_version").fetchone()[0] == _HAS_TRACES)

    def wipe(self) -> None:
        """Leave no byte of what was forgotten. A kill, a full disk or a reader can put this off."""
        self.run("VACUUM")
        is_busy, _, _ = self.run("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        if not is_busy:
            self.run(f"PRAGMA user_version = {_READY}")

    def _remove_text(self, session: int) -> set[str]:
        """A table with no content deletes only what it is told a row had, so that is looked up."""
        words, held = set(self.vocabulary(session).decode().split()), dict[int, list[str]]()
        ids = chunk_ids(session)
        query = "SELECT rowid FROM postings(?) WHERE rowid BETWEEN ? AND ?"
        for word in words:
            for (chunk,) in self.run(query, (f'"{word}"', *ids)):
                held.setdefault(chunk, []).append(word)
        self.connection.executemany(
            "INSERT INTO postings (postings, rowid, text) VALUES ('delete', ?, ?)",
            ((chunk, " ".join(held[chunk])) for chunk in sorted(held)),
        )
        self.run("DELETE FROM chunks WHERE id BETWEEN ? AND ?", ids)
        for table in ("documents", "vocabularies"):
            self.run(f"DELETE FROM {table} WHERE session = ?", (session,))
        return words

    def _remove_words(self, words: Iterable[str]) -> None:
        self.run("INSERT INTO postings (postings) VALUES ('optimize')")  # until then, it only marks
        self.connection.executemany(
            "DELETE FROM words WHERE word = ?1 "
            """AND NOT EXISTS (SELECT 1 FROM postings('"' || ?1 || '"'))""",
            zip(words),
        )
        self.run("DELETE FROM vocabularies WHERE session = ?", (ALL_SESSIONS,))
        self.run(
            "INSERT INTO vocabularies "
            "SELECT ?, CAST(ifnull(group_concat(word, ' '), '') AS BLOB) FROM words",
            (ALL_SESSIONS,),
        )


def chunk_ids(session: int) -> tuple[int, int]:
    """The lowest and the highest id that this session's chunks can have."""
    return session << SESSION_SHIFT, ((session + 1) << SESSION_SHIFT) - 1


def using(home: Home, work: Callable[[Index], T], wait: float = _WAIT_SECONDS) -> T:
    """Do `work`. If the index turns out to be damaged, do it again with an empty one."""
    for is_last in (False, True):
        try:
            index = Index(home.prepare(home.cache), wait)
        except (OSError, sqlite3.DatabaseError) as error:
            _discard_or_raise(home, error, is_last)
            continue
        try:
            with closing(index):
                return work(index)
        except (sqlite3.DatabaseError, zlib.error, DamageError) as error:
            _discard_or_raise(home, error, is_last)
    raise AssertionError


def _discard_or_raise(home: Home, error: Exception, is_last: bool) -> None:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    if not (is_last or isinstance(error, OSError) or code in _UNAVAILABLE):
        with suppress(OSError):
            return _discard(home)
    raise UnavailableError.of(home.cache, error) from error


def entries(home: Home, kind: str, session: str | None = None) -> dict[str, Entry]:
    """As `Index.entries`; none if there is no index to read."""
    with suppress(UnavailableError, OSError):
        if (home.cache / _FILE).exists():
            return using(home, lambda index: index.entries(kind, session), _ENTRY_WAIT_SECONDS)
    return {}


def cached(home: Home, kind: str, session: str, conditions: str = "") -> bytes | None:
    """An entry's value, unless it is stale."""
    entry = entries(home, kind, session).get(session)
    return entry.value if entry and entry.basis.holds(conditions) else None


def keep(home: Home, kind: str, entries: Mapping[str, Entry]) -> bool:
    """Entries by their session's `key_of`, or under "" if about none. False if it cannot."""
    with suppress(UnavailableError):
        if entries:
            using(home, lambda index: index.keep(kind, entries), _ENTRY_WAIT_SECONDS)
        return True
    return False


def forget(home: Home, is_gone: Callable[[str], bool], largest: int | None = None) -> bool:
    """Forget the sessions that are gone, and the caches that earlier releases have left.

    False if that is left undone, because the file has more bytes than `largest`.
    """

    def work(index: Index) -> bool:
        gone = list(filter(is_gone, index.sessions()))
        if not (gone or index.has_traces()):
            return True
        if largest is not None and (home.cache / _FILE).stat().st_size > largest:
            return False
        if gone:
            index.forget(gone)
        index.wipe()
        return True

    with suppress(UnavailableError, OSError):
        _remove_earlier(home)
        if (home.cache / _FILE).exists():
            return using(home, work, _ENTRY_WAIT_SECONDS)
    return True


def erase(home: Home, redacted: Collection[str], secrets: Collection[Collection[str]]) -> None:
    """Leave no trace of these sessions, nor of any other that has all the words of a secret.

    The file is deleted first, and what stays is put into a new one. So a failure leaves nothing,
    and whoever is still indexing the old text writes to the deleted file.
    """
    _remove_earlier(home)
    if not (home.cache / _FILE).exists():
        return
    with closing(Index()) as copy:
        is_copied = False
        with suppress(UnavailableError, MemoryError):
            using(home, lambda old: old.connection.backup(copy.connection), _ENTRY_WAIT_SECONDS)
            is_copied = True
        _discard(home)
        with suppress(sqlite3.DatabaseError, zlib.error, OSError, MemoryError):
            if (
                is_copied
                and len(others := copy.holders(secrets).difference(redacted)) <= _MOST_ERASED
            ):
                copy.forget([*redacted, *others])
                _replace_with(copy, home.cache)


def _replace_with(index: Index, folder: Path) -> None:
    """Only live rows are copied. Until it is sealed, the next to open the file deletes it."""
    with _alone(folder):
        _delete(folder)
        (file := folder / _FILE).touch(mode=0o600)
        index.run("VACUUM INTO CAST(? AS TEXT)", (os.fsencode(file),))
        with closing(sqlite3.connect(file)) as new:
            new.executescript(f"PRAGMA user_version = {_READY}; PRAGMA journal_mode = WAL")
        (folder / _SEAL).write_text(_seal(folder))


def _discard(home: Home) -> None:
    with _alone(home.cache):
        _delete(home.cache)


def _delete(folder: Path) -> None:
    """Whoever has it open goes on with the deleted file, and so writes nothing to the next."""
    for suffix in ("-wal", "-shm", ""):
        (folder / f"{_FILE}{suffix}").unlink(missing_ok=True)


def _create_unless_sealed(folder: Path) -> None:
    """SQLite has no checksums, so a file that another program has changed could hide words unseen.

    A log beside the file means that it is in use, or that SQLite will recover it from a kill.
    """
    file = folder / _FILE
    if file.exists():
        is_in_use = (folder / f"{_FILE}-wal").exists()
        if is_in_use or (folder / _SEAL).read_text(errors="replace") == _seal(folder):
            return
    _delete(folder)
    file.touch(mode=0o600)


def _seal(folder: Path) -> str:
    status = (folder / _FILE).stat()
    return f"{status.st_size} {status.st_mtime_ns}"


def _remove_earlier(home: Home) -> None:
    for path in (home.cache / name for name in _OF_EARLIER_RELEASES):
        if path.is_dir():
            import shutil  # slow to load, and needed once

            shutil.rmtree(path)
        elif path.exists():
            path.unlink()


def _alone(folder: Path) -> AbstractContextManager[None]:
    return posix.locked(folder / _SEAL, seconds=_LOCK_SECONDS)
