"""Where an edited record names the blob of its original, when the edit leaves no pointer."""

import re
from typing import Protocol

import orjson

from recall_tui.core.content import Json
from recall_tui.core.json_values import text_of, without
from recall_tui.hosts.jsonl import encode

_FIELD = "recall"
_SHADOWED = re.compile(rb'\{("[^"]*"):"(\[RCL:r:[0-9a-f]{12}\])",\1:')


class Marks(Protocol):
    def add(self, record: Json, mark: str) -> bytes:
        """The bytes of the record with the mark in it."""

    def find(self, record: Json, body: bytes) -> tuple[str, Json] | None:
        """The mark, if the record has one, and the record without it."""


class FieldMarks:
    """A field of our own, for hosts that ignore the fields they do not know."""

    def add(self, record: Json, mark: str) -> bytes:
        return encode(record | {_FIELD: mark})

    def find(self, record: Json, body: bytes) -> tuple[str, Json] | None:
        return (mark, without(record, _FIELD)) if (mark := text_of(record.get(_FIELD))) else None


class ShadowedMarks:
    """The record's first key, written twice. A JSON parser keeps the last of two equal keys, so a
    host that rejects unknown fields never sees the mark."""

    def add(self, record: Json, mark: str) -> bytes:
        return orjson.dumps({next(iter(record)): mark})[:-1] + b"," + encode(record)[1:]

    def find(self, record: Json, body: bytes) -> tuple[str, Json] | None:
        shadowed = _SHADOWED.match(body)
        return (shadowed[2].decode(), record) if shadowed else None
