"""The app: its look, and the way from screen to screen."""

import os
from pathlib import Path
from typing import ClassVar

from textual.app import App
from textual.binding import Binding, BindingType

from recall_tui.errors import RecallError
from recall_tui.settings import load_settings
from recall_tui.tui import themes
from recall_tui.tui.background import start
from recall_tui.tui.exit_message import ExitMessage
from recall_tui.tui.screens.loader import LoadingScreen


class RecallApp(App[ExitMessage | RecallError]):
    TITLE = "recall"
    CSS_PATH = "app.tcss"
    ENABLE_COMMAND_PALETTE = False  # ours is an action, and lists the others
    ALLOW_SELECT = False
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+c", "quit", priority=True)]

    def __init__(self, address: str | None = None, theme: str | None = None) -> None:
        plain = bool(os.environ.get("NO_COLOR"))
        super().__init__(ansi_color=plain or None)
        self.no_color = plain
        self.animation_level = "none"
        self.settings = load_settings(Path.cwd())
        self.warnings = list(self.settings.warnings)
        self._address = address
        try:
            self.apply_theme(
                themes.PLAIN if plain else theme or self.settings.theme or themes.DEFAULT
            )
        except RecallError as error:
            if theme:
                raise
            self.warnings.append(str(error))
            self.apply_theme(themes.PLAIN)

    def on_mount(self) -> None:
        self.set_keymap(self.settings.keys)
        if address := self._address:
            start(self, lambda: self.open_session(address), lambda why: self.exit(RecallError(why)))
        else:
            self.show_picker()

    def apply_theme(self, name: str) -> None:
        loaded = themes.load(name)
        self.register_theme(loaded.theme)
        if loaded.palette:
            self.ansi_theme_dark = self.ansi_theme_light = loaded.palette
        self.theme = name

    def show_picker(self, left: str = "") -> None:
        """Leave every open session for the picker, from which Escape leads back to `left`."""
        from recall_tui.tui.screens.picker import Picker

        while len(self.screen_stack) > 1:
            self.pop_screen()
        self.push_screen(Picker(self.open_session, left))

    async def open_session(self, address: str, target: str = "", nested: bool = False) -> None:
        """Open a session over the present screen. From a `nested` one, Escape leads back."""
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
        from recall_tui.tui.screens.session import SessionScreen

        await self.switch_screen(SessionScreen(self, session, view_model, target, nested))
