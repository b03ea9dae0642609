"""Handing text to the user's own pager or editor."""

import os
import shlex
import subprocess
import tempfile
from pathlib import Path
from typing import Any, Literal

from textual.app import App, SuspendNotSupported

from recall_tui.core.errors import RecallError
from recall_tui.core.terminal import printable
from recall_tui.tui.background import in_thread

_FALLBACKS = {"PAGER": "less", "EDITOR": "vi"}


async def open_externally(app: App[Any], variable: Literal["PAGER", "EDITOR"], text: str) -> None:
    """The program gets a private copy, so nothing that it does changes the session."""
    command = os.environ.get(variable) or _FALLBACKS[variable]
    with tempfile.TemporaryDirectory(prefix="recall-") as folder:
        path = Path(folder, "original.txt")
        await in_thread(lambda: path.write_text(printable(text), encoding="utf-8"))
        try:
            with app.suspend():
                failure = _run(command, path)
        except SuspendNotSupported:
            failure = "this terminal cannot be handed over"
    if failure:
        raise RecallError(f"cannot run {command}: {failure}; set ${variable} to another program")


def _run(command: str, path: Path) -> str:
    """Why it failed, if it did. An exception would leave the screen suspended."""
    try:
        subprocess.run([*shlex.split(command), path], check=False)
    except (OSError, ValueError) as error:
        return getattr(error, "strerror", None) or str(error)
    return ""
