"""What an edit changed: the lines that it put in and took out, as far as its call shows them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from recall_tui.core.content import PATH_ARGUMENTS, Json

_LONGEST = 40_000  # characters of an argument that are read
_WORD = re.compile(r"\w")
_HUNK_MARKS = ("*** Begin Patch", "\n@@")


@dataclass(frozen=True, slots=True)
class LineChange:
    added: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()
    around: frozenset[str] = frozenset()  # unchanged lines with words in them

    def undoes(self, other: "LineChange") -> bool:
        """Lines that one edit takes out and another puts in elsewhere are a move, not an undo."""
        if (self.added, self.removed) != (other.removed, other.added):
            return False
        same_place = not self.around.isdisjoint(other.around)
        return bool(self.added and self.removed) or (
            same_place and bool(self.added or self.removed)
        )


def change_in(arguments: Json) -> LineChange:
    old: list[str] = []
    new: list[str] = []
    context: list[str] = []
    for name, text in _texts(arguments):
        lines = text[:_LONGEST].split("\n")
        if name.startswith("old"):
            old += lines
        elif name.startswith(("new", "content")):
            new += lines
        elif any(mark in text for mark in _HUNK_MARKS):
            old += (line[1:] for line in lines if line[:1] == "-" and line[:3] != "---")
            new += (line[1:] for line in lines if line[:1] == "+" and line[:3] != "+++")
            context += (line.strip() for line in lines if line[:1] == " ")
    before, after = (dict.fromkeys(filter(None, map(str.strip, side))) for side in (old, new))
    return LineChange(
        tuple(line for line in after if line not in before),
        tuple(line for line in before if line not in after),
        frozenset(filter(_WORD.search, (*context, *(before.keys() & after.keys())))),
    )


def _texts(arguments: Json) -> Iterator[tuple[str, str]]:
    for name, value in arguments.items():
        if isinstance(value, str) and name not in PATH_ARGUMENTS:
            yield name, value
        elif isinstance(value, list):
            for edit in value:
                yield from _texts(edit) if isinstance(edit, dict) else ()
