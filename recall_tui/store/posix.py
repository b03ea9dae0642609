"""Every call that only POSIX systems have. A port to another system would start here."""

import errno
import fcntl
import os
import signal
import sys
import termios
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING, NoReturn

if TYPE_CHECKING:
    import subprocess
    from asyncio import AbstractEventLoop

_UNSUPPORTED = (errno.ENOTSUP, errno.ENOTTY, errno.EINVAL)
_IGNORED_BY_PYTHON = (signal.SIGPIPE, signal.SIGXFSZ)  # which a program would inherit
_FROM_KEYBOARD = (signal.SIGINT, signal.SIGQUIT, signal.SIGTSTP)
_PASSED_ON = (signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)


def read_at(file: IO[bytes], start: int, end: int) -> bytes:
    """Leaves the file's position alone, so that threads can share the file."""
    return os.pread(file.fileno(), max(0, end - start), start)


def user_id() -> int:
    return os.getuid()


def keep_owner(path: Path, original: os.stat_result) -> None:
    """Under `sudo`, a file that replaces a user's own would otherwise belong to root."""
    if os.geteuid() == 0:
        os.chown(path, original.st_uid, original.st_gid)


@contextmanager
def locked(path: Path, shared: bool = False, seconds: float | None = None) -> Iterator[None]:
    """Keep other processes and threads out. `path` is a folder, or a file that is made if need be.

    Raises `TimeoutError` if the lock is not free within `seconds`.
    """
    flags = os.O_RDONLY if path.is_dir() else os.O_RDWR | os.O_CREAT
    kind = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
    descriptor = os.open(path, flags, 0o600)
    try:
        if seconds is None:
            fcntl.flock(descriptor, kind)
        else:
            _lock_within(descriptor, kind, seconds)
        yield
    finally:
        os.close(descriptor)


def _lock_within(descriptor: int, kind: int, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(BlockingIOError):
            return fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
        time.sleep(0.01)
    raise TimeoutError


def flush_to_disk(descriptor: int) -> None:
    """On macOS `fsync` stops at the drive's cache, which a power cut can lose or reorder."""
    os.fsync(descriptor)
    if full_sync := getattr(fcntl, "F_FULLFSYNC", None):
        try:
            fcntl.fcntl(descriptor, full_sync)
        except OSError as error:
            if error.errno not in _UNSUPPORTED:  # as it is on some network file systems
                raise


def wait_for_writers(file: IO[bytes], seconds: float) -> bool:
    """Wait until no process has the file open for writing. False if the system cannot tell.

    Linux tells by granting a read lease.
    """
    if sys.platform != "linux":
        return False
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        try:
            fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)  # the default signal would kill us
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_UNLCK)
            break
        except BlockingIOError:
            time.sleep(0.001)
        except OSError:  # not our file, or a file system with no leases
            return False
    return True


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
    from tempfile import TemporaryFile  # slow to load, and every command loads this module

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
) -> "subprocess.Popen[bytes]":
    """Start a process that a Ctrl-C in our terminal does not reach. Its files are private."""
    import subprocess  # slow to load, and every command loads this module

    process = subprocess.Popen(
        command, env=env, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL, pass_fds=descriptors, start_new_session=True, umask=0o077,
    )  # fmt: skip
    assert process.stdin
    with process.stdin as pipe:
        pipe.write(stdin)
    return process


def replace_process(program: str, arguments: Sequence[str], env: Mapping[str, str]) -> NoReturn:
    """Become another program. `arguments` begins with the name under which it was called."""
    for ignored in _IGNORED_BY_PYTHON:
        signal.signal(ignored, signal.SIG_DFL)
    os.execvpe(program, list(arguments), env)


def run_in_foreground(
    program: str, arguments: Sequence[str], env: Mapping[str, str], started: Callable[[int], None]
) -> int:
    """Run a program in our terminal, and stop when it stops. A negative status is its signal."""
    pid = os.posix_spawn(program, list(arguments), env, setsigdef=_IGNORED_BY_PYTHON)

    def pass_on(number: int, _: object) -> None:
        with suppress(OSError, termios.error):
            # The terminal sends its keys' signals to both of us, if it sends any.
            has_keys = number in _FROM_KEYBOARD and os.isatty(0)
            is_typed = has_keys and termios.tcgetattr(0)[3] & termios.ISIG
            if not is_typed and number != signal.SIGTSTP:
                os.kill(pid, number)

    before = {number: signal.signal(number, pass_on) for number in (*_FROM_KEYBOARD, *_PASSED_ON)}
    try:
        with _killed_with_us(pid):
            started(pid)
            while os.WIFSTOPPED(status := os.waitpid(pid, os.WUNTRACED)[1]):
                signal.signal(signal.SIGTSTP, signal.SIG_DFL)
                os.kill(os.getpid(), os.WSTOPSIG(status))  # the shell continues us both
                signal.signal(signal.SIGTSTP, pass_on)
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    return os.waitstatus_to_exitcode(status)


@contextmanager
def _killed_with_us(pid: int) -> Iterator[None]:
    """SIGKILL cannot be passed on, so a shell waits for our end of a pipe to close."""
    import subprocess  # slow to load, and every command loads this module

    command = ["/bin/sh", "-c", 'read _ || kill -KILL "$0"', str(pid)]
    with subprocess.Popen(
        command, env={}, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL, start_new_session=True,
    ) as guard:  # fmt: skip
        yield
        guard.kill()


def was_told_to_end(status: int) -> bool:
    """By the system or a closed terminal, so nobody is there to be asked anything."""
    return -status in (signal.SIGHUP, signal.SIGTERM)


def exit_as(status: int) -> NoReturn:
    """End as a program did whose status `run_in_foreground` gave."""
    if status < 0:
        with suppress(OSError):  # SIGKILL has no handler
            signal.signal(-status, signal.SIG_DFL)
        os.kill(os.getpid(), -status)
    sys.exit(status)


def discard_typed_input() -> None:
    with suppress(termios.error):
        termios.tcflush(0, termios.TCIFLUSH)


def on_stop_signal(loop: "AbstractEventLoop", callback: Callable[[], object]) -> None:
    for stop in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(stop, callback)
