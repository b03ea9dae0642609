"""pi. A running one shows only the folder that it works in, since it overwrites its arguments."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from recall_tui.core.content import Json
from recall_tui.core.json_values import object_of
from recall_tui.hosts.config_files import layered
from recall_tui.hosts.folders import files_under
from recall_tui.hosts.host import Appearance, Host, SessionPath
from recall_tui.hosts.pi import paths
from recall_tui.hosts.redaction import Redactor
from recall_tui.store.settings import working_folder

if TYPE_CHECKING:
    from recall_tui.core.alerts import State
    from recall_tui.core.history import SessionInfo
    from recall_tui.core.models import Window
    from recall_tui.hosts.base import Format
    from recall_tui.hosts.hook_io import Fill
    from recall_tui.hosts.installer import Installer
    from recall_tui.hosts.launch import Launcher
    from recall_tui.hosts.writer import HostSummariser

_WARMING_SECONDS = 1800


class PiAppearance(Appearance, frozen=True):
    """pi lists a session under its first prompt, unless a record names it."""

    def title(self, text: str, header: Json, id: str) -> Json:
        """It stands beside the tree, so that no link has to change."""
        links: Json = {"id": id, "parentId": None} if "version" in header else {}
        return {"type": "session_info", **links, "timestamp": header.get("timestamp"), "name": text}


class PiRedactor(Redactor):
    """pi keeps a session in its one file."""

    def folders(self) -> list[Path]:
        return [paths.home()]


class Pi(Host):
    name = "pi"
    label = "pi"
    redactor = PiRedactor
    appearance = PiAppearance("/tree and /fork offer each block as one prompt.")
    title_marker = b'"session_info"'
    programs = ("pi", "pi-coding-agent")
    resumes_silently = True
    asks_permission = False

    @cached_property
    def format(self) -> "type[Format]":
        from recall_tui.hosts.pi.format import PiFormat

        return PiFormat

    @cached_property
    def launcher(self) -> "Launcher":
        from recall_tui.hosts.pi.extension import PiLauncher

        return PiLauncher()

    @cached_property
    def installer(self) -> "Installer":
        from recall_tui.hosts.pi.extension import PiInstaller

        return PiInstaller()

    @cached_property
    def writer(self) -> "HostSummariser":
        from recall_tui.hosts.pi.writer import PiSummariser

        return PiSummariser()

    def session_files(self, subagents: bool) -> Iterator[SessionPath]:
        roots = paths.session_folders(working_folder())
        files = {file.path: file.name for root in roots for file in files_under(root, 1, ".jsonl")}
        for path, name in files.items():  # one folder may lie within another
            yield SessionPath(name.removesuffix(".jsonl").rpartition("_")[2], path)

    def named_files(self, records: bytes) -> Iterator[Path]:
        import tempfile  # slow to load

        for name in re.findall(rb"/(pi-(?:bash|output)-[0-9a-f]{16}\.log)", records):
            yield Path(tempfile.gettempdir(), name.decode())

    def start_command(self, prompt: str, file: Path, arguments: Sequence[str]) -> list[str]:
        return ["pi", *arguments, f"@{file}", prompt]

    def resume_command(self, path: Path, about: "SessionInfo") -> list[str]:
        return ["pi", "--session", str(path)]

    def window(
        self, about: "SessionInfo", env: Mapping[str, str], shown: "Fill"
    ) -> "Window | None":
        from recall_tui.hosts.pi import window as window_rules

        return window_rules.window(about, shown)

    def compacts_at(self, about: "SessionInfo", env: Mapping[str, str], window: int) -> int | None:
        from recall_tui.hosts.pi import window as window_rules

        return window_rules.compacts_at(about, window)

    def state_after(self, record: Json) -> "State | None":
        message = object_of(record.get("message"))
        if message.get("role") == "assistant":
            return "working" if message.get("stopReason") == "toolUse" else "idle"
        return "working" if message.get("role") in ("user", "toolResult") else None

    def warms_for(self) -> float:
        chosen = layered([paths.home() / "settings.json"]).get("cacheWarming", "idle")
        return _WARMING_SECONDS if chosen == "idle" else 0

    def would_resume(self, path: Path, session_id: str) -> bool:
        usual = path.parent.parent.name == "sessions"
        placed = usual or path.parent in map(Path.resolve, paths.session_folders(working_folder()))
        return placed and path.stem.endswith(session_id)


HOST = Pi()
