"""The interface between the engine and a host's file.

A format sees one record at a time and does no I/O. Methods that edit return a new record and
leave the one they were given as it was. Each file gets an instance of its own, in which `relate`
may remember what it has seen.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import orjson

from recall_tui.core.content import Entry, Json, Reference
from recall_tui.core.history import About
from recall_tui.core.json_values import text_of
from recall_tui.hosts.jsonl import encode

_SHADOWED_MARK = re.compile(rb'\{("[^"]*"):"(\[RCL:r:[0-9a-f]{12}\])",\1:')


@dataclass(frozen=True, slots=True)
class Relation:
    """A record "repeats" an earlier one by mistake, or "follows" it: changes when that one does."""

    kind: Literal["repeats", "follows"]
    index: int
    most_tokens: int = 0  # from here on, the host sends only this much of the earlier one


class Format(ABC):
    name: str
    # The field in which an edit that leaves no pointer names its blob; None if the host has none.
    mark_field: str | None = "recall"
    # Top-level fields that the host changes on every record when it forks a session.
    session_fields: tuple[str, ...] = ()
    # Whether the host copies records into new files, where they may stand at other positions.
    forks = True
    # Whether records carry an id or a time, so that two equal ones cannot both be meant.
    stamped = True
    # Whether each record has a numbered place, so that a block has to take one that it hides.
    has_slots = False
    # Whether the host reads on past a line that is no record.
    skips_debris = True

    def recognises(self, opening: Sequence[Json]) -> bool:
        return any(map(self.owns, opening))

    @abstractmethod
    def owns(self, record: Json) -> bool:
        """Whether this is a whole record of the host's, and not some object from inside one."""

    @abstractmethod
    def read(self, record: Json) -> Entry:
        """Never fails: whatever is unknown or malformed is bookkeeping."""

    def relate(self, record: Json, entry: Entry, index: int) -> Relation | None:
        """Told each original record in turn. May complete its entry from the earlier ones."""
        return None

    def gaps(self) -> Sequence[int]:
        """The indexes of the records before which `relate` found others to be missing."""
        return ()

    def follow(self, record: Json, leader: Json) -> Json:
        """Make a record agree with what now stands for the one that it "follows"."""
        return record

    @abstractmethod
    def replace(self, record: Json, part: int, stand_in: str | Json) -> Json:
        """Put text in the place of a part or, for an input, new arguments."""

    @abstractmethod
    def note(self, text: str, like: Json) -> Json:
        """A user's message with the links, time stamp and session fields of `like`."""

    def inserted(self, text: str, after: Json) -> Json | None:
        """A user's message that takes no record's place; None if the host has no room for one."""
        return self.note(text, after)

    def extend(self, record: Json, text: str) -> Json | None:
        """Where none can be inserted: the record with more text, if it is a user's message."""
        return None

    def marked(self, record: Json, mark: str) -> bytes:
        """The bytes of an edited record, with the mark that names its blob."""
        if self.mark_field:
            return encode(record | {self.mark_field: mark})
        # A JSON parser keeps the last of two equal keys, so the host never sees the first.
        return orjson.dumps({next(iter(record)): mark})[:-1] + b"," + encode(record)[1:]

    def mark_in(self, record: Json, body: bytes) -> tuple[str, Json] | None:
        """The mark, if the record has one, and the record without it."""
        if self.mark_field is None:
            shadowed = _SHADOWED_MARK.match(body)
            return (shadowed[2].decode(), record) if shadowed else None
        rest = {name: value for name, value in record.items() if name != self.mark_field}
        return (mark, rest) if (mark := text_of(record.get(self.mark_field))) else None

    def answer(self, call_id: str, tool: str, text: str, like: Json) -> Json | None:
        """A failed result for a call that has none."""
        return None

    def vacate(self, record: Json) -> Json | None:
        """What has to stand where a block removes this record, if anything."""
        return None

    def keeps_offsets(self, first: Json) -> bool:
        """Whether the host addresses this file by byte offset, so that edits have to be padded."""
        return False

    def link(self, record: Json, id: str | None, parent: str | None) -> Json:
        """Set the record's place in the tree."""
        return record

    def forked(self, record: Json, first: Json, block: Json) -> Json:
        """A record from a block that began with `first`, fitted to the session that has it now."""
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
