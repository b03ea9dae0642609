"""OpenCode, whose sessions are rows of one database."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from recall_tui.core.content import Json
from recall_tui.core.json_values import nested, object_of, objects_of, text_of
from recall_tui.hosts.folders import from_environment
from recall_tui.hosts.host import Appearance, Host
from recall_tui.hosts.opencode.database import OpenCodeDatabase, stores
from recall_tui.hosts.redaction import Redactor

if TYPE_CHECKING:
    from recall_tui.core.alerts import State
    from recall_tui.core.history import SessionInfo
    from recall_tui.core.models import Window
    from recall_tui.hosts.base import Format
    from recall_tui.hosts.hook_io import Fill
    from recall_tui.hosts.installer import Installer
    from recall_tui.hosts.launch import Launcher
    from recall_tui.hosts.writer import HostSummariser

_REFUSED = ("use this specific tool call.", "dismissed this question")


class OpenCodeRedactor(Redactor):
    """The database has events that repeat each part, and long outputs are files beside it."""

    def without_reasoning(self, record: Json) -> Json:
        from recall_tui.hosts.opencode.format import inert_part

        if "parts" not in record:
            return record
        parts = [
            inert_part(p) if p.get("type") == "reasoning" else p
            for p in objects_of(record["parts"])
        ]
        return super().without_reasoning({**record, "parts": parts})

    def copies(self, path: Path, session_id: str) -> Iterator[Path]:
        database = OpenCodeDatabase().path()
        if path.parts[-2:] == ("opencode", session_id):  # our export, and not one of the user's
            yield from (*stores(), _state() / "prompt-history.jsonl")
            for pattern in ("tool-output/*", "log/*", f"storage/*/{session_id}.json"):
                yield from database.parent.glob(pattern)

    def folders(self) -> list[Path]:
        return [OpenCodeDatabase().path().parent, _state()]


def _state() -> Path:
    return from_environment("XDG_STATE_HOME", "~/.local/state") / "opencode"


class OpenCode(Host):
    name = "opencode"
    label = "OpenCode"
    redactor = OpenCodeRedactor
    database = OpenCodeDatabase()
    appearance = Appearance("/timeline offers each block as one prompt.")
    subagent_label = 'task_id|task id|sessionId(?=":"ses_)'
    programs = ("opencode", ".opencode")

    @cached_property
    def format(self) -> "type[Format]":
        from recall_tui.hosts.opencode.format import OpenCodeFormat

        return OpenCodeFormat

    @cached_property
    def launcher(self) -> "Launcher":
        from recall_tui.hosts.opencode.plugins import OpenCodeLauncher

        return OpenCodeLauncher()

    @cached_property
    def installer(self) -> "Installer":
        from recall_tui.hosts.opencode.plugins import OpenCodeInstaller

        return OpenCodeInstaller()

    @cached_property
    def writer(self) -> "HostSummariser":
        from recall_tui.hosts.opencode.writer import OpenCodeSummariser

        return OpenCodeSummariser()

    def named_files(self, records: bytes) -> Iterator[Path]:
        for name in re.findall(rb"/(tool-output/tool_\w+)", records):
            yield self.database.path().parent / name.decode()

    def start_command(self, prompt: str, file: Path, arguments: Sequence[str]) -> list[str]:
        if "run" in arguments[:1]:
            return ["opencode", "run", prompt, *arguments[1:], "--file", str(file)]
        return ["opencode", *arguments, "--prompt", prompt]

    def resume_command(self, path: Path, about: "SessionInfo") -> list[str]:
        if self.would_resume(path, about.session_id):
            return ["opencode", "--session", about.session_id]
        return ["opencode", "import", str(path)]

    def window(
        self, about: "SessionInfo", env: Mapping[str, str], shown: "Fill"
    ) -> "Window | None":
        from recall_tui.hosts.opencode import window as window_rules

        return window_rules.window(about, env, shown)

    def compacts_at(self, about: "SessionInfo", env: Mapping[str, str], window: int) -> int | None:
        from recall_tui.hosts.opencode import window as window_rules

        return window_rules.compacts_at(about, env, window)

    def state_after(self, record: Json) -> "State | None":
        info = object_of(record.get("info"))
        if info.get("role") != "assistant":
            return "working" if info.get("role") == "user" else None
        is_last = nested(info, "time", "completed") and info.get("finish") != "tool-calls"
        # A refusal ends the turn too, unless the person says what to do instead.
        errors = (
            text_of(nested(part, "state", "error")) for part in objects_of(record.get("parts"))
        )
        refused = any(error.endswith(_REFUSED) for error in errors)
        return "idle" if is_last or refused or info.get("error") else "working"

    def would_resume(self, path: Path, session_id: str) -> bool:
        """Only our export of a session in the database, not a file that the user exported."""
        return path.parts[-2:] == (self.name, session_id)


HOST = OpenCode()
