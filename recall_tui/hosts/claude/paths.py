"""Where Claude Code keeps its files, and the outputs that are too large to send."""

import re
import sys
from pathlib import Path

from recall_tui.hosts.folders import from_environment

_FOLDER = "tool-results"
_NOTICE_CHARS = 1000  # the notice opens the output, before a preview
_NOTICE = re.compile(rf"saved to[^\n]*?[/\\]{_FOLDER}[/\\](\w[\w.-]{{0,200}}\w)", re.ASCII)

_VARIABLE = "CLAUDE_CONFIG_DIR"


def home() -> Path:
    return from_environment(_VARIABLE, "~/.claude")


def state_file() -> Path:
    return from_environment(_VARIABLE, "~") / ".claude.json"


def settings_file() -> Path:
    return home() / "settings.json"


def settings_files(cwd: str, home: Path) -> list[Path]:
    """The settings files, in rising order of precedence."""
    own = [Path(cwd, ".claude", f"settings{kind}.json") for kind in ("", ".local") if cwd]
    return [home / "settings.json", *own, managed_folder() / "managed-settings.json"]


def managed_folder() -> Path:
    """Where an administrator puts the settings that outrank all others."""
    on_mac = sys.platform == "darwin"
    return Path("/Library/Application Support/ClaudeCode" if on_mac else "/etc/claude-code")


def has_managed_servers() -> bool:
    """Claude Code then refuses to start with any option that chooses MCP servers."""
    return (managed_folder() / "managed-mcp.json").exists()


def folder_of(session: Path) -> Path:
    """Where a session's other files are. A subagent shares that of the session that started it."""
    return session.parent.parent if session.parent.name == "subagents" else session.with_suffix("")


def spill_file(session: Path, output: str) -> Path | None:
    """The output's text is untrusted, so it gives only a name, within the session's own folder."""
    notice = _NOTICE.search(output, 0, _NOTICE_CHARS)
    if notice is None:
        return None
    file = folder_of(session.resolve()) / _FOLDER / notice[1]
    return file if file.is_file() and file.resolve() == file else None
