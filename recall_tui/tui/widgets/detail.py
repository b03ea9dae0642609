"""The pane that shows the row under the cursor."""

from collections.abc import Callable, Iterator

from rich.text import Text

from recall_tui.core.reports import Row
from recall_tui.session.rows import Rows
from recall_tui.tui import sections, turn_sections
from recall_tui.tui.text import MUTED, dotted, label
from recall_tui.tui.text_layout import Section
from recall_tui.tui.timeline.lines import Caption, Line, SystemAndTools, is_heavy, key_of
from recall_tui.tui.timeline.outline import Outline
from recall_tui.tui.timeline.turns import Pause, Turn
from recall_tui.tui.widgets.rows import size, who
from recall_tui.tui.widgets.viewer import Viewer
from recall_tui.usage.overhead import Overhead

# Wait before reading a row, so that the rows that a held key passes are not read.
_DELAY_SECONDS = 0.02
_HEAVY_DELAY_SECONDS = 0.2


class Detail(Viewer, can_focus=True, inherit_bindings=False):
    def __init__(self, overhead: Callable[[], Overhead]) -> None:
        super().__init__(classes="pane")
        self.as_sent = False
        self._overhead = overhead
        self._shown: tuple[str, Row, bool] | None = None

    def describe(self, outline: Outline, line: Line | None, row: Row | None, wanted: str) -> None:
        if line is None or row is None:
            self._shown, self.border_title = None, ""
            self.show(tuple)
            return
        shown = key_of(line), row, self.as_sent
        if shown == self._shown and wanted in ("", self.wanted):
            return
        same = self._shown is not None and self._shown[::2] == shown[::2]
        self._shown = shown
        side = "as the model sees it" if self.as_sent else "original"
        if row.kind == "overhead" or (row.kind == "turn" and not self.as_sent):
            side = ""
        title = dotted(
            [row.id, who(row), size(row), Text(side, "green" if self.as_sent else MUTED)]
        )
        self.border_title = label(title)
        delay = (
            _HEAVY_DELAY_SECONDS
            if is_heavy(line) and not isinstance(line, Turn)
            else _DELAY_SECONDS
        )
        wanted = wanted or (self.wanted if same else "")
        self.show(lambda: self._sections(outline.rows, line), wanted, delay, stay=same)

    def _sections(self, rows: Rows, line: Line) -> Iterator[Section]:
        if isinstance(line, SystemAndTools):
            yield from turn_sections.overhead_items(self._overhead(), rows.scale.overhead)
        elif isinstance(line, Turn):
            read = turn_sections.turn_as_sent if self.as_sent else turn_sections.turn_story
            yield from read(rows, line)
        elif not isinstance(line, Caption | Pause):
            yield from (sections.as_sent if self.as_sent else sections.original)(rows, line)
