"""Replacing a file so that a kill at any moment leaves the old one or the new one."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from recall_tui.errors import RecallError

SUFFIX = ".recall-tmp"


def stage(target: Path, chunks: Iterable[bytes], mode: int = 0o600, durable: bool = True) -> Path:
    """Write the future content of `target` to a new file beside it."""
    staged = target.with_name(f".{target.name[:100]}.{os.urandom(6).hex()}{SUFFIX}")
    descriptor = os.open(staged, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    try:
        with open(descriptor, "wb", buffering=1 << 20) as file:
            file.writelines(chunks)
            file.flush()
            os.fchmod(descriptor, mode)
            if durable:
                os.fsync(descriptor)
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


def sync(path: Path) -> None:
    """Make a file's content, or a folder's list of names, durable."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def explained(doing: str, way_out: str) -> Iterator[None]:
    """Turn the system's refusal into one of ours."""
    try:
        yield
    except OSError as error:
        raise RecallError(f"cannot {doing}: {error.strerror or error}; {way_out}") from error
