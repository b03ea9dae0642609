"""The framing of one JSON document: an array of records, or an object that holds such an array.

The document is never parsed whole, so that each record keeps its bytes and damage stays local.
"""

import re
from collections.abc import Callable, Iterator
from typing import BinaryIO

from recall_tui.core.content import Json
from recall_tui.core.errors import RecallError
from recall_tui.core.history import Problem
from recall_tui.core.messages import Source
from recall_tui.core.pointers import PREFIX
from recall_tui.hosts.jsonl import DEEPEST_NESTING, LONGEST_LINE, TOO_DEEP, Raw, decode

_LONGEST_PREAMBLE = 4 << 20
_RECOVERY_ATTEMPTS = 20_000
_STRING = rb'"(?:[^"\\\n]++|\\.)*+"'
_TO_BRACKET = re.compile(rb'(?:[^"{}\[\]]++|%s)*+[{}\[\]]' % _STRING)
_OPENING = re.compile(rb"(?:\xef\xbb\xbf)?\s*([{\[])")
_KEY = re.compile(rb"\s*,?\s*(%s)\s*:\s*" % _STRING)
_SCALAR = re.compile(rb"%s|[\w.+-]+" % _STRING)
_OBJECT = re.compile(rb'\{\s*["}]')
_COMMA = re.compile(rb"\s*,\s*")
_CLOSING = re.compile(rb"\s*,?\s*\]")
_NEXT_DOCUMENT = re.compile(rb'[}\]]\r?\n[{\[]\s*["{]')
_LISTS = (b'"messages"', b'"input"')
_HEADER = b'"info"'  # OpenCode's account of the session, which is read as the first record


class JsonDocument:
    """The brackets, commas and other fields are the records' prefixes and the tail."""

    def __init__(self, opens_at: int, header: tuple[int, int] | None, wrapped: bool) -> None:
        self.separator = b","
        self.tail = b""
        self.ending = b"]}\n" if wrapped else b"]\n"
        self._opens_at, self._header, self._wrapped = opens_at, header, wrapped
        self._offset = 0  # the end of the last whole record
        self._line = 1
        self._closing = b""  # the tail, from within the array
        self._openings: dict[bytes, bytes] = {}  # the gaps up to the array, without any debris

    @classmethod
    def detect(cls, stream: BinaryIO) -> "JsonDocument | None":
        stream.seek(0)
        text = stream.read(_LONGEST_PREAMBLE)
        opening = _OPENING.match(text)
        if not opening:
            return None
        at, header = opening.end(), None
        if opening[1] == b"[":
            return cls(at, None, wrapped=False)
        while key := _KEY.match(text, at):
            if key[1] in _LISTS and text.startswith(b"[", key.end()):
                return cls(key.end() + 1, header, wrapped=True)
            scalar = _SCALAR.match(text, key.end())
            at = scalar.end() if scalar else _end_of(text, key.end(), set()) or len(text)
            if key[1] == _HEADER:
                header = (key.end(), at)
        return None

    def split(
        self, stream: BinaryIO, source: Source, owns: Callable[[Json], bool]
    ) -> Iterator[Raw]:
        base = self._offset
        stream.seek(base)
        text = stream.read()
        used = 0
        for start, end, data, bad_text in self._records(text, base, owns):
            prefix = text[used:start]
            if _COMMA.fullmatch(prefix):
                prefix = self.separator = self.separator if prefix == self.separator else prefix
            elif (opening := self._opens_at - base - used) > 0:
                self._openings[prefix] = prefix[:opening] if prefix[opening:].strip() else prefix
            line = self._line + prefix.count(b"\n")
            self._offset, self._line, used = base + end, line + text.count(b"\n", start, end), end
            has_pointer = text.find(PREFIX, start, end) >= 0
            yield Raw(data, line, prefix, source, base + start, base + end, has_pointer, bad_text)
        self.tail = text[used:]
        self._closing = self.tail[max(0, self._opens_at - base - used) :]
        if _CLOSING.match(self._closing) and _NEXT_DOCUMENT.search(self._closing):
            raise RecallError("it holds several conversations; save one in a file of its own")

    def cleaned(self, prefix: bytes, first: bool) -> bytes:
        return self._openings.get(prefix, self.separator)

    @property
    def tail_line(self) -> int:
        return self._line + self.tail.count(b"\n")

    def faults(self, gap: bytes, line: int, between: bool) -> list[Problem]:
        if between and (self._openings.get(gap) == gap or _COMMA.fullmatch(gap)):
            return []
        if (
            not between
            and decode(b'{"":[' + self._closing + (b"}" if not self._wrapped else b""))[0]
        ):
            return []
        line -= gap.lstrip(b", \t\r\n").count(b"\n")
        loss = "the host cannot load the file"
        if b"\0" in gap and _COMMA.fullmatch(gap.replace(b"\0", b"")):
            return [Problem(line, "nul-run", f"the line holds NUL bytes; {loss}")]
        return [Problem(line, "torn-line", f"the JSON is cut short or malformed; {loss}")]

    def _records(
        self, text: bytes, base: int, owns: Callable[[Json], bool]
    ) -> Iterator[tuple[int, int, Json, bool]]:
        if self._header and not base:
            data, bad_text = decode(text[slice(*self._header)])
            if data is not None and "id" in data and owns(data):
                yield *self._header, data, bad_text
        at = max(0, self._opens_at - base)
        in_step, attempts = True, _RECOVERY_ATTEMPTS
        unclosed: set[int] = set()
        while attempts and not (in_step and _CLOSING.match(text, at)):
            found = _OBJECT.search(text, at)
            if not found:
                return
            start = found.start()
            in_step = in_step and not text[at:start].strip(b", \t\r\n\0")
            end = _end_of(text, start, unclosed)
            if end and end - start > LONGEST_LINE:
                raise RecallError("a record is longer than the limit of 256 MB")
            data, bad_text = decode(text[start:end]) if end else (None, False)
            # After damage, an object may be a piece of a torn record.
            if end and data is not None and (in_step or owns(data)):
                yield start, end, data, bad_text
                at, in_step = end, True
            else:
                at = end if end and data is not None else start + 1
                in_step, attempts = False, attempts - 1


def _end_of(text: bytes, at: int, unclosed: set[int]) -> int | None:
    """Where the object or array that opens here closes.

    If it never does, every bracket left open goes into `unclosed`, so that none is tried again.
    """
    opened: list[int] = []
    while at not in unclosed and (bracket := _TO_BRACKET.match(text, at)):
        at = bracket.end()
        if text[at - 1] in b"{[":
            opened.append(at - 1)
            if len(opened) > DEEPEST_NESTING:
                raise RecallError(TOO_DEEP)
        elif len(opened) > 1:
            opened.pop()
        else:
            return at
    unclosed.update(opened)
    return None
