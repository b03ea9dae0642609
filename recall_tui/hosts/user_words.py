"""Sets the user's own words apart from what a host wraps around them."""

import re
from collections.abc import Callable, Iterable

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


_BARE_COMMAND = re.compile(r"/[\w:-]+")
_PLAN_LEAD_IN = re.compile(r"(?i)\A(?:please )?implement (?:the following|this) plan:\s*(?:#+ *)?")
_OWN_TAG = re.compile(r"\A<([\w-]+)>\s*(.*?)\s*</\1>", re.DOTALL)


def headline(words: str) -> str:
    """The part of a request that can name it. Empty for a bare command such as `/mode`."""
    words = _OWN_TAG.sub(r"\2", _PLAN_LEAD_IN.sub("", words.strip()))
    return "" if _BARE_COMMAND.fullmatch(words) else words


def title_from(requests: Iterable[str]) -> str:
    """The first request that says something, or else the first command."""
    first = ""
    for words in requests:
        if title := headline(words):
            return title
        first = first or words
    return first
