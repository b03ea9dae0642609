"""DeepSeek Harness. Each session has a folder, with one log for each format version it has had."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from recall_tui.core.content import Json
from recall_tui.core.history import SessionInfo
from recall_tui.core.json_values import text_of
from recall_tui.hosts.dsh import paths
from recall_tui.hosts.dsh.format import DshFormat
from recall_tui.hosts.dsh.frames import Frames
from recall_tui.hosts.dsh.installer import DshInstaller
from recall_tui.hosts.dsh.launch import DshLauncher
from recall_tui.hosts.dsh.redaction import DshRedactor
from recall_tui.hosts.folders import entries
from recall_tui.hosts.host import Host, Lineage, SessionPath

_LOG = re.compile(r"session(?:\.v(\d+))?\.jsonl(?:\.zstd)?")


class Dsh(Host):
    format = DshFormat
    label = "DSH"
    redactor = DshRedactor
    container = Frames()
    launcher = DshLauncher()
    installer = DshInstaller()
    id_prefix = "session-"
    title_marker = b'"session/title"'
    subagent_label = "started subagent"
    programs = ("dsh",)

    def session_files(self, subagents: bool) -> Iterator[SessionPath]:
        for project in entries(paths.home() / "sessions"):
            for session in entries(project.path):
                names = ((_LOG.fullmatch(log.name), log.path) for log in entries(session.path))
                logs = sorted((int(match[1] or 0), path) for match, path in names if match)
                for log in logs:
                    yield SessionPath(session.name, log[1], superseded=log != logs[-1])

    def lineage(self, first: Json) -> Lineage:
        return Lineage(first.get("origin") == "subagent", text_of(first.get("parentSession")))

    def subagent_files(self, path: Path, session_id: str) -> Mapping[str, Path]:
        """They lie among the other sessions, and only their headers tell them apart."""
        return {one.id: Path(one.path) for one in self.session_files(True) if not one.superseded}

    def resume_command(self, path: Path, about: SessionInfo) -> list[str]:
        return ["dsh", "web"]  # its page lists the sessions; no flag names one


HOST = Dsh()
