"""`open_session`, the way in for programs and doors alike."""

import io
from collections.abc import Callable
from dataclasses import replace
from os import PathLike
from pathlib import Path

from recall_tui import hosts
from recall_tui.core.history import History
from recall_tui.core.operations import Steering
from recall_tui.core.tokens import prior
from recall_tui.core.view import View
from recall_tui.errors import RecallError
from recall_tui.hosts.jsonl import JsonLines, Memory, Raw
from recall_tui.reports import Row
from recall_tui.session import rows
from recall_tui.session.paths import path_of
from recall_tui.session.session import Session
from recall_tui.settings import Settings, load_settings
from recall_tui.transcript.bodies import Bodies
from recall_tui.transcript.meanings import Meanings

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
    if count is None:
        count = sum(r.end - r.start for r in opened.history.records) <= COUNTED_AT_ONCE
    if count:
        opened.count_tokens()
    return opened


def preview_tail(path: Path) -> list[Row]:
    """The last rows, from the file's ends alone, to show while the rest is read.

    They have no ids, which depend on all that comes before. Whatever is wrong with the file is
    left for `open_session` to report.
    """
    try:
        if not path.is_file():
            return []
        with path.open("rb") as file:
            opening = _records(file.read(_PREVIEW_BYTES))
            file.seek(max(0, path.stat().st_size - _PREVIEW_BYTES))
            ending = _records(file.read(_PREVIEW_BYTES).partition(b"\n")[2])
    except (OSError, RecallError):
        return []
    format = hosts.recognise([raw.data for raw in opening]) if opening else None
    if format is None:
        return []
    bodies = Bodies(format)
    history = History(Meanings(format.tools, bodies))
    for raw in [*opening[:1], *ending]:
        history.add(format.read(raw.data), raw.line, raw.lead, raw.source, raw.start, raw.end)
    for message in history.messages:
        message.place = "context"
    described = rows.Rows(View(history, Steering()), bodies, prior(history.about.model))
    latest = [m for m in history.messages if m.record.index]
    return [replace(described.row(slot), id="") for slot in rows.slots(latest)]


def _records(content: bytes) -> list[Raw]:
    return list(JsonLines().split(io.BytesIO(content), Memory(content), hosts.any_owns))
