"""A few lines that a function draws for the width at hand."""

from collections.abc import Callable

from rich.text import Text
from textual.geometry import Size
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
