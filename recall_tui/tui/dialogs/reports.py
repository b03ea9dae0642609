"""Dialogs that only show: long text, plots, and the progress of the work that leads to them."""

from collections.abc import Callable
from typing import ClassVar, TypeVar

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import BindingType

from recall_tui.core.errors import RecallError
from recall_tui.tui.background import Job, in_thread
from recall_tui.tui.dialogs.base import LIST_KEYS, Dialog, key
from recall_tui.tui.text import MUTED, meter
from recall_tui.tui.widgets.canvas import Canvas
from recall_tui.tui.widgets.plot import Curve, index_at, plot
from recall_tui.tui.widgets.viewer import SectionSource, Viewer

T = TypeVar("T")


class TextDialog(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [*LIST_KEYS]
    closing = "close"

    def __init__(self, heading: str, source: SectionSource) -> None:
        super().__init__(heading, large=True)
        self.moving = self._viewer = Viewer(source)

    def body(self) -> ComposeResult:
        yield self._viewer


class Chart(Dialog[None]):
    closing = "close"

    def __init__(self, heading: str, says: list[Text], front: Curve, behind: Curve | None) -> None:
        super().__init__(heading, large=True)
        self._says = says
        self._plot: Canvas = Canvas(
            lambda width: plot(front, behind, width, self._plot.size.height), "fill"
        )

    def body(self) -> ComposeResult:
        yield Canvas.from_paragraphs(*self._says, Text())
        yield self._plot


class ContextChart(Dialog[int]):
    """The result is the index of the call at which the cursor stood."""

    BINDINGS: ClassVar[list[BindingType]] = [
        key("enter", "choose", "see the context then"),
        key("left,h", "step(-1, 0)", "earlier"),
        key("right,l", "step(1, 0)", "later"),
        key("pageup", "step(0, -1)"),
        key("pagedown", "step(0, 1)", "faster"),
    ]
    closing = "close"

    def __init__(self, says: Text, curve: Curve, at: int, label: Callable[[int], Text]) -> None:
        super().__init__("Context over time", large=True)
        self._calls, self._at = len(curve.values), at
        self._says = Canvas(lambda _: [says, label(self._at), Text()])
        self._plot: Canvas = Canvas(
            lambda width: plot(curve, None, width, self._plot.size.height, self._at), "fill"
        )

    def body(self) -> ComposeResult:
        yield self._says
        yield self._plot

    def on_click(self, event: events.Click) -> None:
        if offset := event.get_content_offset(self._plot):
            self._move_to(index_at(offset.x, self._plot.size.width, self._calls))

    def action_step(self, calls: int, tenths: int) -> None:
        self._move_to(self._at + calls + tenths * max(1, self._calls // 10))

    def action_choose(self) -> None:
        self.finish(self._at)

    def _move_to(self, at: int) -> None:
        self._at = max(0, min(at, self._calls - 1))
        self._says.redraw()
        self._plot.redraw()


class ProgressDialog(Dialog[T | RecallError]):
    """Does long work in a thread. Escape cancels it, and its result is then None."""

    def __init__(self, heading: str, work: Callable[[Job], T]) -> None:
        super().__init__(heading)
        self._work, self._job = work, Job()
        self._meter = Canvas(self._draw_meter, "spaced")

    def body(self) -> ComposeResult:
        yield self._meter

    def on_mount(self) -> None:
        self.set_interval(0.1, self._meter.redraw)
        self.begin(self._do, "work")

    def on_unmount(self) -> None:
        self._job.cancelled.set()

    async def _do(self) -> None:
        try:
            self.finish(await in_thread(lambda: self._work(self._job)))
        except RecallError as error:
            self.finish(error)

    def _draw_meter(self, width: int) -> list[Text]:
        job = self._job
        if not job.share:
            return [Text(job.doing or "Working…", MUTED)]
        return [meter(job.share, width - 5) + Text(f"{job.share:5.0%}", MUTED)]
