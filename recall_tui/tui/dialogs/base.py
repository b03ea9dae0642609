"""What all dialogs share: a frame, a line for notices, and their keys at the foot."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, ClassVar, TypeVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.screen import ModalScreen, Screen

from recall_tui.tui.background import INTERACTIVE, start
from recall_tui.tui.text import label
from recall_tui.tui.widgets.canvas import Canvas
from recall_tui.tui.widgets.hints import Hint, hint_line
from recall_tui.tui.widgets.row_list import RowList
from recall_tui.tui.widgets.status import StatusLine
from recall_tui.tui.widgets.viewer import Viewer

T = TypeVar("T")

FAR = 10**9  # more rows than any list has

# A dialog's text field gets j, k, g and G as letters; only the other keys then move the list.
LIST_KEYS = [
    Binding("down,j", "move(1, 0)", id="down", priority=True),
    Binding("up,k", "move(-1, 0)", id="up", priority=True),
    Binding("pagedown", "move(0, 1)", priority=True),
    Binding("pageup", "move(0, -1)", priority=True),
    Binding("home,g", f"move({-FAR}, 0)"),
    Binding("end,G", f"move({FAR}, 0)"),
]


def key(keys: str, action: str, hint: str = "") -> Binding:
    """A dialog's key. With a hint, it is shown at the foot."""
    return Binding(keys, action, hint, priority=True)


async def finish_typing(screen: Screen[Any]) -> None:
    """Wait until the focused field has every letter typed so far, and the screen knows of them.

    A priority key, such as Enter, overtakes the letters that were typed just before it.
    """
    field = screen.focused
    # The field is listed twice: to handle its keys, then the change events that they cause.
    for node in (field, field, *field.ancestors[:-1]) if field else ():
        reached = asyncio.Event()
        if node.call_later(reached.set):
            await reached.wait()


class Dialog(ModalScreen[T | None], inherit_bindings=False):
    """Escape closes it, with the result None."""

    AUTO_FOCUS = "Input, TextArea"
    BINDINGS: ClassVar[list[BindingType]] = [key("escape,q", "close")]
    closing = "cancel"

    def __init__(self, heading: str, large: bool = False) -> None:
        super().__init__(classes="large" if large else "")
        self.heading = heading
        self.ready = asyncio.Event()  # set once it can take keys
        self.status = StatusLine()
        self.moving: RowList | Viewer | None = None
        self.footer = Canvas(self._draw_footer)

    def body(self) -> ComposeResult:
        yield from ()

    def hints(self) -> list[Hint]:
        labelled = (b for b in self.BINDINGS if isinstance(b, Binding) and b.description)
        return [Hint(b.key.split(",")[0], b.description, b.action) for b in labelled]

    def compose(self) -> ComposeResult:
        with Vertical(id="frame") as frame:
            frame.border_title = label(self.heading)
            yield from self.body()
            yield self.status
            yield self.footer

    def on_mount(self) -> None:
        self.set_focus(next(iter(self.query("Input, TextArea")), None))
        self.ready.set()

    def begin(self, work: Callable[[], Awaitable[object]], group: str = INTERACTIVE) -> None:
        start(self, work, self.status.show_error, group)

    def finish(self, result: T | None) -> None:
        if self.is_active:  # a second press may come before the dialog has gone
            self.dismiss(result)

    async def action_submit(self, then: str = "accept") -> None:
        await finish_typing(self)
        await self.run_action(then)

    def action_close(self) -> None:
        self.finish(None)

    def action_move(self, rows: int, pages: int) -> None:
        if self.moving:
            self.moving.move_by(rows + pages * self.moving.page)

    def _draw_footer(self, width: int) -> list[Text]:
        return [hint_line(self.hints(), width, [Hint("escape", self.closing, "close")])]
