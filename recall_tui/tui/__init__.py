"""The terminal interface. It draws and asks; a `Session` does the work, in other threads.

Screens route keys to actions, and an action works through the controller of one open session.
"""

import sys

from recall_tui.tui.app import RecallApp

# While a thread reads a huge session, the screen would wait the default 5 ms for each of its turns.
SWITCH_INTERVAL = 0.001


def run(session: str | None, theme: str | None = None, run: str = "") -> None:
    """Open a session by its path or id or, with none, the picker; or follow the `run`."""
    sys.setswitchinterval(SWITCH_INTERVAL)
    app = RecallApp(session, theme, run)
    exit_message = app.run()
    if app.return_code:
        raise SystemExit(app.return_code)
    if isinstance(exit_message, Exception):
        raise exit_message
    if exit_message:
        exit_message.deliver()
