"""Which sessions hold a word: one file for all of them, so that a search opens few indexes.

It is quickly made again from the sessions' own indexes, so to forget anything it is deleted whole.
"""

import os
import sqlite3
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from recall_tui.search.database import IndexFile

NAME = "directory"

_SCHEMA = """
BEGIN;
-- Ids are never reused, so what `words` still says of a replaced row is harmless.
CREATE TABLE sessions (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    address BLOB NOT NULL UNIQUE, plan BLOB NOT NULL, state TEXT NOT NULL
);
CREATE VIRTUAL TABLE words USING fts5 (
    text, content='', columnsize=0, detail=none, tokenize='ascii'
);
PRAGMA user_version = 1;
COMMIT;
"""
_SPARE_ROWS = 500


class Version(NamedTuple):
    """A session as it was when it was indexed."""

    plan: str  # the path of its plan's file
    state: str  # differs after any change to the session or its plan


class Directory:
    def __init__(self, folder: Path) -> None:
        self.file = IndexFile(folder, NAME, _SCHEMA)

    def versions(self) -> dict[str, Version]:
        """By address. Starts afresh once most of the file is replaced rows."""
        with self.file.transaction() as connection:
            rows = connection.execute("SELECT id, address, plan, state FROM sessions").fetchall()
        if max((row[0] for row in rows), default=0) > 2 * len(rows) + _SPARE_ROWS:
            self.file.discard()
            return {}
        return {os.fsdecode(at): Version(os.fsdecode(plan), state) for _, at, plan, state in rows}

    def enter(self, address: str, version: Version, words: str) -> None:
        with self.file.transaction(write=True) as connection:
            row = connection.execute(
                "REPLACE INTO sessions (address, plan, state) VALUES (?, ?, ?)",
                (os.fsencode(address), os.fsencode(version.plan), version.state),
            ).lastrowid
            connection.execute("INSERT INTO words (rowid, text) VALUES (?, ?)", (row, words))

    def holding(self, words: Iterable[str]) -> set[str]:
        """The sessions that have all of these, as `text.words` gives them: each whole, any case."""
        with self.file.transaction() as connection:
            rows = connection.execute(
                "SELECT address FROM sessions "
                "WHERE id IN (SELECT rowid FROM words WHERE words MATCH ?)",
                (" AND ".join(f'"{word.lower()}"' for word in words),),
            )
            return {os.fsdecode(address) for (address,) in rows}


def sessions_in(file: Path) -> list[Path] | None:
    """The sessions whose words a directory's file has; None if it cannot be read."""
    uri = f"{file.absolute().as_uri()}?mode=rw"
    with suppress(sqlite3.Error), closing(sqlite3.connect(uri, uri=True)) as connection:
        return [
            Path(os.fsdecode(at)) for (at,) in connection.execute("SELECT address FROM sessions")
        ]
    return None
