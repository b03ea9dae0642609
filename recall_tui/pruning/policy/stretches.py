"""The context as runs that one block could take, and the natural places to cut them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from recall_tui.core.messages import Message
from recall_tui.core.view import Block
from recall_tui.pruning.plan.spans import fixed_opening
from recall_tui.pruning.policy.context import PolicyContext
from recall_tui.pruning.summary.account import Account
from recall_tui.pruning.summary.facts import READ_CLOSELY, gather
from recall_tui.usage.prompt_cache import SMALLEST_TOKENS


@dataclass(frozen=True, slots=True)
class Unit:
    """What is compressed whole or not at all: an exchange, or a block."""

    first: Message
    last: Message
    items: Sequence[Message | Block]  # what a block would take; pinned messages stay out of it
    tokens: int
    tier: int = 0
    protected: bool = False


Stretch = Sequence[Unit]


def units(context: PolicyContext) -> list[Unit]:
    found: list[Unit] = []
    items = (item for item in context.view.items() if isinstance(item, Message | Block))
    for key, group in groupby(items, lambda x: x.exchange if isinstance(x, Message) else x):
        if isinstance(key, Block):
            found.append(Unit(key.first, key.last, [key], shrinkable(context, key), key.op.tier))
            continue
        unit = _exchange(context, [item for item in group if isinstance(item, Message)])
        if found and found[-1].tier and unit.first.number <= found[-1].last.number:
            # A message that stayed visible in a block's range belongs to that block's unit.
            block = found.pop()
            if not unit.first.anchored:
                taken, tokens = [*block.items, *unit.items], block.tokens + unit.tokens
                guarded = block.protected or unit.protected
                block = replace(block, items=taken, tokens=tokens, protected=guarded)
            unit = block
        found.append(unit)
    if fixed_opening(context.view.history):  # it parts the messages that it kept from newer ones
        found.sort(key=lambda unit: unit.first.number)
    return found


def shrinkable(context: PolicyContext, block: Block) -> int:
    """Its tokens, less the person's own summaries, which every tier keeps."""
    own = sum(context.scale(one.tally) for one in block.written_by_hand())
    return max(0, context.scale(block.tally) - own)


def _exchange(context: PolicyContext, messages: list[Message]) -> Unit:
    view, first, last = context.view, messages[0], messages[-1]
    protected = any(m.anchored or context.guard.on_message(m) for m in messages)
    if view.pins.all and any(map(view.pins.on_message, messages)):
        return Unit(first, last, [], 0, 0, protected)
    return Unit(first, last, messages, context.scale(view.tally_of(messages)), 0, protected)


def runs(everything: Iterable[Unit], highest_tier: int = 0) -> list[Stretch]:
    """Consecutive units, split at whatever is protected or above the tier."""
    groups = groupby(everything, lambda unit: unit.protected or unit.tier > highest_tier)
    found = [list(group) for barred, group in groups if not barred]
    return [run for run in found if size(run) >= SMALLEST_TOKENS]


def size(run: Iterable[Unit]) -> int:
    return sum(unit.tokens for unit in run)


def cut(run: Stretch, tokens: float) -> Iterator[Stretch]:
    """Pieces of about this size, each ending where a turn does if one is near."""
    left, start = size(run), 0
    while left > 1.5 * tokens and (end := boundary(run, tokens, 0.3 * tokens, start)) < len(run):
        yield run[start:end]
        left, start = left - size(run[start:end]), end
    if left:
        yield run[start:]


def boundary(run: Stretch, tokens: float, leeway: float, start: int = 0) -> int:
    """Where to end a piece of at least this size: before a user's message within `leeway`."""
    taken, enough = 0, len(run)
    for at in range(start, len(run)):
        if taken and taken >= tokens:
            enough = min(enough, at)
            if taken > tokens + leeway:
                break
            if run[at].first.role == "user":
                return at
        taken += run[at].tokens
    return enough


def facts(context: PolicyContext, run: Stretch, closely: float = READ_CLOSELY) -> Account:
    messages = context.view.originals(item for unit in run for item in unit.items)
    return gather(context.reading, messages, context.whole, closely)
