"""The rows of a session, and which of them are selected."""

from collections.abc import Iterable
from dataclasses import replace

from rich.text import Text
from textual import events

from recall_tui.core.history import Message, Part
from recall_tui.errors import RecallError
from recall_tui.reports import Row
from recall_tui.session.rows import parts_of
from recall_tui.timeline.outline import Line, Outline, is_heavy, key_of
from recall_tui.tui.background import in_thread, start
from recall_tui.tui.text import fit
from recall_tui.tui.widgets.row_list import RowList
from recall_tui.tui.widgets.rows import draw_row

_UNREAD = Row("", "", "visible", False, 0, 0, "…")
_MOST_CACHED = 2000
_SECRET = "‹secret›"


class Timeline(RowList, can_focus=True, inherit_bindings=False):
    def __init__(self, outline: Outline) -> None:
        super().__init__(self._draw_line, classes="pane")
        self.outline = outline
        self.marked: set[str] = set()
        self.with_secrets: set[Message] = set()
        self.anchor_key: str | None = None  # a range runs from this line to the cursor
        self._rows: dict[str, Row] = {}
        self._heavy_rows: dict[str, Row] = {}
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
        at_end = self.cursor >= self.length - 1 and self.scroll_offset.y >= self.max_scroll_y
        busy = self.selecting or self.screen.focused not in (self, None)
        return at_end and not busy and not self.outline.arrangement.by_size

    def chosen(self) -> list[Line]:
        """The selected lines or else the one under the cursor."""
        found = {at for at in map(self.outline.find, self.marked) if at is not None}
        rows = sorted(found.union(self._range())) or [self.cursor][: self.length]
        return [self.outline.lines[at] for at in rows]

    def show(self, outline: Outline, follow: bool = False) -> None:
        """Show a new outline. The cursor stays on its row, and that row where it is on screen."""
        line, before = self.current, self.cursor
        follow = (follow and self.following) or line is None
        was_sorted, grown = self.outline.arrangement.by_size, len(outline.lines) - self.length
        self.outline, self._rows = outline, {}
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
        self.cursor = max(0, min(before if at is None else at, len(outline.lines) - 1))
        self.fill(len(outline.lines), self.cursor if follow else None)
        if not follow and self.cursor != before:
            self.scroll_to_line(top + self.cursor - before)
        self.post_message(self.Moved())

    def toggle_mark(self) -> None:
        if self.anchor_key is not None:
            self.end_range()
        elif line := self.current:
            self.marked ^= {key_of(line)}
        self.move_by(0)

    def begin_range(self) -> None:
        if self.anchor_key is None and (line := self.current):
            self.anchor_key = key_of(line)
        self.move_by(0)

    def end_range(self) -> None:
        self.marked |= {key_of(self.outline.lines[at]) for at in self._range()}
        self.anchor_key = None

    def select(self, lines: Iterable[Line]) -> None:
        self.marked, self.anchor_key = set(map(key_of, lines)), None
        self.redraw()
        self.post_message(self.Moved())

    def row(self, line: Line) -> Row:
        """A very long record is read in a thread, and its row filled in later."""
        key = key_of(line)
        if key not in self._rows:
            if len(self._rows) > _MOST_CACHED:
                self._rows.clear()
            try:
                self._rows[key] = self._heavy(line) if is_heavy(line) else self.outline.row(line)
            except (RecallError, OSError):  # the file was replaced; a new outline is on its way
                return _UNREAD
        return self._rows[key]

    def on_mouse_down(self, event: events.MouseDown) -> None:
        self._pressed = row = self.row_at(event)
        if row is not None and event.shift:
            self.begin_range()
        elif row is not None and (event.ctrl or event.x < self.gutter.left + 2):
            self.end_range()
            self.marked ^= {key_of(self.outline.lines[row])}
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

    def _heavy(self, line: Line) -> Row:
        key, outline = key_of(line), self.outline

        async def read() -> None:
            self._rows[key] = self._heavy_rows[key] = await in_thread(lambda: outline.row(line))
            self.redraw()

        start(self, read, self.log, group=key)
        return self._heavy_rows.get(key) or replace(_UNREAD, id=key)

    def _draw_line(self, at: int, width: int) -> Text:
        outline = self.outline
        line = outline.lines[at]
        key = key_of(line)
        selected = key in self.marked or at in self._range()
        start = Text.assemble(
            ("●" if selected else " ", "bold blue"), ("│" * outline.depths.get(key, 0), "magenta")
        )
        ids = len(str(len(outline.rows.view.history.messages))) + 1
        opened = key in outline.arrangement.opened
        room = width - start.cell_len
        omitted = isinstance(line, Message) and line in outline.rows.view.omitted
        row = self.row(line)
        if self.with_secrets and not self.with_secrets.isdisjoint(_messages_of(line)):
            row = replace(row, title=f"{_SECRET} {row.title}")
        drawn = draw_row(row, room, ids, outline.largest, opened, omitted)
        if self.with_secrets:
            drawn.highlight_words([_SECRET], "bold red")
        text = start + fit(drawn, room)
        if selected:
            text.stylize("bold blue", 0, start.cell_len + 2 + ids)
        return text


def _messages_of(line: Line) -> list[Message]:
    """Those of a call and its result, or of a message. What a block hides is not marked."""
    return [part.message for part in parts_of(line)] if isinstance(line, Message | Part) else []
