"""Where Claude Code keeps its files."""

from pathlib import Path

from recall_tui.hosts.folders import from_environment

_VARIABLE = "CLAUDE_CONFIG_DIR"


def home() -> Path:
    return from_environment(_VARIABLE, "~/.claude")


def state_file() -> Path:
    return from_environment(_VARIABLE, "~") / ".claude.json"


def settings_file() -> Path:
    return home() / "settings.json"


def folder_of(session: Path) -> Path:
    """Where a session's other files are. A subagent shares that of the session that started it."""
    return session.parent.parent if session.parent.name == "subagents" else session.with_suffix("")
