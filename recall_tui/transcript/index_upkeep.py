"""Keeps the index true to the hosts: tells when a session has changed, and forgets deleted ones."""

import os
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from recall_tui import hosts
from recall_tui.core.errors import RecallError
from recall_tui.store import index, posix
from recall_tui.store.home import Home

if TYPE_CHECKING:
    from recall_tui.hosts.storage import Database
    from recall_tui.store.blobs import Blobs

_WIPED_AT_ONCE = 16 << 20  # bytes of index


def revision_of(home: Home, session: str) -> str:
    """A database session's revision, which can change while our export does not. Otherwise ""."""
    database = _database_of(home, session)
    return database.revision(Path(session).stem) if database else ""


def blob_folders(blobs: "Blobs") -> list[Path]:
    """The folders that change when a blob is lost or found."""
    return [folder for home in blobs.homes for folder in (home.blobs, *home.blobs.glob("*"))]


def forget_deleted(home: Home, wait: bool = True) -> None:
    """Unless told to `wait`, it leaves a large index to another process: wiping takes seconds."""

    @cache
    def ids_in(database: "Database") -> set[str]:
        return {one.id for one in database.sessions()}

    def is_gone(session: str) -> bool:
        with suppress(OSError, RecallError):  # what cannot be looked at may well be there
            if database := _database_of(home, session):
                return Path(session).stem not in ids_in(database)
            try:
                os.stat(session)  # noqa: PTH116
            except (FileNotFoundError, NotADirectoryError):
                return True
        return False

    if not index.forget(home, is_gone, None if wait else _WIPED_AT_ONCE):
        with suppress(OSError):
            posix.start_detached([sys.executable, "-P", "-m", __name__])
    with suppress(OSError):
        for export in (file for name in hosts.NAMES for file in (home.cache / name).glob("*")):
            if is_gone(index.key_of(export)):
                export.unlink()


def _database_of(home: Home, session: str) -> "Database | None":
    """As `containers.database_of`, but for a key of the index, and quick enough for thousands."""
    folder, _, name = session.rpartition("/")[0].rpartition("/")
    is_export = name in hosts.NAMES and folder == os.path.realpath(home.cache)
    return hosts.named(name).database if is_export else None


if __name__ == "__main__":
    with posix.locked(Home.locate().cache / "forgetting.lock", seconds=0.1):  # one is enough
        forget_deleted(Home.locate())
