"""`run`: start the proxy beside us, and then become the host.

So the terminal, the signals and the exit status are the host's own, with nothing to pass on.
"""

import os
import secrets
import shutil
import socket
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NoReturn
from urllib.parse import urlsplit

import orjson

from recall_tui import hosts, posix
from recall_tui.errors import RecallError
from recall_tui.hosts.launch import LaunchRequest
from recall_tui.hosts.writer import undo_note
from recall_tui.store import atomic

LOOPBACK = "127.0.0.1"


def listen(port: int = 0) -> tuple[socket.socket, str]:
    """A socket and its URL. Requests wait in it until a proxy is ready for them."""
    with atomic.explained(f"listen on port {port}", "choose another with --port"):
        listener = socket.create_server((LOOPBACK, port))
    return listener, f"http://{LOOPBACK}:{listener.getsockname()[1]}"


def check_upstream(url: str) -> str:
    """The URL is never quoted, for it may hold a key."""
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise RecallError(
            "the upstream is no http or https URL; give one such as https://api.anthropic.com"
        )
    if "@" in parts.netloc:
        raise RecallError("the upstream's URL holds a password; let the host send it in a header")
    return url


def run(command: Sequence[str], upstream: str | None, overrides: Mapping[str, object]) -> NoReturn:
    name, arguments = Path(command[0]).name, list(command[1:])
    launcher = hosts.launcher(name)
    if (program := shutil.which(command[0])) is None:
        raise RecallError(f"`{command[0]}` is not on the PATH; install it, or give its path")
    listener, url = listen()
    hook = secrets.token_urlsafe(16)
    start = launcher.prepare(LaunchRequest(program, arguments, url, f"{url}/{hook}", upstream))
    if start.upstream:
        check_upstream(start.upstream)
    elif upstream:
        raise RecallError(f"{name} sends its requests itself; leave --upstream out")
    _start_proxy(listener, {"upstream": start.upstream, "hook": hook, "overrides": overrides})
    env = {**os.environ, **_proxy_exemption(), **start.env, **undo_note(start.env)}
    posix.replace_process(program, [command[0], *start.arguments], env)


def _start_proxy(listener: socket.socket, options: Mapping[str, object]) -> None:
    """Detached, so that the Ctrl-C which interrupts a reply does not stop it."""
    with listener:
        posix.start_detached(
            [sys.executable, "-P", "-m", "recall_tui.live.proxy_process"],
            stdin=orjson.dumps({**options, "listener": listener.fileno(), "host": os.getpid()}),
            descriptors=[listener.fileno()],
        )


def _proxy_exemption() -> dict[str, str]:
    """Variables that keep requests to our loopback away from a company's web proxy."""
    if not any(name.lower() in ("http_proxy", "https_proxy", "all_proxy") for name in os.environ):
        return {}
    exempt = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    listed = exempt if exempt == "*" else ",".join(filter(None, (exempt, LOOPBACK)))
    return {"no_proxy": listed, "NO_PROXY": listed}
