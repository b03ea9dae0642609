"""What each host is told for one run: where our proxy is, and how to start our tools.

common         what they share
claude, codex  these take a base URL
shimmed        pi, OpenCode and DSH, which load a shim
"""

from collections.abc import Callable

from recall_tui.errors import RecallError
from recall_tui.hosts import shim_launch
from recall_tui.hosts.claude import launch as claude
from recall_tui.hosts.codex import launch as codex
from recall_tui.hosts.launch import Launch, LaunchRequest

PREPARE: dict[str, Callable[[LaunchRequest], Launch]] = {
    "claude": claude.prepare,
    "codex": codex.prepare,
    "pi": shim_launch.prepare_pi,
    "opencode": shim_launch.prepare_opencode,
    "dsh": shim_launch.prepare_dsh,
}


def known(name: str) -> str:
    if name not in PREPARE:
        raise RecallError(
            f"{name!r} is no host that we know; choose one of {', '.join(PREPARE)}, "
            "or point another at `recall-tui proxy`"
        )
    return name
