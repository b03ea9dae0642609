"""The lines that a replacement or a patch changes."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from recall_tui.core.content import Json
from recall_tui.core.json_values import objects_of

_PATCH_HEADER = re.compile(r"\*\*\* (Add File|Update File|Delete File|Move to): (.+)")
_MOST_COMPARED = 2000  # lines; difflib is quadratic


class PatchedFile(NamedTuple):
    verb: str  # "Add File", "Update File", "Delete File" or "Move to"
    path: str
    lines: list[str]


def replacements(arguments: Json) -> list[tuple[str, str]]:
    """The old and new text of one replacement, or of each under `edits`. Empty if one lacks any."""
    pairs = []
    for edit in objects_of(arguments.get("edits")) or [arguments]:
        old, new = _text_under(edit, "old"), _text_under(edit, "new")
        if old is None or new is None:
            return []
        pairs.append((old, new))
    return pairs


def _text_under(edit: Json, prefix: str) -> str | None:
    values = (value for name, value in edit.items() if name.startswith(prefix))
    return next((value for value in values if isinstance(value, str)), None)


def is_comparable(old: str, new: str) -> bool:
    return min(old.count("\n"), new.count("\n")) <= _MOST_COMPARED


def diff_lines(old: str, new: str) -> Iterator[str]:
    """Every line of both texts, marked "-", "+" or " ". Very long texts are not compared."""
    from difflib import SequenceMatcher  # slow to load

    before, after = old.splitlines(), new.splitlines()
    matches = [(len(before), len(after), 0)]
    if is_comparable(old, new):
        matches = [*SequenceMatcher(None, before, after).get_matching_blocks()]
    old_at = new_at = 0
    for old_start, new_start, length in matches:
        yield from (f"-{line}" for line in before[old_at:old_start])
        yield from (f"+{line}" for line in after[new_at:new_start])
        old_at, new_at = old_start + length, new_start + length
        yield from (f" {line}" for line in before[old_start:old_at])


def patch_files(patch: str) -> list[PatchedFile]:
    """The files of a patch in OpenAI's `*** Begin Patch` format."""
    files: list[PatchedFile] = []
    for line in patch.split("\n"):
        if header := _PATCH_HEADER.match(line):
            if header[1] == "Move to" and files:
                files[-1] = files[-1]._replace(verb="Delete File")
            files.append(PatchedFile(header[1], header[2].strip(), []))
        elif line.startswith("*** End Patch"):
            # This takes what follows, such as the end of a here-document.
            files.append(PatchedFile("", "", []))
        elif files:
            files[-1].lines.append(line)
    return [file for file in files if file.verb]
