"""Dialogs that only show: long text, plots, and the progress of the work that leads to them."""

from collections.abc import Callable
from typing import ClassVar, TypeVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType

from recall_tui.core.errors import RecallError
from recall_tui.tui.background import Job, in_thread
from recall_tui.tui.dialogs.base import LIST_KEYS, Dialog
from recall_tui.tui.text import MUTED, meter
from recall_tui.tui.widgets.canvas import Canvas
from recall_tui.tui.widgets.plot import Curve, plot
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
