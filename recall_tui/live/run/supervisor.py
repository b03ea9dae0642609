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

from recall_tui import hosts
from recall_tui.hosts.providers.network import Upstream
from recall_tui.store import posix, runs
from recall_tui.store.live_state import ProcessId
from recall_tui.transcript.discovery import liveness

_POLL_SECONDS = 0.25
# A host may hand its session to a background process that has yet to start.
GRACE_SECONDS = 4.0
_RESTART_SECONDS = 1.0


class ProxyConfig(msgspec.Struct, frozen=True):
    """It goes to a process on its standard input, since any user can read a command line."""

    run: str  # its id
    url: str
    listener: int  # the socket's descriptor
    upstream: Upstream
    overrides: dict[str, object]  # of the settings


def start(config: ProxyConfig, module: str = "supervisor") -> "subprocess.Popen[bytes]":
    """Detached, so that the Ctrl-C which interrupts a reply does not stop it."""
    return posix.start_detached(
        [sys.executable, "-P", "-m", f"recall_tui.live.run.{module}"],
        stdin=msgspec.json.encode(config),
        descriptors=[config.listener],
    )


def read_config() -> ProxyConfig:
    return msgspec.json.decode(sys.stdin.buffer.read(), type=ProxyConfig)


def finish(run: runs.HostRun) -> None:
    hosts.launcher(run.host).finish(runs.settings_file(run.id))
    run.remove()


def main() -> None:
    config = read_config()
    with posix.locked(runs.lock_file(config.run)):  # a second supervisor stands by here
        if run := runs.read(config.run):
            _supervise(config, run.process)
            finish(run)
        runs.lock_file(config.run).unlink(missing_ok=True)


def _supervise(config: ProxyConfig, host: ProcessId) -> None:
    proxy, started = start(config, "proxy_process"), time.monotonic()
    users, used = [host], started
    while (now := time.monotonic()) - used < GRACE_SECONDS:
        if proxy.poll() is not None and now - started > _RESTART_SECONDS:
            proxy, started = start(config, "proxy_process"), now
        if not any(user.exists() for user in users):
            users = _users_of(config.url, besides={os.getpid(), proxy.pid})
        if users or _is_answering(proxy.pid, config.url):
            used = time.monotonic()
        time.sleep(_POLL_SECONDS)
    proxy.terminate()
    proxy.wait()


def _users_of(url: str, besides: set[int]) -> list[ProcessId]:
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
