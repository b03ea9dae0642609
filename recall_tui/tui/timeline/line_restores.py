"""Which lines of which message a search hit, or a selection in the detail pane, means."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate

from recall_tui.core.errors import RecallError
from recall_tui.core.messages import Message, Part
from recall_tui.core.terminal import printable
from recall_tui.core.view import Block
from recall_tui.session.failure_lines import failure_lines
from recall_tui.session.orders import Order
from recall_tui.session.rows import parts_of
from recall_tui.session.session import Session
from recall_tui.tui.timeline.lines import Delegated, Line

_AROUND = 3  # lines on each side of a hit
_LINE_START = 100  # characters by which a pattern finds a line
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
    if isinstance(line, Part) and (order := _order_for_errors(session, line, before, selected)):
        return order
    for context in dict.fromkeys((before, "")) if selected else ():
        for id, text in _texts_shown(session, line):
            lines = [_letters(printable(one)) for one in text.split("\n")]
            if (found := "".join(lines).find(context + selected)) >= 0:
                start, ends = found + len(context), list(accumulate(map(len, lines)))
                first, last = (
                    bisect_right(ends, at) + 1 for at in (start, start + len(selected) - 1)
                )
                return Order("restore", (id,), lines=f"{first}:{last}")
    raise RecallError("select lines of one output or one message, without its call or headings")


def _order_for_errors(session: Session, output: Part, before: str, selected: str) -> Order | None:
    """For a selection among the errors above a failed call, which lie apart in its output."""
    errors = failure_lines(session.bodies, output)
    letters = list(map(_letters, errors))
    if not selected or not "".join(letters).startswith(before + selected):
        return None
    ends = list(accumulate(map(len, letters)))
    first, last = (bisect_right(ends, at) for at in (len(before), len(before + selected) - 1))
    lines = list(map(printable, session.bodies.by_lines(output.message, output).split("\n")))
    plain = list(map(_letters, lines))
    found = sorted({at for one in errors[first : last + 1] if (at := _place_of(one, plain))})
    if not found:
        return None
    span = f"{found[0]}:{found[-1]}"
    if found[-1] - found[0] < len(found) * 2 * _AROUND:
        return Order("restore", (output.id,), lines=span)
    starts = (re.escape(lines[at - 1].strip()[:_LINE_START]) for at in found)
    return Order("restore", (output.id,), lines=span, grep="|".join(starts))


def _place_of(error: str, lines: list[str]) -> int:
    """The number of its line, or 0. It may have been cut, or have its place added in brackets."""
    for said in filter(None, map(_letters, (error, error.rpartition(" (")[0]))):
        if at := next((at for at, one in enumerate(lines, 1) if said in one), 0):
            return at
    return 0


def _texts_shown(session: Session, line: Line) -> Iterator[tuple[str, str]]:
    """Each with its id."""
    if isinstance(line, Delegated):
        yield line.id, session.show(line.id, lines="1:")
    for part in _parts_shown(session, line):
        yield part.id, session.bodies.by_lines(part.message, part)


def _parts_shown(session: Session, line: Line) -> Sequence[Part]:
    """The line's parts. Outputs come first, since they often repeat words of their calls."""
    parts = parts_of(line) if isinstance(line, Message | Part) else []
    if isinstance(line, Block):
        messages = session.history.between(line.first.number, line.last.number)
        parts = [part for message in messages for part in message.parts]
    return sorted(parts, key=lambda part: part.kind != "output")


def _letters(text: str) -> str:
    return _NO_LETTER.sub("", text)
