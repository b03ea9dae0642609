"""Sets the user's own words apart from what a host wraps around them."""

import re
from collections.abc import Callable

from recall_tui.core.content import Entry

Unwrap = Callable[[str], str]


def host_tags(names: str, final: str = "", at_both_ends: str = "") -> Unwrap:
    """Removes the elements whose names match `names` from both ends of a text.

    One may hold a file or an output that closes its tag too, so it ends at the last closing tag,
    unless the host puts such elements `at_both_ends`. The user says nothing after a `final` one.
    """
    opening = re.compile(rf"<({names})(?:\s[^<>]*)?>")
    closing = re.compile(rf"</({names})>\Z")

    def unwrap(text: str) -> str:
        text = text.strip()
        while (tag := opening.match(text)) and (end := text.find(f"</{tag[1]}>")) >= 0:
            if re.fullmatch(final, tag[1]):
                return ""
            later = text.find(f"\n<{tag[1]}>", end) if re.fullmatch(at_both_ends, tag[1]) else -1
            end = text.rfind(f"</{tag[1]}>", 0, later if later >= 0 else None)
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
