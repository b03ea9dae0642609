"""Codex as a host."""

from pathlib import Path

from recall_tui.core.history import About
from recall_tui.hosts.codex.format import CodexFormat
from recall_tui.hosts.codex.writer import CodexWriter
from recall_tui.hosts.host import Host

_ID_LENGTH = 36


class Codex(Host):
    format = CodexFormat
    label = "Codex"
    writer = CodexWriter()

    def resume_command(self, path: Path, about: About) -> list[str]:
        # A fork can repeat its parent's header, so the file's name is the surer source of the id.
        named = path.name.startswith("rollout-") and len(path.stem) > _ID_LENGTH
        return ["codex", "resume", path.stem[-_ID_LENGTH:] if named else about.session_id]


HOST = Codex()
