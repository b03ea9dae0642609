"""Changes one value in a text of JSON or JSONC, and leaves every other byte, comments included."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from recall_tui.core.errors import RecallError

_TOKEN = re.compile(
    r"""//[^\r\n]*|/\*.*?\*/|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[][{}:,]|[^][{}:,"'/\s\ufeff]+""",
    re.DOTALL,
)
_DEPTH = {"{": 1, "[": 1, "}": -1, "]": -1}


class Insertion(NamedTuple):
    at: int
    text: str
    replaces: str = ""  # the text at that place which gives way to it

    def applied_to(self, text: str) -> str:
        return text[: self.at] + self.text + text[self.at + len(self.replaces) :]


class TextRange(NamedTuple):
    start: int
    end: int


class _Member(NamedTuple):
    key: str  # empty in an array
    start: int  # of its key, if it has one
    value: TextRange


def is_blank(text: str) -> bool:
    """Whether it has nothing but spaces and comments."""
    return not re.sub(r"(?s)//[^\r\n]*|/\*.*?\*/", "", text).strip()


def find(text: str, keys: Sequence[str]) -> TextRange | None:
    span, missing = _deepest(text, keys)
    return None if missing else span


def elements(text: str, keys: Sequence[str]) -> list[TextRange]:
    span = find(text, keys)
    return [member.value for member in _members(text, span)] if span else []


def setting(text: str, keys: Sequence[str], value: object) -> Insertion:
    """Sets the value at these keys, with any object on the way that is missing."""
    span, missing = _deepest(text, keys)
    for key in reversed(missing):
        value = {key: value}
    if span is None:
        after_comment = "\n" if "/" in text and not text.endswith("\n") else ""
        added = f"{after_comment}{json.dumps(value, indent=2)}\n"
        return Insertion(len(text), added.replace("\n", "\r\n") if "\r\n" in text else added)
    if not missing:
        return Insertion(span.start, json.dumps(value), text[span.start : span.end])
    return _last_in(text, span, json.dumps(value), keys[: len(keys) - len(missing)])


def appending(text: str, keys: Sequence[str], values: Sequence[object]) -> Insertion:
    """Adds the values at the end of the array at these keys."""
    if (span := find(text, keys)) is None:
        return setting(text, keys, values)
    return _last_in(text, span, json.dumps(values), keys)


def without(text: str, keys: Sequence[str], value: TextRange) -> str:
    """The text without a member of the array or object at these keys."""
    container = find(text, keys)
    assert container
    members = list(_members(text, container))
    at = [member.value for member in members].index(value)
    if at:
        return text[: members[at - 1].value.end] + text[value.end :]
    if len(members) > 1:
        return text[: members[0].start] + text[members[1].start :]
    return text[: container.start + 1] + text[container.end - 1 :]


def _last_in(text: str, container: TextRange, added: str, keys: Sequence[str]) -> Insertion:
    """`added` is a container of the same kind, whose members are taken."""
    if text[container.start] != added[0]:
        kind = "list" if added[0] == "[" else "object"
        raise RecallError(f"{'.'.join(keys) or 'the file'} is no {kind}", "correct it")
    if not (members := list(_members(text, container))):
        return Insertion(container.start + 1, added[1:-1])
    before = text[: members[-1].start]
    indent = before[len(before.rstrip()) :]
    return Insertion(members[-1].value.end, f",{indent}{added[1:-1]}")


def _deepest(text: str, keys: Sequence[str]) -> tuple[TextRange | None, Sequence[str]]:
    """The value as far along the keys as there is one, and the keys that are left."""
    span = next((member.value for member in _members(text, TextRange(-1, len(text) + 1))), None)
    while span and keys:
        named = [member.value for member in _members(text, span) if member.key == keys[0]]
        if not named:
            break
        span, keys = named[-1], keys[1:]
    return span, keys


def _members(text: str, container: TextRange) -> Iterator[_Member]:
    tokens: list[re.Match[str]] = []
    depth = 0
    for token in _TOKEN.finditer(text, container.start + 1, container.end - 1):
        if token[0] == "," and not depth:
            yield _member(tokens)
            tokens = []
        elif not token[0].startswith("/"):
            depth += _DEPTH.get(token[0], 0)
            tokens.append(token)
    if tokens:
        yield _member(tokens)


def _member(tokens: Sequence[re.Match[str]]) -> _Member:
    keyed = len(tokens) > 2 and tokens[1][0] == ":"
    value = TextRange(tokens[2 if keyed else 0].start(), tokens[-1].end())
    return _Member(tokens[0][0].strip("\"'") if keyed else "", tokens[0].start(), value)
