"""The app: the way from screen to screen.

The picker and the session screen are imported when they are first shown. They load Textual's
inputs, Markdown and Pygments, which would delay a session's first rows by about a fifth.
"""

import gc
from pathlib import Path
from typing import ClassVar, Protocol, runtime_checkable

from textual.binding import Binding, BindingType

from recall_tui.core.errors import RecallError
from recall_tui.search.results import address_of
from recall_tui.store import runs
from recall_tui.store.runs import HostRun
from recall_tui.store.settings import working_folder
from recall_tui.tui.background import in_thread, is_quitting, start
from recall_tui.tui.base_app import BaseApp
from recall_tui.tui.screens.loader import LoadingScreen, WaitingScreen

_RUN_POLL_SECONDS = 0.3


@runtime_checkable
class _Following(Protocol):
    @property
    def followed_path(self) -> str | None:
        """The session shown, if any. None while the app may not move on from it."""


class RecallApp(BaseApp):
    TITLE = "recall"
    CSS_PATH = "app.tcss"
    ENABLE_COMMAND_PALETTE = False  # the action `palette` opens it, so that its key can be remapped
    ALLOW_SELECT = False
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+c", "quit", priority=True)]

    def __init__(self, address: str | None = None, theme: str | None = None, run: str = "") -> None:
        """With the id of a `run`, it shows that run's sessions, and ends when its host does."""
        super().__init__(theme)
        self._address, self._run, self._ends_with_run = address, run, bool(run)
        self._followed: str | None = None  # the run's session, as last shown
        self._is_first_session = True

    def on_mount(self) -> None:
        self.set_keymap(self.settings.keys)
        self.set_interval(_RUN_POLL_SECONDS, self._follow_run)
        here = runs.in_folder(working_folder()) if self._address == "latest" else None
        if run := runs.read(self._run) if self._run else here:
            self._show_run(run)
        elif self._ends_with_run:
            self.exit(RecallError("that run has ended", "see `recall-tui sessions`"))
        elif address := self._address:
            start(self, lambda: self.open_session(address), lambda why: self.exit(RecallError(why)))
        else:
            self.show_picker()

    def show_picker(self, previous: str = "") -> None:
        from recall_tui.tui.screens.picker import Picker

        while len(self.screen_stack) > 1:
            self.pop_screen()
        self.push_screen(Picker(self, previous))

    async def open_session(
        self, address: str, target: str = "", nested: bool = False, action: str = ""
    ) -> None:
        loading = LoadingScreen(address, self.settings)
        await self.push_screen(loading)
        if not self._is_first_session:
            # A history is full of reference cycles, so one that was left stays until a collection.
            await in_thread(gc.collect)
        self._is_first_session = False
        try:
            session, view_model = await loading.read()
        except (RecallError, OSError):
            if is_quitting(self):  # it closes its screens itself
                return
            cancelled = loading.job.cancelled.is_set()
            if len(self.screen_stack) > 2:
                await self.pop_screen()
            elif cancelled:
                self.exit()
            if cancelled:
                return
            raise
        from recall_tui.tui.screens.session import SessionScreen

        await self.switch_screen(screen := SessionScreen(self, session, view_model, target, nested))
        if action:
            screen.call_after_refresh(screen.action_do, action)

    def _follow_run(self) -> None:
        """Move on when the host does, unless the person is in a dialog or on another session."""
        screen = next(reversed(self.screen_stack), None)  # there is none while the app quits
        shown = screen.followed_path if isinstance(screen, _Following) else None
        if shown is None:
            return
        run = runs.read(self._run) if self._run else runs.on_session(Path(shown))
        if run is None or not run.process.exists():
            self._run = ""
            if self._ends_with_run:
                self.exit()
            elif isinstance(screen, WaitingScreen):
                self.show_picker()
            return
        self._run = run.id
        if isinstance(screen, WaitingScreen):
            screen.show(run)
        if shown and Path(shown).resolve() == Path(run.current).resolve():
            self._followed = shown
        elif run.current != self._followed and shown in ("", self._followed):
            self._show_run(run)

    def _show_run(self, run: HostRun) -> None:
        self._run, self._followed = run.id, run.current
        while len(self.screen_stack) > 1:
            self.pop_screen()
        self.push_screen(waiting := WaitingScreen(run, self.show_picker))
        if run.current:
            start(
                self, lambda: self.open_session(address_of(Path(run.current))), waiting.show_error
            )
