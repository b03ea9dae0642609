"""Removes the blobs and caches that nothing needs. Whatever is in doubt stays."""

import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from recall_tui import hosts
from recall_tui.maintenance import references
from recall_tui.maintenance.inspection import disk_use
from recall_tui.store import atomic, handoffs, samples
from recall_tui.store.blobs import Blobs, LostBlobError
from recall_tui.store.home import Home
from recall_tui.transcript import blob_format, index_upkeep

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
    unclaimed: int = 0  # blobs that no known session names, and that a moved one may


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
        index_upkeep.forget_deleted(home)
        return sweep


def _survey(home: Home, forget_missing: bool, removed: bool) -> Sweep:
    plans = references.plan_files(home)
    orphaned = [plan for plan in plans if plan.is_missing]
    forgotten = {plan.path for plan in orphaned if forget_missing}
    sessions = references.known_sessions(home, plans)
    planned = {path for plan in plans for path in plan.sessions}
    named = {blob for plan in plans if plan.path not in forgotten for blob in plan.blobs}
    named |= samples.blob_names()  # a demo's copy has no plan until it is steered
    for path in {*sessions, *_neighbours(planned)}:
        named |= references.pointers_in(path)
    blobs = Blobs(home)
    needed = references.reachable(blobs, named, quoted=True)
    loose = [file for file in home.blob_files() if file.stem not in needed]
    # A session that was moved, and whose plan is lost, looks just like one that was deleted.
    unclaimed = {file.stem for file in loose if _can_be_pointed_to(blobs, file.stem)}
    if not forget_missing:
        kept = references.reachable(blobs, unclaimed, quoted=True)
        loose = [file for file in loose if file.stem not in kept]
    leftovers = sorted(set(_leftovers(home, {path.parent for path in (*sessions, *planned)})))
    stale = sorted(_stale_caches(home))
    return Sweep(
        tuple(file.stem for file in loose), tuple(leftovers), tuple(sorted(forgotten)),
        tuple(plan.sessions[0] for plan in orphaned),
        disk_use([*loose, *leftovers, *forgotten, *stale]).bytes, removed, tuple(stale),
        len(unclaimed),
    )  # fmt: skip


def _neighbours(sessions: Iterable[Path]) -> Iterator[Path]:
    """A session that was renamed or copied by hand most likely lies beside where it was."""
    for folder in {path.parent for path in sessions}:
        yield from (path for path in folder.glob("*.json*") if path.is_file())


def _can_be_pointed_to(blobs: Blobs, blob: str) -> bool:
    """True of all but a block's chunks, which only that block's blob names."""
    with suppress(LostBlobError):
        is_chunk = blob_format.load(blobs, blob).kind == "chunk"
        return not is_chunk or references.holds_frames(blobs.get(blob))
    return True


def _leftovers(home: Home, folders: Iterable[Path]) -> Iterator[Path]:
    pattern = f".*{atomic.SUFFIX}"
    yield from home.blobs.glob(f"*/{pattern}")
    for folder in folders:
        for path in folder.glob(pattern):
            with suppress(FileNotFoundError):
                if time.time() - path.stat().st_mtime > _ABANDONED_SECONDS:
                    yield path


def _stale_caches(home: Home) -> Iterator[Path]:
    """The files that still have the text of a session that is gone, and that no restore needs."""
    exports = [
        file
        for host in hosts.agents()
        if host.database
        for file in (home.cache / host.name).glob("*")
    ]
    yield from (file for file in exports if not references.exists(file.with_suffix("")))
    for folder, source in handoffs.sources(home).items():
        if not references.exists(source):
            yield from folder.iterdir()
