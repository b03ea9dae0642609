"""The bases of widgets that draw line by line: a few lines, or the visible ones of many."""

from collections.abc import Callable, Hashable

from rich.style import Style
from rich.text import Text
from textual.cache import LRUCache
from textual.geometry import Region, Size
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.widget import Widget

from recall_tui.tui.text import paint, wrapped


class Canvas(Widget):
    def __init__(self, draw: Callable[[int], list[Text]], classes: str = "") -> None:
        super().__init__(classes=classes)
        self.auto_links = False
        self._draw = draw
        self._drawn: tuple[Size, list[Text]] | None = None

    @classmethod
    def from_paragraphs(cls, *paragraphs: Text, classes: str = "") -> "Canvas":
        return cls(lambda width: [line for p in paragraphs for line in wrapped(p, width)], classes)

    def redraw(self) -> None:
        earlier, self._drawn = self._drawn, None
        lines = self._lines(self.size.width) if earlier else []
        if earlier is None or lines != earlier[1] or _bases(lines) != _bases(earlier[1]):
            self.refresh(layout=earlier is None or len(lines) != len(earlier[1]))

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(self._lines(width))

    def render_line(self, y: int) -> Strip:
        lines = self._lines(self.size.width)
        return paint(lines[y] if y < len(lines) else Text(), self.size.width, self.rich_style)

    def _lines(self, width: int) -> list[Text]:
        size = Size(width, self.size.height)
        if self._drawn is None or self._drawn[0] != size:
            self._drawn = size, self._draw(width)
        return self._drawn[1]


def _bases(lines: list[Text]) -> list[object]:
    """Rich's `Text.__eq__` ignores the base style, so that is compared apart."""
    return [line.style for line in lines]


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
