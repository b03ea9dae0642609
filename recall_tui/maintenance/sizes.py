"""How much the store holds."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from recall_tui.maintenance import references
from recall_tui.store.home import VERSION, Home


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
    cache: DiskUse
    bytes: int


def of_store(home: Home) -> StoreSize:
    parts = (
        disk_use(blob_files(home)),
        disk_use(home.plans.glob("*.jsonl")),
        disk_use((home.root / references.IMPORTED).rglob("*")),
        disk_use(home.cache.rglob("*")),
    )
    return StoreSize(home.root, VERSION, *parts, sum(part.bytes for part in parts))


def disk_use(paths: Iterable[Path]) -> DiskUse:
    sizes = []
    for path in paths:
        with suppress(FileNotFoundError):  # another process may be at work
            if path.is_file():
                sizes.append(path.lstat().st_size)
    return DiskUse(len(sizes), sum(sizes))


def blob_files(home: Home) -> list[Path]:
    return sorted(home.blobs.glob(f"??/{'[0-9a-f]' * 12}.zst"))
