"""What is left on the terminal when the TUI ends."""

import os
from dataclasses import dataclass

from recall_tui.core.terminal import printable
from recall_tui.store import posix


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
