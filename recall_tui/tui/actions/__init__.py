"""Everything a person can do in a session. `@action` gives each its keys, name and explanation.

registry   the table, and the keys in force      navigation    the cursor, folds and selection
operations   changes of plan                       search   search, filter, sort, explore
lists      files, tools, pins, blobs, steps      display   plots, panes, themes
output    the host's file, export, leaving      key_hints    which keys the footer shows when
help    the palette and help
"""

from recall_tui.tui.actions import (  # noqa: F401 (importing them fills the table)
    display,
    help,
    lists,
    navigation,
    operations,
    output,
    search,
)
from recall_tui.tui.actions.key_hints import footer, welcome
from recall_tui.tui.actions.registry import ACTIONS, keys_of, press

__all__ = ["ACTIONS", "footer", "keys_of", "press", "welcome"]
