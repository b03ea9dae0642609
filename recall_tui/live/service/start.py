"""Prints the service's socket, and starts the service first if none answers there.

An extension runs this in its host's environment, and waits for it, so it imports very little.
"""

import hashlib
import os
import socket
import stat
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from recall_tui.core.errors import RecallError
from recall_tui.hosts import folders
from recall_tui.store import posix
from recall_tui.store.home import Home

# They say where files are. The service gets no other variable, since any other may hold a key.
_PLACES = (
    "HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME", "XDG_STATE_HOME",
    *folders.VARIABLES,
)  # fmt: skip
_ALSO_PASSED = (
    "PATH", "PYTHONPATH", "LANG", "LC_ALL", "TMPDIR", "RECALL_HOME", "RECALL_OFFLINE",
    "TIKTOKEN_CACHE_DIR",
)  # fmt: skip
_LONGEST_ADDRESS = 100  # bytes; systems allow a socket's path little more
_ANSWER_SECONDS = 10.0


def address() -> Path:
    """In a folder that only this user can enter. Hosts that see the same files share it."""
    home = Home.locate()
    setting = repr([sys.prefix, str(home.root), *map(os.environ.get, _PLACES)])
    name = f"{hashlib.sha256(os.fsencode(setting)).hexdigest()[:12]}.sock"
    folder = home.prepare(home.live / "service")
    if len(os.fsencode(folder / name)) > _LONGEST_ADDRESS:
        folder = Path(tempfile.gettempdir(), f"recall-tui-{posix.user_id()}")
        folder.mkdir(mode=0o700, exist_ok=True)
    status = folder.lstat()
    is_ours = stat.S_ISDIR(status.st_mode) and status.st_uid == posix.user_id()
    if not is_ours or status.st_mode & 0o077:
        raise RecallError(f"{folder} is not yours alone", "remove it")
    return folder / name


def start() -> Path:
    """Requests wait in the socket until the service is ready for them."""
    path = address()
    with posix.locked(path.parent):
        if not answers(path, trust_new=True):
            path.unlink(missing_ok=True)  # a service that hangs ends when it finds its socket gone
            with socket.socket(socket.AF_UNIX) as listener:
                listener.bind(str(path))
                listener.listen()
                names = (*_PLACES, *_ALSO_PASSED)
                posix.start_detached(
                    [sys.executable, "-P", "-m", f"{__package__}.server", str(listener.fileno())],
                    env={name: os.environ[name] for name in names if name in os.environ},
                    descriptors=[listener.fileno()],
                )
    return path


def answers(path: Path, trust_new: bool = False) -> bool:
    """With `trust_new`, one that may still be loading is not waited for."""
    with suppress(OSError), socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(_ANSWER_SECONDS)
        connection.connect(str(path))
        if trust_new and time.time() - path.stat().st_mtime < _ANSWER_SECONDS:
            return True
        connection.sendall(b"GET / HTTP/1.0\r\n\r\n")
        return bool(connection.recv(1))
    return False


if __name__ == "__main__":
    print(start())
