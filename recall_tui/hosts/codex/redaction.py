"""Codex repeats reasoning in its events, and a session's text in its databases and its history."""

from collections.abc import Iterator
from pathlib import Path

from recall_tui.core.content import Json
from recall_tui.core.json_values import object_of, objects_of, text_of, without
from recall_tui.hosts import zstd
from recall_tui.hosts.codex import paths
from recall_tui.hosts.codex.format import DESTROYED, inert_event
from recall_tui.hosts.redaction import Redactor


class CodexRedactor(Redactor):
    _follows_reasoning = False

    def without_reasoning(self, record: Json) -> Json:
        payload, is_item = object_of(record.get("payload")), record.get("type") == "response_item"
        kinds = (text_of(one.get("type")) for one in (payload, object_of(payload.get("item"))))
        if any("reasoning" in kind.lower() for kind in kinds):
            self._follows_reasoning |= is_item
            return inert_event(record, {DESTROYED: 1} if is_item else {})
        if is_item and self._follows_reasoning:
            # By its id, the provider would look for the reasoning that led to this item.
            self._follows_reasoning = False
            return {**record, "payload": without(payload, "id")}
        return super().without_reasoning(record)

    def unreadable(self, record: Json) -> str:
        payload = object_of(record.get("payload"))
        items = (payload, *objects_of(payload.get("replacement_history")))
        sealed = any(item.get("encrypted_content") for item in items)
        return "an encrypted compaction" if sealed else ""

    def packed(self, lines: bytes) -> bytes:
        return zstd.compress(lines)

    def copies(self, path: Path, session_id: str) -> Iterator[Path]:
        for pattern in ("history.jsonl", "session_index.jsonl", "log/*.log", "*.sqlite"):
            yield from paths.home().glob(pattern)

    def folders(self) -> list[Path]:
        return [paths.home()]
