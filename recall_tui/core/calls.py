"""The arguments of a call as text. What a call did is in `actions`."""

from recall_tui.core.content import Json
from recall_tui.core.json_values import nested_strings


def argument_text(arguments: Json) -> str:
    """The strings of a call, free of JSON's escapes."""
    return "\n".join(nested_strings(arguments))
