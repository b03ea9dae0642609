"""Where a handover goes, above the text that the next agent would be given."""

from collections.abc import Mapping
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType

from recall_tui.tui.background import in_thread
from recall_tui.tui.dialogs.base import LIST_KEYS, Dialog, key
from recall_tui.tui.text import label
from recall_tui.tui.widgets.canvas import Canvas
from recall_tui.tui.widgets.hints import Hint
from recall_tui.tui.widgets.row_list import RowList
from recall_tui.tui.widgets.viewer import SectionSource, Viewer


class HandoverDialog(Dialog[str]):
    """The result is a key of `choices`. None of them waits for the text."""

    BINDINGS: ClassVar[list[BindingType]] = [*LIST_KEYS, key("enter", "accept", "choose")]

    def __init__(self, says: list[Text], choices: Mapping[str, str], text: SectionSource) -> None:
        super().__init__("Continue in another agent", large=True)
        self._says, self._choices = says, list(choices.items())
        self._text = text
        self._list = RowList(lambda at, _: Text(self._choices[at][1]))
        self._list.styles.height = len(choices)
        self._preview = Viewer(classes="preview")
        self._preview.border_title = label("The handover", " ")

    def body(self) -> ComposeResult:
        yield from (Canvas.from_paragraphs(*self._says, Text()), self._list, self._preview)

    def hints(self) -> list[Hint]:
        return [*super().hints(), Hint("pagedown", "read on", "move(0, 1)")]

    def on_mount(self) -> None:
        self._list.fill(len(self._choices), 0)
        self.begin(self._load, "load")

    def on_row_list_clicked(self, event: RowList.Clicked) -> None:
        if event.twice:
            self.action_accept()

    def action_move(self, rows: int, pages: int) -> None:
        self._list.move_by(rows)
        self._preview.move_by(pages * self._preview.page)

    def action_accept(self) -> None:
        self.finish(self._choices[self._list.cursor][0])

    async def _load(self) -> None:
        with self.status.busy("Summarising"):
            sections = await in_thread(self._text)
        self._preview.show(lambda: sections)
