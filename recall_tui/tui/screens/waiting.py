"""A run whose host is on a session that has no messages yet."""

from collections.abc import Callable
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import Screen

from recall_tui.store.runs import HostRun
from recall_tui.tui.text import MUTED, dotted, spread, wrapped
from recall_tui.tui.widgets.canvas import Canvas
from recall_tui.tui.widgets.hints import Hint, hint_line

_HINTS = [Hint("S", "sessions", "sessions"), Hint("q", "quit", "app.quit")]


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
