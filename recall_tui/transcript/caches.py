"""Which cache files come from which session, so that they go when it is deleted."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path

from recall_tui.core.errors import RecallError
from recall_tui.store.home import Home, name_for

_FOLDER = "owners"  # a file for each session, with pairs of its path and a cache's, ended by NULs


def register(home: Home, session: Path, file: Path) -> None:
    """`file` stands for every file whose name starts as its does, such as SQLite's journals."""
    record, name = home.cache / _FOLDER / name_for(session), file.relative_to(home.cache)
    with suppress(OSError):  # a store that cannot be written has no caches either
        home.prepare(record.parent)
        with open(record, "ab+", opener=lambda path, flags: os.open(path, flags, 0o600)) as stream:
            stream.seek(0)
            if os.fsencode(name) not in stream.read().split(b"\0"):
                stream.write(b"%s\0%s\0" % (os.fsencode(session.resolve()), os.fsencode(name)))


def forget_deleted(home: Home) -> None:
    ids_in = cache(_database_ids)
    for record in (home.cache / _FOLDER).glob("*"):
        with suppress(OSError, RecallError):  # what cannot be looked at may well be there
            paths = [Path(os.fsdecode(one)) for one in record.read_bytes().split(b"\0")[:-1]]
            if not paths:
                continue
            session, caches = paths[0], [home.cache / name for name in paths[1::2]]
            if session.parent.parent == home.cache.resolve():  # our export from a host's database
                if session.stem in ids_in(session.parent.name):
                    continue
                caches.append(session)
            elif session.exists():
                continue
            for file in caches:
                for one in file.parent.glob(f"{file.name}*"):
                    one.unlink(missing_ok=True)
            record.unlink()


def _database_ids(host: str) -> set[str]:
    from recall_tui import hosts  # slow to load, and most stores have no such session

    database = hosts.named(host).database
    return {one.id for one in database.sessions()} if database else set()
