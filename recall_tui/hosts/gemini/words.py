"""The user's words in what Gemini CLI sends in their name."""

from collections.abc import Sequence

from recall_tui.core.content import Content

# `@file` adds this part, and then the files' text.
_REFERENCED = "--- Content from referenced files ---"
_FROM_THE_HOST = (
    "Here is the user's editor context",
    "Here is a summary of changes in the user's editor context",
    "I ran the following shell command:",
    "System: ",
    "<hook_context>",
)


def set_apart(contents: Sequence[Content]) -> None:
    """Mark the parts of a user's message that the host wrote."""
    referenced = False
    for content in contents:
        text = content.text.lstrip()
        referenced = referenced or text.startswith(_REFERENCED)
        if referenced or text.startswith(_FROM_THE_HOST):
            content.said = ""
