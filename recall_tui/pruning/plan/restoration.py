"""Bringing things back: from a pointer, from a block, or from the host's own compaction."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count
from typing import Literal

from msgspec import structs

from recall_tui.core import pointers
from recall_tui.core.content import Content
from recall_tui.core.errors import RecallError
from recall_tui.core.fencing import CLOSING, OPENING, fenced, user_quote
from recall_tui.core.messages import Message, Part
from recall_tui.core.operations import Lift, Open, Operation, Quote, Reveal
from recall_tui.core.origins import described, origin, when
from recall_tui.core.view import Block, View
from recall_tui.core.wording import first_few
from recall_tui.pruning.plan.resources import Resources
from recall_tui.store.blobs import Blobs, LostBlobError
from recall_tui.transcript import blob_format
from recall_tui.transcript.bodies import Bodies, attributed, plain
from recall_tui.transcript.line_selection import HEADING, Excerpt, LineSelection
from recall_tui.transcript.targets import Target

_NOTE = "The user's note on this: "


@dataclass(frozen=True, slots=True)
class Restoration:
    id: str
    operations: list[Operation]
    losses: list[str]


def restore(view: View, tools: Resources, target: Target, deep: bool, note: str) -> Restoration:
    """The note goes into the quote of one message, and otherwise into a quote of its own."""
    whole = _restore(view, tools, target, deep, note if _is_one_message(target) else "")
    if not note or (
        _is_one_message(target) and any(isinstance(op, Quote) for op in whole.operations)
    ):
        return whole
    first, after = target.first, view.copy()
    after.apply(whole.operations)
    what = described(first) if _is_one_message(target) else f"{first.id}–{target.last.id}"
    asked = attributed(first, _asked(tools.bodies, [target.part] if target.part else first.parts))
    label = f"A note on {what}, which is {origin(after, first)}"
    noted = _quote_of(after, tools, first, label, with_note(asked, note))
    return replace(whole, operations=whole.operations + noted)


def restore_lines(
    view: View, tools: Resources, target: Target, selection: LineSelection, note: str
) -> Restoration:
    """An excerpt always comes as a quote at the end, so nothing that is cached has to change."""
    message = target.first
    if lost := losses(view, tools.blobs, target.parts(view)):
        return Restoration(target.text, [], lost)
    excerpt = excerpt_of(view, tools.bodies, target, selection)
    id = f"{(target.part or message).id} {excerpt.place}"
    if not note and _is_in_sight(view, tools.bodies, target, excerpt):
        return Restoration(id, [], [])
    label = f"{described(message)}, {excerpt.place}, quoted {origin(view, message)}"
    text = with_note(excerpt_text(tools.bodies, target, excerpt), note)
    return Restoration(id, _quote_of(view, tools, message, label, text), [])


def restore_inherited(
    view: View, tools: Resources, wanted: str, selection: LineSelection, note: str
) -> Restoration:
    """What a fork has inherited is in its parent's file, so it can only be quoted."""
    prefix, parent, bodies, target = tools.inherited(wanted)
    if lost := losses(parent, tools.blobs, target.parts(parent)):
        return Restoration(wanted, [], lost)
    first, messages = target.first, target.messages(parent)
    what = described(first) if _is_one_message(target) else f"{first.id}–{target.last.id}"
    if selection:
        excerpt = excerpt_of(parent, bodies, target, selection)
        what, text = f"{what}, {excerpt.place}", excerpt_text(bodies, target, excerpt)
    else:
        text = "\n".join(filter(None, (whole_text(bodies, m, target.part) for m in messages)))
    is_sent = all(parent.state(message) == "visible" for message in messages)
    if is_sent and not (note or view.history.summary):
        return Restoration(wanted, [], [])
    dated = f" ({time})" if (time := when(first)) else ""
    label = f"{prefix}{what}, quoted from before this session was forked{dated}, and not new"
    quoted = free_quote(view, tools, "inherited", label, with_note(text, note))
    return Restoration(wanted, quoted, [])


def excerpt_of(view: View, bodies: Bodies, target: Target, selection: LineSelection) -> Excerpt:
    if _is_one_message(target):
        return selection.of(bodies.by_lines(target.first, target.part), target.text)
    matching = []
    if selection.grep is not None:
        selection.of(bodies.transcript(target.messages(view)), target.text)  # raises if none does
        for message in target.messages(view):
            with suppress(RecallError):
                selection.of(bodies.by_lines(message), message.id)
                matching.append(message.id)
    advice = f"it matches in {first_few(matching, 8)}" if matching else "name one"
    raise RecallError(f"lines come from one message, and {target.text} holds several", advice)


def excerpt_text(bodies: Bodies, target: Target, excerpt: Excerpt) -> str:
    """After the call that it answers. It is the user's word only if all its lines are."""
    message = target.first
    parts = [target.part] if target.part else message.parts
    originals = bodies.originals(message)
    said = "\n".join(originals[part.index].words(message.role) for part in parts)
    if said.strip() and all(line in said for run in excerpt.runs.values() for line in run):
        return user_quote(message.id, excerpt.text())
    asked = plain(_asked(bodies, parts))
    return fenced("\n".join(filter(None, (asked, excerpt.text(headed=bool(asked))))))


