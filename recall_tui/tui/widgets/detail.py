"""The pane that shows the row under the cursor."""

from rich.text import Text

from recall_tui.reports import Row
from recall_tui.timeline.outline import Line, Outline, is_heavy, key_of
from recall_tui.tui import sections
from recall_tui.tui.text import MUTED, dotted, label
from recall_tui.tui.widgets.rows import size, who
from recall_tui.tui.widgets.viewer import Viewer

# Wait before reading a row, so that the rows that a held key passes are not read.
_DELAY_SECONDS = 0.02
_HEAVY_DELAY_SECONDS = 0.2


class Detail(Viewer, can_focus=True, inherit_bindings=False):
    def __init__(self) -> None:
        super().__init__(classes="pane")
        self.as_sent = False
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
        title = dotted(
            [row.id, who(row), size(row), Text(side, "green" if self.as_sent else MUTED)]
        )
        self.border_title = label(title)
        read = sections.as_sent if self.as_sent else sections.original
        delay = _HEAVY_DELAY_SECONDS if is_heavy(line) else _DELAY_SECONDS
        wanted = wanted or (self.wanted if same else "")
        self.show(lambda: read(outline.rows, line), wanted, delay, stay=same)
