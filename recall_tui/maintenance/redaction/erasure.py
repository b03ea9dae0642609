"""Finding secret texts in any file, and overwriting them in plain files and SQLite databases."""

import hashlib
import os
import sqlite3
from collections.abc import Iterator, Set
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, BinaryIO

import orjson
import zstandard

from recall_tui.core.errors import RecallError
from recall_tui.store.masking.texts import SecretTexts

_READ_AT_ONCE = 4 << 20
_SQLITE = b"SQLite format 3\0"
_ZSTD = b"\x28\xb5\x2f\xfd"
_WAIT_SECONDS = 10


def holds(path: Path, secrets: SecretTexts) -> bool:
    """Compressed files are unpacked. A database is also read by rows, which can span its pages."""
    with path.open("rb") as file:
        head = file.read(len(_SQLITE))
        file.seek(0)
        if any(secrets.found_in(piece) for _, piece in _pieces(file, secrets.longest)):
            return True
        if head.startswith(_ZSTD):
            file.seek(0)
            plain = zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True)
            with suppress(zstandard.ZstdError):
                return any(secrets.found_in(piece) for _, piece in _pieces(plain, secrets.longest))
    if head != _SQLITE:
        return False
    with suppress(sqlite3.Error), closing(_connect(path)) as database:
        values = (value for _, _, row in _rows(database) for value in row.values())
        return any(secrets.found_in(_as_bytes(value)) for value in values)
    return False


def is_database(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_SQLITE)) == _SQLITE


def overwrite(path: Path, secrets: SecretTexts) -> None:
    """In place, since a running host may be appending to the file."""
    with path.open("r+b") as file:
        pieces = _pieces(file, secrets.longest)
        places = [
            (start + at, new) for start, one in pieces for at, new in secrets.replacements(one)
        ]
        for at, new in places:
            file.seek(at)
            file.write(new)
        file.flush()
        os.fsync(file.fileno())


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def erase_rows(
    path: Path, session_id: str, secrets: SecretTexts, gone: Set[str], dirty: bool
) -> None:
    """Clean the rows that name the session, and then the free pages and the write-ahead log.

    `gone` are the digests of strings to empty wherever a column's JSON repeats them. `dirty` says
    that its free pages may have either, even if no row does.
    """
    try:
        with closing(_connect(path)) as database:
            database.execute("BEGIN IMMEDIATE")
            edits = [
                (f'UPDATE "{table}" SET "{column}" = ? WHERE rowid = ?', (new, rowid))
                for table, rowid, row in _rows(database)
                if session_id and session_id in row.values()
                for column, old in row.items()
                if (new := _cleaned(old, secrets, gone)) != old
            ]
            for statement, values in edits:
                database.execute(statement, values)
            database.execute("COMMIT")
            if not (edits or dirty):
                return
            database.execute("VACUUM")
            if database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                raise sqlite3.OperationalError("another program is reading it")
    except sqlite3.Error as error:
        raise RecallError(
            f"cannot clean {path}: {error}", "quit its host and run this again"
        ) from None


def _connect(path: Path) -> sqlite3.Connection:
    address = f"{path.absolute().as_uri()}?mode=rw"
    database = sqlite3.connect(address, _WAIT_SECONDS, isolation_level=None, uri=True)
    database.text_factory = lambda stored: stored.decode(errors="replace")
    return database


def _rows(database: sqlite3.Connection) -> Iterator[tuple[str, int, dict[str, Any]]]:
    query = "SELECT name FROM sqlite_master WHERE sql LIKE 'CREATE TABLE%' AND sql NOT LIKE ?"
    for (name,) in database.execute(query, ["%WITHOUT ROWID%"]).fetchall():
        table = name.replace('"', '""')
        rows = database.execute(f'SELECT rowid, * FROM "{table}"')
        columns = [column[0].replace('"', '""') for column in rows.description[1:]]
        for rowid, *values in rows:
            yield table, rowid, dict(zip(columns, values, strict=True))


def _as_bytes(value: object) -> bytes:
    return value.encode() if isinstance(value, str) else value if isinstance(value, bytes) else b""


def _cleaned(value: object, secrets: SecretTexts, gone: Set[str]) -> object:
    if not isinstance(value, str):
        return secrets.erased(value) if isinstance(value, bytes) else value
    if gone and value.startswith(("{", "[")):
        with suppress(orjson.JSONDecodeError):
            data = orjson.loads(value)
            if (emptied := _emptied(data, gone)) != data:
                value = orjson.dumps(emptied).decode()
    return secrets.erased(value.encode()).decode()


def _emptied(value: Any, gone: Set[str]) -> Any:
    if isinstance(value, dict):
        return {name: _emptied(inner, gone) for name, inner in value.items()}
    if isinstance(value, list):
        return [_emptied(inner, gone) for inner in value]
    return "" if isinstance(value, str) and digest(value) in gone else value


def _pieces(file: BinaryIO, overlap: int) -> Iterator[tuple[int, bytes]]:
    """Pieces of the file, each with its offset. They overlap, so every text is whole in one."""
    at, carried = 0, b""
    while more := file.read(_READ_AT_ONCE):
        yield at - len(carried), carried + more
        at, carried = at + len(more), (carried + more)[-overlap:]
