"""The range that `compress` takes for a target."""

from dataclasses import dataclass
from typing import NamedTuple

from recall_tui.core.errors import RecallError
from recall_tui.core.history import History
from recall_tui.core.messages import Message
from recall_tui.core.tokens import Tally
from recall_tui.core.view import Block, View
from recall_tui.transcript.targets import Target

HIGHEST_TIER = 3
# With no budget, how much smaller than its range a summary aims to be, by tier.
SHRINKS_BY = {1: 20, 2: 4, 3: 3}


class Range(NamedTuple):
    """Messages by their numbers, which stay the same when the session is read again."""

    first: int
    last: int

    def __str__(self) -> str:
        return f"m{self.first}..m{self.last}"


@dataclass(frozen=True, slots=True)
class Span:
    """A range, widened to whole exchanges and whole blocks."""

    first: Message
    last: Message
    tier: int
    items: tuple[Message | Block, ...]  # what the summary replaces
    tally: Tally

    @property
    def id(self) -> str:
        return f"{self.first.id}..{self.last.id}"


def span_of(view: View, target: Target) -> Span:
    first, last = _whole_exchanges(view, target)
    if children := view.blocks_between(first.number, last.number):
        outer = children[0]
        within = outer.first.number <= first.number and last.number <= outer.last.number
        if within and (first, last) != (outer.first, outer.last):
            raise RecallError(
                f"{target.text} is already inside {outer.id}; restore {outer.id} first"
            )
        first = min(first, outer.first, key=lambda m: m.number)
        last = max(last, children[-1].last, key=lambda m: m.number)
    messages = [m for m in view.history.between(first.number, last.number) if m.place == "context"]
    held = {m.exchange for m in messages if view.pins.all and view.pins.on_message(m)}
    held |= view.history.needed_in(first.number, last.number, held)
    loose = [m for m in messages if not (m.exchange in held or m.anchored or view.compressed(m))]
    items: list[Message | Block] = [*loose, *children]
    if not items and not any(map(view.pins.on_message, messages)):
        raise RecallError(
            f"the model needs {target.text}: it loads a tool, or a result refers to it"
        )
    if not items:
        raise RecallError(f"everything in {target.text} is pinned; unpin it first")
    items.sort(key=lambda item: (item.first if isinstance(item, Block) else item).number)
    total = view.tally_of(loose)
    for child in children:
        total = total.plus(child.tally)
    tier = min(HIGHEST_TIER, 1 + max((child.op.tier for child in children), default=0))
    return Span(first, last, tier, tuple(items), total)


def _whole_exchanges(view: View, target: Target) -> tuple[Message, Message]:
    history = view.history
    inside = _finished(history, _beside_compaction(history, _movable(target.messages(view))))
    if not inside:
        raise RecallError(
            f"nothing in {target.text} can be compressed: "
            "the host does not send it, or depends on it"
        )
    ends = _movable([*history.exchange(inside[0]), *history.exchange(inside[-1])])
    return ends[0], ends[-1]


def _movable(messages: list[Message]) -> list[Message]:
    return [m for m in messages if m.place == "context" and not m.anchored]


def fixed_opening(history: History) -> list[Message]:
    """A compaction that takes several records cannot move into a block, so no block spans it."""
    opening = history.context[: history.leading]
    return [] if opening and opening[-1].record.cut else opening


def _beside_compaction(history: History, messages: list[Message]) -> list[Message]:
    if not (opening := fixed_opening(history)):
        return messages
    later = [m for m in messages if m.number > opening[-1].number]
    return later or [m for m in messages if m not in opening]


def _finished(history: History, messages: list[Message]) -> list[Message]:
    """A running call stays out: its result may yet come, and would then find no call."""
    latest = history.exchange(history.context[-1]) if history.context else []
    running = any(m.awaits_result for m in latest)
    return [m for m in messages if m not in latest] if running else messages
