"""The process that keeps a run's address open for as long as anything uses it.

It holds the listening socket, so requests wait there while a crashed proxy is started again, and
no other program can take the port and the keys that are sent to it. If it is killed itself, the
proxy or `run` starts another.
"""

import os
import re
import subprocess
import sys
import time
from contextlib import suppress

import msgspec
import psutil

from recall_tui import hosts, posix
from recall_tui.discovery import liveness
from recall_tui.store import runs
from recall_tui.store.live_state import ProcessId

_POLL_SECONDS = 0.25
# A host may hand its session to a background process that has yet to start.
GRACE_SECONDS = 4.0
_RESTART_SECONDS = 1.0


class Orders(msgspec.Struct, frozen=True):
    """They go to a process on its standard input, since any user can read a command line."""

    run: str
    url: str
    listener: int
    upstream: str
    hook: str
    overrides: dict[str, object]


def start(orders: Orders, module: str = "supervisor") -> "subprocess.Popen[bytes]":
    """Detached, so that the Ctrl-C which interrupts a reply does not stop it."""
    return posix.start_detached(
        [sys.executable, "-P", "-m", f"recall_tui.live.{module}"],
        stdin=msgspec.json.encode(orders),
        descriptors=[orders.listener],
    )


def read_orders() -> Orders:
    return msgspec.json.decode(sys.stdin.buffer.read(), type=Orders)


def finish(run: runs.HostRun) -> None:
    hosts.launcher(run.host).finish(runs.settings_file(run.id))
    run.remove()


def main() -> None:
    orders = read_orders()
    with posix.file_lock(runs.lock_file(orders.run)):  # a second supervisor stands by here
        if run := runs.read(orders.run):
            _supervise(orders, run.process)
            finish(run)
        runs.lock_file(orders.run).unlink(missing_ok=True)


def _supervise(orders: Orders, host: ProcessId) -> None:
    proxy, started = start(orders, "proxy_process"), time.monotonic()
    users, used = [host], started
    while (now := time.monotonic()) - used < GRACE_SECONDS:
        if proxy.poll() is not None and now - started > _RESTART_SECONDS:
            proxy, started = start(orders, "proxy_process"), now
        if not any(user.exists() for user in users):
            users = _given(orders.url, besides={os.getpid(), proxy.pid})
        if users or _is_answering(proxy.pid, orders.url):
            used = time.monotonic()
        time.sleep(_POLL_SECONDS)
    proxy.terminate()
    proxy.wait()


def _given(url: str, besides: set[int]) -> list[ProcessId]:
    """The processes that have the address in their environment or among their arguments."""
    address, found = re.compile(rf"{re.escape(url)}\b"), []
    for process in liveness.other_processes():
        with suppress(psutil.Error, OSError):
            words = [*process.cmdline(), *process.environ().values()]
            if process.pid not in besides and any(map(address.search, words)):
                found.append(ProcessId.of(process.pid))
    return found


def _is_answering(pid: int, url: str) -> bool:
    with suppress(psutil.Error):
        connections = psutil.Process(pid).net_connections("tcp4")
        ours = (one for one in connections if url.endswith(f":{one.laddr.port}"))
        return any(one.status == psutil.CONN_ESTABLISHED for one in ours)
    return False


if __name__ == "__main__":
    main()
