"""How a file divides into records, and what the bytes between them mean."""

import codecs
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, BinaryIO, Protocol

import orjson
from msgspec import Struct

from recall_tui.core.content import Json
from recall_tui.core.errors import RecallError
from recall_tui.core.json_values import dumps, dumps_leniently, loads, loads_leniently
from recall_tui.core.pointers import PREFIX

if TYPE_CHECKING:
    from recall_tui.core.history import Problem
    from recall_tui.core.messages import Source

LONGEST_LINE = 256 << 20
DEEPEST_NESTING = 200  # orjson writes no deeper than 255
_GLUE_ATTEMPTS = 2000  # places tried for the start of a record that follows a torn one
TOO_DEEP = f"a record is nested deeper than the limit of {DEEPEST_NESTING} levels"
_BLANK = b" \t\r\n"
_ONE_NEWLINE = [b"\n"]

# A record in a line: its start, its end, its value, and whether its text had to be repaired.
_Found = tuple[int, int, Json, bool]


class Raw(Struct, gc=False):
    """A parsed record and where its bytes are."""

    data: Json
    line: int
    prefix: bytes
    source: "Source"
    start: int
    end: int
    has_pointer: bool = False
    bad_text: bool = False  # it holds a lone surrogate or bytes that are no UTF-8


class Memory(Struct, frozen=True):
    content: bytes

    def read(self, start: int, end: int) -> bytes:
        return self.content[start:end]


def decode(body: bytes) -> tuple[Json | None, bool]:
    """The object, if the bytes are one, and whether its text had to be repaired to read it."""
    try:
        data, bad_text = loads(body), False
    except orjson.JSONDecodeError as error:
        if "depth" in error.msg or "recursion" in error.msg:
            raise RecallError(TOO_DEEP) from None
        bad_text = "surrogate" in error.msg or "UTF-8" in error.msg
        if not bad_text and b"NaN" not in body and b"Infinity" not in body:  # Python writes these
            return None, False
        try:
            lenient = loads_leniently(body.decode(errors="replace"))
            data = loads(dumps_leniently(lenient, errors="replace"))
        except (ValueError, RecursionError):
            return None, False
    return (data, bad_text) if isinstance(data, dict) else (None, False)


def encode(record: Json) -> bytes:
    try:
        return dumps(record)
    except orjson.JSONEncodeError:
        raise RecallError(TOO_DEEP) from None


def pad(body: bytes, size: int) -> bytes:
    """The same record, filled up to at least this size with spaces."""
    return body[:-1].ljust(size - 1) + b"}"


class Framing(Protocol):
    """A file is each record's prefix and body, and then a tail."""

    separator: bytes  # the usual prefix
    tail: bytes

    @property
    def ending(self) -> bytes:
        """A tail with nothing wrong."""

    @property
    def tail_line(self) -> int: ...

    def split(
        self, stream: BinaryIO, source: "Source", owns: Callable[[Json], bool]
    ) -> Iterator[Raw]:
        """The records after those already given. `tail` is then what follows the last."""

    def faults(self, gap: bytes, line: int, between: bool) -> "list[Problem]":
        """What is wrong with a gap that ends on `line`."""

    def cleaned(self, prefix: bytes, first: bool) -> bytes:
        """The prefix without its debris."""


