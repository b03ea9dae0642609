"""Removes the blobs that nothing points to. Whatever is in doubt stays."""

import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from recall_tui.hosts import zstd
from recall_tui.maintenance import references, stale
from recall_tui.maintenance.sizes import blob_files, disk_use
from recall_tui.store import atomic, samples
from recall_tui.store.blobs import Blobs, LostBlobError
from recall_tui.store.home import Home
from recall_tui.transcript import blob_format

# Outside the store, a newer file may belong to a write that uses another store.
_ABANDONED_SECONDS = 60


@dataclass(frozen=True, slots=True)
class Sweep:
    blobs: tuple[str, ...]
    leftovers: tuple[Path, ...]  # of writes that were killed
    plans: tuple[Path, ...]
    missing: tuple[Path, ...]  # sessions that have a plan, and are not where they were
    bytes: int
    removed: bool
    caches: tuple[Path, ...] = ()  # what still has the text of sessions that are gone


def clean(home: Home, *, remove: bool = False, forget_missing: bool = False) -> Sweep:
    """Without `remove` this only says what would go."""
    if not (remove and home.root.is_dir()):
        return _survey(home, forget_missing, remove)
    with home.locked(alone=True):
        sweep, blobs = _survey(home, forget_missing, remove), Blobs(home)
        with atomic.explained("clean the store", "check its permissions"):
            for path in (
                *sweep.plans,
                *map(blobs.path, sweep.blobs),
                *sweep.leftovers,
                *sweep.caches,
            ):
                path.unlink(missing_ok=True)
        return sweep


def _survey(home: Home, forget_missing: bool, removed: bool) -> Sweep:
    plans = references.plan_files(home)
    orphaned = [plan for plan in plans if plan.orphaned]
    forgotten = {plan.path for plan in orphaned if forget_missing}
    sessions = references.known_sessions(home, plans)
    planned = {path for plan in plans for path in plan.sessions}
    named = {blob for plan in plans if plan.path not in forgotten for blob in plan.blobs}
    named |= samples.blob_names()  # a demo's copy has no plan until it is steered
    for path in {*sessions, *_neighbours(planned)}:
        named |= references.pointers_in(path)
    needed = _with_all_inside(Blobs(home), named)
    loose = [file for file in blob_files(home) if file.stem not in needed]
    if not forget_missing and not all(map(references.exists, planned)):
        loose = [file for file in loose if not _holds_frames(Blobs(home), file.stem)]
    leftovers = sorted(set(_leftovers(home, {path.parent for path in (*sessions, *planned)})))
    caches = sorted(stale.files(home, sessions))
    return Sweep(
        tuple(file.stem for file in loose), tuple(leftovers), tuple(sorted(forgotten)),
        tuple(plan.sessions[0] for plan in orphaned),
        disk_use([*loose, *leftovers, *forgotten, *caches]).bytes, removed, tuple(caches),
    )  # fmt: skip


def _neighbours(sessions: Iterable[Path]) -> Iterator[Path]:
    """A session that was renamed or copied by hand most likely lies beside where it was."""
    for folder in {path.parent for path in sessions}:
        yield from (path for path in folder.glob("*.json*") if path.is_file())


def _with_all_inside(blobs: Blobs, named: set[str]) -> set[str]:
    needed, waiting = set(named), list(named)
    while waiting:
        blob = waiting.pop()
        with suppress(LostBlobError):
            blob_format.load(blobs, blob)  # refuses a newer format, whose references we cannot know
            inside = references.hashes_in(blobs.get(blob)) - needed
            needed |= inside
            waiting += inside
    return needed


def _holds_frames(blobs: Blobs, blob: str) -> bool:
    """Only a compressed log itself names the frames that it had, and it may have been moved."""
    with suppress(LostBlobError):
        return blobs.get(blob).partition(b"\n")[2].startswith(zstd.MAGIC)
    return False


def _leftovers(home: Home, folders: Iterable[Path]) -> Iterator[Path]:
    pattern = f".*{atomic.SUFFIX}"
    yield from home.blobs.glob(f"*/{pattern}")
    for folder in folders:
        for path in folder.glob(pattern):
            with suppress(FileNotFoundError):
                if time.time() - path.stat().st_mtime > _ABANDONED_SECONDS:
                    yield path