def whole_text(bodies: Bodies, message: Message, part: Part | None = None) -> str:
    """A message, or one part, after the calls that it answers."""
    parts = [part] if part else [p for p in message.parts if p.kind != "thinking"] or message.parts
    # A message that is still in the context is quoted because the host cut or replaced it.
    contents = bodies.originals(message) if message.place == "context" else bodies.contents(message)
    return attributed(message, [*_asked(bodies, parts), *(contents[one.index] for one in parts)])


def with_note(text: str, note: str) -> str:
    """The note comes last, outside every fence, where no quoted text can stand."""
    return "\n".join(filter(None, (text, note and _NOTE + note)))


def free_quote(
    view: View, tools: Resources, kind: Literal["rule", "inherited"], label: str, text: str
) -> list[Operation]:
    """Quote a rule, or a text that a fork inherited. Nothing if that text is still sent."""
    if any(quote.text == text and not quote.source for quote in sent_quotes(view)):
        return []
    after = _last_whole_exchange(view).key
    keys = (f"{kind}:{nth}:{after}" for nth in count(1))
    return [_placed(view, tools, keys, label, text)]


def sent_quotes(view: View) -> list[Quote]:
    placed = (quote for anchor, quote in view.quotes if anchor.place == "context")
    return [*placed, *(quote for _, quote in view.appended_in_sight())]


def _restore(view: View, tools: Resources, target: Target, deep: bool, note: str) -> Restoration:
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
    alone = not target.is_range and not target.block
    quoted = [
        (message, target.part)
        for message in target.messages(view)
        if message.place == "compacted" or (message.place == "abandoned" and alone)
    ]
    for part in sent if alone else ():
        # Out of a block, a message that the host has replaced comes back as it was last sent.
        is_replaced = part.message is target.first and part.message.replacement is not None
        if part not in view.hidden and (
            _is_cut(part) or (is_replaced and not view.compressed(part.message))
        ):
            quoted.append((part.message, target.part or (part if part.call else None)))
    for message, one in dict.fromkeys(quoted):
        if (text := whole_text(tools.bodies, message, one)).strip():
            label = f"{described(message)}, quoted {origin(view, message)}"
            text = with_note(text, note)
            operations += _quote_of(view, tools, message, label, text, operations, whole=not note)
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


def _is_one_message(target: Target) -> bool:
    return target.first is target.last and not target.block


def _is_cut(part: Part) -> bool:
    """Whether the host sends less of it than its file holds."""
    return 0 < part.most_tokens <= part.tokens


def _is_in_sight(view: View, bodies: Bodies, target: Target, excerpt: Excerpt) -> bool:
    message, parts = target.first, target.parts(view)
    if not view.is_in_sight(message) or message.replacement:
        return False
    if any(part in view.hidden or _is_cut(part) for part in parts):
        return False
    originals = bodies.originals(message)
    if all(bodies.whole(content) == content for content in originals):
        return True
    # The host saved the output in a file, and sent only its start.
    return all("\n".join(run) in plain(originals) for run in excerpt.runs.values())


def _quote_of(
    view: View, tools: Resources, message: Message, label: str, text: str,
    pending: Iterable[Operation] = (), whole: bool = False,
) -> list[Operation]:  # fmt: skip
    """Nothing if a quote that is still sent says as much. An earlier quote is never replaced."""
    lines = _content_lines(text)
    earlier = (quote for quote in sent_quotes(view) if quote.source == message.key)
    if any(lines <= _content_lines(quote.text) for quote in earlier):
        return []
    keys = (f"again:{nth}:{message.key}" if nth > 1 else message.key for nth in count(1))
    taken = {op.key for op in pending if isinstance(op, Quote)}
    quote = _placed(view, tools, (key for key in keys if key not in taken), label, text)
    return [replace(quote, partial=not whole or quote.key != message.key)]


def _placed(view: View, tools: Resources, keys: Iterable[str], label: str, text: str) -> Quote:
    """A quote for the end of the context, under the first unused key."""
    key = next(key for key in keys if key not in view.steering.quotes)
    quote = Quote(key, _last_whole_exchange(view).key, label, text, 0, _now(view), partial=True)
    return replace(quote, tokens=tools.count(pointers.quote_text(quote)))


def _content_lines(text: str) -> set[str]:
    return {line for line in text.split("\n") if not HEADING.fullmatch(line)} - {OPENING, CLOSING}


def _asked(bodies: Bodies, parts: Iterable[Part]) -> list[Content]:
    """In brief, the calls that these parts answer."""
    calls = [part.call.input for part in parts if part.call and part.kind == "output"]
    return [structs.replace(c, text=_brief(c.arguments)) for c in map(bodies.content, calls)]


def _brief(arguments: dict[str, object] | None) -> str:
    """A path or a command speaks for itself, but a number needs its name."""
    short = pointers.short_arguments(arguments).items()
    return " ".join(value if isinstance(value, str) else f"{name}={value}" for name, value in short)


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
