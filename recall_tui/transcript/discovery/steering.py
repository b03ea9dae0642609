"""What can reach the agent that runs on a session. It is cheap enough to ask of a whole list."""

from pathlib import Path

from recall_tui import hosts
from recall_tui.core.errors import RecallError
from recall_tui.core.reports import SteeringKind
from recall_tui.store.live_state import LiveState


def steering_of(path: Path | None, host: str, live: bool) -> SteeringKind:
    """`live` says that the host runs on the session. The session's own file is not read."""
    if path and (presence := LiveState(path).presence()):
        return "none" if presence.notice and presence.notice.failed else "full"
    return "append" if live and _appends(host) else "none"


def _appends(host: str) -> bool:
    try:
        return bool((installer := hosts.named(host).installer) and installer.appends())
    except (RecallError, OSError):  # the host cannot read its settings either
        return False
