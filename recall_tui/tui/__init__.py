"""The terminal interface. It draws and asks; the engine does the work, in other threads.

app          starts, and moves between screens
screens/     the picker, a session while it is read, and the session itself
controller         one open session, as actions see it
view_model      what is shown of it, taken in a thread;  following  takes it again when others act
actions/     everything a person can do, each defined once for keys, palette, footer and help
dialogs/     questions, lists and reports that open over a session
widgets/     the gauge, timeline and detail pane; all draw only the lines in sight
sections     what the detail pane says of a row;  typesetting  turns that into lines
drawing, themes, background   pieces of text, colours, threads
outside, exit_message              the pager and editor, and what is left on the terminal
"""

import gc
import sys


def tune() -> None:
    """Set the interpreter up for a screen that answers while threads read a huge session."""
    sys.setswitchinterval(0.001)  # the screen would wait 5 ms for each of its turns
    # A history is millions of objects that live on, and walking them all holds up every thread.
    gc.set_threshold(20_000, 20, 200)


def run(session: str | None, theme: str | None = None) -> None:
    """Open a session by its path or id or, with none, the picker."""
    from recall_tui.tui.app import RecallApp

    tune()
    app = RecallApp(session, theme)
    exit_message = app.run()
    if app.return_code:
        raise SystemExit(app.return_code)
    if isinstance(exit_message, Exception):
        raise exit_message
    if exit_message:
        exit_message.deliver()
