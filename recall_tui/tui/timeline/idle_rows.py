"""Rows that say nothing: reasoning with no text, and polls that brought no news."""

from collections.abc import Iterable
from typing import TypeVar

from recall_tui.core.actions import Wait
from recall_tui.core.history import Message, Part
from recall_tui.session.rows import Rows, parts_of

_MOST_TOKENS = 120  # of a poll's call or result; this spares the reading of all other calls
T = TypeVar("T")


def without_idle(rows: Rows, lines: Iterable[T]) -> list[tuple[T, int]]:
    """The other lines, each with how many polls it stands for. A run's last stands for it."""
    kept: list[tuple[T, int]] = []
    for line in lines:
        if _is_empty_thinking(rows, line):
            continue
        before, polls = kept[-1] if kept else (None, 0)
        pair = (before, line)
        if all(map(_may_poll, pair)) and all(_is_empty_poll(rows, one) for one in pair):
            kept[-1] = (line, polls + 1)
        else:
            kept.append((line, 1))
    return kept


def _is_empty_thinking(rows: Rows, line: object) -> bool:
    if not isinstance(line, Message) or line in rows.view.omitted:
        return False
    parts = parts_of(line)
    return bool(parts) and all(part.kind == "thinking" and not part.tokens for part in parts)


def _may_poll(line: object) -> bool:
    return isinstance(line, Part) and all(part.tokens <= _MOST_TOKENS for part in parts_of(line))


def _is_empty_poll(rows: Rows, line: object) -> bool:
    if not (isinstance(line, Part) and line.kind == "output" and (call := line.call)):
        return False
    if line.is_error or not call.meaning.only(Wait) or any(w.ended for w in call.meaning.of(Wait)):
        return False
    return not call.printed(rows.bodies.content(line).text).strip()
