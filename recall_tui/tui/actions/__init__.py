"""Everything a person can do in a session. `@action` gives each its keys, name and explanation."""

# Importing a module registers its actions, and help lists them in this order.
from recall_tui.tui.actions import (  # noqa: F401, I001
    operations, navigation, search, lists, evidence, help, display, output, problems, secrets,
    handoff,
)  # fmt: skip
from recall_tui.tui.actions.key_hints import footer, welcome
from recall_tui.tui.actions.registry import ACTIONS, keys_of, press

__all__ = ["ACTIONS", "footer", "keys_of", "press", "welcome"]
