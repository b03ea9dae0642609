"""From what a person calls a session to its path."""

from os import PathLike
from pathlib import Path

from recall_tui.transcript import containers
from recall_tui.transcript.discovery.listings import locate


def path_of(session: str | PathLike[str]) -> Path:
    """A file, or the id of a session in a database; failing those, an id's prefix or "latest"."""
    path = containers.locate(session)
    if path != Path(session).expanduser() or path.exists():
        return path
    return containers.locate(locate(str(session)))
