"""How the agent reads a long text without restoring it: around a hit, or by the page."""

from collections.abc import Callable
from dataclasses import dataclass

from recall_tui.core.errors import RecallError
from recall_tui.search.passages import SEPARATOR, TextSearch, cut, listed
from recall_tui.search.text import clean
from recall_tui.session.session import Session
from recall_tui.transcript.bodies import without_headings

Mask = Callable[[str], str]  # `str` leaves a text as it is

_HIT_CHARACTERS = 4000
_PAGE_CHARACTERS = 8000
_NEIGHBOURS = 2


@dataclass(frozen=True, slots=True)
class TextPage:
    text: str
    page: int
    pages: int


def hit_in_context(
    session: Session, target: str, query: str, characters: int = _HIT_CHARACTERS, mask: Mask = str
) -> str:
    """A hit's original text between its neighbours'. Of a long one, what bears on `query`."""
    found = session.resolve(target)
    if found.block:
        return cut(f"## {found.block.id} block\n{mask(found.block.op.summary)}", characters)
    hit = found.first
    around = session.history.between(max(1, hit.number - _NEIGHBOURS), hit.number + _NEIGHBOURS)
    sections = {
        message: cut(clean(mask(session.bodies.transcript([message]))), characters // 8)
        for message in around
        if message is not hit
    }
    heading = f"## {hit.id} {hit.role}\n"
    room = characters - len(heading) - sum(len(s) + len(SEPARATOR) for s in sections.values())
    text = clean(mask(session.show((found.part or hit).id)))
    if len(text) > room:
        text = listed(TextSearch(text).best(query, room)) or text
    sections[hit] = heading + cut(without_headings(text), room)
    return SEPARATOR.join(sections[message] for message in around)


def page(text: str, target: str, number: int = 1, characters: int = _PAGE_CHARACTERS) -> TextPage:
    """One page of the original text of an event's range, or of any other target."""
    starts = [0]
    while len(text) - starts[-1] > characters:
        limit = starts[-1] + characters
        starts.append(text.rfind("\n", limit - characters // 4, limit) + 1 or limit)
    if not 1 <= number <= len(starts):
        raise RecallError(f"{target} has no page {number}; ask for 1 to {len(starts)}")
    return TextPage(text[starts[number - 1] : [*starts, len(text)][number]], number, len(starts))
