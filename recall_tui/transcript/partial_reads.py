"""A history from a stretch of a file, where reading all of it would take too long."""

import io
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from recall_tui import hosts
from recall_tui.core.content import Base
from recall_tui.core.errors import RecallError
from recall_tui.core.history import History
from recall_tui.core.messages import tally
from recall_tui.core.models import prior
from recall_tui.core.usage import LastUsage
from recall_tui.hosts.base import Format
from recall_tui.hosts.host import Host
from recall_tui.hosts.jsonl import JsonLines, Memory, Raw
from recall_tui.transcript.bodies import Bodies
from recall_tui.transcript.containers import container_of
from recall_tui.transcript.meanings import Meanings

_EXCERPT_BYTES = 1 << 20
_MOST_ANCESTORS = 20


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


def inheritance(host: Host, path: Path, base: Base) -> LastUsage:
    """The parent's overhead and the size of its conversation, from its usage records alone."""
    with suppress(OSError, RecallError):
        if parent := host.base_file(path, base):
            overhead = _overhead(host, parent)
            ending = _excerpt(host, parent, base.end - _EXCERPT_BYTES, base.end)
            calls = [at for at, message in enumerate(ending.messages) if message.usage]
            if not calls:
                return LastUsage(overhead=overhead)
            since = ending.messages[calls[-1] :]
            size = since[0].usage + prior(ending.about.model)(tally(since))
            return LastUsage(overhead=overhead, inherited=max(0, size - overhead))
    return LastUsage()


def _overhead(host: Host, path: Path) -> int:
    """From the first call of the first session in the line, which inherited nothing."""
    file: Path | None = path
    for _ in range(_MOST_ANCESTORS):
        if file is None:
            break
        opening = _excerpt(host, file, 0, _EXCERPT_BYTES)
        if opening.about.base is None:
            first = next((m for m in opening.messages if m.usage), None)
            before = opening.messages[: first.number - 1] if first else []
            return max(0, first.usage - prior(opening.about.model)(tally(before))) if first else 0
        file = host.base_file(file, opening.about.base)
    return 0


def _excerpt(host: Host, path: Path, start: int, end: int) -> History:
    return history_of(host.format(), records_in(path, start, end, unpack=True))
