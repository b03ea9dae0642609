"""Text of any length. It is read and measured in a thread, only as far as it is needed."""

import asyncio
import time
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from rich.text import Text
from textual.strip import Strip

from recall_tui.tui.background import in_thread, start
from recall_tui.tui.text import count, fit, paint
from recall_tui.tui.text_layout import Section, SectionPiece, lay_out, lines, rows_with
from recall_tui.tui.widgets.canvas import Lines

SectionSource = Callable[[], Iterable[Section]]

_SLICE_SECONDS = 0.15
_FIRST_SCREEN = 60  # lines
_AHEAD = 500  # lines


class Viewer(Lines, inherit_bindings=False, can_focus=False):
    def __init__(self, source: SectionSource = tuple, classes: str = "") -> None:
        super().__init__(classes=classes)
        self.wanted = ""
        self._source = source
        self._width = 0
        self._chunks: list[SectionPiece] = []
        self._tops = [0]  # where each chunk starts, and then where the last one ends
        self._matches: list[int] = []
        self._match = -1
        self._rest: Iterator[SectionPiece] | None = None
        self._reading = self._to_end = False
        self.selected: tuple[int, int] | None = None  # the rows at which it began and now ends

    def show(
        self, source: SectionSource, wanted: str = "", delay: float = 0.0, stay: bool = False
    ) -> None:
        """What is there stays until the new text is ready. It opens at the first `wanted` text."""
        self._source, self.wanted, self._to_end = source, wanted, False
        self.selected = None
        if not (width := self.scrollable_content_region.width):
            self._width = 0
            return
        self._width, self._reading = width, True
        top = self.scroll_offset.y if stay else 0

        async def read() -> None:
            await asyncio.sleep(delay)
            await self._read(lay_out(_lazily(source), width), fresh=True, top=top)

        start(self, read, self._show_error, group="read")

    def find(self, wanted: str) -> None:
        self.show(self._source, wanted)

    def next_match(self, step: int) -> bool:
        if self._matches:
            self._match = (self._match + step) % len(self._matches)
            self.scroll_to_line(self._matches[self._match] - self.size.height // 3)
            self._label()
        return bool(self._matches)

    def move_by(self, rows: int) -> None:
        if self.selected:
            self.select_row(self.selected[1] + rows)
        else:
            self.move_to(self.scroll_offset.y + rows)

    def begin_selection(self) -> None:
        """At the current match if that is in sight, or else at the top."""
        top, current = self.scroll_offset.y, self._matches[self._match :][:1]
        self.select_row(next((row for row in current if 0 <= row - top < self.size.height), top))

    def extend_selection(self, rows: int) -> None:
        if self.selected is None:
            self.begin_selection()
        if self.selected:
            self.select_row(self.selected[1] + rows, extend=True)

    def select_row(self, row: int, extend: bool = False) -> None:
        if self._tops[-1]:
            row = max(0, min(row, self._tops[-1] - 1))
            self.selected = (self.selected[0] if extend and self.selected else row, row)
            self.scroll_to_line(min(row, max(self.scroll_offset.y, row - self.size.height + 1)))
            self.redraw()

    def clear_selection(self) -> None:
        self.selected = None
        self.redraw()

    def selected_text(self) -> tuple[str, str]:
        """What stands before the selection in its piece of text, and the selection."""
        first, last = sorted(self.selected or (0, -1))
        start = self._tops[bisect_right(self._tops, first) - 1]
        rows = [self._row(row).plain for row in range(start, last + 1)]
        return "\n".join(rows[: first - start]), "\n".join(rows[first - start :])

    def move_to(self, row: int) -> None:
        self._to_end = row > self._tops[-1]
        self.scroll_to_line(row)
        self._read_on()

    def on_resize(self) -> None:
        if self.scrollable_content_region.width != self._width:
            self.show(self._source, self.wanted, stay=bool(self._width))

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self._read_on()

    def render_line(self, y: int) -> Strip:
        row = y + self.scroll_offset.y
        if row >= self._tops[-1]:
            return Strip.blank(self.columns, self.base)
        if row not in self.drawn:
            text = self._row(row)
            if self.selected and min(self.selected) <= row <= max(self.selected):
                text = fit(text, self.columns)
                text.stylize("reverse")
            self.drawn[row] = paint(text, self.columns, self.base)
        return self.drawn[row]

    def _row(self, row: int) -> Text:
        at = bisect_right(self._tops, row) - 1
        return lines(self._chunks[at], self.wanted)[row - self._tops[at]]

    def _needs_more(self, top: int) -> bool:
        return self._to_end or bool(self.wanted) or self._tops[-1] < top + _AHEAD

    def _read_on(self) -> None:
        if (rest := self._rest) and not self._reading and self._needs_more(self.scroll_offset.y):
            self._reading = True
            start(self, lambda: self._read(rest), self._show_error, group="read")

    async def _read(self, rest: Iterator[SectionPiece], fresh: bool = False, top: int = 0) -> None:
        wanted = self.wanted
        while fresh or (self._rest and self._needs_more(max(top, self.scroll_offset.y))):
            batch, ended = await in_thread(partial(_slice, rest, wanted, fresh))
            if fresh:
                self._chunks, self._tops, self._matches, self._match = [], [0], [], -1
                self.selected = None
            for chunk, rows in batch:
                self._matches += [self._tops[-1] + row for row in rows]
                self._chunks.append(chunk)
                self._tops.append(self._tops[-1] + chunk.height)
            self._rest = None if ended else rest
            self.set_length(self._tops[-1])
            if fresh or self._to_end:
                self.scroll_to_line(self._tops[-1] if self._to_end else top)
            if self._match < 0:
                self.next_match(1)
            fresh = False
            self._label()
            self.redraw()
        self._reading = False

    def _label(self) -> None:
        more = "+" if self._rest else ""
        if self._matches:
            label = f"match {self._match + 1:,} of {len(self._matches):,}{more}"
        elif self.wanted:
            label = "looking…" if more else "no match"
        else:
            long = self._tops[-1] > self.size.height
            label = count(self._tops[-1], "line").replace(" ", f"{more} ") if long else ""
        if label != (self.border_subtitle or ""):
            self.border_subtitle = label

    def _show_error(self, why: str) -> None:
        self.show(lambda: [Section(why, "prose", "red")])


def _lazily(source: SectionSource) -> Iterator[Section]:
    """Calls the source only once the thread asks for its first section."""
    yield from source()


def _slice(
    rest: Iterator[SectionPiece], wanted: str, first: bool
) -> tuple[list[tuple[SectionPiece, list[int]]], bool]:
    """The next chunks, each with its matching rows, and whether they were the last."""
    batch: list[tuple[SectionPiece, list[int]]] = []
    until, height = time.monotonic() + (0 if first else _SLICE_SECONDS), 0
    for chunk in rest:
        if first and height < _FIRST_SCREEN:
            lines(chunk, wanted)  # highlight in this thread, not while drawing
        batch.append((chunk, rows_with(chunk, wanted) if wanted else []))
        height += chunk.height
        if height > _AHEAD and time.monotonic() >= until:
            return batch, False
    return batch, True
