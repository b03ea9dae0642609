"""Where Gemini CLI keeps its files."""

import sys
from pathlib import Path

from recall_tui.hosts.folders import from_environment


def home() -> Path:
    return from_environment("GEMINI_CLI_HOME", "~") / ".gemini"


def project_of(session: Path) -> Path | None:
    """The project's folder, above the `chats` that hold a session or its subagents' folder."""
    return next((folder.parent for folder in session.parents[:2] if folder.name == "chats"), None)


def settings_files(cwd: str) -> list[Path]:
    """The settings files, in rising order of precedence."""
    on_mac = sys.platform == "darwin"
    folder = Path("/Library/Application Support/GeminiCli" if on_mac else "/etc/gemini-cli")
    system = from_environment("GEMINI_CLI_SYSTEM_SETTINGS_PATH", folder / "settings.json")
    defaults = system.with_name("system-defaults.json")
    return [
        from_environment("GEMINI_CLI_SYSTEM_DEFAULTS_PATH", defaults),
        home() / "settings.json",
        *([Path(cwd, ".gemini", "settings.json")] if cwd else []),
        system,
    ]
