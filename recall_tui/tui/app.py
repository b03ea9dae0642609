"""The app: the way from screen to screen."""

from typing import ClassVar

from textual.binding import Binding, BindingType

from recall_tui.errors import RecallError
from recall_tui.tui.background import start
from recall_tui.tui.base_app import BaseApp
from recall_tui.tui.screens.loader import LoadingScreen
from recall_tui.tui.screens.picker import Picker


class RecallApp(BaseApp):
    TITLE = "recall"
    CSS_PATH = "app.tcss"
    ENABLE_COMMAND_PALETTE = False  # the action `palette` opens it, so that its key can be remapped
    ALLOW_SELECT = False
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+c", "quit", priority=True)]

    def __init__(self, address: str | None = None, theme: str | None = None) -> None:
        super().__init__(theme)
        self._address = address

    def on_mount(self) -> None:
        self.set_keymap(self.settings.keys)
        if address := self._address:
            start(self, lambda: self.open_session(address), lambda why: self.exit(RecallError(why)))
        else:
            self.show_picker()

    def show_picker(self, previous: str = "") -> None:
        while len(self.screen_stack) > 1:
            self.pop_screen()
        self.push_screen(Picker(self.open_session, previous))

    async def open_session(self, address: str, target: str = "", nested: bool = False) -> None:
        loading = LoadingScreen(address, self.settings)
        await self.push_screen(loading)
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
        # It loads the editor, Markdown and Pygments, which the first rows need not wait for.
        from recall_tui.tui.screens.session import SessionScreen

        await self.switch_screen(SessionScreen(self, session, view_model, target, nested))
