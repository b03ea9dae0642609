"""What a hook has a host append to its own conversation, and how we know it there again.

A text goes in pieces, since hosts cut a long one. Each names its text by an id, and the host's file
then shows what has arrived. The shape of a piece's first line is part of the stored format.
"""

import hashlib
import re
from typing import NamedTuple

from recall_tui.core.fencing import CLOSING, EXPLANATION, OPENING

OPENING_TAG = "<recall-restored "
PIECE_BYTES = 8_500  # without its frame; Claude Code cuts a hook's text at 10,000 characters
_FIRST_LINE = re.compile(rf'{OPENING_TAG}id="([0-9a-f]{{12}})" part="(\d{{1,6}})/(\d{{1,6}})">\n')
_LABEL_CHARS = 200


class Mark(NamedTuple):
    id: str
    number: int
    total: int


def id_of(key: str, at: int) -> str:
    """For what was restored under this key when the history had `at` messages."""
    return hashlib.sha256(f"{key} {at}".encode(errors="replace")).hexdigest()[:12]


def marks_in(text: str) -> list[Mark]:
    return [Mark(id, int(number), int(total)) for id, number, total in _FIRST_LINE.findall(text)]


def pieces(id: str, label: str, text: str) -> dict[Mark, str]:
    """A fence that is open at the end of a piece is closed there, and opened again in the next."""
    cuts, framed, is_open = _cut(text), {}, False
    for number, cut in enumerate(cuts, 1):
        cut = f"{OPENING}\n{cut}" if is_open else cut
        is_open = cut.rfind(OPENING) > cut.rfind(CLOSING)
        lines = [
            f'{OPENING_TAG}id="{id}" part="{number}/{len(cuts)}">',
            f"{label[:_LABEL_CHARS]}. The user added this with recall-tui. {EXPLANATION}",
            f"{cut}\n{CLOSING}" if is_open else cut,
            "</recall-restored>",
        ]
        framed[Mark(id, number, len(cuts))] = "\n".join(lines)
    return framed


def _cut(text: str) -> list[str]:
    """At the ends of lines, unless one is longer than a piece."""
    rest, cuts = text.encode(errors="replace"), []
    while len(rest) > PIECE_BYTES:
        cut = rest[:PIECE_BYTES].decode(errors="ignore")
        cuts.append(cut.rpartition("\n")[0] or cut)
        rest = rest[len(cuts[-1].encode()) :].removeprefix(b"\n")
    return [*cuts, rest.decode()]
