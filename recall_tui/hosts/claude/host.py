"""Claude Code as a host."""

from pathlib import Path

from recall_tui.core.history import About
from recall_tui.hosts.claude.format import ClaudeFormat
from recall_tui.hosts.claude.writer import ClaudeWriter
from recall_tui.hosts.host import Host


class Claude(Host):
    format = ClaudeFormat
    label = "Claude Code"
    writer = ClaudeWriter()

    def resume_command(self, path: Path, about: About) -> list[str]:
        return [
            "claude",
            "--resume",
            about.session_id if path.stem == about.session_id else str(path),
        ]


HOST = Claude()
