"""The context from its first token to its last: what lies where."""

from array import array
from collections import Counter
from dataclasses import dataclass, field
from itertools import pairwise

from recall_tui.core.messages import Message, Part
from recall_tui.core.view import Block
from recall_tui.session.rows import Rows, parts_of
from recall_tui.tui.timeline.lines import Line, SystemAndTools, expanded, key_of

_KINDS = {"output": "outputs", "input": "inputs", "image": "images"}
_RESOLUTION = 1024


@dataclass(frozen=True, slots=True)
class ContextMap:
    rows: Rows
    tokens: int
    _kinds: list[str]  # at even steps through the context
    _starts: "array[int]"  # by message number; -1 for one that is not sent as itself
    _others: dict[str, range]  # blocks and quotes, by their key
    _by_cells: dict[int, list[str]] = field(default_factory=dict)

    def kinds(self, cells: int) -> list[str]:
        """What mostly fills each of so many equal parts of the context."""
        if cells not in self._by_cells:
            edges = (cell * len(self._kinds) // cells for cell in range(cells + 1))
            parts = (self._kinds[start : max(end, start + 1)] for start, end in pairwise(edges))
            self._by_cells[cells] = [Counter(part).most_common(1)[0][0] for part in parts if part]
        return self._by_cells[cells]

    def span(self, line: Line) -> range:
        """The tokens that a line covers. One inside a block has the block's."""
        if isinstance(line, SystemAndTools):
            return range(self.rows.scale.overhead)
        rows = expanded([line])
        spans = [span for row in (*rows[:1], *rows[-1:]) for span in self._spans(row) if span]
        return range(min(s.start for s in spans), max(s.stop for s in spans)) if spans else range(0)

    def _spans(self, line: Line) -> list[range]:
        if isinstance(line, Message | Part):
            return [self._span_of(part) for part in parts_of(line)]
        around = self.rows.view.block_around(line.first) if isinstance(line, Block) else None
        return [self._others.get(key_of(around or line), range(0))]

    def _span_of(self, part: Part) -> range:
        message, rows = part.message, self.rows
        start = self._starts[message.number] if message.number < len(self._starts) else -1
        if start < 0:
            around = rows.view.block_around(message)
            return self._others.get(around.id if around else "", range(0))
        start += sum(_size(rows, earlier) for earlier in message.parts[: part.index])
        return range(start, start + max(1, _size(rows, part)))


def map_context(rows: Rows) -> ContextMap:
    items, at = rows.view.items(), rows.scale.overhead
    starts, others = array("q", [-1]) * (len(rows.view.history.messages) + 1), {}
    ends = [(at, "system+tools")]
    for item in items:
        if isinstance(item, Message):
            starts[item.number] = at
            for part in item.parts:
                at += _size(rows, part)
                ends.append((at, _KINDS.get(part.kind, part.kind)))
        else:
            others[key_of(item)] = span = range(at, at + rows.scale(item.tally))
            at = span.stop
            ends.append((at, "blocks" if isinstance(item, Block) else "text"))
    kinds: list[str] = []
    for end, kind in ends if at else ():
        kinds += [kind] * (end * _RESOLUTION // at - len(kinds))
    return ContextMap(rows, at, kinds, starts, others)


def _size(rows: Rows, part: Part) -> int:
    return rows.scale(rows.view.part_tally(part))
