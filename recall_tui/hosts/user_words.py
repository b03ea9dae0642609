"""Sets the user's own words apart from what a host wraps around them."""

import re
from collections.abc import Callable

from recall_tui.core.content import Entry

Unwrap = Callable[[str], str]


def host_tags(names: str) -> Unwrap:
    """Removes the elements whose names match this pattern from both ends of a text."""
    opening = re.compile(rf"<({names})(?:\s[^<>]*)?>")
    closing = re.compile(rf"</({names})>\Z")

    def unwrap(text: str) -> str:
        text = text.strip()
        while (tag := opening.match(text)) and (end := text.find(f"</{tag[1]}>")) >= 0:
            text = text[end + len(tag[1]) + 3 :].lstrip()
        # Within a line, it is the user who speaks of the tag.
        while (tag := closing.search(text[-80:])) and (at := text.rfind(f"\n<{tag[1]}>")) >= 0:
            text = text[:at].rstrip()
        return text

    return unwrap


def find_words(entry: Entry, unwrap: Unwrap) -> None:
    """Marks the user's words in a message sent in their name. With any, the message is theirs."""
    for content in entry.contents:
        if content.kind == "text":
            content.said = unwrap(content.text)
    if entry.role == "note" and any(content.said for content in entry.contents):
        entry.role, entry.stored_role = "user", "note"
