"""The one masking step, which session text passes on every way out."""

from collections.abc import Iterable

from recall_tui.store.masking import detection

MASK = "[secret]"
_LOOKAHEAD = 512  # characters past a cut, which are enough to recognise any key that it divides


def masked(text: str, limit: int | None = None, known: Iterable[str] = ()) -> str:
    """The text with `[secret]` for each credential. Its lines keep their numbers.

    With `limit`, only that many characters are taken. Cut here and not before, since the start
    of a key may not look like one. `known` are secrets that were found elsewhere.
    """
    limit = len(text) if limit is None else limit
    pieces, done = [], 0
    for start, end in detection.spans(text[: limit + _LOOKAHEAD], known):
        if start >= limit:
            break
        if start >= done:
            pieces += [text[done:start], MASK]
        pieces.append("\n" * text.count("\n", max(start, done), min(end, limit)))
        done = max(done, end)
    return "".join([*pieces, text[done:limit]])