class JsonLines:
    """A record to a line. Whatever is no record stays in the next one's prefix."""

    def __init__(self, host_skips_debris: bool = True) -> None:
        self._skips = host_skips_debris
        self.separator = b"\n"
        self.tail = b""
        self._offset = 0  # the end of the last whole record
        self._line = 1

    def split(
        self, stream: BinaryIO, source: "Source", owns: Callable[[Json], bool]
    ) -> Iterator[Raw]:
        stream.seek(self._offset)
        position, number, gap = self._offset, self._line, list[bytes]()
        while line := stream.readline(LONGEST_LINE + 2):
            if len(line) > LONGEST_LINE + 1:
                raise RecallError(f"line {number} is longer than the limit of 256 MB")
            used, has_pointer = 0, line.rfind(PREFIX) >= 0  # in JSON, backwards is the quicker way
            # Nearly every line is one whole record after another, and this way is much quicker.
            if gap == _ONE_NEWLINE and line.endswith(b"}\n"):
                try:
                    data = loads(line)
                except orjson.JSONDecodeError:
                    pass
                else:
                    start, position = position, position + len(line)
                    self._offset, self._line = position - 1, number
                    yield Raw(data, number, b"\n", source, start, position - 1, has_pointer)
                    number += 1
                    continue
            for start, end, data, bad_text in records_in(line, owns):
                if start > used:
                    gap.append(line[used:start])
                prefix = gap[0] if len(gap) == 1 else b"".join(gap)
                if prefix in (b"\r\n", b"\r"):
                    self.separator = prefix
                self._offset, self._line, used, gap = position + end, number, end, []
                start += position
                yield Raw(data, number, prefix, source, start, self._offset, has_pointer, bad_text)
            gap.append(line[used:])
            position += len(line)
            number += 1
        self.tail = b"".join(gap)

    @property
    def ending(self) -> bytes:
        return self.separator

    def cleaned(self, prefix: bytes, first: bool) -> bytes:
        return b"" if first else self.separator

    @property
    def tail_line(self) -> int:
        return self._line + self.tail.count(b"\n")

    def faults(self, gap: bytes, line: int, between: bool) -> "list[Problem]":
        from recall_tui.core.history import Problem  # slow to load

        pieces = gap.removeprefix(codecs.BOM_UTF8).split(b"\n")
        problems = []
        for number, piece in enumerate(pieces, line - len(pieces) + 1):
            glued = between and number == line
            loss = "the host would skip the whole record on it" if glued else "the host skips it"
            if between and not self._skips:
                loss = "the host cannot load the file"
            if piece.strip(_BLANK + b"\0"):
                problems.append(Problem(number, "torn-line", f"a record is cut short; {loss}"))
            elif b"\0" in piece:
                problems.append(Problem(number, "nul-run", f"the line holds NUL bytes; {loss}"))
            elif glued and len(pieces) == 1 and line > 1:
                problems.append(
                    Problem(number, "torn-line", "two records share the line; the host skips both")
                )
        return problems


def records_in(line: bytes, owns: Callable[[Json], bool]) -> list[_Found]:
    if line[:1] == b"{" and line[-2:] == b"}\n":  # nearly every line, so spare it a copy
        try:
            return [(0, len(line) - 1, loads(line), False)]
        except orjson.JSONDecodeError:
            pass
    end = len(line.rstrip(_BLANK + b"\0"))
    start = line.find(b"{", 0, end)
    if start < 0:
        return []
    data, bad_text = decode(line[start:end])
    if data is not None and (start == 0 or _is_padding(line[:start]) or owns(data)):
        return [(start, end, data, bad_text)]
    if line.find(b"\r", start, end) >= 0:  # lines that end in CR alone
        return list(_between_returns(line, owns))
    # A writer died mid-record, and the next record was appended to the stub.
    at = end
    for _ in range(_GLUE_ATTEMPTS if line.endswith(b"}", 0, end) else 0):
        at = line.rfind(b'{"', start + 1, at)
        if at < 0:
            break
        data, bad_text = decode(line[at:end])
        if data is not None and owns(data):
            before, bad = decode(line[start:at])
            whole = [(start, at, before, bad)] if before is not None and owns(before) else []
            return [*whole, (at, end, data, bad_text)]
    return []


def _between_returns(line: bytes, owns: Callable[[Json], bool]) -> Iterator[_Found]:
    at = 0
    for piece in line.split(b"\r"):
        for start, end, data, bad_text in records_in(piece, owns):
            yield at + start, at + end, data, bad_text
        at += len(piece) + 1


def _is_padding(prefix: bytes) -> bool:
    return not prefix.removeprefix(codecs.BOM_UTF8).strip(_BLANK + b"\0")
