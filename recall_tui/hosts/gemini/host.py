"""Gemini CLI. Each project has a folder with its `chats`, and a file that names the project."""

import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from recall_tui.core.content import Json
from recall_tui.core.errors import RecallError
from recall_tui.core.json_values import nested, object_of, text_of
from recall_tui.hosts.config_files import layered
from recall_tui.hosts.folders import entries, files_under, from_environment
from recall_tui.hosts.host import Host, Lineage, Retention, SessionPath
from recall_tui.hosts.redaction import Redactor
from recall_tui.store import archive
from recall_tui.store.settings.jsonc import read_file

if TYPE_CHECKING:
    from recall_tui.core.history import SessionInfo
    from recall_tui.core.models import Window
    from recall_tui.hosts.base import Format
    from recall_tui.hosts.hook_io import Fill
    from recall_tui.hosts.storage import Container

_SESSION_ID = re.compile(rb'"sessionId"\s*:\s*"([\w-]+)"')
_WINDOW, _COMPACTING_SHARE = 1_048_576, 0.5
_ID_WITHIN = 1024
_HOURS = {"h": 1, "d": 24, "w": 7 * 24, "m": 30 * 24}


class GeminiRedactor(Redactor):
    """Gemini CLI's log has every earlier state of a message, so it is edited line by line."""

    def without_reasoning(self, record: Json) -> Json:
        return super().without_reasoning(_without_thoughts(record))

    def log(self, records: bytes, stored: bytes) -> bytes:
        from recall_tui.hosts.gemini.log import with_updates

        return with_updates(records, stored)

    def copies(self, path: Path, session_id: str) -> Iterator[Path]:
        if project := _project_of(path):
            yield from (project / name for name in ("logs.json", "shell_history"))
            yield from project.glob("tool-outputs/**/*")

    def folders(self) -> list[Path]:
        return [_home()]


def _without_thoughts(record: Any) -> Any:
    """A record is a message, or sets a list of them."""
    if isinstance(record, list):
        return list(map(_without_thoughts, record))
    if not isinstance(record, dict):
        return record
    inner = {
        name: _without_thoughts(record[name]) for name in ("$set", "messages") if name in record
    }
    return record | inner | ({"thoughts": []} if record.get("thoughts") else {})


class Gemini(Host):
    name = "gemini"
    label = "Gemini CLI"
    redactor = GeminiRedactor
    title_marker = b'"summary"'
    subagent_label = "agentId"
    programs = ("gemini", "gemini-cli")

    @cached_property
    def format(self) -> "type[Format]":
        from recall_tui.hosts.gemini.format import GeminiFormat

        return GeminiFormat

    @cached_property
    def container(self) -> "Container":
        from recall_tui.hosts.gemini.log import UpdateLog

        return UpdateLog()

    def session_files(self, subagents: bool) -> Iterator[SessionPath]:
        for project in entries(_home() / "tmp"):
            chats = Path(project.path, "chats")
            files = {file.path for file in files_under(chats, int(subagents), ".json", ".jsonl")}
            for path in sorted(files):
                if id := _session_id(path):  # a file's name has only the start of it
                    # On resuming a `.json` session, the host carries it on in a `.jsonl` one.
                    yield SessionPath(id, path, Path(path).parent != chats, f"{path}l" in files)

    def about(self, path: str) -> "SessionInfo":
        from recall_tui.core.history import SessionInfo  # slow to load

        about = SessionInfo(session_id=_session_id(path))
        if project := _project_of(Path(path).resolve()):
            with suppress(OSError, RecallError), archive.opened(project / ".project_root") as file:
                about.cwd = file.read().decode(errors="replace").strip()
        return about

    def lineage(self, first: Json) -> Lineage:
        return Lineage(subagent=first.get("kind") == "subagent")

    def subagent_files(self, path: Path, session_id: str) -> Mapping[str, Path]:
        folders = (folder for folder in entries(path.parent) if folder.name == session_id)
        files = (Path(file) for folder in folders for file in files_under(folder.path, 0, ".jsonl"))
        return {file.stem: file for file in files}

    def side_files(self, path: Path, session_id: str) -> Iterator[Path]:
        if (project := _project_of(path)) and re.fullmatch(r"[\w-]+", session_id):
            yield project / ".project_root"
            yield from project.glob(f"tool-outputs/session-{session_id}/**/*")
            yield from project.glob(f"{session_id}/**/*")  # its plans and tasks

    def window(
        self, about: "SessionInfo", env: Mapping[str, str], shown: "Fill"
    ) -> "Window | None":
        from recall_tui.core.models import Window

        return Window(_WINDOW) if about.model.startswith("gemini-") else None

    def compacts_at(self, about: "SessionInfo", env: Mapping[str, str], window: int) -> int | None:
        share = nested(layered(_settings_files(about.cwd)), "model", "compressionThreshold")
        is_valid = isinstance(share, int | float) and 0 < share <= 1
        return int(window * (share if is_valid else _COMPACTING_SHARE))

    def retention(self, cwd: str) -> Retention:
        """With a period that it cannot read, or one under the least, it deletes nothing."""
        chosen: Json = {"enabled": True, "maxAge": "30d", "minRetention": "1d"}
        for file in _settings_files(cwd):
            with suppress(RecallError):
                chosen |= object_of(
                    object_of(read_file(file).get("general")).get("sessionRetention")
                )
        seconds, most = _seconds(chosen["maxAge"]), chosen.get("maxCount")
        if not chosen["enabled"] or seconds < max(1, _seconds(chosen["minRetention"])):
            return Retention()
        return Retention(seconds, most if isinstance(most, int) and most > 0 else None)

    def start_command(self, prompt: str, file: Path, arguments: Sequence[str]) -> list[str]:
        folder = f"--include-directories={file.parent}"
        return ["gemini", *arguments, folder, "--prompt-interactive", prompt]

    def resume_command(self, path: Path, about: "SessionInfo") -> list[str]:
        return ["gemini", "--resume", about.session_id] if about.session_id else []

    def would_resume(self, path: Path, session_id: str) -> bool:
        return path.parent.name == "chats"


def _home() -> Path:
    return from_environment("GEMINI_CLI_HOME", "~") / ".gemini"


def _project_of(session: Path) -> Path | None:
    """The project's folder, above the `chats` that hold a session or its subagents' folder."""
    return next((folder.parent for folder in session.parents[:2] if folder.name == "chats"), None)


def _settings_files(cwd: str) -> list[Path]:
    """The settings files, in rising order of precedence."""
    on_mac = sys.platform == "darwin"
    folder = Path("/Library/Application Support/GeminiCli" if on_mac else "/etc/gemini-cli")
    system = from_environment("GEMINI_CLI_SYSTEM_SETTINGS_PATH", folder / "settings.json")
    defaults = system.with_name("system-defaults.json")
    return [
        from_environment("GEMINI_CLI_SYSTEM_DEFAULTS_PATH", defaults),
        _home() / "settings.json",
        *([Path(cwd, ".gemini", "settings.json")] if cwd else []),
        system,
    ]


def _seconds(period: object) -> int:
    found = re.fullmatch(r"(\d{1,9})([hdwm])", text_of(period))
    return int(found[1]) * _HOURS[found[2]] * 3600 if found else 0


def _session_id(path: str) -> str:
    with suppress(OSError, RecallError), open(path, "rb") as file:
        if found := _SESSION_ID.search(archive.start_of(file, _ID_WITHIN)):
            return found[1].decode()
    return ""


HOST = Gemini()
