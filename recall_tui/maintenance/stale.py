"""The files that still have the text of a session that is gone, and that no restore needs."""

import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from pathlib import Path

from recall_tui import hosts
from recall_tui.maintenance import references
from recall_tui.search import directory
from recall_tui.search.database import read_note
from recall_tui.search.results import address_of, index_name
from recall_tui.session.overview import cache as overviews
from recall_tui.store import handoffs
from recall_tui.store.home import Home
from recall_tui.transcript.containers import locate


def files(home: Home, known: Iterable[Path]) -> Iterator[Path]:
    exports = [
        file
        for host in hosts.agents()
        if host.database
        for file in (home.cache / host.name).glob("*")
    ]
    present = {file for file in exports if references.exists(file.with_suffix(""))}
    yield from (file for file in exports if file not in present)
    names = {index_name(address_of(path)) for path in (*known, *present)}
    for index in home.cache.glob("search/*.sqlite"):
        name = index.name.partition(".")[0]
        if name == directory.NAME:
            entered = directory.sessions_in(index)
            is_stale = entered is None or not all(map(references.exists, map(locate, entered)))
        else:
            is_stale = name not in names and not _session_exists(index)
        if is_stale:
            yield from index.parent.glob(f"{index.name}*")
    for file, session in overviews.sessions(home).items():
        if not (session and references.exists(session)):
            yield file
    for folder, source in handoffs.sources(home).items():
        if not references.exists(source):
            yield from folder.iterdir()


def _session_exists(index: Path) -> bool:
    """An index that does not name its session is a known one's, or is of no use."""
    address = f"{index.absolute().as_uri()}?mode=rw"
    with suppress(sqlite3.Error, ValueError), closing(sqlite3.connect(address, uri=True)) as notes:
        if named := bytes.fromhex(read_note(notes, "session")):
            return references.exists(Path(os.fsdecode(named)))
    return False
