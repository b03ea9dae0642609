"""`run`: start the host with our extension or, where none can hide, with a proxy beside it.

We stay as its parent, since its file may need our attention before anything else resumes it.
Signals are passed on, and the exit status is the host's.
"""

import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path

import psutil

from recall_tui import hosts
from recall_tui.core.errors import RecallError
from recall_tui.hosts.launch import RUN_OPTIONS, TOOLS_VARIABLES, LaunchRequest, extension_options
from recall_tui.hosts.providers.network import LOOPBACK, loopback_exemption
from recall_tui.hosts.writer import undo_note
from recall_tui.live.run import supervisor
from recall_tui.store import atomic, extensions, posix, runs
from recall_tui.store.home import Home
from recall_tui.store.live_state import ProcessId
from recall_tui.store.runs import HostRun
from recall_tui.store.settings import Mode, working_folder

_RESTART_SECONDS = 0.5
_START_SECONDS = 60  # by when a run's supervisor, if it has one, holds its lock
_SIDE_BY_SIDE_COLUMNS = 160
# A pane gets the environment of tmux's server, not ours. None of these holds a key.
_PASSED_ON = (*TOOLS_VARIABLES, "HOME", "PATH", "NO_COLOR")


def listen(port: int = 0) -> tuple[socket.socket, str]:
    """A socket and its URL. Requests wait in it until a proxy is ready for them."""
    with atomic.explained(f"listen on port {port}", "choose another with --port"):
        listener = socket.create_server((LOOPBACK, port))
    return listener, f"http://{LOOPBACK}:{listener.getsockname()[1]}"


def run(
    command: Sequence[str], upstream: str | None, mode: Mode, overrides: Mapping[str, object],
    with_tui: bool = False,
) -> tuple[int, HostRun]:  # fmt: skip
    """Gives the host's exit status, and what the run has steered."""
    name, arguments = Path(command[0]).name, list(command[1:])
    launcher = hosts.launcher(name)
    if (program := shutil.which(command[0])) is None:
        raise RecallError(f"`{command[0]}` is not on the PATH; install it, or give its path")
    if upstream and not launcher.takes_base_url:
        raise RecallError(f"{name} sends its requests itself; leave --upstream out")
    if with_tui:
        _check_tmux()
    _tidy_up()
    record = HostRun(
        secrets.token_hex(6), name, str(working_folder()), mode, ProcessId.of(os.getpid())
    )
    listener, url = listen() if upstream or launcher.needs_proxy(program, arguments) else (None, "")
    # An installed extension stands back for this one, or for the proxy.
    options = {**extension_options(), "host": name, "run": record.id, "mode": mode}
    variables = {runs.VARIABLE: record.id, RUN_OPTIONS: json.dumps(options)}
    settings_file = runs.settings_file(record.id)
    start = launcher.prepare(
        LaunchRequest(program, arguments, url, upstream, variables, settings_file)
    )
    proxy = None
    if listener and start.upstream:
        proxy = supervisor.ProxyConfig(
            record.id, url, listener.fileno(), start.upstream, dict(overrides)
        )
    for warning in start.warnings:
        print(f"recall-tui: {warning}", file=sys.stderr)
    record.save()
    if with_tui:
        _open_tui(record.id)
    changes, words = start.env | variables, [command[0], *start.arguments]
    exemption = loopback_exemption(os.environ) if proxy else {}
    env = {**os.environ, **exemption, **changes, **undo_note(changes)}
    ended = threading.Event()

    def started(pid: int) -> None:
        replace(record, process=ProcessId.of(pid)).save()
        if proxy:
            threading.Thread(target=_keep_supervised, args=(proxy, ended), daemon=True).start()

    with (
        listener or nullcontext(),
        atomic.explained(f"start {program}", "check that it runs by itself"),
    ):
        status = posix.run_in_foreground(program, words, env, started)
        ended.set()
    record = runs.read(record.id) or record
    if not proxy:
        supervisor.finish(record)
    return status, record


def is_attended(command: Sequence[str]) -> bool:
    """Whether a person is there to be asked when the host ends."""
    launcher = hosts.launcher(Path(command[0]).name)
    return sys.stdin.isatty() and sys.stdout.isatty() and launcher.is_interactive(list(command[1:]))


def _keep_supervised(config: supervisor.ProxyConfig, ended: threading.Event) -> None:
    """For when the supervisor and the proxy are killed together."""
    with suppress(OSError):  # the host has ended at once, and the socket is closed
        while supervisor.start(config).wait() and not ended.wait(_RESTART_SECONDS):
            pass


def _tidy_up() -> None:
    """Finish the runs that no process is left to finish, after a kill or a reboot."""
    with atomic.explained("prepare the run", "check RECALL_HOME"):
        Home.locate().prepare(runs.folder())
        extensions.prepare()
        for run in runs.every():
            is_over = not (run.process.exists() or runs.lock_file(run.id).exists())
            is_old = time.time() - run.process.started > _START_SECONDS
            if (is_over and is_old) or 0 < run.process.started < psutil.boot_time():
                supervisor.finish(run)


def _check_tmux() -> None:
    if not os.environ.get("TMUX_PANE"):
        raise RecallError(
            "--tui opens a pane of tmux, and this is no tmux session",
            "start tmux first, or run `recall-tui latest` in another terminal",
        )


def _open_tui(run: str) -> None:
    """In a pane to the right where both get 80 columns, or else below. The host keeps the focus."""
    pane = ("-t", os.environ["TMUX_PANE"])
    wide = int(_tmux("display-message", "-p", *pane, "#{pane_width}")) > _SIDE_BY_SIDE_COLUMNS
    passed = (f"-e{name}={os.environ[name]}" for name in _PASSED_ON if name in os.environ)
    command = (sys.executable, "-P", "-m", "recall_tui", "open", "--run", run)
    _tmux("split-window", "-d", "-h" if wide else "-v", *pane, *passed, "--", *command)


def _tmux(*words: str) -> str:
    try:
        return subprocess.run(["tmux", *words], capture_output=True, text=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError) as error:
        cause = getattr(error, "stderr", "").strip() or error
        raise RecallError(f"tmux opened no pane: {cause}", "leave --tui out") from None
