"""The status of a large session, kept for as long as nothing that it rests on has changed."""

import hashlib
import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import orjson

from recall_tui.core.history import About, Problem
from recall_tui.discovery import liveness
from recall_tui.reports import Status, Tokens
from recall_tui.settings import Settings
from recall_tui.store import atomic
from recall_tui.store.home import Home

SMALLEST_CACHED = 16 << 20  # bytes; a smaller file is read about as fast as the program starts


def status_of(session: str, settings: Settings) -> Status:
    path, home = Path(session).expanduser(), Home.locate()
    large = path.is_file() and path.stat().st_size > SMALLEST_CACHED
    name = hashlib.sha256(os.fsencode(path.resolve())).hexdigest()[:20]
    entry, state = home.cache / "status" / f"{name}.json", ""
    if large:
        state = _state(path, home, settings)  # taken first, so that a change meanwhile is a miss
        with suppress(OSError, ValueError, KeyError, TypeError):
            kept = orjson.loads(entry.read_bytes())
            if kept["state"] == state and not liveness.owner(
                path, kept["status"]["format"], About(**kept["about"])
            ):
                status = Status(**kept["status"])
                return replace(
                    status,
                    tokens=Tokens(**kept["status"]["tokens"]),
                    pins=tuple(status.pins),
                    problems=tuple(Problem(**one) for one in kept["status"]["problems"]),
                )

    from recall_tui.session import open_session

    opened = open_session(session, settings=settings)
    status = opened.status()
    if large and not status.live:
        with suppress(OSError):
            home.prepare(entry.parent)
            content = orjson.dumps(
                {"state": state, "status": status, "about": opened.history.about}
            )
            atomic.stage(entry, [content], durable=False).replace(entry)
    return status


def _state(path: Path, home: Home, settings: Settings) -> str:
    """Changes with the file, any plan, the set of blobs, the settings and this program."""
    stores = [home, *([Home(settings.store)] if settings.store else [])]
    shards = [shard for store in stores for shard in store.blobs.glob("*")]
    watched = [path, Path(__file__), *home.plans.glob("*.jsonl"), *shards]
    stats = [(s.st_ino, s.st_size, s.st_ctime_ns) for s in map(os.stat, sorted(watched))]
    chosen = (settings.window, settings.protected_file_patterns)
    return hashlib.sha256(repr((stats, chosen)).encode()).hexdigest()
