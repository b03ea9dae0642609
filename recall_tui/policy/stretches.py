"""The context as runs that one block could take, and the natural places to cut them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from recall_tui.core.history import Message
from recall_tui.core.view import Block
from recall_tui.policy.handover import Handover, gather
from recall_tui.policy.scene import Scene

# A shorter run costs little more than its block would.
SMALLEST_TOKENS = 300


@dataclass(frozen=True, slots=True)
class Unit:
    """What is compressed whole or not at all: an exchange, or a block."""

    first: Message
    last: Message
    items: Sequence[Message | Block]  # what a block would take; pinned messages stay out of it
    tokens: int
    tier: int = 0
    protected: bool = False


Run = Sequence[Unit]


def units(scene: Scene) -> list[Unit]:
    view, guard = scene.view, scene.guard
    found = []
    items = (item for item in view.items() if isinstance(item, Message | Block))
    for key, group in groupby(items, lambda x: x.exchange if isinstance(x, Message) else x):
        if isinstance(key, Block):
            # What was brought back out of a block stays visible in any block around it.
            found.append(Unit(key.first, key.last, [key], scene.scale(key.tally), key.op.tier))
            continue
        messages = [item for item in group if isinstance(item, Message)]
        if view.block_around(messages[0]):
            continue
        first, last = messages[0], messages[-1]
        if any(m.anchored or guard.on_message(m) for m in messages):
            found.append(Unit(first, last, messages, scene.scale(view.tally_of(messages)), 0, True))
        elif view.pins.all and any(map(view.pins.on_message, messages)):
            found.append(Unit(first, last, [], 0))
        else:
            found.append(Unit(first, last, messages, scene.scale(view.tally_of(messages))))
    return found


def runs(everything: Iterable[Unit], highest_tier: int = 0) -> list[Run]:
    """Consecutive units, parted by whatever is protected or above the tier."""
    groups = groupby(everything, lambda unit: unit.protected or unit.tier > highest_tier)
    found = [list(group) for barred, group in groups if not barred]
    return [run for run in found if size(run) >= SMALLEST_TOKENS]


def size(run: Iterable[Unit]) -> int:
    return sum(unit.tokens for unit in run)


def cut(run: Run, tokens: float) -> Iterator[Run]:
    """Pieces of about this size, each ending where a turn does if one is near."""
    left, start = size(run), 0
    while left > 1.5 * tokens and (end := boundary(run, tokens, start)) < len(run):
        yield run[start:end]
        left, start = left - size(run[start:end]), end
    if left:
        yield run[start:]


def boundary(run: Run, tokens: float, start: int = 0) -> int:
    """Where to end a piece of at least this size: before a user's message if one is near."""
    taken, enough = 0, len(run)
    for at in range(start, len(run)):
        if taken and taken >= tokens:
            enough = min(enough, at)
            if taken > 1.3 * tokens:
                break
            if run[at].first.role == "user":
                return at
        taken += run[at].tokens
    return enough


def facts(scene: Scene, run: Run) -> Handover:
    return gather(scene.passages(item for unit in run for item in unit.items))
