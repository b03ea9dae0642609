"""What screens and actions may ask of the app, which imports them and so cannot be imported."""

import os
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from textual.app import App

from recall_tui.core.alerts import Alert
from recall_tui.core.errors import RecallError
from recall_tui.core.terminal import printable
from recall_tui.core.wording import one_line
from recall_tui.store import posix
from recall_tui.store.settings import load_settings
from recall_tui.tui import themes


@dataclass(frozen=True, slots=True)
class ExitMessage:
    text: str
    run: bool = False  # it is the command that resumes the host, and the person asked to run it
    command: tuple[str, ...] = ()  # takes our place, with no shell

    def deliver(self) -> None:
        print(printable(self.text), flush=True)
        if self.command:
            posix.replace_process(self.command[0], list(self.command), os.environ)
        if self.run:
            posix.replace_process("sh", ["sh", "-c", self.text], os.environ)


def notification(text: str) -> str:
    """OSC 9. Our own word comes first, since some terminals take a leading number for a command."""
    sequence = f"\x1b]9;recall · {one_line(text)}\x07"
    return f"\x1bPtmux;\x1b{sequence}\x1b\\" if os.environ.get("TMUX") else sequence


class BaseApp(App[ExitMessage | RecallError]):
    """Holds the settings and the theme. `RecallApp` adds the screens."""

    def __init__(self, theme: str | None) -> None:
        no_color = bool(os.environ.get("NO_COLOR"))
        super().__init__(ansi_color=no_color or None)
        self.no_color = no_color
        self.animation_level = "none"
        self.settings = load_settings()
        self.writer = self.settings.writer  # as last chosen here
        self.writer_offered = False
        self._told: dict[str, set[object]] = {}  # by a session's address, its alerts' occasions
        self.warnings = list(self.settings.warnings)
        chosen = theme or self.settings.theme or themes.DEFAULT
        try:
            self.apply_theme(themes.PLAIN if no_color else chosen)
        except RecallError as error:
            if theme:  # a wrong --theme ends the app, but a wrong setting only warns
                raise
            self.warnings.append(str(error))
            self.apply_theme(themes.PLAIN)

    def apply_theme(self, name: str) -> None:
        loaded = themes.load(name)
        self.register_theme(loaded.theme)
        if loaded.palette:
            self.ansi_theme_dark = self.ansi_theme_light = loaded.palette
        self.theme = name

    def announce(self, address: str, title: str, alerts: Sequence[Alert]) -> None:
        """Give a session's alerts as they stand. Each new one becomes the terminal's
        notification, if the person is looking elsewhere."""
        before = self._told.pop(address, set())
        if alerts:
            self._told[address] = {(one.kind, one.occasion) for one in alerts}
        if self._driver and self.settings.alerts.notify and not self.app_focus:
            for alert in alerts:
                if (alert.kind, alert.occasion) not in before:
                    self._driver.write(notification(f"{one_line(title, 40)}: {alert.text}"))
                    self.bell()

    @abstractmethod
    def show_picker(self, previous: str = "") -> None:
        """Close every open session and show the picker. Escape there reopens `previous`."""

    @abstractmethod
    async def open_session(
        self, address: str, target: str = "", nested: bool = False, action: str = ""
    ) -> None:
        """Open a session over the present screen, and take the `action` with that id in it.

        From a `nested` one, Escape leads back.
        """
