"""Gemini CLI's log has every earlier state of a message, so it is edited line by line."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from recall_tui.core.content import Json
from recall_tui.hosts.gemini import paths
from recall_tui.hosts.gemini.log import with_updates
from recall_tui.hosts.redaction import Redactor


class GeminiRedactor(Redactor):
    def without_reasoning(self, record: Json) -> Json:
        return super().without_reasoning(_without_thoughts(record))

    def log(self, records: bytes, stored: bytes) -> bytes:
        return with_updates(records, stored)

    def copies(self, path: Path, session_id: str) -> Iterator[Path]:
        if project := paths.project_of(path):
            yield from (project / name for name in ("logs.json", "shell_history"))
            yield from project.glob("tool-outputs/**/*")

    def folders(self) -> list[Path]:
        return [paths.home()]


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
