"""Where DSH keeps its files."""

from pathlib import Path

from recall_tui.hosts.folders import from_environment


def home() -> Path:
    return from_environment("DSH_HOME", "~/.dsh")
