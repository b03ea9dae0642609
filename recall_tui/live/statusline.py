"""`recall-tui statusline`: one line for a host's status bar, without reading the session.

The fill is the host's own figure. The rest was measured by `live.status_figures` in the background,
and is shown only while it still holds. This runs several times a turn, so it imports very little.
"""

import json
import os
import sys
import time
import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from recall_tui.core.errors import RecallError
from recall_tui.core.tokens import short
from recall_tui.hosts.hook_io import HookInput, read_input
from recall_tui.store.home import Home

_MEASURE = [sys.executable, "-P", "-m", "recall_tui.live.status_figures"]
_QUICK_BYTES = 8 << 20  # a smaller session is measured in about a second, which is worth a wait
_WAIT_SECONDS = 4.0
_LOST_SECONDS = 120.0  # after which a measurement that never finished is started again


class Figures(NamedTuple):
    address: str
    used: int
    window: int  # 0 if it is only a guess
    hidden: int  # what the host no longer sends
    staged: int  # what a write would save besides
    waste: int
    waste_name: str
    last_message: int
    host_used: int  # the host's figure at the time
    inode: int
    size: int
    watched: dict[str, list[int]]  # the plan's files, each with its size and time


def main() -> None:
    """Whatever goes wrong, the host gets no error and no figure."""
    with suppress(ValueError, OSError, RecallError):
        if text := status_line(sys.stdin.buffer.read().decode(errors="replace")):
            sys.stdout.buffer.write(f"{text}\n".encode())


def status_line(text: str) -> str:
    given = read_input(text)
    figures, current = _figures(given) if given.path or given.session_id else (None, False)
    used, window, about = given.used, given.window, ""
    if figures and not (used and window):
        used, window, about = figures.used, window or figures.window, "~"
    size = short(window).replace(".0", "")
    pieces = [f"{about}{round(100 * used / window)}% of {size}"] if used and window else []
    if figures:
        pieces = pieces or [f"~{short(used)} in context"]
        pieces += [f"{short(figures.hidden)} hidden"] if figures.hidden > 0 else []
        pieces += [f"{short(figures.staged)} staged"] if figures.staged > 0 else []
        pieces += (
            [f"waste: {short(figures.waste)} in {figures.waste_name}"] if figures.waste > 0 else []
        )
        # With no figure from the host, we cannot tell whether it has compacted since.
        pieces += [f"as of m{figures.last_message}"] if not current and not given.used else []
    return " · ".join(["recall", *pieces]) if pieces else ""


def cache_file(given: HookInput) -> Path:
    address = given.path or given.session_id
    return Home.locate().cache / "statusline" / f"{zlib.crc32(os.fsencode(address)):08x}.json"


def stamps(files: Iterable[Path]) -> dict[str, list[int]]:
    return {str(file): _stamp(file) for file in files}


def postpone(file: Path, seconds: float) -> None:
    """No measurement starts for this long. The end is kept as an empty file's modified time."""
    marker, until = file.with_suffix(".due"), time.time() + seconds
    marker.touch(0o600)
    os.utime(marker, (until, until))


def _figures(given: HookInput) -> tuple[Figures | None, bool]:
    """Those that still hold, and whether they cover the whole file."""
    file = cache_file(given)
    if not given.path:  # a session in a database has no file to tell us what has changed
        file.unlink(missing_ok=True)
        _measure(given, file, _LOST_SECONDS)
        return _cached(given, file), True
    if not Path(given.path).is_file():
        return None, False
    status = Path(given.path).stat()
    figures = _still_valid(given, file, status)
    if not (figures and figures.size == status.st_size):
        # Figures that no longer hold are deleted, so a missing file also means "under way".
        waits = not figures and status.st_size < _QUICK_BYTES
        if _is_due(file) or (waits and file.exists()):
            if not figures:
                file.unlink(missing_ok=True)
            _measure(given, file, _WAIT_SECONDS * waits)
            figures = figures or _still_valid(given, file, status := Path(given.path).stat())
    return figures, bool(figures and figures.size == status.st_size)


def _still_valid(given: HookInput, file: Path, status: os.stat_result) -> Figures | None:
    """The cached figures, if the file has only grown. A compaction or a rewind is an append too,
    and is told by the fall in the host's own figure."""
    if (figures := _cached(given, file)) is None:
        return None
    only_grown = figures.inode == status.st_ino and figures.size <= status.st_size
    same_plan = figures.watched == stamps(map(Path, figures.watched))
    shrunk = given.used < figures.host_used and figures.size != status.st_size
    return figures if only_grown and same_plan and not shrunk else None


def _cached(given: HookInput, file: Path) -> Figures | None:
    with suppress(OSError, ValueError, TypeError):
        figures = Figures(**json.loads(file.read_bytes()))
        return figures if figures.address == (given.path or given.session_id) else None
    return None


def _is_due(file: Path) -> bool:
    return _stamp(file.with_suffix(".due"))[-1] <= time.time_ns()


def _measure(given: HookInput, file: Path, wait: float) -> None:
    from subprocess import TimeoutExpired  # slow to load, as is the next; most calls start nothing

    from recall_tui.store import posix

    Home.locate().prepare(file.parent)
    postpone(file, _LOST_SECONDS)
    process = posix.start_detached(_MEASURE, stdin=json.dumps(given).encode())
    with suppress(TimeoutExpired):
        process.wait(wait)


def _stamp(file: Path) -> list[int]:
    with suppress(OSError):
        status = file.stat()
        return [status.st_size, status.st_mtime_ns]
    return [0, 0]
