"""Claude Code keeps spilled outputs in a folder beside the session, and prompts in its history."""

from collections.abc import Iterator
from pathlib import Path

from recall_tui.core.content import Json
from recall_tui.core.json_values import object_of
from recall_tui.hosts.claude import paths
from recall_tui.hosts.claude.format import DESTROYED, unsent_link
from recall_tui.hosts.redaction import Redactor


class ClaudeRedactor(Redactor):
    def without_reasoning(self, record: Json) -> Json:
        stripped = super().without_reasoning(record)
        message = object_of(stripped.get("message"))
        if stripped == record or record.get("type") != "assistant" or message.get("content"):
            return stripped
        return unsent_link(stripped, DESTROYED) | {"reply": message.get("id")}

    def copies(self, path: Path, session_id: str) -> Iterator[Path]:
        own = paths.folder_of(path)
        yield from own.glob("tool-results/**/*")
        yield from own.glob("subagents/**/*.meta.json")
        home = paths.home()
        yield home / "history.jsonl"
        yield from home.glob("paste-cache/*")
        yield from path.parent.glob("sessions-index.json")
        for folder in ("debug", "todos", "tasks"):
            yield from (file for file in home.glob(f"{folder}/**/*") if path.stem in str(file))

    def folders(self) -> list[Path]:
        return [paths.home(), paths.state_file()]
