"""The interface between the engine and a host's file.

A format sees one record at a time and does no I/O. Methods that edit return a new record and
leave the one they were given as it was.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from recall_tui.core.content import Entry, Json, Reference
from recall_tui.core.history import About


class Format(ABC):
    name: str
    # The field in which an edit that leaves no pointer names its blob; None if the host allows none.
    mark_field: str | None = "recall"
    # Top-level fields that the host changes on every record when it forks a session.
    session_fields: tuple[str, ...] = ()
    # Whether the host copies records into new files, where they may stand at other positions.
    forks = True

    def recognises(self, opening: Sequence[Json]) -> bool:
        return any(map(self.owns, opening))

    @abstractmethod
    def owns(self, record: Json) -> bool:
        """Whether this is a whole record of the host's, and not some object from inside one."""

    @abstractmethod
    def read(self, record: Json) -> Entry:
        """Never fails: whatever is unknown or malformed is bookkeeping."""

    @abstractmethod
    def replace(self, record: Json, part: int, stand_in: str | Json) -> Json:
        """Put text in the place of a part or, for an input, new arguments."""

    @abstractmethod
    def note(self, text: str, like: Json) -> Json:
        """A user's message with the links, time stamp and session fields of `like`."""

    def answer(self, call_id: str, tool: str, text: str, like: Json) -> Json | None:
        """A failed result for a call that has none."""
        return None

    def vacate(self, record: Json) -> Json | None:
        """What has to stand where a block removes this record, if anything."""
        return None

    def link(self, record: Json, id: str | None, parent: str | None) -> Json:
        """Set the record's place in the tree."""
        return record

    def fresh_id(self, digest: str) -> str:
        """An id of the host's shape, from 64 hex digits."""
        return digest[:16]

    def repoint(self, record: Json, moved: Mapping[Reference, Reference]) -> Json:
        """Update what the record's entry `refers` to."""
        return record

    def report_usage(self, record: Json, tokens: int) -> Json:
        """Make the usage record say that the call's input was `tokens`."""
        return record

    def resume_command(self, path: Path, about: About) -> list[str]:
        return []


def text_of(value: Any) -> str:
    return value if isinstance(value, str) else ""


def object_of(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def count_of(value: Any) -> int:
    return value if isinstance(value, int) and value > 0 else 0


def objects_of(value: Any) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
