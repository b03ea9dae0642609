"""A list to look through and act on: files, tools, pins, blobs, steps, problems.

It is no `DataTable`, which builds every cell at once, on the screen's thread: 0.36 s for 2,500 rows
and 3.6 s for 25,000, against 0.05 s here. A pruned session can have that many hidden rows.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Generic, TypeVar

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import BindingType

from recall_tui.tui.background import in_thread
from recall_tui.tui.dialogs.base import LIST_KEYS, Dialog, key
from recall_tui.tui.text import MUTED, fit, fit_path, wrapped
from recall_tui.tui.widgets.canvas import Canvas
from recall_tui.tui.widgets.hints import Hint
from recall_tui.tui.widgets.row_list import RowList
from recall_tui.tui.widgets.viewer import SectionSource, Viewer

T = TypeVar("T")


@dataclass(frozen=True)
class Column(Generic[T]):
    name: str
    cell: Callable[[T], Text | str]
    width: int = 0  # 0 takes what the others leave
    right: bool = False
    path: bool = False  # cut at the start, to keep the file's name


@dataclass(frozen=True)
class RowAction(Generic[T]):
    """What a key does to the item under the cursor. It returns a notice; the list reloads."""

    key: str
    label: str
    run: Callable[[T], Awaitable[Text | None]]


@dataclass(frozen=True)
class TableSpec(Generic[T]):
    heading: str
    load: Callable[[], Sequence[T]]  # runs in a thread
    columns: Sequence[Column[T]]
    empty: str
    enter: str = ""  # what Enter does; it closes the table with the item as its result
    row_actions: Sequence[RowAction[T]] = ()
    summary: Callable[[Sequence[T]], Text] | None = None
    preview: Callable[[T], SectionSource] | None = None
    moved: Callable[[T], object] | None = None
    start: int = 0
    height: int = 0  # in rows, if it is known to be short


class Table(Dialog[T]):
    BINDINGS: ClassVar[list[BindingType]] = [*LIST_KEYS, key("enter", "press('enter')")]

    def __init__(self, spec: TableSpec[T]) -> None:
        super().__init__(spec.heading, large=not spec.height)
        self.spec = spec
        self.closing = "cancel" if spec.height else "close"
        self.items: Sequence[T] = ()
        self.moving = self._list = RowList(self._draw_row, "Working…")
        self._head = Canvas(self._draw_head)
        self._preview = Viewer(classes="preview")
        self._loaded = asyncio.Event()
        if spec.height:
            self._list.styles.height = spec.height

    def body(self) -> ComposeResult:
        yield self._head
        yield self._list
        if self.spec.preview:
            yield self._preview

    def hints(self) -> list[Hint]:
        labels = {"enter": self.spec.enter} | {d.key: d.label for d in self.spec.row_actions}
        usable = labels.items() if self.items else ()
        return [Hint(name, label, f"press('{name}')") for name, label in usable if label]

    def on_mount(self) -> None:
        self._list.cursor = self.spec.start
        self.begin(self._load, "load")

    def on_key(self, event: events.Key) -> None:
        self.action_press(event.key)

    def on_row_list_clicked(self, event: RowList.Clicked) -> None:
        if event.twice:
            self.action_press("enter")

    def on_row_list_moved(self) -> None:
        spec = self.spec
        if spec.preview:
            self._preview.show(spec.preview(self._item) if self.items else tuple)
        if spec.moved and self.items:
            spec.moved(self._item)

    def action_press(self, pressed: str) -> None:
        row_action = next(
            (row_action for row_action in self.spec.row_actions if row_action.key == pressed), None
        )

        async def press() -> None:
            await self._loaded.wait()
            if self.items and row_action:
                self._loaded.clear()  # a second press waits until the list has reloaded
                try:
                    self.status.say(await row_action.run(self._item) or "")
                finally:
                    await self._load()
            elif self.items:
                self.finish(self._item)

        if row_action or (pressed == "enter" and self.spec.enter):
            self.begin(press)

    @property
    def _item(self) -> T:
        return self.items[self._list.cursor]

    async def _load(self) -> None:
        self.items = await in_thread(self.spec.load)
        self._list.empty = self.spec.empty
        self._list.fill(len(self.items), self._list.cursor)
        self._preview.display = bool(self.items)
        self._head.redraw()
        self.footer.redraw()
        self._loaded.set()

    def _draw_head(self, width: int) -> list[Text]:
        spec = self.spec
        if not self.items:
            return []
        lines = [*wrapped(spec.summary(self.items), width), Text()] if spec.summary else []
        names = [Text(column.name, MUTED) for column in spec.columns]
        return [*lines, self._cells(names, width)] if any(names) else lines

    def _draw_row(self, at: int, width: int) -> Text:
        return self._cells([column.cell(self.items[at]) for column in self.spec.columns], width)

    def _cells(self, cells: Sequence[Text | str], width: int) -> Text:
        columns = self.spec.columns
        rest = width - sum(column.width + 2 for column in columns) + 1
        return Text("  ").join(
            fit_path(str(cell), rest)
            if column.path
            else fit(cell, column.width or rest, align="right" if column.right else "left")
            for cell, column in zip(cells, columns, strict=True)
        )
