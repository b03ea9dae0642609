"""Everything a person can do in a session. `@action` gives each its keys, name and explanation.

registry   the table, and the keys in force      moving    the cursor, folds and selection
steering   changes of plan                       finding   search, filter, sort, explore
lists      files, tools, pins, blobs, steps      showing   plots, panes, themes
writing    the host's file, export, leaving      offers    which keys the footer shows when
helping    the palette and help
"""

from recall_tui.tui.actions import (  # noqa: F401 (importing them fills the table)
    finding,
    helping,
    lists,
    moving,
    showing,
    steering,
    writing,
)
from recall_tui.tui.actions.offers import footer, welcome
from recall_tui.tui.actions.registry import ACTIONS, keys_of, press

__all__ = ["ACTIONS", "footer", "keys_of", "press", "welcome"]
