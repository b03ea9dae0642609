"""What a session would have cost, call by call, with and without the automatic policy."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

from msgspec import structs

from recall_tui.core import branches
from recall_tui.core.history import History, Message
from recall_tui.core.operations import STATEMENT, Compress, Operation, Steering
from recall_tui.core.protection import Guard
from recall_tui.core.tokens import Scale, Tally
from recall_tui.core.view import Block, View
from recall_tui.plan.draft import Draft
from recall_tui.policy import tiers
from recall_tui.policy.costs import Bill, CostMeter, calls_to_pay_back
from recall_tui.policy.proposals import apply_batch, policy_context
from recall_tui.settings import Settings
from recall_tui.settings.definitions import Cache
from recall_tui.transcript.bodies import Bodies


@dataclass(frozen=True, slots=True)
class Replay:
    baseline: Bill
    steered: Bill
    batches: int
    tiers: Mapping[int, int]  # how many blocks of each tier were made


def replay(
    start: Draft, settings: Settings, window: int, progress: Callable[[int, int], None] | None
) -> Replay:
    """Both runs start from the original messages: no plan of ours, and no host compaction."""
    tools, scale = start.tools, start.tools.scale
    baseline, steered = CostMeter(settings.cache), CostMeter(settings.cache)
    batches = 0
    history = History(start.view.history.interpreter)
    view = View(history, Steering(), start.view.pins.all)
    context = policy_context(Draft(view, tools, 0, "policy", False), settings, window)
    for _ in _calls(start.view.history, tools.bodies, history, progress):
        unchanged = math.inf
        context = replace(context, view=view, guard=Guard(view, tools.rules))
        if tiers.is_full(context) or tiers.work_due(context):
            draft = Draft(view, tools, max(view.steering.blocks, default=0), "policy", False)
            apply_batch(draft, settings, window)
            if draft.operations:
                first = min(_first_number(history, operation) for operation in draft.operations)
                unchanged = scale.overhead + scale(_sent_before(view, history.message(first)))
                view, batches = draft.view, batches + 1
        baseline.call(scale.overhead + scale(history.total))
        steered.call(scale.overhead + scale(view.tally), unchanged)
    made = Counter(block.tier for block in view.steering.blocks.values())
    return Replay(baseline.bill(), steered.bill(), batches, dict(sorted(made.items())))


def payback(view: View, scale: Scale, prices: Cache, first: Message, saving: int) -> int | None:
    """After how many calls a change that starts at `first` has earned back the cache it loses."""
    behind = view.tally.minus(_sent_before(view, first))
    return calls_to_pay_back(max(0, scale(behind) - saving), saving, prices)


def _calls(
    original: History, bodies: Bodies, history: History, progress: Callable[[int, int], None] | None
) -> Iterator[None]:
    """Copy the original's messages into `history`, pausing wherever the model was called."""
    history.about.cwd = original.about.cwd
    messages = [m for m in original.messages if m.place != "abandoned" and m.role != "summary"]
    # A summary with nothing before it is all that the model knew of the past.
    messages[:0] = [m for m in original.messages[:1] if m.role == "summary"]
    exchange = 0
    for done, message in enumerate(messages):
        if message.role == "assistant" and message.exchange != exchange:
            exchange = message.exchange
            yield
        if progress and done % 100 == 0:
            progress(done, len(messages))
        old = message.record
        entry = bodies.entry(old)
        entry = structs.replace(entry, id=None, parent=None, cut=None, aside=False, key=message.key)
        history.add(entry, old.line, old.prefix, old.source, old.start, old.end)
        for part, counted in zip(history.messages[-1].parts, message.parts, strict=True):
            part.tokens = counted.tokens
        branches.follow(history)


def _first_number(history: History, operation: Operation) -> int:
    key = operation.first if isinstance(operation, Compress) else getattr(operation, "key", "")
    if key.startswith(STATEMENT):  # it stands after its message
        return history.by_key[key.removeprefix(STATEMENT)].number + 1
    return history.by_key[key].number


def _sent_before(view: View, message: Message) -> Tally:
    """The start of the context that a change to this message leaves as it is."""
    around = view.block_around(message) if view.compressed(message) else None
    blocks, messages = Tally(), []
    for item in view.items():
        if item is message or item is around:
            break
        if isinstance(item, Block):
            blocks = blocks.plus(item.tally)
        elif isinstance(item, Message):
            messages.append(item)
    return blocks.plus(view.tally_of(messages))
