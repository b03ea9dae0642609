"""The app: the way from screen to screen.

The picker and the session screen are imported when they are first shown. They load Textual's
inputs, Markdown and Pygments, which would delay a session's first rows by about a fifth.
"""

import gc
from typing import ClassVar

from textual.binding import Binding, BindingType

from recall_tui.errors import RecallError
from recall_tui.tui.background import in_thread, start
from recall_tui.tui.base_app import BaseApp
from recall_tui.tui.screens.loader import LoadingScreen


class RecallApp(BaseApp):
    TITLE = "recall"
    CSS_PATH = "app.tcss"
    ENABLE_COMMAND_PALETTE = False  # the action `palette` opens it, so that its key can be remapped
    ALLOW_SELECT = False
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+c", "quit", priority=True)]

    def __init__(self, address: str | None = None, theme: str | None = None) -> None:
        super().__init__(theme)
        self._address = address
        self._is_first_session = True

    def on_mount(self) -> None:
        self.set_keymap(self.settings.keys)
        if address := self._address:
            start(self, lambda: self.open_session(address), lambda why: self.exit(RecallError(why)))
        else:
            self.show_picker()

    def show_picker(self, previous: str = "") -> None:
        from recall_tui.tui.screens.picker import Picker

        while len(self.screen_stack) > 1:
            self.pop_screen()
        self.push_screen(Picker(self.open_session, previous))

    async def open_session(self, address: str, target: str = "", nested: bool = False) -> None:
        loading = LoadingScreen(address, self.settings)
        await self.push_screen(loading)
        if not self._is_first_session:
            # A history is full of reference cycles, so one that was left stays until a collection.
            await in_thread(gc.collect)
        self._is_first_session = False
        try:
            session, view_model = await loading.read()
        except (RecallError, OSError):
            cancelled = loading.job.cancelled.is_set()
            if len(self.screen_stack) > 2:
                await self.pop_screen()
            elif cancelled:
                self.exit()
            if cancelled:
                return
            raise
        from recall_tui.tui.screens.session import SessionScreen

        await self.switch_screen(SessionScreen(self, session, view_model, target, nested))
