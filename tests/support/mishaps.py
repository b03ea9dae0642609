"""Runs work in a process of its own, and lets something happen just before its n-th I/O call."""

import io
import os
import resource
import signal
import sqlite3
import sys
import traceback
from collections import Counter
from itertools import count

from recall_tui import RecallError

_CHANGING = {
    "open", "write", "writelines", "flush", "truncate", "fsync", "replace", "rename", "unlink",
    "mkdir", "fchmod", "chown", "utime", "execute", "executemany", "executescript", "commit",
}  # fmt: skip
_ROUNDS_OF_A_LOOP = 2
_ENDINGS = {0: "done", 1: "refused", 2: "crashed", 3: "untouched", -signal.SIGKILL: "killed"}


def kill():
    os.kill(os.getpid(), signal.SIGKILL)


def fill_disk(room=0):
    """No file can be written past `room` bytes from now on."""
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, resource.RLIM_INFINITY))


def _is_io(function):
    owner = getattr(function, "__self__", None)
    return function.__name__ in _CHANGING and (
        isinstance(owner, io.IOBase | sqlite3.Connection)
        or getattr(owner, "__name__", "") == "posix"
    )


def suffer(work, mishap, step):
    """How `work` ended; "untouched" if it has fewer steps than that."""
    if child := os.fork():
        return _ENDINGS[os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])]
    steps, visits, ending = count(), Counter(), 2

    def watch(frame, event, function):
        if event == "c_call" and _is_io(function):
            stack = tuple(
                (caller.f_code, caller.f_lasti) for caller, _ in traceback.walk_stack(frame)
            )
            visits[stack] += 1
            if visits[stack] <= _ROUNDS_OF_A_LOOP and next(steps) == step:
                mishap()

    try:
        sys.setprofile(watch)
        work()
        sys.setprofile(None)
        ending = 0 if next(steps) > step else 3
    except RecallError:
        ending = 1
    except BaseException:
        fill_disk(resource.RLIM_INFINITY)
        traceback.print_exc()
        sys.stderr.flush()
    finally:
        os._exit(ending)
