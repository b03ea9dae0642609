"""What a target names: `m12`, `m12.2`, `m12..m40`, `b3`, `b1..b4`, a call's id or a pointer."""

import re
from dataclasses import dataclass, replace

from recall_tui.core import pointers
from recall_tui.core.errors import RecallError
from recall_tui.core.messages import Message, Part
from recall_tui.core.operations import Quote, split_key
from recall_tui.core.view import Block, View
from recall_tui.store.blobs import Blobs
from recall_tui.transcript import blob_format

PARENT = "parent:"  # before the id of what a fork has inherited, once for each generation
_MESSAGE = re.compile(r"[mq]([0-9]{1,12})(?:\.([0-9]{1,6}))?")
_QUOTE = re.compile(r"q([0-9]{1,12})(?:-[ri]?[0-9]{1,6})?")
_BLOCK = re.compile(r"b([0-9]{1,10})")
_PRINTED_RANGE = re.compile(r"([mb][0-9.]+)[-–]([mb][0-9.]+)")
_FORMS = "m12, m12.2, m12..m40, b3, a call's id or a pointer"


@dataclass(frozen=True, slots=True)
class Target:
    text: str
    first: Message
    last: Message
    part: Part | None = None
    block: Block | None = None
    is_range: bool = False
    quote: Quote | None = None  # if it is named by its id or pointer; `first` is what it quotes

    @property
    def names_quote(self) -> bool:
        return bool(self.quote or _QUOTE.fullmatch(self.text))

    def messages(self, view: View) -> list[Message]:
        return view.history.between(self.first.number, self.last.number)

    def parts(self, view: View) -> list[Part]:
        return [self.part] if self.part else [p for m in self.messages(view) for p in m.parts]


def resolve(view: View, blobs: Blobs, text: str) -> Target:
    text = text.strip()
    if text.startswith(PARENT):
        raise RecallError(
            f"{text} is in the session that this one was forked from",
            "from here it can only be shown, restored or pinned",
        )
    if printed := _PRINTED_RANGE.fullmatch(text):
        text = f"{printed[1]}..{printed[2]}"
    start, dots, end = text.partition("..")
    if not dots or text in view.history.calls or not (start and end) or end.isdecimal():
        return _single(view, blobs, text)
    one, other = _single(view, blobs, start), _single(view, blobs, end)
    context, leading = view.history.context, view.history.leading
    if one.first in context[:leading] and other.last not in context[:leading] and context[leading:]:
        # The host's summary is sent first but numbered later, so start from the next that is sent.
        one = Target(start, context[leading], context[leading])
    if one.first.number > other.last.number:
        raise RecallError(f"{text} runs backwards; write {end}..{start}")
    return Target(text, one.first, other.last, is_range=True)


def quote_id(view: View, quote: Quote) -> str:
    """`q7` for a quote of m7, and `q7-2` for the next. A statement goes by its hash.

    A rule after m40 is `q40-r1`, and what a fork inherited is `q40-i1`.
    """
    prefix, key = split_key(quote.key)
    if quote.is_statement or (message := view.history.by_key.get(key)) is None:
        return quote.blob
    if not prefix:
        return f"q{message.number}"
    kind, nth, _ = prefix.split(":")
    return f"q{message.number}-{'' if quote.source else kind[0]}{nth}"


def looks_like_target(view: View, text: str) -> bool:
    start = text.partition("..")[0]
    named = (
        _PRINTED_RANGE.fullmatch(text)
        or _MESSAGE.fullmatch(start)
        or _BLOCK.fullmatch(start)
        or _QUOTE.fullmatch(start)
        or pointers.hash_in(text)
        or text.startswith(PARENT)
    )
    return bool(named) or text.partition("#")[0] in view.history.calls


def _single(view: View, blobs: Blobs, text: str) -> Target:
    if match := _QUOTE.fullmatch(text):
        sent = (quote for anchor, quote in view.quotes if anchor.place == "context")
        named = next((quote for quote in sent if quote_id(view, quote) == text), None)
        if named is None and "-" in text:
            raise RecallError(f"there is no quote {text}; `timeline` lists the quotes")
        return replace(_message(view, text, int(match[1]), None), quote=named)
    if match := _MESSAGE.fullmatch(text):
        return _message(view, text, int(match[1]), match[2])
    if match := _BLOCK.fullmatch(text):
        return _block(view, text, int(match[1]))
    if text in view.history.calls or text.rpartition("#")[0] in view.history.calls:
        return _call(view, text)
    if blob := pointers.hash_in(text):
        return _pointer(view, blobs, text, blob)
    raise RecallError(f"{text[:80]!r} names nothing in this session; a target is {_FORMS}")


def _message(view: View, text: str, number: int, part: str | None) -> Target:
    count = len(view.history.messages)
    if not 1 <= number <= count:
        raise RecallError(f"there is no {text}: the session has {count} messages")
    message = view.history.message(number)
    if part is None:
        return Target(text, message, message)
    if not 1 <= int(part) <= len(message.parts):
        raise RecallError(f"there is no {text}: {message.id} has {len(message.parts)} parts")
    return Target(text, message, message, message.parts[int(part) - 1])


def _block(view: View, text: str, number: int) -> Target:
    operation = view.steering.blocks.get(number)
    first = view.history.by_key.get(operation.first) if operation else None
    around = view.block_around(first) if first else None
    block = next((b for b in around.family() if b.op.number == number), None) if around else None
    if block is None and (blob := view.history.lost_blocks.get(number)):
        raise RecallError(f"{text} is a pointer whose blob {blob} is missing; see `doctor`")
    if block is None:
        raise RecallError(f"there is no block {text} now; `timeline` lists the blocks")
    return Target(text, block.first, block.last, block=block)


def _call(view: View, text: str) -> Target:
    calls = view.history.calls.get(text)
    if calls is None:
        id, _, nth = text.rpartition("#")
        at = int(nth) if nth.isdecimal() else 0
        calls = view.history.calls[id][at - 1 : at]
    if len(calls) != 1:
        choices = ", ".join((call.output or call.input).id for call in calls[:8])
        cause = f"{len(calls)} calls have the id {text}; name one of {choices}"
        raise RecallError(cause if calls else f"there is no call {text}; #1 is the id's first use")
    part = calls[0].output or calls[0].input
    return Target(text, part.message, part.message, part)


def _pointer(view: View, blobs: Blobs, text: str, blob: str) -> Target:
    steering, history = view.steering, view.history
    for block in steering.blocks.values():
        if block.blob == blob:
            return _block(view, f"b{block.number}", block.number)
    part = next((part for part, hide in view.hidden.items() if hide.blob == blob), None)
    if part:
        return Target(text, part.message, part.message, part)
    # A pointer gets a new hash when the host rewrites the file; its old blob says what it was.
    operation = blob_format.load(blobs, blob).operation or {}
    if "number" in operation:
        return _block(view, f"b{operation['number']}", operation["number"])
    quote = steering.quotes.get(operation.get("key", "")) if "after" in operation else None
    anchor = history.by_key.get(quote.after) if quote and quote.is_statement else None
    if block_before := anchor and view.block_around(anchor):  # the two come and go together
        return _block(view, block_before.id, block_before.op.number)
    if quote and not quote.is_statement:
        message = history.by_key.get(quote.source) or history.by_key.get(quote.after)
        if message:
            return Target(text, message, message, quote=quote)
    if message := history.by_key.get(operation.get("key", "")):
        parts = message.parts[operation["part"] :] if "part" in operation else []
        return Target(text, message, message, parts[0] if parts else None)
    raise RecallError(f"{text} belongs to another session; `recall-tui show {blob}` prints it")
