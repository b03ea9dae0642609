"""A session that cannot be shown yet: it is being read, or has no messages."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import Screen

from recall_tui.core.errors import RecallError
from recall_tui.core.reports import Row
from recall_tui.session import loader
from recall_tui.session.session import Session
from recall_tui.store.runs import HostRun
from recall_tui.store.settings import Settings
from recall_tui.tui.background import Job, in_thread, is_quitting
from recall_tui.tui.text import MUTED, dotted, meter, spread, wrapped
from recall_tui.tui.widgets.canvas import Canvas
from recall_tui.tui.widgets.hints import Hint, hint_line
from recall_tui.tui.widgets.row_list import RowList
from recall_tui.tui.widgets.rows import draw_row

if TYPE_CHECKING:
    from recall_tui.tui.view_model import ViewModel

_HINTS = [Hint("S", "sessions", "sessions"), Hint("q", "quit", "app.quit")]


class LoadingScreen(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,q", "cancel")]

    def __init__(self, address: str, settings: Settings) -> None:
        super().__init__()
        self.job = Job()
        self.rows: list[Row] = []
        self._address, self._settings = address, settings
        self._heading = Canvas(self._draw_heading)
        self._list = RowList(self._draw_row, classes="pane")
        self._list.border_title = "Timeline"

    def compose(self) -> ComposeResult:
        yield self._heading
        yield self._list
        yield Canvas(lambda width: [Text(), hint_line([Hint("escape", "cancel", "cancel")], width)])

    async def read(self) -> tuple[Session, "ViewModel"]:
        height = self.app.size.height
        self.rows = await in_thread(lambda: loader.preview_tail(Path(self._address), height))
        self._stop_if_cancelled()
        self._list.fill(len(self.rows), len(self.rows))
        await self.wait_for_refresh()
        self.set_interval(0.1, self._heading.redraw)
        session, view_model = await in_thread(self._open)
        self._stop_if_cancelled(session)
        return session, view_model

    def action_cancel(self) -> None:
        self.job.cancelled.set()

    def on_unmount(self) -> None:
        self.job.cancelled.set()

    def _open(self) -> tuple[Session, "ViewModel"]:
        # These load the pruning policy and the histories, which the first rows need not wait for.
        from recall_tui.tui.timeline.outline import Arrangement
        from recall_tui.tui.view_model import build_view_model

        session = loader.open_session(
            self._address, settings=self._settings, count=False, progress=self.job.progress
        )
        self._stop_if_cancelled(session)
        return session, build_view_model(session, Arrangement.at_first(session.view))

    def _stop_if_cancelled(self, session: Session | None = None) -> None:
        if self.job.cancelled.is_set() or is_quitting(self.app):
            if session:
                session.close()
            raise RecallError("cancelled")

    def _draw_heading(self, width: int) -> list[Text]:
        name = dotted([Text("recall", "bold blue"), Text(Path(self._address).name, "bold")])
        share = Text(f"reading {self.job.share:.0%}", MUTED)
        return [spread(name, share, width), meter(self.job.share, width), Text()]

    def _draw_row(self, at: int, width: int) -> Text:
        largest = max(1, *(row.tokens for row in self.rows))
        return Text(" ") + draw_row(self.rows[at], width - 1, 4, largest)


class WaitingScreen(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("q", "app.quit"), Binding("S", "sessions")]
    followed_path = ""

    def __init__(self, run: HostRun, show_picker: Callable[[], None]) -> None:
        super().__init__()
        self._run, self._show_picker = run, show_picker
        self._says = Text("The session appears here with its first prompt.", MUTED)
        self._heading = Canvas(self._draw_heading)
        self._body = Canvas(lambda width: wrapped(self._says, width), "pane")
        self._body.border_title = "Timeline"

    def compose(self) -> ComposeResult:
        yield self._heading
        yield self._body
        yield Canvas(lambda width: [hint_line(_HINTS, width)])

    def show(self, run: HostRun) -> None:
        self._run = run
        self._heading.redraw()

    def show_error(self, text: str) -> None:
        self._says = Text(f"✗ {text}", "red")
        self._body.redraw()

    def action_sessions(self) -> None:
        self._show_picker()

    def _draw_heading(self, width: int) -> list[Text]:
        run = self._run
        name = dotted(
            [Text("recall", "bold blue"), Text("new session", "bold"), Text(run.host, MUTED)]
        )
        state = Text("✗ not steered", "bold red") if run.proxy else Text("starting", MUTED)
        if run.is_served:
            state = Text(f"● steered, {run.mode}", "bold green")
        return [spread(name, state, width)]
