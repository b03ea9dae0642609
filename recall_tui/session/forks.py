"""What a fork inherits, where its file holds only its own turns and names its parent's."""

from contextlib import suppress
from pathlib import Path

from recall_tui.core.content import Base
from recall_tui.core.errors import RecallError
from recall_tui.core.history import History, tally
from recall_tui.core.models import prior
from recall_tui.core.usage import LastUsage
from recall_tui.hosts.host import Host
from recall_tui.transcript.excerpts import history_of, records_in

_EXCERPT_BYTES = 1 << 20
_MOST_ANCESTORS = 20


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
