"""Every call that only POSIX systems have. A port to another system would start here."""

import fcntl
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, TYPE_CHECKING, NoReturn

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop


def read_at(file: IO[bytes], start: int, end: int) -> bytes:
    """Leaves the file's position alone, so that threads can share the file."""
    return os.pread(file.fileno(), max(0, end - start), start)


def keep_owner(path: Path, original: os.stat_result) -> None:
    """Under `sudo`, a file that replaces a user's own would otherwise belong to root."""
    if os.geteuid() == 0:
        os.chown(path, original.st_uid, original.st_gid)


@contextmanager
def folder_lock(folder: Path, exclusive: bool) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH)
        yield
    finally:
        os.close(descriptor)


def wait_for_writers(file: IO[bytes], seconds: float) -> None:
    """Linux grants a read lease only once no process has the file open for writing."""
    deadline = time.monotonic() + seconds
    while sys.platform == "linux" and time.monotonic() < deadline:
        try:
            fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)  # the default signal would kill us
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_UNLCK)
            return
        except BlockingIOError:
            time.sleep(0.001)
        except OSError:  # not our file, or a file system with no leases
            return


def may_have_open(pid: int, path: Path) -> bool:
    """On Linux, a process's links in /proc rule it out far faster than psutil does."""
    if sys.platform != "linux":
        return True
    with os.scandir(f"/proc/{pid}/fd") as descriptors:
        for descriptor in descriptors:
            with suppress(OSError):
                if os.readlink(descriptor) == str(path):  # noqa: PTH115
                    return True
    return False


def inherited_file(content: bytes) -> str:
    """The path of a file with no name, which the program that replaces this one can open."""
    with TemporaryFile() as file:
        file.write(content)
        file.seek(0)
        descriptor = os.dup(file.fileno())
    os.set_inheritable(descriptor, True)
    return f"/dev/fd/{descriptor}"


def start_detached(
    command: Sequence[str],
    *,
    stdin: bytes = b"",
    env: Mapping[str, str] | None = None,
    descriptors: Sequence[int] = (),
) -> None:
    """Start a process that a Ctrl-C in our terminal does not reach. Its files are private."""
    process = subprocess.Popen(
        command, env=env, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL, pass_fds=descriptors, start_new_session=True, umask=0o077,
    )  # fmt: skip
    assert process.stdin
    with process.stdin as pipe:
        pipe.write(stdin)


def replace_process(program: str, arguments: Sequence[str], env: Mapping[str, str]) -> NoReturn:
    """Become another program. `arguments` begins with the name under which it was called."""
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, which is inherited
        signal.signal(ignored, signal.SIG_DFL)
    os.execvpe(program, list(arguments), env)


def on_stop_signal(loop: "AbstractEventLoop", callback: Callable[[], object]) -> None:
    for stop in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(stop, callback)
