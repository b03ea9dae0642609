"""A list of any length with a cursor. Only the rows in sight are drawn."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

from rich.text import Text
from textual import events
from textual.message import Message
from textual.strip import Strip

from recall_tui.tui.text import MUTED, paint, wrapped
from recall_tui.tui.widgets.canvas import Lines


class RowList(Lines, inherit_bindings=False, can_focus=False):
    COMPONENT_CLASSES: ClassVar[set[str]] = {"row-list--cursor"}

    class Moved(Message):
        pass

    @dataclass
    class Clicked(Message):
        column: int
        twice: bool

    def __init__(
        self, draw: Callable[[int, int], Text], empty: str = "", classes: str = ""
    ) -> None:
        """`draw` takes a row's number and a width. `empty` is said when there are no rows."""
        super().__init__(classes=classes)
        self.length, self.cursor, self.empty = 0, 0, empty
        self._draw = draw

    def fill(self, length: int, cursor: int | None = None) -> None:
        """With no `cursor`, both it and the scrolling stay as they are."""
        self.length = length
        self.set_length(length)
        if cursor is not None or self.cursor >= length:
            self.move_to(self.cursor if cursor is None else cursor)
        self.redraw()

    def move_by(self, rows: int) -> None:
        self.move_to(self.cursor + rows)

    def move_to(self, row: int, centre: bool = False) -> None:
        self._put_cursor(row)
        self._bring_into_sight(centre)

    def row_at(self, event: events.MouseEvent) -> int | None:
        offset = event.get_content_offset(self)
        row = offset.y + self.scroll_offset.y if offset else self.length
        return row if row < self.length else None

    def is_lit(self, row: int) -> bool:
        return row == self.cursor

    def on_resize(self) -> None:
        self._bring_into_sight(centre=False)

    def on_click(self, event: events.Click) -> None:
        if (row := self.row_at(event)) is not None:
            self._put_cursor(row)
            self.post_message(self.Clicked(event.x - self.gutter.left, event.chain == 2))

    def render_line(self, y: int) -> Strip:
        row = y + self.scroll_offset.y
        if not self.length:
            lines = [Text(), *wrapped(Text(self.empty, MUTED), self.columns - 4)]
            text = Text("  ") + lines[y] if y < len(lines) else Text()
            return paint(text, self.columns, self.base)
        if row >= self.length:
            return Strip.blank(self.columns, self.base)
        if self.is_lit(row):
            lit = self.get_component_rich_style("row-list--cursor", partial=True)
            text = Text.assemble(("▌", "blue"), self._draw(row, self.columns - 1))
            return paint(text, self.columns, self.base, lit)
        if row not in self.drawn:
            text = Text(" ") + self._draw(row, self.columns - 1)
            self.drawn[row] = paint(text, self.columns, self.base)
        return self.drawn[row]

    def _put_cursor(self, row: int) -> None:
        before, self.cursor = self.cursor, max(0, min(row, self.length - 1))
        first, last = sorted((before, self.cursor))
        # A move may also select or tick the rows that it passes.
        if last - first > self.size.height:
            self.redraw()
        else:
            for passed in range(first, last + 1):
                self.drawn.discard(passed)
            self.refresh_lines(first, last - first + 1)
        self.post_message(self.Moved())

    def _bring_into_sight(self, centre: bool) -> None:
        if not (height := self.size.height):
            return
        margin = height // 2 if centre else min(2, (height - 1) // 2)
        top = min(
            max(self.scroll_offset.y, self.cursor + margin - height + 1), self.cursor - margin
        )
        self.scroll_to_line(top)
