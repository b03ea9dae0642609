"""What to call a request, a session and a block in a list."""

import re
from collections.abc import Callable, Iterable

from recall_tui.core.content import Entry
from recall_tui.core.fencing import OPENING, fenced, unfenced
from recall_tui.core.wording import one_line

BLOCK_TITLE_CHARS = 110

_BARE_COMMAND = re.compile(r"/[\w:-]+")
_PLAN_LEAD_IN = re.compile(r"(?i)\A(?:please )?implement (?:the following|this) plan:\s*(?:#+ *)?")
_REQUEST_HEADING = re.compile(r"(?im)^#+ (?:user|my) (?:request|message|prompt)\b.{0,20}\n+(?=.)")
_OWN_TAG = re.compile(r"\A<([\w-]+)>\s*(.*?)\s*</\1>", re.DOTALL)


class GivenTitles:
    """The titles that a file's records give. Hosts leave other sessions' titles in a file too."""

    def __init__(self) -> None:
        self._titles: dict[tuple[int, str], str] = {}
        self.owners: set[str] = set()

    def add(self, entry: Entry) -> None:
        if entry.title:
            self._titles.pop(key := (entry.title_rank, entry.title_of), None)
            self._titles[key] = entry.title
            self.owners.add(entry.title_of)

    def best(self, is_own: Callable[[str], bool]) -> str:
        """The latest of the highest rank."""
        ranked = sorted(self._titles, key=lambda key: key[0])[::-1]
        return next((self._titles[key] for key in ranked if not key[1] or is_own(key[1])), "")


def request_title(words: str) -> str:
    """The part of the user's words that can name them. Empty for a bare command like `/model`."""
    words = _PLAN_LEAD_IN.sub("", words[preamble_length(words) :].strip())
    if tagged := _OWN_TAG.match(words):
        words = tagged[2] + words[tagged.end() :]
    return "" if _BARE_COMMAND.fullmatch(words) else words


def preamble_length(words: str) -> int:
    """Some programs that drive an agent put pages of their own before a "# User request"."""
    opens_with_heading = words[:20].lstrip('" \n').startswith("#")
    heading = _REQUEST_HEADING.search(words) if opens_with_heading else None
    return heading.end() if heading else 0


def is_plan(words: str) -> bool:
    """Whether the words are an approved plan, which hosts hand on as the user's message."""
    return bool(_PLAN_LEAD_IN.match(words[:100].lstrip()))


def session_title(requests: Iterable[str]) -> str:
    """The first request that says something, or else the first command."""
    first = ""
    for words in requests:
        if title := request_title(words):
            return title
        first = first or words
    return first


def summary_title(summary: str) -> str:
    """A block goes by the first line of its summary."""
    return unfenced(summary.removeprefix(f"{OPENING}\n").partition("\n")[0])


def title_only(summary: str) -> str:
    """The least that a summary can be cut to. What was fenced as data stays so."""
    title = one_line(summary_title(summary), BLOCK_TITLE_CHARS)
    return fenced(title, inline=True) if summary.startswith(OPENING) else title
