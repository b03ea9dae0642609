"""Which lines of which message a search hit, or a selection in the detail pane, means."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate

from recall_tui.core.errors import RecallError
from recall_tui.core.messages import Message, Part
from recall_tui.core.terminal import printable
from recall_tui.core.view import Block
from recall_tui.session.orders import Order
from recall_tui.session.rows import parts_of
from recall_tui.session.session import Session
from recall_tui.tui.timeline.lines import Line

_AROUND = 3  # lines on each side of a hit
_NO_LETTER = re.compile(r"[\W_]+")


def order_for_hit(session: Session, target: str, line: int, words: str) -> Order:
    """The line with the `words` that is nearest to the hit's `line`, and a few around it."""
    lines = session.show(target, lines="1:").split("\n")
    matching = [at for at, text in enumerate(lines, 1) if words and words in text]
    at = min(matching, key=lambda at: abs(at - line), default=min(line, len(lines)))
    # With the words as a pattern, a huge line is cut around them.
    around = f"{max(1, at - _AROUND)}:{at + _AROUND}"
    return Order("restore", (target,), lines=around, grep=words if matching else None)


def order_for_selection(session: Session, line: Line, before: str, selected: str) -> Order:
    """The pane wraps and styles text, so it is found again by its letters alone.

    The text `before` the selection tells like lines apart.
    """
    before, selected = _letters(before), _letters(selected)
    parts = _parts_shown(session, line) if selected else []
    for context in dict.fromkeys((before, "")):
        for part in parts:
            text = session.bodies.by_lines(part.message, part)
            lines = [_letters(printable(one)) for one in text.split("\n")]
            if (found := "".join(lines).find(context + selected)) >= 0:
                start, ends = found + len(context), list(accumulate(map(len, lines)))
                first, last = (
                    bisect_right(ends, at) + 1 for at in (start, start + len(selected) - 1)
                )
                return Order("restore", (part.id,), lines=f"{first}:{last}")
    raise RecallError("select lines of one output or one message, without its call or headings")


def _parts_shown(session: Session, line: Line) -> Sequence[Part]:
    """The line's parts. Outputs come first, since they often repeat words of their calls."""
    parts = parts_of(line) if isinstance(line, Message | Part) else []
    if isinstance(line, Block):
        messages = session.history.between(line.first.number, line.last.number)
        parts = [part for message in messages for part in message.parts]
    return sorted(parts, key=lambda part: part.kind != "output")


def _letters(text: str) -> str:
    return _NO_LETTER.sub("", text)
