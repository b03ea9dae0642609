"""The TUI in a pane beside the host."""

import os
import subprocess
import sys

from recall_tui.core.errors import RecallError
from recall_tui.hosts.launch import TOOLS_VARIABLES

_SIDE_BY_SIDE_COLUMNS = 160
# A pane gets the environment of tmux's server, not ours. None of these holds a key.
_PASSED_ON = (*TOOLS_VARIABLES, "HOME", "PATH", "NO_COLOR")


def check() -> None:
    if not os.environ.get("TMUX_PANE"):
        raise RecallError(
            "--tui opens a pane of tmux, and this is no tmux session",
            "start tmux first, or run `recall-tui latest` in another terminal",
        )


def open_tui(run: str) -> None:
    """To the right where both get 80 columns, and else below. The host keeps the focus."""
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
