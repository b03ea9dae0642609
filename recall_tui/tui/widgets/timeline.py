"""The rows of a session, and which of them are selected."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TypeVar

from cachetools import LRUCache
from rich.text import Text
from textual import events
from textual.dom import DOMNode

from recall_tui.core.errors import RecallError
from recall_tui.core.messages import Message, Part
from recall_tui.core.reports import Row
from recall_tui.core.view import Block
from recall_tui.core.wording import local_time
from recall_tui.session.rows import parts_of
from recall_tui.tui.background import in_thread, start
from recall_tui.tui.text import MUTED, fit
from recall_tui.tui.timeline.lines import (
    Caption,
    Line,
    Remark,
    SystemAndTools,
    expanded,
    is_heavy,
    key_of,
    takes_cursor,
)
from recall_tui.tui.timeline.outcomes import TurnOutcome, outcome_of, uncached_after
from recall_tui.tui.timeline.outline import Outline
from recall_tui.tui.timeline.turns import Pause, Turn
from recall_tui.tui.turn_text import outcome_line, pause_line
from recall_tui.tui.widgets.row_list import RowList
from recall_tui.tui.widgets.rows import draw_overhead, draw_row, draw_turn, fold_mark
from recall_tui.usage.overhead import Overhead

_CLOCK = len("14:02")
_NEAR_LINES = 3  # thinking and text rows may lie between two calls
_SECRET = "‹secret›"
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

    def outcome(self, line: Turn | Block) -> TurnOutcome | None:
        """Hiding changes nothing of what happened, so only a turn that has grown is read again."""
        rows = self._outline.rows
        version = (
            (len(line.slots), line.slots[-1]) if isinstance(line, Turn) else (line.first, line.last)
        )
        return self._read(self._outcomes, Caption(line), version, lambda: outcome_of(rows, line))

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


class Timeline(RowList, can_focus=True, inherit_bindings=False):
    def __init__(self, outline: Outline, overhead: Callable[[], Overhead | None]) -> None:
        super().__init__(self._draw_line, classes="pane")
        self.outline = outline
        self.marked: set[str] = set()
        self.with_secrets: set[Message] = set()
        self.anchor_key: str | None = None  # a range runs from this line to the cursor
        self._overhead = overhead
        self._cache = LineCache(self, outline, self._filled_in)
        self._untouched = False  # the cursor is still on the turn where the session opened
        self._pressed: int | None = None

    @property
    def current(self) -> Line | None:
        return self.outline.lines[self.cursor] if self.length else None

    @property
    def selecting(self) -> bool:
        return bool(self.marked) or self.anchor_key is not None

    @property
    def following(self) -> bool:
        """New rows are followed from the last one, until the person scrolls, selects or reads."""
        at_end = self.is_lit(self.length - 1) and self.scroll_offset.y >= self.max_scroll_y
        busy = self.selecting or self.screen.focused not in (self, None)
        is_aside = self.outline.arrangement.by_size or self.outline.answer is not None
        return (at_end or self._untouched) and not busy and not is_aside

    def chosen(self) -> list[Line]:
        """The selected lines or else the one under the cursor. A turn stands for its rows."""
        lines = self.outline.lines
        ranged = self._markable(lines[at] for at in self._range())
        found = {at for at in map(self.outline.find, self.marked | ranged) if at is not None}
        return expanded(lines[at] for at in sorted(found) or [self.cursor][: self.length])

    def open_on_newest_turn(self) -> None:
        """Put its head low in the pane, so that the turns before it are in sight."""
        lines, height = self.outline.lines, self.size.height
        heads = (at for at in reversed(range(self.length)) if isinstance(lines[at], Turn))
        if (head := next(heads, None)) is not None:
            self.move_to(head)
            above = max(0, height - max(3, height // 3))
            top = max(0, head - above)
            self.scroll_to_line(top + isinstance(lines[top], Caption))
            self._untouched = True

    def is_lit(self, row: int) -> bool:
        after = row == self.cursor + 1 and isinstance(self.outline.lines[row], Caption)
        return after or row == self.cursor

    def move_to(self, row: int, centre: bool = False) -> None:
        """A line that takes no cursor is passed, in the direction of the move."""
        lines, row = self.outline.lines, max(0, min(row, self.length - 1))
        step = -1 if row < self.cursor else 1
        onward = range(row, self.length if step > 0 else -1, step)
        super().move_to(next((at for at in onward if takes_cursor(lines[at])), row), centre)

    def show(self, outline: Outline, follow: bool = False) -> None:
        """Show a new outline. The cursor stays on its row, and that row where it is on screen."""
        line, before = self.current, self.cursor
        follow = (follow and self.following) or line is None
        follow &= not self._untouched or len(outline.lines) > self.length
        was_sorted, grown = self.outline.arrangement.by_size, len(outline.lines) - self.length
        self.outline = outline
        self._cache.show(outline)
        self.marked = {key for key in self.marked if outline.find(key) is not None}
        self.empty = (
            "No row matches. Escape clears the filter."
            if outline.arrangement.filter
            else "This session has no messages yet. They will appear here."
        )
        at = outline.nearest(line) if line and not follow else len(outline.lines) - 1
        if was_sorted and outline.arrangement.by_size and (at or 0) > before + max(0, grown):
            at = before  # the row shrank and sorted down; stay among the large rows
        top = self.scroll_offset.y
        self.cursor = self._owner(max(0, min(before if at is None else at, len(outline.lines) - 1)))
        self.fill(len(outline.lines), self.cursor if follow else None)
        if not follow and self.cursor != before:
            self.scroll_to_line(top + self.cursor - before)
        self.post_message(self.Moved())

    def toggle_mark(self) -> None:
        if self.anchor_key is not None:
            self.end_range()
        elif line := self.current:
            self._toggle(line)
        self.move_by(0)

    def begin_range(self) -> None:
        if self.anchor_key is None and (line := self.current):
            self.anchor_key = key_of(line)
        self.move_by(0)

    def end_range(self) -> None:
        self.marked |= self._markable(self.outline.lines[at] for at in self._range())
        self.anchor_key = None

    def select(self, lines: Iterable[Line]) -> None:
        self.marked, self.anchor_key = self._markable(lines), None
        self.redraw()
        self.post_message(self.Moved())

    def row(self, line: Line) -> Row:
        return self._cache.row(line)

    def on_mouse_down(self, event: events.MouseDown) -> None:
        self._pressed = row = self.row_at(event)
        if row is not None and event.shift:
            self.begin_range()
        elif row is not None and (event.ctrl or event.x < self.gutter.left + 2):
            self.end_range()
            self._toggle(self.outline.lines[self._owner(row)])
        else:
            self.end_range()

    def on_mouse_move(self, event: events.MouseMove) -> None:
        row = self.row_at(event)
        if not event.button or self._pressed is None or row is None:
            return
        if row != self._pressed or self.anchor_key is not None:
            self.anchor_key = key_of(self.outline.lines[min(self._pressed, self.length - 1)])
            self.move_to(row)
            self.redraw()

    def on_mouse_up(self) -> None:
        self._pressed = None

    def _range(self) -> range:
        anchor = None if self.anchor_key is None else self.outline.find(self.anchor_key)
        if anchor is None:
            return range(0)
        return range(min(anchor, self.cursor), max(anchor, self.cursor) + 1)

    def _put_cursor(self, row: int) -> None:
        before = self.cursor
        super()._put_cursor(self._owner(max(0, min(row, self.length - 1))))
        self._untouched &= self.cursor == before
        self.refresh_lines(max(before, self.cursor) + 1)  # a caption is highlighted with its turn

    def _owner(self, at: int) -> int:
        """The row that a caption, a remark or a pause belongs to, and else the line itself."""
        line = self.outline.lines[at] if self.outline.lines else None
        return at - isinstance(line, Caption | Remark) + isinstance(line, Pause)

    def _markable(self, lines: Iterable[Line]) -> set[str]:
        """The keys to mark. The head of an open turn has none, since its rows are listed."""
        is_open = self.outline.arrangement.is_open
        rows = (line for line in lines if not (isinstance(line, Turn) and is_open(line)))
        return {key_of(line) for line in rows if takes_cursor(line)}

    def _toggle(self, line: Line) -> None:
        keys = self._markable([line]) or self._markable(expanded([line]))
        self.marked = self.marked - keys if keys <= self.marked else self.marked | keys
        self.redraw()

    def _filled_in(self, key: str) -> None:
        self.redraw()
        if (line := self.current) and key_of(line) == key:
            self.post_message(self.Moved())

    def _draw_line(self, at: int, width: int) -> Text:
        outline = self.outline
        line = outline.lines[at]
        selected = key_of(line) in self.marked or (at in self._range() and takes_cursor(line))
        start = Text.assemble(
            ("●" if selected else " ", "bold blue"), ("│" * outline.depth(at), MUTED)
        )
        ids = max(len(str(len(outline.rows.view.history.messages))) + 1, _CLOCK)
        # The line of a fold takes the place of the indent, so that the columns stay straight.
        indent = 1 if outline.depth(at) and not isinstance(line, Turn | Block | Caption) else 0
        room = width - start.cell_len
        drawn = self._draw_content(at, room + indent, ids)[indent:]
        if self.with_secrets:
            drawn.highlight_words([_SECRET], "bold red")
        text = start + fit(drawn, room)
        if selected:
            text.stylize("bold blue", 0, start.cell_len + 2 + ids - indent)
        return text

    def _draw_content(self, at: int, width: int, ids: int) -> Text:
        outline = self.outline
        line = outline.lines[at]
        if isinstance(line, Pause):
            return Text("  ") + pause_line(line, uncached_after(outline.rows, line))
        if isinstance(line, Remark):
            return Text(f"  {line.text}", line.style)
        if isinstance(line, Caption):
            is_turn = isinstance(line.owner, Turn)  # a block's first line has no room for its time
            clock = "" if is_turn else local_time(line.owner.first.time, "%H:%M")
            outcome = outcome_line(self._cache.outcome(line.owner), with_reply=is_turn)
            return Text.assemble("  ", fit(clock, ids + 1, MUTED), outcome)
        row, opened = self.row(line), outline.arrangement.is_open(line)
        if self.with_secrets and not self.with_secrets.isdisjoint(_messages_of(line)):
            row = replace(row, title=f"{_SECRET} {row.title}")
        if isinstance(line, SystemAndTools):
            return draw_overhead(row, self._overhead(), width, ids)
        if isinstance(line, Turn):
            about = Text(row.title, "bold" if row.state == "visible" else "")
            if opened and not line.is_continued:  # the request is on the next line
                about = outcome_line(self._cache.outcome(line), with_reply=False)
            drawn = draw_turn(line, row, about, width, ids, outline.largest_turn)
            return Text.assemble((fold_mark(opened), "magenta"), drawn)
        omitted = isinstance(line, Message) and line in outline.rows.view.omitted
        above = self._call_above(at) if row.tool else None
        return draw_row(row, width, ids, outline.largest, opened, omitted, above)

    def _call_above(self, at: int) -> Row | None:
        near = reversed(self.outline.lines[max(0, at - _NEAR_LINES) : at])
        return next((self.row(line) for line in near if isinstance(line, Part)), None)


def _messages_of(line: Line) -> list[Message]:
    """Those of a turn, of a call and its result, or of a message. A block's are not marked."""
    rows = (row for row in expanded([line]) if isinstance(row, Message | Part))
    return [part.message for row in rows for part in parts_of(row)]
