"""Which session a request, or a call to one of our tools, comes from."""

import os
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from recall_tui import hosts
from recall_tui.core.errors import RecallError
from recall_tui.store import live_state, runs
from recall_tui.store.home import Home
from recall_tui.store.ledger import planned_sessions
from recall_tui.transcript import containers
from recall_tui.transcript.discovery import listings, lookup

_RECENT_SECONDS = 600
_MOST_RECENT = 8
_TAIL_BYTES = 1 << 20


def named_in(headers: Mapping[str, str]) -> tuple[str, str] | None:
    """The host and its id for the session. The headers' names are in lower case."""
    named = ((host, one.session_id(headers)) for host, one in hosts.launchers().items())
    return next(((host, id) for host, id in named if id), None)


def by_id(host: str, id: str) -> Path | None:
    return lookup.by_id(id, hosts.named(host))


def by_calls(call_ids: Sequence[str]) -> Path | None:
    """The file in use that has the newest of these calls. A fork shares only the older ones."""
    tails = {}
    # A fork's first request may come before its file does, and its parent may be old.
    planned = islice(planned_sessions(Home.locate()), _MOST_RECENT)
    for path in dict.fromkeys([*_recent_files(), *planned]):
        with suppress(OSError), path.open("rb") as file:
            file.seek(max(0, path.stat().st_size - _TAIL_BYTES))
            tails[path] = file.read()
    return next((p for id in reversed(call_ids) for p in tails if id.encode() in tails[p]), None)


def steered_for_my_host() -> list[Path]:
    """The sessions of the run whose host has started us."""
    run = runs.read(os.environ.get(runs.VARIABLE, ""))
    proxy = run.proxy.pid if run and run.proxy else None
    return [path for path, presence in live_state.steered().items() if presence.pid == proxy]


def in_this_folder(recent: bool) -> list[Path]:
    """Newest first; with `recent`, only those that a host may be writing now."""
    earliest = time.time() - _RECENT_SECONDS if recent else 0
    listed = (
        s for s in listings.find_sessions(subagents=recent) if s.here and s.modified >= earliest
    )
    return [containers.locate(listing.address) for listing in listed][:_MOST_RECENT]


def _recent_files() -> list[Path]:
    times = {}
    for file in (file for host in hosts.agents() for file in lookup.current_files(host)):
        with suppress(OSError, RecallError):
            times[Path(file.path)] = Path(file.path).stat().st_mtime
    recent = (path for path in times if times[path] > time.time() - _RECENT_SECONDS)
    return sorted(recent, key=lambda path: -times[path])[:_MOST_RECENT]
