"""Bringing things back: from a pointer, from a block, or from the host's own compaction."""

from dataclasses import replace
from typing import TYPE_CHECKING

from recall_tui.core import pointers
from recall_tui.core.history import Message, Part
from recall_tui.core.operations import Lift, Open, Operation, Quote, Reset, Reveal
from recall_tui.core.view import Block
from recall_tui.errors import RecallError
from recall_tui.plan.targets import Target
from recall_tui.store.blobs import LostBlobError
from recall_tui.transcript import blob_format
from recall_tui.transcript.bodies import plain

if TYPE_CHECKING:
    from recall_tui.plan.draft import Draft


def restore(draft: "Draft", target: Target, deep: bool) -> None:
    view = draft.view
    if target.block and target.first.place == "context":
        operations = _open(draft, target.block, deep)
        if deep:
            operations += _reveal(draft, target.parts(view))
        draft.add(target.block.id, *operations)
        return
    parts = target.parts(view)
    if not target.is_range:  # a call and its result come back together
        calls = [p.call for p in parts if p.call and not (target.part and p.kind == "input")]
        parts += [side for call in calls for side in (call.input, call.output) if side]
    _note_losses(draft, parts)
    sent = [part for part in dict.fromkeys(parts) if part.message.place == "context"]
    operations = _reveal(draft, sent) + _bring_out(draft, target)
    for message in target.messages(view):
        alone = not target.is_range and not target.block
        if message.place == "compacted" or (message.place == "abandoned" and alone):
            operations += _quote(draft, message, target.part)
    if not target.is_range and not target.block:
        for part in sent:
            if (
                0 < part.most_tokens <= part.tokens and part not in view.hidden
            ):  # the host has cut it short
                operations += _quote(draft, part.message, part)
    if operations:
        draft.add(target.part.id if target.part else target.text, *operations)


def restore_all(draft: "Draft") -> None:
    steering = draft.view.steering
    _note_losses(draft, list(draft.view.history.lost))
    recoverable = draft.view.hidden or draft.view.blocks or steering.quotes or steering.mended
    if recoverable or (not draft.lost and (steering.hides or steering.blocks)):
        draft.add("everything", Reset())


def _note_losses(draft: "Draft", parts: list[Part]) -> None:
    for blob in filter(None, map(draft.view.history.lost.get, dict.fromkeys(parts))):
        try:
            list(blob_format.originals(draft.tools.blobs, blob))
        except LostBlobError as loss:
            draft.lost.append(str(loss))


def _reveal(draft: "Draft", parts: list[Part]) -> list[Operation]:
    lost = draft.view.history.lost
    keys = ((part.message.key, part.index) for part in parts if part not in lost)
    return [Reveal(*key, draft.now) for key in keys if key in draft.view.steering.hides]


def _open(draft: "Draft", block: Block, deep: bool) -> list[Operation]:
    """A block inside others can only be seen open if they are open too."""
    opened = list(block.family()) if deep else [block]
    outer = draft.view.block_around(block.first)
    while outer and outer.op.number != block.op.number:
        opened.append(outer)
        inner = (c for c in outer.children if c.first.number <= block.first.number <= c.last.number)
        outer = next(inner, None)
    return [Open(one.op.number, draft.now) for one in opened]


def _bring_out(draft: "Draft", target: Target) -> list[Operation]:
    """Blocks wholly inside a range open; from any other, only the named messages come out."""
    view, first, last = draft.view, target.first.number, target.last.number
    operations: list[Operation] = []
    for block in view.blocks_between(first, last):
        if block.first.place != "context":
            continue
        if target.is_range and first <= block.first.number and block.last.number <= last:
            operations += [Open(one.op.number, draft.now) for one in block.family()]
            continue
        inside = view.history.between(max(first, block.first.number), min(last, block.last.number))
        wanted = [m for m in inside if m.place == "context" and view.compressed(m)]
        operations += [Lift(message.key, draft.now) for message in wanted]
    return operations


def _quote(draft: "Draft", message: Message, part: Part | None) -> list[Operation]:
    bodies, earlier = draft.tools.bodies, draft.view.steering.quotes.get(message.key)
    parts = [part] if part else [p for p in message.parts if p.kind != "thinking"] or message.parts
    if earlier and plain(map(bodies.content, parts)) in earlier.text:
        return []
    if earlier:
        parts = message.parts
    calls = [p.call.input for p in parts if p.call and p.kind == "output"]
    asked = [replace(c, text=_brief(c.arguments)) for c in map(bodies.content, calls)]
    text = plain([*asked, *map(bodies.content, parts)])
    if not text.strip():
        return []
    label = f"{message.id} ({message.role}), quoted from earlier in this session"
    quote = Quote(message.key, _last_whole_exchange(draft).key, label, text, 0, draft.now)
    return [replace(quote, tokens=draft.tools.count(pointers.quote_text(quote)))]


def _brief(arguments: dict[str, object] | None) -> str:
    return " ".join(map(str, pointers.short_arguments(arguments).values()))


def _last_whole_exchange(draft: "Draft") -> Message:
    """The newest message that a user's can follow without parting a call from its result."""
    history = draft.view.history
    newest_first = sorted(history.context, key=lambda message: -message.number)
    for message in newest_first:
        exchange = [m for m in history.exchange(message) if m.place == "context"]
        waiting = any(m.awaits_result for m in exchange)
        if not waiting and message is exchange[-1] and message.record.on_path:
            return message
    raise RecallError(
        "the context has no finished exchange to put the quote after; resume the host first"
    )
