"""What each host is told for one run: where our proxy is, and how to start our tools.

common         what they share
claude, codex  these take a base URL
shimmed        pi, OpenCode and DSH, which load a shim
"""

from collections.abc import Callable

from recall_tui.agent.hosts import claude, codex, shimmed
from recall_tui.agent.hosts.common import Run, Start
from recall_tui.errors import RecallError

PREPARE: dict[str, Callable[[Run], Start]] = {
    "claude": claude.prepare,
    "codex": codex.prepare,
    "pi": shimmed.prepare_pi,
    "opencode": shimmed.prepare_opencode,
    "dsh": shimmed.prepare_dsh,
}


def known(name: str) -> str:
    if name not in PREPARE:
        raise RecallError(
            f"{name!r} is no host that we know; choose one of {', '.join(PREPARE)}, "
            "or point another at `recall-tui proxy`"
        )
    return name
