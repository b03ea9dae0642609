"""The lines that an edit put in and took out, from whichever arguments carry them."""

from collections.abc import Iterator
from dataclasses import dataclass

from recall_tui.core.content import PATH_ARGUMENTS, Json

_LONGEST = 40_000
_HUNK_MARKS = ("*** Begin Patch", "\n@@")


@dataclass(frozen=True, slots=True)
class LineChange:
    added: tuple[str, ...]
    removed: tuple[str, ...]

    @property
    def inverse(self) -> "LineChange":
        return LineChange(self.removed, self.added)


def change_in(arguments: Json) -> LineChange:
    old: list[str] = []
    new: list[str] = []
    for name, text in _texts(arguments):
        lines = text[:_LONGEST].split("\n")
        if name.startswith("old"):
            old += lines
        elif name.startswith(("new", "content")):
            new += lines
        elif any(mark in text for mark in _HUNK_MARKS):
            old += (line[1:] for line in lines if line[:1] == "-" and line[:3] != "---")
            new += (line[1:] for line in lines if line[:1] == "+" and line[:3] != "+++")
    before, after = (dict.fromkeys(filter(None, map(str.strip, side))) for side in (old, new))
    return LineChange(
        tuple(line for line in after if line not in before),
        tuple(line for line in before if line not in after),
    )


def content_in(arguments: Json) -> str:
    """The whole text of a file that is written."""
    return next((text for name, text in _texts(arguments) if name.startswith("content")), "")


def _texts(arguments: Json) -> Iterator[tuple[str, str]]:
    for name, value in arguments.items():
        if isinstance(value, str) and name not in PATH_ARGUMENTS:
            yield name, value
        elif isinstance(value, list):
            for edit in value:
                yield from _texts(edit) if isinstance(edit, dict) else ()
