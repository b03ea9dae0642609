"""`Host`: all that is known of one agent. Each has a subclass in `hosts/<name>/host.py`."""

from pathlib import Path

from recall_tui.core.history import About
from recall_tui.hosts.base import Format
from recall_tui.hosts.writer import HostWriter


class Host:
    format: type[Format]
    label: str  # as people call it
    writer: HostWriter | None = None  # if it can be made to write summaries and nothing else

    @property
    def name(self) -> str:
        return self.format.name

    def resume_command(self, path: Path, about: About) -> list[str]:
        """Empty if no command resumes the session."""
        return []
