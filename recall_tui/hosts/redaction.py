"""`Redactor`: where a host keeps copies of a session's text, and how its reasoning is destroyed.

Unlike hiding, this keeps no original. A message that was only reasoning stays as an empty one, so
that no message's number moves.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from recall_tui.core.content import Json

REMOVAL_NOTICE = "(reasoning removed)"  # for providers that refuse an empty message

_REASONING = ("thinking", "redacted_thinking", "reasoning")
_TOOL_DATA = ("input", "arguments", "args", "toolUseResult", "details", "state", "response")
_SIGNATURES = ("thoughtSignature", "thought_signature")
_NO_SIGNATURE = "skip_thought_signature_validator"  # Gemini's word for a call that has none


class Redactor:
    """One instance serves one pass through a file, in order."""

    def without_reasoning(self, record: Json) -> Json:
        """The record with no reasoning, readable or not, in itself or in what it repeats."""
        stripped: Json = strip_reasoning(record)
        return stripped

    def unreadable(self, record: Json) -> str:
        """What the record holds that has to stay, although we cannot see into it."""
        return ""

    def streamed(self, record: Json) -> list[str]:
        """The pieces of a reply as they arrived, which may cut a secret in two."""
        return []

    def restreamed(self, record: Json, pieces: Sequence[str]) -> Json:
        """The record with these in the place of its `streamed` pieces."""
        return record

    def log(self, records: bytes, stored: bytes) -> bytes:
        """For a file in a container: the lines that the host stores for these records."""
        return records

    def packed(self, lines: bytes) -> bytes:
        """A container with these lines, and nothing of the old one."""
        return lines

    def copies(self, path: Path, session_id: str) -> Iterable[Path]:
        """The host's other files and databases that may repeat the session. They are cleaned."""
        return ()

    def folders(self) -> Iterable[Path]:
        """Where the host keeps all else. A secret found there is named, and left alone."""
        return ()


def strip_reasoning(value: Any) -> Any:
    if isinstance(value, list):
        return [strip_reasoning(item) for item in value if not _is_reasoning(item)]
    if not isinstance(value, dict):
        return value
    return {name: _field(name, inner) for name, inner in value.items()}


def _field(name: str, value: Any) -> Any:
    if name in _SIGNATURES and isinstance(value, str):
        return _NO_SIGNATURE
    return value if name in _TOOL_DATA else strip_reasoning(value)


def _is_reasoning(item: object) -> bool:
    return isinstance(item, dict) and (
        item.get("type") in _REASONING or item.get("thought") is True
    )
