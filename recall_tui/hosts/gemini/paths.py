"""Where Gemini CLI keeps its files."""

from pathlib import Path

from recall_tui.hosts.folders import from_environment


def home() -> Path:
    return from_environment("GEMINI_CLI_HOME", "~") / ".gemini"


def project_of(session: Path) -> Path | None:
    """The project's folder, above the `chats` that hold a session or its subagents' folder."""
    return next((folder.parent for folder in session.parents[:2] if folder.name == "chats"), None)
