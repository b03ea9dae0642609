"""Walking the folders in which hosts keep their sessions."""

import os
from collections.abc import Iterator
from pathlib import Path

# The variables that change where a host with an extension keeps its sessions.
VARIABLES = ("CLAUDE_CONFIG_DIR", "PI_CODING_AGENT_DIR", "OPENCODE_DB", "DSH_HOME")


def from_environment(variable: str, default: str | Path) -> Path:
    return Path(os.environ.get(variable) or default).expanduser().absolute()


def entries(folder: Path | str) -> list[os.DirEntry[str]]:
    """Empty if the folder is missing or unreadable."""
    try:
        with os.scandir(folder) as found:
            return list(found)
    except OSError:
        return []


def files_under(folder: Path | str, depth: int, *suffixes: str) -> Iterator[os.DirEntry[str]]:
    """The files with these suffixes, at most `depth` folders down."""
    for entry in entries(folder):
        if entry.name.endswith(suffixes):
            if entry.is_file():
                yield entry
        elif depth:
            yield from files_under(entry.path, depth - 1, *suffixes)
