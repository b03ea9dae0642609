"""What a hook has a host append to its own conversation, and how we know it there again.

A text goes in pieces, since hosts cut a long one. Each names its text by an id, and the host's file
then shows what has arrived. The shape of a piece's first line is part of the stored format.
"""

import re
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple
from weakref import WeakKeyDictionary

from recall_tui.core.fencing import CLOSING, EXPLANATION, OPENING

if TYPE_CHECKING:
    from recall_tui.core.history import History
    from recall_tui.core.messages import Message

OPENING_TAG = "<recall-restored "
PIECE_BYTES = 8_500  # without its frame; a host may cut a hook's text at 10,000 characters
_IN_JSON = re.compile(rb'<recall-restored id=\\"([0-9a-f]{12})\\" part=\\"(\d{1,6})/(\d{1,6})\\">')
_LABEL_CHARS = 200


class Mark(NamedTuple):
    id: str
    number: int
    total: int


# For each history, how many of its messages have been searched, and what was found.
_ARRIVED: "WeakKeyDictionary[History, tuple[int, dict[Mark, int]]]" = WeakKeyDictionary()


def id_of(key: str, at: int) -> str:
    """The id of the text that was restored under this key when the history had `at` messages."""
    import hashlib  # slow to load

    return hashlib.sha256(f"{key} {at}".encode(errors="replace")).hexdigest()[:12]


def arrived(history: "History") -> dict[Mark, int]:
    """The number of the message that holds each piece. Only new messages are searched."""
    searched, found = _ARRIVED.get(history, (0, {}))
    added = history.messages[searched:]
    for message in (message for message in added if message.role == "note"):
        for id, number, total in _IN_JSON.findall(message.record.body()):
            found = found | {Mark(id.decode(), int(number), int(total)): message.number}
    _ARRIVED[history] = searched + len(added), found
    return found


def holder(history: "History", mark: Mark) -> "Message | None":
    """The message with that piece, unless it was taken back before any request had it."""
    if not (number := arrived(history).get(mark)):
        return None
    message = history.message(number)
    return message if message.place != "abandoned" or is_answered(history, message) else None


def last_holder(history: "History", id: str) -> "Message | None":
    """The newest message with a piece of that text, once the host has them all."""
    marks = [mark for mark in arrived(history) if mark.id == id]
    held = [message for mark in marks if (message := holder(history, mark))]
    is_whole = marks and len(held) == marks[0].total
    return max(held, key=lambda message: message.number) if is_whole else None


def is_answered(history: "History", message: "Message") -> bool:
    """Whether a reply on its own branch shows that a request had this message."""
    later = map(history.message, range(message.number + 1, len(history.messages) + 1))
    replies = (m for m in later if m.role == "assistant" and m.exchange > message.number)
    is_abandoned = message.place == "abandoned"
    return any(reply.place == "abandoned" or not is_abandoned for reply in islice(replies, 1))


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
