"""`open_session`, the way in for programs and doors alike."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path

from recall_tui.engine import containers
from recall_tui.engine.session import Session
from recall_tui.settings import Settings, load_settings

COUNTED_AT_ONCE = 16 << 20  # bytes of records; tiktoken takes about a second for half of this


def open_session(
    session: str | PathLike[str],
    *,
    settings: Settings | None = None,
    count: bool | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Session:
    """Open a session by its path or id. This changes nothing.

    `count` says whether to count tokens exactly now; by default, unless the session is large.
    `progress` is told the bytes read so far and their total.
    """
    path = containers.locate(session)
    if path == Path(session).expanduser() and not path.exists():
        from recall_tui.engine.discovery import locate

        path = containers.locate(locate(str(session)))
    opened = Session(path, settings or load_settings(Path.cwd()), progress)
    if count is None:
        count = (
            sum(record.end - record.start for record in opened.history.records) <= COUNTED_AT_ONCE
        )
    if count:
        opened.count_tokens()
    return opened
