"""OpenCode, whose sessions are rows of one database."""

from collections.abc import Sequence
from pathlib import Path

from recall_tui.core.history import SessionInfo
from recall_tui.hosts.host import Appearance, Host
from recall_tui.hosts.opencode.database import OpenCodeDatabase
from recall_tui.hosts.opencode.format import OpenCodeFormat
from recall_tui.hosts.opencode.installer import OpenCodeInstaller
from recall_tui.hosts.opencode.launch import OpenCodeLauncher
from recall_tui.hosts.opencode.redaction import OpenCodeRedactor
from recall_tui.hosts.opencode.writer import OpenCodeWriter


class OpenCode(Host):
    format = OpenCodeFormat
    label = "OpenCode"
    redactor = OpenCodeRedactor
    database = OpenCodeDatabase()
    launcher = OpenCodeLauncher()
    installer = OpenCodeInstaller()
    appearance = Appearance("/timeline offers each block as one prompt.")
    writer = OpenCodeWriter()
    subagent_label = 'task_id|task id|sessionId(?=":"ses_)'
    programs = ("opencode", ".opencode")

    def start_command(self, prompt: str, file: Path, arguments: Sequence[str]) -> list[str]:
        if "run" in arguments[:1]:
            return ["opencode", "run", prompt, *arguments[1:], "--file", str(file)]
        return ["opencode", *arguments, "--prompt", prompt]

    def resume_command(self, path: Path, about: SessionInfo) -> list[str]:
        if self.would_resume(path, about.session_id):
            return ["opencode", "--session", about.session_id]
        return ["opencode", "import", str(path)]

    def would_resume(self, path: Path, session_id: str) -> bool:
        """Only our export of a session in the database, not a file that the user exported."""
        return path.parts[-2:] == (self.name, session_id)


HOST = OpenCode()
