"""The terminal interface. It draws and asks; a `Session` does the work, in other threads.

Each module imports only from those below it.

app                starts, and moves between screens
screens/           the picker, a session while it loads or is still empty, and the session itself
actions/           everything a person can do, each defined once for keys, palette, footer and help
follower           updates the screen when a host, the proxy or another process changes the session
overviews          fetches the picker's figures and previews, those in sight first
controller         one open session with its widgets: what every action works with
dialogs/           questions, lists and reports that open over a session
widgets/           the gauge, timeline and detail pane; all draw only the lines in sight
base_app           the settings and theme, and what screens may ask of the app
view_model         what the session screen shows, built in a thread
figures            what it shows but does not wait for: the map, the bill and the waste
turn_sections      what the detail pane says of a turn, and of the overhead
sections           what it says of any other row
call_sections      what it says of a call
row_titles         fits a title and its outcome to a row
turn_text          a turn's outcome, and a pause, in one line
text_layout        wraps and colours those sections
external_programs  the user's pager and editor
exit_message       what is left on the terminal
text, themes, background    small pieces of text, colours, threads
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
