"""OpenCode's database has events that repeat each part, and long outputs are files beside it."""

from collections.abc import Iterator
from pathlib import Path

from recall_tui.core.content import Json
from recall_tui.core.json_values import objects_of
from recall_tui.hosts.folders import from_environment
from recall_tui.hosts.opencode.database import OpenCodeDatabase
from recall_tui.hosts.opencode.format import inert_part
from recall_tui.hosts.redaction import Redactor


class OpenCodeRedactor(Redactor):
    def without_reasoning(self, record: Json) -> Json:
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
            yield from (database, _state() / "prompt-history.jsonl")
            for pattern in ("tool-output/*", "log/*", f"storage/*/{session_id}.json"):
                yield from database.parent.glob(pattern)

    def folders(self) -> list[Path]:
        return [OpenCodeDatabase().path().parent, _state()]


def _state() -> Path:
    return from_environment("XDG_STATE_HOME", "~/.local/state") / "opencode"
