"""`recall-tui statusline`: one line for a host's status bar, without reading the session.

The fill is the host's own figure. The rest was measured by `live.status_figures` in the background,
and is shown only while it still holds. This runs several times a turn, so it imports very little.
"""

import json
import os
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from recall_tui.core.alerts import Outlook, alerts, needs_prune_figure
from recall_tui.core.errors import RecallError
from recall_tui.core.tokens import short
from recall_tui.hosts.hook_io import HookInput, has_compaction, read_input
from recall_tui.store import index, posix
from recall_tui.store.home import Home
from recall_tui.store.index import Basis, Entry, key_of

KIND = "statusline"
_PAUSE = "statusline pause"
_MEASURE = [sys.executable, "-P", "-m", "recall_tui.live.status_figures"]
_QUICK_BYTES = 8 << 20  # a smaller session is measured in about a second, which is worth a wait
_WAIT_SECONDS = 4.0
# A host may kill a measurement along with the status line that started it. It is started again
# after this long, and a second more for each megabyte.
_LOST_SECONDS = 10.0
_MOST_SECONDS = 120.0  # for a session in a database
_MOST_APPENDED = 8 << 20  # bytes that are searched for a compaction
_MOST_AFTER_COMPACTION = 1 << 20  # bytes of the summary, and the files that are read again
_REMEDIES = {
    "compacting": "; a prune puts that off",
    "compacted": "; recall-tui shows what it dropped",
}


class Figures(NamedTuple):
    used: int
    window: int  # 0 if neither we nor the host know it
    hidden: int  # what the host no longer sends
    staged: int  # what a write would save besides
    waste: int
    waste_name: str
    last_message: int
    host_used: int  # the host's figure at the time
    host_size: int
    is_after_compaction: bool  # with no call since, so that any figure of the host's is stale
    outlook: list[Any]  # an `Outlook`
    inode: int
    size: int


def main() -> None:
    """Whatever goes wrong, the host gets no error and no figure."""
    with suppress(ValueError, OSError, RecallError):
        if text := status_line(sys.stdin.buffer.read().decode(errors="replace")):
            sys.stdout.buffer.write(f"{text}\n".encode())


def status_line(text: str) -> str:
    given = read_input(text)
    figures, current = None, False
    with suppress(ValueError, TypeError, OSError, RecallError):  # the host's figure still stands
        figures, current = _figures(given) if given.path or given.session_id else (None, False)
        if not figures and _ends_in_compaction(Path(given.path)):  # any figure may be stale
            return f"recall · the host has compacted{_REMEDIES['compacted']}"
    used, window, about = given.used, given.fill.window(), ""
    if figures and figures.window and given.fill.fits(figures.window):
        window = figures.window
    if figures and (not used or (figures.is_after_compaction and used == figures.host_used)):
        used, about = figures.used, "~"
    size = short(window).replace(".0", "")
    pieces = [f"{about}{round(100 * used / window)}% of {size}"] if used and window else []
    pieces = pieces or ([f"~{short(used)} in context"] if figures else [])
    pieces += _most_urgent(given, figures, current)
    if figures:
        pieces += [f"{short(figures.hidden)} hidden"] if figures.hidden > 0 else []
        pieces += [f"{short(figures.staged)} staged"] if figures.staged > 0 else []
        pieces += (
            [f"waste: {short(figures.waste)} in {figures.waste_name}"] if figures.waste > 0 else []
        )
        # With no figure from the host, we cannot tell whether it has compacted since.
        pieces += [f"as of m{figures.last_message}"] if not current and not given.used else []
    return " · ".join(["recall", *pieces]) if pieces else ""


def _most_urgent(given: HookInput, figures: Figures | None, current: bool) -> list[str]:
    outlook, now = Outlook.from_json(figures.outlook if figures else []), time.time()
    outlook = outlook._replace(quotas=given.quotas)
    if not current:  # the agent has gone on since
        used = given.used or outlook.used
        outlook = outlook._replace(state="unknown", used=used, cold_at=0)
    if not alerts(outlook, now):
        return []

    from recall_tui.store.settings import load_settings  # slow to load

    muted = []
    with suppress(RecallError):
        muted = load_settings().alerts.muted
    if given.path and needs_prune_figure(outlook, now, muted):
        _measure_if_due(given, key_of(given.path), waits=False)
    return [one.text + _REMEDIES.get(one.kind, "") for one in alerts(outlook, now, muted)[:1]]


def postpone(session: str, seconds: float, is_under_way: bool = False) -> bool:
    """No measurement starts for this long. False if that cannot be noted, and so none should."""
    value = json.dumps([time.time() + seconds, is_under_way]).encode()
    return index.keep(Home.locate(), _PAUSE, {session: Entry(Basis(), value)})


def _figures(given: HookInput) -> tuple[Figures | None, bool]:
    """Those that still hold, and whether they cover the whole file."""
    if not given.path:  # a session in a database has no file to tell us what has changed
        return _measured_now(given), True
    if not Path(given.path).is_file():
        return None, False
    session, status = key_of(given.path), Path(given.path).stat()
    figures = _still_valid(given, session, status)
    if not (figures and figures.size == status.st_size):
        waits = not figures and status.st_size < _QUICK_BYTES
        if _measure_if_due(given, session, waits):
            figures = figures or _still_valid(given, session, status := Path(given.path).stat())
    return figures, bool(figures and figures.size == status.st_size)


def _still_valid(given: HookInput, session: str, status: os.stat_result) -> Figures | None:
    """The kept figures, if the plan is the same and the file has only grown. A compaction or a
    rewind is an append too, and is told by its record or by the fall in the host's own figure."""
    if not (value := index.cached(Home.locate(), KIND, session)):
        return None
    figures = Figures(*json.loads(value))
    only_grown = figures.inode == status.st_ino and figures.size <= status.st_size
    shrunk = given.used < figures.host_used and figures.size != status.st_size
    if not only_grown or shrunk or given.window != figures.host_size:
        return None
    with Path(given.path).open("rb") as file:
        file.seek(max(figures.size, status.st_size - _MOST_APPENDED))
        return None if has_compaction(file.read(_MOST_APPENDED)) else figures


def _ends_in_compaction(path: Path) -> bool:
    """Whether no call has been made since one."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - _MOST_AFTER_COMPACTION))
        return has_compaction(file.read(_MOST_AFTER_COMPACTION).rpartition(b'"usage"')[2])


def _measure_if_due(given: HookInput, session: str, waits: bool) -> bool:
    pause = index.entries(Home.locate(), _PAUSE, session).get(session)
    until, is_under_way = json.loads(pause.value) if pause else (0, False)
    is_due = until <= time.time() or (waits and not is_under_way)
    lost = _LOST_SECONDS + Path(given.path).stat().st_size / 1e6
    if not (is_due and postpone(session, lost, is_under_way=True)):
        return False

    from subprocess import TimeoutExpired  # slow to load, and most calls start nothing

    process = posix.start_detached(_MEASURE, stdin=json.dumps(given).encode())
    with suppress(TimeoutExpired):
        process.wait(_WAIT_SECONDS * waits)
    return True


def _measured_now(given: HookInput) -> Figures | None:
    import subprocess  # slow to load

    with suppress(subprocess.SubprocessError):
        done = subprocess.run(
            _MEASURE, input=json.dumps(given).encode(), capture_output=True, check=True,
            timeout=_MOST_SECONDS,
        )  # fmt: skip
        return Figures(*json.loads(done.stdout))
    return None
