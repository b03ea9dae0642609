"""The terminal interface. It draws and asks; the engine does the work, in other threads.

app          starts, and moves between screens
screens/     the picker, a session while it is read, and the session itself
desk         one open session: what is shown of it, and how that is kept up to date
actions/     everything a person can do, each defined once for keys, palette, footer and help
dialogs/     questions, lists and reports that open over a session
widgets/     the gauge, timeline and detail pane; all draw only the lines in sight
sections     what the detail pane says of a row;  typesetting  turns that into lines
drawing, themes, background, outside   text, colours, threads, the pager and editor
"""

import sys


def run(session: str | None, theme: str | None = None) -> None:
    """Open a session by its path or id or, with none, the picker."""
    from recall_tui.tui.app import RecallApp

    # Workers parse and count; the screen should not wait the usual 5 ms for each of its turns.
    sys.setswitchinterval(0.001)
    app = RecallApp(session, theme)
    parting = app.run()
    if app.return_code:
        raise SystemExit(app.return_code)
    if isinstance(parting, Exception):
        raise parting
    if parting:
        parting.take_leave()
