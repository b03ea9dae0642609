"""Replacing a file so that a kill at any moment leaves the old one or the new one."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from recall_tui.core.errors import MORE_MEMORY, NO_MEMORY, RecallError
from recall_tui.store import posix

SUFFIX = ".recall-tmp"
_SYNCS_AT_ONCE = 32


def name_beside(target: str) -> str:
    folder, name = os.path.split(target)
    return os.path.join(folder, f".{name[:50]}.{os.urandom(6).hex()}{SUFFIX}")  # noqa: PTH118


def private(path: str, flags: int) -> int:
    """An `opener` for files that only the user may read."""
    return os.open(path, flags, 0o600)


def stage(target: Path, chunks: Iterable[bytes], mode: int = 0o600, durable: bool = True) -> Path:
    """Write the future content of `target` to a new file beside it."""
    staged = Path(name_beside(str(target)))
    descriptor = private(str(staged), os.O_WRONLY | os.O_CREAT | os.O_EXCL)
    try:
        with open(descriptor, "wb", buffering=1 << 20) as file:
            file.writelines(chunks)
            file.flush()
            staged.chmod(mode)
            if durable:
                posix.flush_to_disk(descriptor)
    except BaseException:
        staged.unlink(missing_ok=True)
        raise
    return staged


def write_file(target: Path, chunks: Iterable[bytes], mode: int = 0o600) -> None:
    staged = stage(target, chunks, mode)
    try:
        staged.replace(target)
    finally:
        staged.unlink(missing_ok=True)
    sync(target.parent)


def write_cache(target: Path, content: bytes) -> None:
    """As `write_file`, but without waiting for the disk: for a file that can be made again."""
    stage(target, [content], durable=False).replace(target)


def sync_all(paths: list[str]) -> None:
    """Sync in threads: a file system commits all waiting syncs together, which is far quicker.

    The drive's cache is flushed only once, with the last path, since that flushes all of it.
    """
    *others, last = paths
    if len(others) < _SYNCS_AT_ONCE:
        _sync_each(others)
    else:
        from concurrent.futures import ThreadPoolExecutor  # slow to load

        shares = [others[at::_SYNCS_AT_ONCE] for at in range(_SYNCS_AT_ONCE)]
        with ThreadPoolExecutor(_SYNCS_AT_ONCE) as pool:
            list(pool.map(_sync_each, shares))
    sync(last)


def _sync_each(paths: list[str]) -> None:
    for path in paths:
        _sync_with(os.fsync, path)


def sync(path: Path | str) -> None:
    """Make a file's content, or a folder's list of names, durable."""
    _sync_with(posix.flush_to_disk, path)


def _sync_with(flush: Callable[[int], None], path: Path | str) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        flush(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def explained(doing: str, way_out: str) -> Iterator[None]:
    """Turn an `OSError` into a `RecallError` that says what failed and what to do."""
    try:
        yield
    except OSError as error:
        raise RecallError(f"cannot {doing}: {error.strerror or error}; {way_out}") from error
    except MemoryError:
        raise RecallError(f"cannot {doing}: {NO_MEMORY}", MORE_MEMORY) from None
