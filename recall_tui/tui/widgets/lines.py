"""What the scrolling widgets share: they draw only the lines in sight, and cache them."""

from collections.abc import Hashable

from rich.style import Style
from textual.cache import LRUCache
from textual.geometry import Region, Size
from textual.scroll_view import ScrollView
from textual.strip import Strip


class Lines(ScrollView, inherit_bindings=False, can_focus=False):
    def __init__(self, classes: str = "") -> None:
        super().__init__(classes=classes)
        self.styles.overflow_y = "scroll"
        self.drawn: LRUCache[Hashable, Strip] = LRUCache(500)
        self.base, self.columns = Style(), 0  # asked of Textual once a frame, not once a line

    @property
    def page(self) -> int:
        return max(1, self.size.height - 1)

    def set_length(self, lines: int) -> None:
        """The scroll bar always has its column, so the screen need not be laid out again."""
        self.set_reactive(Lines.virtual_size, Size(0, lines))
        self.vertical_scrollbar.window_virtual_size = lines
        self.scroll_to_line(self.scroll_offset.y)

    def redraw(self) -> None:
        self.drawn.clear()
        self.refresh()

    def scroll_to_line(self, line: int) -> None:
        self.scroll_to(y=max(0, line), animate=False, force=True, immediate=True)

    def render_lines(self, crop: Region) -> list[Strip]:
        now = self.rich_style, self.scrollable_content_region.width
        if now != (self.base, self.columns):
            self.base, self.columns = now
            self.drawn.clear()
        return super().render_lines(crop)
