"""OpenCode as a host."""

from pathlib import Path

from recall_tui.core.history import About
from recall_tui.hosts.host import Host
from recall_tui.hosts.opencode.format import EXPORTS, OpenCodeFormat
from recall_tui.hosts.opencode.writer import OpenCodeWriter


class OpenCode(Host):
    format = OpenCodeFormat
    label = "OpenCode"
    writer = OpenCodeWriter()

    def resume_command(self, path: Path, about: About) -> list[str]:
        if path.parts[-3:] == ("cache", EXPORTS, about.session_id):
            return ["opencode", "--session", about.session_id]
        return ["opencode", "import", str(path)]


HOST = OpenCode()
