"""Everything a person can do in a session. `@action` gives each its keys, name and explanation.

registry    the table of actions, and the keys in force
operations  changes of plan: prune, discard, compress, pin, restore, undo
summaries   who writes them: the offer
navigation  the cursor, folds and selection
search      search, filter, sort, explore
lists       files, tools, pins, blobs, steps
display     plots, panes, other programs, themes
output      write, export, the mode, leaving
problems    a session's damage, and its rescue
secrets     credentials, and destroying one
handoff     handing over to a new session
help        help and the palette
key_hints   which keys the footer shows when
"""

# Importing a module registers its actions, and help lists them in this order.
from recall_tui.tui.actions import (  # noqa: F401, I001
    operations, navigation, search, lists, help, display, output, problems, secrets, handoff,
)  # fmt: skip
from recall_tui.tui.actions.key_hints import footer, welcome
from recall_tui.tui.actions.registry import ACTIONS, keys_of, press

__all__ = ["ACTIONS", "footer", "keys_of", "press", "welcome"]
