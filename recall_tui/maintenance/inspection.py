"""Looks at the store and changes nothing: how much it holds, and whether all of it is whole."""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from recall_tui.core.errors import RecallError
from recall_tui.maintenance import references
from recall_tui.session.files import FileContents
from recall_tui.store import archive
from recall_tui.store.blobs import Blobs, LostBlobError
from recall_tui.store.home import Home


@dataclass(frozen=True, slots=True)
class DiskUse:
    files: int
    bytes: int


@dataclass(frozen=True, slots=True)
class StoreSize:
    path: Path
    version: int
    blobs: DiskUse
    plans: DiskUse
    imported: DiskUse
    archive: DiskUse
    cache: DiskUse
    bytes: int


def size_of(home: Home) -> StoreSize:
    parts = (
        disk_use(home.blob_files()),
        disk_use(home.plans.glob("*.jsonl")),
        disk_use((home.root / references.IMPORTED).rglob("*")),
        disk_use(home.archive.rglob("*")),
        disk_use(home.cache.rglob("*")),
    )
    return StoreSize(home.root, home.version(), *parts, sum(part.bytes for part in parts))


def disk_use(paths: Iterable[Path]) -> DiskUse:
    sizes = []
    for path in paths:
        with suppress(FileNotFoundError):  # another process may be at work
            if path.is_file():
                sizes.append(path.lstat().st_size)
    return DiskUse(len(sizes), sum(sizes))


@dataclass(frozen=True, slots=True)
class StoreFault:
    kind: str  # corrupt-blob, lost-blob, damaged-plan, damaged-archive or unreadable-session
    path: Path
    message: str
    blob: str = ""


@dataclass(frozen=True, slots=True)
class Verdict:
    blobs: int
    plans: int
    sessions: int  # those that hold pointers
    faults: tuple[StoreFault, ...]
    archived: int = 0


def verify(home: Home) -> Verdict:
    blobs, files, plans = Blobs(home), home.blob_files(), references.plan_files(home)
    faults = [
        StoreFault("damaged-plan", plan.path, "a line is damaged; move the plan away")
        for plan in plans
        if plan.damaged
    ]
    for file in files:
        try:
            blobs.load(file.stem)
        except LostBlobError:
            message = f"blob {file.stem} does not match its hash"
            faults.append(StoreFault("corrupt-blob", file, message, file.stem))
    archived = archive.folders(home)
    faults += (fault for folder in archived for fault in _archive_faults(folder))
    pruned, reported = 0, {fault.path.resolve() for fault in faults}
    for path in references.known_sessions(home, plans, skip_damaged=True):
        if path in reported:
            continue
        try:
            if references.pointers_in(path):
                pruned += 1
                faults += _losses(path)
        except RecallError as error:
            faults.append(StoreFault("unreadable-session", path, str(error)))
    return Verdict(len(files), len(plans), pruned, tuple(faults), len(archived))


def _archive_faults(folder: Path) -> Iterator[StoreFault]:
    try:
        names = archive.Entry.read(folder).members
    except RecallError as error:
        yield StoreFault("damaged-archive", folder, error.cause)
        return
    for name in names:
        try:
            with (folder / name).open("rb") as file:
                is_whole = archive.is_packed(file)
                deque(archive.unpack(file), maxlen=0)
        except (OSError, RecallError):
            is_whole = False
        if not is_whole:
            yield StoreFault("damaged-archive", folder / name, "it is missing or damaged")


def _losses(path: Path) -> Iterator[StoreFault]:
    with references.reopen(path) as session:
        losses = FileContents.of(session).losses
    for line, loss in losses:
        message = f"line {line} needs blob {loss.blob}, which is missing or corrupt"
        yield StoreFault("lost-blob", path, message, loss.blob)
