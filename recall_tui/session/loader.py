"""`open_session`, the way in for programs and doors alike."""

from collections.abc import Callable
from dataclasses import replace
from itertools import accumulate
from os import PathLike
from pathlib import Path

from recall_tui import hosts
from recall_tui.core.errors import RecallError
from recall_tui.core.history import History
from recall_tui.core.models import prior
from recall_tui.core.operations import Steering
from recall_tui.core.reports import Row
from recall_tui.core.view import View
from recall_tui.session import rows
from recall_tui.session.session import Session
from recall_tui.store.settings import Settings, load_settings
from recall_tui.transcript import containers, places
from recall_tui.transcript.bodies import Bodies
from recall_tui.transcript.discovery.listings import path_of
from recall_tui.transcript.partial_reads import history_of, records_in

COUNTED_AT_ONCE = 16 << 20  # bytes of records; tiktoken takes about a second for half of this
_PREVIEW_BYTES = 1 << 18


def open_session(
    session: str | PathLike[str],
    *,
    settings: Settings | None = None,
    count: bool | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Session:
    """Open a session by its path, by its id or a prefix of that, or as "latest".

    This changes nothing. `count` says whether to count tokens exactly now; by default, unless
    the session is large. `progress` is told the bytes read so far and their total.
    """
    opened = Session(path_of(session), settings or load_settings(), progress)
    places.remember(opened._state.reader)
    if count is None:
        count = is_quick_to_count(opened.history)
    if count:
        opened.count_tokens()
    return opened


def open_at(path: Path, settings: Settings | None = None, count: bool | None = None) -> Session:
    """A session in a database has no file at its path until it has been opened by its id."""
    name = path.name if containers.database_of(path) else path
    return open_session(name, settings=settings, count=count)


def is_quick_to_count(history: History) -> bool:
    sizes = (record.end - record.start for record in history.records)
    return all(so_far <= COUNTED_AT_ONCE for so_far in accumulate(sizes))


def preview_tail(path: Path, most: int) -> list[Row]:
    """The last `most` rows, from the file's ends alone, to show while the rest is read.

    They have no ids, which depend on all that comes before. Whatever is wrong with the file is
    left for `open_session` to report.
    """
    try:
        if not path.is_file():
            return []
        with path.open("rb") as file:
            # A compressed file or a database cannot be read in part.
            if containers.container_of(file):
                return []
        size = path.stat().st_size
        opening = records_in(path, 0, _PREVIEW_BYTES)
        ending = records_in(path, max(1, size - _PREVIEW_BYTES), size)
    except (OSError, RecallError):
        return []
    format = hosts.recognise([raw.data for raw in opening]) if opening else None
    if format is None:
        return []
    history, bodies = history_of(format, [*opening[:1], *ending]), Bodies(format)
    described = rows.Rows(View(history, Steering()), bodies, prior(history.about.model))
    latest = [m for m in history.messages if m.record.index]
    return [replace(described.row(slot), id="") for slot in rows.slots(latest)[-most:]]
