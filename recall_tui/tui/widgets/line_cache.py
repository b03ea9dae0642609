"""What the timeline's lines say. Those that are slow to read are filled in from a thread."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from cachetools import LRUCache
from textual.dom import DOMNode

from recall_tui.core.errors import RecallError
from recall_tui.core.reports import Row
from recall_tui.tui.background import in_thread, start
from recall_tui.tui.timeline.lines import Line, is_heavy, key_of
from recall_tui.tui.timeline.outcomes import TurnOutcome, outcome_of
from recall_tui.tui.timeline.outline import Outline
from recall_tui.tui.timeline.turns import Turn

T = TypeVar("T")

_UNREAD = Row("", "", "visible", False, 0, 0, "…")
_MOST_CACHED = 2000


class LineCache:
    """A value that is out of date is shown until the new one has been read."""

    def __init__(self, node: DOMNode, outline: Outline, filled_in: Callable[[str], None]) -> None:
        self._node, self._outline, self._filled_in = node, outline, filled_in
        self._generation = 0
        self._rows = LRUCache[str, tuple[object, Row | None]](_MOST_CACHED)
        self._outcomes = LRUCache[str, tuple[object, TurnOutcome | None]](_MOST_CACHED)

    def show(self, outline: Outline) -> None:
        self._outline = outline
        self._generation += 1

    def row(self, line: Line) -> Row:
        outline = self._outline
        row = self._read(self._rows, line, self._generation, lambda: outline.row(line))
        if row is None and isinstance(line, Turn):
            return replace(_UNREAD, id=line.id, kind="turn")
        return row or replace(_UNREAD, id=key_of(line))

    def outcome(self, turn: Turn) -> TurnOutcome | None:
        """Hiding changes nothing of what happened, so only a turn that has grown is read again."""
        rows, version = self._outline.rows, (len(turn.slots), turn.slots[-1])
        return self._read(self._outcomes, turn, version, lambda: outcome_of(rows, turn))

    def _read(
        self, cache: LRUCache[str, tuple[object, T | None]], line: Line, version: object,
        read: Callable[[], T],
    ) -> T | None:  # fmt: skip
        key = key_of(line)
        known, value = cache.get(key) or (None, None)
        if known == version:
            return value

        async def fill_in() -> None:
            cache[key] = (version, await in_thread(read))
            self._filled_in(key)

        if is_heavy(line):
            start(self._node, fill_in, self._node.log, group=f"{id(cache)} {key}")
        else:
            try:
                value = read()
            except (RecallError, OSError):  # the file was replaced; a new outline is on its way
                return None
        cache[key] = (version, value)
        return value
