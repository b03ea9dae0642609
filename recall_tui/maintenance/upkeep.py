"""What commands do in passing: archive, if the user has allowed it, and forget deleted sessions.

It runs often and mostly finds nothing to do, so it loads the engine only when there is something.
"""

import json
import os
import time
from contextlib import suppress
from pathlib import Path

from recall_tui.core.errors import RecallError
from recall_tui.store import atomic, handoffs, posix
from recall_tui.store.home import Home, name_for

_ARCHIVE_EVERY_SECONDS = 600


def archive_if_allowed(at_once: bool = False) -> list[str]:
    """Gives what went wrong. Unless `at_once`, it waits some minutes after its last run."""
    from recall_tui.store.settings import load_settings  # slow to load

    home = Home.locate()
    stamp = home.cache / "archived"
    with suppress(OSError):
        if not at_once and 0 <= time.time() - stamp.stat().st_mtime < _ARCHIVE_EVERY_SECONDS:
            return []
    with suppress(RecallError, OSError):  # the command itself reports bad settings or a bad store
        if load_settings().archive:
            from recall_tui.maintenance.archiving import keep_all

            home.prepare(home.cache)
            stamp.touch(0o600)
            return [one.error for one in keep_all(unasked=True) if one.error]
    return []


def trim_deleted(home: Home) -> None:
    """Remove a deleted session's handovers, and the summaries, notes and quotes in its plan.

    A plan keeps only its path and the names of its blobs, which a moved copy may need.
    """
    for plan in home.plans.glob("*.jsonl"):
        with suppress(OSError, RecallError, ValueError, LookupError, TypeError):
            with plan.open("rb") as file:
                header = file.readline()
                session = Path(os.fsdecode(bytes.fromhex(json.loads(header)["session"])))
                if session.exists() or not any(b'"is":"step"' in line for line in file):
                    continue
            if _is_deleted(home, session):
                _trim(home, plan, session)
    for folder, source in handoffs.sources(home).items():
        with suppress(OSError, RecallError):
            if not source.exists() and _is_deleted(home, source):
                import shutil  # slow to load

                shutil.rmtree(folder)


def _is_deleted(home: Home, session: Path) -> bool:
    """Not if it is archived, or may be on a disk that is not mounted."""
    from recall_tui import hosts
    from recall_tui.maintenance import references

    # Hosts also remove the folders that they have emptied.
    roots = [home.root, *(one for host in hosts.agents() for one in host.redactor().folders())]
    within = [root for root in map(Path.resolve, roots) if session.is_relative_to(root)]
    is_reachable = any(map(Path.is_dir, (session.parent, *within)))
    return is_reachable and not (references.exists(session) or references.is_archived(session))


def _trim(home: Home, plan: Path, session: Path) -> None:
    from recall_tui.maintenance import references

    with posix.locked(plan.with_suffix(".lock"), seconds=0.1), home.locked():
        found = references.read_plan(plan)
        if not found.damaged:
            copies = ({"is": "note", "copy": os.fsencode(one).hex()} for one in found.sessions[1:])
            notes = (*copies, {"is": "note", "blobs": sorted(found.blobs)})
            header = plan.read_bytes().partition(b"\n")[0]
            lines = (header, *(json.dumps(note).encode() for note in notes))
            atomic.write_file(plan, [line + b"\n" for line in lines])
    for file in home.live.glob(f"{name_for(session)}.*"):
        file.unlink(missing_ok=True)
