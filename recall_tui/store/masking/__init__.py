"""The one masking step, which session text passes on every way out."""

from collections.abc import Iterable

from recall_tui.core.wording import TITLE_CHARS, one_line
from recall_tui.store.masking import detection

MASK = "[secret]"
_LOOKAHEAD = 512  # characters past a cut, which are enough to recognise any key that it divides


def masked(text: str, limit: int | None = None, known: Iterable[str] = (), start: int = 0) -> str:
    """`text[start:limit]`, with `[secret]` for each credential. Its lines keep their numbers.

    Cut here and not before, since a piece of a key may not look like one. `known` are secrets
    that were found elsewhere.
    """
    limit = len(text) if limit is None else limit
    pieces: list[str] = []
    done = start
    for first, end in detection.spans(text[: limit + _LOOKAHEAD], known):
        if first >= limit or end <= done:
            continue
        if first >= done or not pieces:
            pieces += [text[done:first], MASK]
        pieces.append("\n" * text.count("\n", max(first, done), min(end, limit)))
        done = end
    return "".join([*pieces, text[done:limit]])


def masked_line(text: str, width: int = TITLE_CHARS, known: Iterable[str] = ()) -> str:
    """As `one_line`, for session text."""
    read = 4 * width
    start = masked(text, read, known)
    is_cut = len(text) > read and not text[read:].isspace()
    return one_line(f"{start.rstrip()}…" if is_cut else start, width)
