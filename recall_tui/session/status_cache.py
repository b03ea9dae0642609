"""The status of a large session, kept for as long as nothing that it rests on has changed."""

import hashlib
from contextlib import suppress
from pathlib import Path

import msgspec

from recall_tui.core.history import SessionInfo
from recall_tui.core.reports import Status
from recall_tui.store import atomic
from recall_tui.store.home import Home, name_for
from recall_tui.store.settings import Settings, with_project
from recall_tui.store.versions import FileVersion, versions_of
from recall_tui.transcript import caches
from recall_tui.transcript.discovery import liveness

SMALLEST_CACHED = 16 << 20  # bytes; a smaller file is read about as fast as the program starts


class _CachedStatus(msgspec.Struct):
    state: str
    about: SessionInfo
    status: Status


def status_of(session: str, settings: Settings) -> tuple[Status, Settings]:
    """The status, and the settings with those of the session's own project added."""
    path, home = Path(session).expanduser(), Home.locate()
    large = path.is_file() and path.stat().st_size > SMALLEST_CACHED
    file = home.cache / "status" / f"{name_for(path)}.json"
    # Taken first, so that a change during the read invalidates it.
    files = _files(path, home) if large else []
    if large:
        with suppress(OSError, msgspec.MsgspecError):
            kept = msgspec.json.decode(file.read_bytes(), type=_CachedStatus)
            in_force = with_project(settings, kept.about.cwd)
            unchanged = kept.state == _state(files, in_force)
            if unchanged and not liveness.owner(path, kept.status.format, kept.about):
                return kept.status, in_force

    from recall_tui.session.loader import open_session  # a cached status loads none of the engine

    with open_session(session, settings=settings) as opened:
        status = opened.status()
    if large and not status.live:
        with suppress(OSError, UnicodeError):
            home.prepare(file.parent)
            caches.register(home, path, file)
            entry = _CachedStatus(_state(files, opened.settings), opened.history.about, status)
            atomic.write_cache(file, msgspec.json.encode(entry))
    return status, opened.settings


def _state(files: list[FileVersion], settings: Settings) -> str:
    stores = filter(None, (settings.store, *settings.project_stores))
    blobs = versions_of(shard for store in stores for shard in Home(store).blobs.glob("*"))
    return hashlib.sha256(repr((files, blobs, settings)).encode()).hexdigest()


def _files(path: Path, home: Home) -> list[FileVersion]:
    """Changes with the session's file, any plan, the set of blobs and this program."""
    return versions_of([path, Path(__file__), *home.plans.glob("*.jsonl"), *home.blobs.glob("*")])
