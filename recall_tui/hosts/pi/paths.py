"""Where pi keeps its files."""

from pathlib import Path

from recall_tui.hosts.folders import from_environment


def home() -> Path:
    return from_environment("PI_CODING_AGENT_DIR", "~/.pi/agent")


def chosen_session_folder() -> Path:
    """The one folder in which pi has been told to keep every session, or else their usual root."""
    return from_environment("PI_CODING_AGENT_SESSION_DIR", home() / "sessions")
