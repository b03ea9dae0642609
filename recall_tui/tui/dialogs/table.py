"""A list to look through and act on: files, tools, pins, blobs, steps, problems."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Generic, TypeVar

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import BindingType

from recall_tui.tui.background import in_thread
from recall_tui.tui.dialogs.base import LIST_KEYS, Dialog
from recall_tui.tui.drawing import MUTED, fit, wrapped
from recall_tui.tui.widgets.canvas import Canvas
from recall_tui.tui.widgets.hints import Hint
from recall_tui.tui.widgets.row_list import RowList
from recall_tui.tui.widgets.viewer import Source, Viewer

T = TypeVar("T")


@dataclass(frozen=True)
class Column(Generic[T]):
    name: str
    cell: Callable[[T], Text | str]
    width: int = 0  # 0 takes what the others leave
    right: bool = False


@dataclass(frozen=True)
class Deed(Generic[T]):
    """What a key does to the item under the cursor. It returns a notice; the list reloads."""

    key: str
    label: str
    run: Callable[[T], Awaitable[Text | None]]


@dataclass(frozen=True)
class Listing(Generic[T]):
    heading: str
    load: Callable[[], Sequence[T]]  # runs in a thread
    columns: Sequence[Column[T]]
    empty: str
    enter: str = ""  # what Enter does; it closes the table with the item as its result
    deeds: Sequence[Deed[T]] = ()
    summary: Callable[[Sequence[T]], Text] | None = None
    preview: Callable[[T], Source] | None = None
    moved: Callable[[T], object] | None = None
    start: int = 0
    height: int = 0  # in rows, if it is known to be short


class Table(Dialog[T]):
    BINDINGS: ClassVar[list[BindingType]] = [*LIST_KEYS]
    closing = "close"

    def __init__(self, listing: Listing[T]) -> None:
        super().__init__(listing.heading, large=not listing.height)
        self.listing = listing
        self.items: Sequence[T] = ()
        self.moving = self._list = RowList(self._draw_row, "Working…")
        self._head = Canvas(self._draw_head)
        self._preview = Viewer(classes="preview")
        self._loaded = asyncio.Event()
        self._list.styles.overflow_y = "hidden" if listing.height else "scroll"
        if listing.height:
            self._list.styles.height = listing.height

    def body(self) -> ComposeResult:
        yield self._head
        yield self._list
        if self.listing.preview:
            yield self._preview

    def hints(self) -> list[Hint]:
        labels = {"enter": self.listing.enter} | {d.key: d.label for d in self.listing.deeds}
        usable = labels.items() if self.items else ()
        return [Hint(key, label, f"press('{key}')") for key, label in usable if label]

    def on_mount(self) -> None:
        self._list.cursor = self.listing.start
        self.begin(self._load, "load")

    def on_key(self, event: events.Key) -> None:
        self.action_press(event.key)

    def on_row_list_clicked(self, event: RowList.Clicked) -> None:
        if event.twice:
            self.action_press("enter")

    def on_row_list_moved(self) -> None:
        listing = self.listing
        if listing.preview:
            self._preview.show(listing.preview(self._item) if self.items else tuple)
        if listing.moved and self.items:
            listing.moved(self._item)

    def action_press(self, key: str) -> None:
        deed = next((deed for deed in self.listing.deeds if deed.key == key), None)

        async def press() -> None:
            await self._loaded.wait()
            if self.items and deed:
                self.status.say(await deed.run(self._item) or "")
                await self._load()
            elif self.items:
                self.finish(self._item)

        if deed or (key == "enter" and self.listing.enter):
            self.begin(press)

    @property
    def _item(self) -> T:
        return self.items[self._list.cursor]

    async def _load(self) -> None:
        self.items = await in_thread(self.listing.load)
        self._list.empty = self.listing.empty
        self._list.fill(len(self.items), self._list.cursor)
        self._preview.display = bool(self.items)
        self._head.redraw()
        self.footer.redraw()
        self._loaded.set()

    def _draw_head(self, width: int) -> list[Text]:
        listing = self.listing
        if not self.items:
            return []
        lines = [*wrapped(listing.summary(self.items), width), Text()] if listing.summary else []
        names = [Text(column.name, MUTED) for column in listing.columns]
        return [*lines, self._cells(names, width + bool(listing.height))]

    def _draw_row(self, at: int, width: int) -> Text:
        return self._cells([column.cell(self.items[at]) for column in self.listing.columns], width)

    def _cells(self, cells: Sequence[Text | str], width: int) -> Text:
        columns = self.listing.columns
        rest = width - sum(column.width + 2 for column in columns) + 1
        return Text("  ").join(
            fit(cell, column.width or rest, align="right" if column.right else "left")
            for cell, column in zip(cells, columns, strict=True)
        )
