"""Where Claude Code keeps its files."""

from pathlib import Path

from recall_tui.hosts.folders import from_environment

_VARIABLE = "CLAUDE_CONFIG_DIR"


def home() -> Path:
    return from_environment(_VARIABLE, "~/.claude")


def state_file() -> Path:
    return from_environment(_VARIABLE, "~") / ".claude.json"
