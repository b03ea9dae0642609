"""What is pinned, as a text for an agent that has lost its context."""

from collections.abc import Iterator
from typing import NamedTuple

from recall_tui.core.messages import Part
from recall_tui.core.origins import described, when
from recall_tui.core.pins import Pins
from recall_tui.core.wording import first_few, one_line
from recall_tui.pruning.plan.pins import inherited
from recall_tui.pruning.plan.restoration import whole_text
from recall_tui.pruning.summary.statement import length
from recall_tui.session.state import Ancestor, SessionState
from recall_tui.store.masking import masked
from recall_tui.transcript.targets import quote_id

_RULES = "The user's rules, in their own words. They still hold:"
_KEPT = "Pinned by the user. Each is from earlier, and not new:"
_MOST_NAMED = 12
_NAMING_CHARS = 800  # kept free for the names of what does not fit


class _Item(NamedTuple):
    name: str
    text: str  # empty if it cannot be given
    rank: int  # rules first, then what was pinned by its id, then by its file or tool


def pinned_text(state: SessionState, room: int, known: str = "") -> str:
    """As much as fits in `room` characters, and the names of the rest.

    Whatever is in the text `known` is left out.
    """
    view = state.view
    sessions = [(Ancestor("", state, len(state.history.messages)), view.pins)]
    for one in state.ancestors():
        sessions.append((one, inherited(view, one.prefix, one.state.view, one.state.blobs)))
    found = (item for session, pins in sessions for item in _newest_first(session, pins, room))
    items = [item for item in dict.fromkeys(found) if not item.text or item.text not in known]
    given, room = set(), room - _NAMING_CHARS
    for item in sorted(items, key=lambda item: item.rank):
        if item.text and (size := length(masked(f"{item.name}:\n{item.text}\n"))) <= room:
            given.add(item)
            room -= size
    oldest_first = [item for item in reversed(items) if item in given]
    rules = [f"- {item.text}" for item in oldest_first if not item.rank]
    kept = [f"{item.name}:\n{item.text}" for item in oldest_first if item.rank]
    lines = [*([_RULES, *rules] if rules else []), *([_KEPT, *kept] if kept else [])]
    if left := sorted((item for item in items if item not in given), key=lambda item: item.rank):
        names = first_few([one_line(item.name.partition(",")[0], 40) for item in left], _MOST_NAMED)
        lines.append(f"Pinned by the user, with no room here. Read them by their ids: {names}")
    return "\n".join(lines)


def _newest_first(session: Ancestor, pins: Pins, room: int) -> Iterator[_Item]:
    prefix, state, last = session
    view = state.view
    if not pins.all:
        return
    quotes = {q: quote_id(view, q) for anchor, q in view.quotes if anchor.number <= last}
    said = {quote.text: quote.blob for quote in quotes if quote.is_rule}
    for pin in reversed(pins.all):
        if pin.kind == "rule" and (not prefix or pin.value in said):
            yield _Item(f"a rule {said.get(pin.value, '')}".strip(), pin.value, 0)
    for quote in reversed(quotes):
        if pins.on_quote(quote) and not quote.is_rule:
            yield _Item(f"{quote.blob}, {quote.label.partition(', quoted ')[0]}", quote.text, 1)
    for message in reversed(view.history.between(1, last)):
        for part in reversed(message.parts) if message.place != "abandoned" else ():
            if _stands_for_itself(part) and (held := pins.on_part(part)):
                # A token has at least one character. What the host replaced must not come back.
                is_given = part.tokens <= room and not message.replacement
                text = whole_text(state.bodies, message, part) if is_given else ""
                name = ", ".join(filter(None, (prefix + described(message), when(message))))
                yield _Item(name, text, 1 if held.kind == "message" else 2)


def _stands_for_itself(part: Part) -> bool:
    """A call is given by its result, and by its input too if that is the larger, as for an edit."""
    if part.kind == "input" and part.call and part.call.output:
        return part.tokens > part.call.output.tokens
    return part.kind != "thinking"
