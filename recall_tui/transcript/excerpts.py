"""A history from a stretch of a file, where reading all of it would take too long."""

import io
from collections.abc import Iterable
from pathlib import Path

from recall_tui import hosts
from recall_tui.core.history import History
from recall_tui.hosts.base import Format
from recall_tui.hosts.jsonl import JsonLines, Memory, Raw
from recall_tui.transcript.bodies import Bodies
from recall_tui.transcript.containers import container_of
from recall_tui.transcript.meanings import Meanings


def records_in(path: Path, start: int, end: int, unpack: bool = False) -> list[Raw]:
    """The whole records between two byte offsets. With `unpack`, those of a container's content."""
    with path.open("rb") as file:
        container = container_of(file) if unpack else None
        records = io.BytesIO(container.unpack(file.read()).records) if container else file
        records.seek(max(0, start))
        content = records.read(end - max(0, start))
    if start > 0:
        content = content.partition(b"\n")[2]
    return list(JsonLines().split(io.BytesIO(content), Memory(content), hosts.any_owns))


def history_of(format: Format, records: Iterable[Raw]) -> History:
    """All of its messages count as being in the context."""
    history = History(Meanings(format.tools, Bodies(format)))
    for raw in records:
        history.add(format.read(raw.data), raw.line, raw.prefix, raw.source, raw.start, raw.end)
    for message in history.messages:
        message.place = "context"
    history.context = list(history.messages)
    return history
