"""Bringing things back: from a pointer, from a block, or from the host's own compaction."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from msgspec import structs

from recall_tui.core import pointers
from recall_tui.core.errors import RecallError
from recall_tui.core.fencing import unfenced
from recall_tui.core.history import Message, Part
from recall_tui.core.operations import Lift, Open, Operation, Quote, Reveal
from recall_tui.core.view import Block, View
from recall_tui.pruning.plan.resources import Resources
from recall_tui.store.blobs import Blobs, LostBlobError
from recall_tui.transcript import blob_format
from recall_tui.transcript.bodies import attributed
from recall_tui.transcript.targets import Target


@dataclass(frozen=True, slots=True)
class Restoration:
    id: str
    operations: list[Operation]
    losses: list[str]


def restore(view: View, tools: Resources, target: Target, deep: bool) -> Restoration:
    if target.block and target.first.place == "context":
        operations = _open(view, target.block, deep)
        if deep:
            operations += _reveal(view, target.parts(view))
        return Restoration(target.block.id, operations, [])
    parts = target.parts(view)
    if not target.is_range:  # a call and its result come back together
        calls = [p.call for p in parts if p.call and not (target.part and p.kind == "input")]
        parts += [side for call in calls for side in (call.input, *call.results)]
    sent = [part for part in dict.fromkeys(parts) if part.message.place == "context"]
    operations = _reveal(view, sent) + _bring_out(view, target)
    for message in target.messages(view):
        alone = not target.is_range and not target.block
        if message.place == "compacted" or (message.place == "abandoned" and alone):
            operations += _quote(view, tools, message, target.part)
    if not target.is_range and not target.block:
        for part in sent:
            is_cut = 0 < part.most_tokens <= part.tokens
            # Out of a block, a message that the host has replaced comes back as it was last sent.
            is_replaced = part.message is target.first and part.message.replacement is not None
            if part not in view.hidden and (
                is_cut or (is_replaced and not view.compressed(part.message))
            ):
                operations += _quote(view, tools, part.message, part)
    id = target.part.id if target.part else target.text
    return Restoration(id, operations, losses(view, tools.blobs, parts))


def losses(view: View, blobs: Blobs, parts: Iterable[Part]) -> list[str]:
    """Why any of these parts cannot be restored."""
    reasons = []
    for blob in filter(None, map(view.history.lost.get, dict.fromkeys(parts))):
        try:
            list(blob_format.originals(blobs, blob))
        except LostBlobError as loss:
            reasons.append(str(loss))
    return reasons


def _now(view: View) -> int:
    return len(view.history.messages)


def _reveal(view: View, parts: list[Part]) -> list[Operation]:
    lost = view.history.lost
    keys = ((part.message.key, part.index) for part in parts if part not in lost)
    return [Reveal(*key, _now(view)) for key in keys if key in view.steering.hides]


def _open(view: View, block: Block, deep: bool) -> list[Operation]:
    """A block inside others can only be seen open if they are open too."""
    opened = list(block.family()) if deep else [block]
    outer = view.block_around(block.first)
    while outer and outer.op.number != block.op.number:
        opened.append(outer)
        inner = (c for c in outer.children if c.first.number <= block.first.number <= c.last.number)
        outer = next(inner, None)
    return [Open(one.op.number, _now(view)) for one in opened]


def _bring_out(view: View, target: Target) -> list[Operation]:
    """Blocks wholly inside a range open; from any other, only the named messages come out."""
    first, last = target.first.number, target.last.number
    operations: list[Operation] = []
    for block in view.blocks_between(first, last):
        if block.first.place != "context":
            continue
        if target.is_range and first <= block.first.number and block.last.number <= last:
            operations += [Open(one.op.number, _now(view)) for one in block.family()]
            continue
        inside = view.history.between(max(first, block.first.number), min(last, block.last.number))
        wanted = [m for m in inside if m.place == "context" and view.compressed(m)]
        operations += [Lift(message.key, _now(view)) for message in wanted]
    return operations


def _quote(view: View, tools: Resources, message: Message, part: Part | None) -> list[Operation]:
    sent = (quote for anchor, quote in view.quotes if anchor.place == "context")
    bodies, earlier = tools.bodies, next((q for q in sent if q.key == message.key), None)
    parts = [part] if part else [p for p in message.parts if p.kind != "thinking"] or message.parts
    # A message that is still in the context is quoted because the host cut or replaced it.
    contents = bodies.originals(message) if message.place == "context" else bodies.contents(message)
    wanted = unfenced(attributed(message, [contents[one.index] for one in parts]))
    if earlier and {*wanted.split("\n")} <= {*earlier.text.split("\n")}:
        return []
    if earlier:
        parts = message.parts
    calls = [p.call.input for p in parts if p.call and p.kind == "output"]
    asked = [structs.replace(c, text=_brief(c.arguments)) for c in map(bodies.content, calls)]
    text = attributed(message, [*asked, *(contents[one.index] for one in parts)])
    if not text.strip():
        return []
    label = f"{message.id} ({message.role}), quoted from earlier in this session"
    quote = Quote(message.key, _last_whole_exchange(view).key, label, text, 0, _now(view))
    return [replace(quote, tokens=tools.count(pointers.quote_text(quote)))]


def _brief(arguments: dict[str, object] | None) -> str:
    return " ".join(map(str, pointers.short_arguments(arguments).values()))


def _last_whole_exchange(view: View) -> Message:
    """The newest message after which a quote does not come between a call and its result."""
    history = view.history
    newest_first = sorted(history.context, key=lambda message: -message.number)
    for message in newest_first:
        exchange = [m for m in history.exchange(message) if m.place == "context"]
        waiting = any(m.awaits_result for m in exchange)
        if not waiting and message is exchange[-1] and message.record.on_path:
            return message
    raise RecallError(
        "the context has no finished exchange to put the quote after; resume the host first"
    )
