"""Tells a cache whether the files that an entry rests on have changed."""

from collections.abc import Iterable
from pathlib import Path

# The inode, the size and the time of the last change, which no program can set back.
FileVersion = tuple[int, int, int]


def versions_of(paths: Iterable[Path]) -> list[FileVersion]:
    """A file that is not there has a version too, so that its arrival is noticed."""
    return list(map(_version, sorted(paths)))


def _version(path: Path) -> FileVersion:
    try:
        status = path.stat()
    except OSError:
        return 0, 0, 0
    return status.st_ino, status.st_size, status.st_ctime_ns
