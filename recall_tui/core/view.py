"""The fold: a history and its steering give the view, which is what the model sees."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from copy import copy
from dataclasses import dataclass
from functools import reduce
from operator import attrgetter
from typing import Literal

from recall_tui.core import appended
from recall_tui.core.content import Content, Passage
from recall_tui.core.history import History
from recall_tui.core.messages import Call, Message, Part, Record, tally
from recall_tui.core.operations import Compress, Hide, Operation, Pin, Quote, Steering
from recall_tui.core.pins import Pins
from recall_tui.core.tokens import Tally

State = Literal["visible", "hidden", "compressed", "compacted", "abandoned"]


@dataclass(frozen=True, slots=True, eq=False)
class Block:
    op: Compress
    first: Message
    last: Message
    children: tuple["Block", ...]
    kept: tuple[Message, ...]  # pinned, lifted or anchored: these are sent after the summary
    before: Tally  # what the rest cost just before this block took their place
    original: Tally  # and what they cost with nothing hidden

    @property
    def id(self) -> str:
        return f"b{self.op.number}"

    @property
    def tally(self) -> Tally:
        return self.op.tally

    def family(self) -> Iterator["Block"]:
        """This block and all inside it, outermost first."""
        waiting = [self]
        while waiting:
            block = waiting.pop()
            yield block
            waiting.extend(reversed(block.children))

    def written_by_hand(self) -> Iterator["Block"]:
        """The outermost blocks of its family whose summaries the person wrote."""
        waiting = [self]
        while waiting:
            block = waiting.pop()
            if block.op.by_hand:
                yield block
            else:
                waiting.extend(reversed(block.children))


Item = Message | Block | Quote


class View:
    """What the model sees. It follows plain appends; after other changes it is `stale`."""

    def __init__(
        self, history: History, steering: Steering, settings_pins: Iterable[Pin] = (),
        *, as_written: bool = False,
    ) -> None:  # fmt: skip
        """`as_written` keeps a read hidden as the file has it, though a later result needs it."""
        self.history = history
        self.steering = steering
        self._settings_pins = tuple(settings_pins)
        self._as_written = as_written
        self.omitted: frozenset[Message] = frozenset()  # their signed reasoning is left out
        self._fold()

    def copy(self) -> "View":
        other = copy(self)
        other.steering = self.steering.copy()
        other.hidden = self.hidden.copy()
        other.blocks = self.blocks.copy()
        other._kept = self._kept.copy()
        return other

    def omitting(self, messages: Set[Message]) -> "View":
        """The view with the reasoning of just these messages left out."""
        if messages == self.omitted:
            return self
        other = copy(self)
        other.omitted = frozenset(messages)
        other.saved = self.saved.plus(self.reasoning_in(other.omitted - self.omitted))
        other.saved = other.saved.minus(self.reasoning_in(self.omitted - other.omitted))
        return other

    def reasoning_in(self, messages: Iterable[Message]) -> Tally:
        """The signed reasoning of those of these messages that are still sent."""
        sent = (m for m in messages if m.place == "context" and not self.compressed(m))
        return reduce(Tally.plus, (p.tally for m in sent for p in m.parts if p.signed), Tally())

    def apply(self, operations: Iterable[Operation]) -> None:
        """Changes it in place, so use it on a `copy`. Most hides and blocks need no new fold."""
        refold = False
        for operation in operations:
            replaces = isinstance(operation, Compress) and operation.number in self.steering.blocks
            is_new = isinstance(operation, Quote) and operation.key not in self.steering.quotes
            self.steering.apply(operation)
            if refold:
                continue
            if isinstance(operation, Hide):
                refold = not self._hide(operation)
            elif isinstance(operation, Quote) and is_new:
                self._quote(operation)
            elif isinstance(operation, Compress) and not replaces:
                refold = not self._cover(operation)
            else:
                refold = True
        if refold:
            self._fold()

    @property
    def stale(self) -> bool:
        if self._epoch != self.history.epoch:
            return True
        if self._arrived is not None and self._arrived != appended.arrived(self.history):
            return True
        grown = self.history.messages[self._length :]
        return bool(grown and self.blocks) and grown[0].exchange <= self.blocks[-1].last.number

    @property
    def tally(self) -> Tally:
        return self.history.total.minus(self.saved)

    def items(self) -> list[Item]:
        """The context as it is sent."""
        context = self.history.context
        opening = context[: self.history.leading]
        items: list[Item] = [*opening]
        at = len(opening)
        for block in self.blocks:
            if block.first.place == "context":
                start = bisect_left(context, block.first.number, at, key=attrgetter("number"))
                kept = (m for m in block.kept if m.place == "context" and m not in opening)
                items += [*context[at:start], block, *kept]
                at = bisect_right(context, block.last.number, at, key=attrgetter("number"))
        items += context[at:]
        for anchor, quote in reversed(self.quotes):
            if anchor.place == "context":
                around = self.block_around(anchor)
                followers = [m for m in around.kept if m.place == "context"] if around else []
                before = followers[-1] if followers else around or anchor
                at = items.index(before) + 1
                if anchor in opening:  # what a compaction kept is sent after it, but is older
                    while at < len(items) and _is_older(items[at], anchor):
                        at += 1
                items.insert(at, quote)
        return items

    def block_around(self, message: Message) -> Block | None:
        """The outermost block whose range holds the message, even if it is kept visible."""
        at = bisect_right(self.blocks, message.number, key=lambda block: block.first.number)
        if at and message.number <= self.blocks[at - 1].last.number:
            return self.blocks[at - 1]
        return None

    def blocks_between(self, first: int, last: int) -> list[Block]:
        """The outermost blocks that overlap these message numbers."""
        start = bisect_left(self.blocks, first, key=lambda block: block.last.number)
        return self.blocks[start : bisect_right(self.blocks, last, key=lambda b: b.first.number)]

    def all_blocks(self) -> Iterator[Block]:
        for block in self.blocks:
            yield from block.family()

    def compressed(self, message: Message) -> bool:
        return message not in self._kept and self.block_around(message) is not None

    def state(self, message: Message) -> State:
        if message.place != "context":
            return message.place
        if self.compressed(message):
            return "compressed"
        return "hidden" if any(part in self.hidden for part in message.parts) else "visible"

    def appended_in_sight(self) -> list[tuple[Message, Quote]]:
        return [pair for pair in self.appended if self.state(pair[0]) == "visible"]

    def renamed(self) -> dict[Call, tuple[str, str]]:
        """The calls that a repair has given another id or tool name, outside all blocks."""
        calls = self.history.calls
        return {
            call: names
            for (id, occurrence), names in self.steering.renames.items()
            for call in calls.get(id, [])[occurrence : occurrence + 1]
            if not self.compressed(call.input.message)
        }

    def part_tally(self, part: Part) -> Tally:
        is_left_out = part.message in self.omitted if part.signed else part in self.refused
        if is_left_out:
            return Tally()
        hide = self.hidden.get(part)
        return part.tally_at(hide.tokens) if hide else part.tally

    def tally_of(self, messages: list[Message]) -> Tally:
        """What these messages cost with their hidden parts hidden, blocks aside."""
        total = tally(messages)
        if self.hidden or self.omitted or self.refused:
            parts = (
                p for m in messages for p in m.parts if p in self.hidden or p.kind == "thinking"
            )
            for part in parts:
                total = total.minus(part.tally).plus(self.part_tally(part))
        return total

    def originals(self, items: Iterable[Message | Block]) -> list[Message]:
        """The messages that these stand for, in order, however deep in blocks they are."""
        found: set[Message] = set()
        for item in items:
            if isinstance(item, Message):
                found.add(item)
            else:
                inside = self.history.between(item.first.number, item.last.number)
                found.update(
                    m for m in inside if m.place == item.first.place and self.compressed(m)
                )
        return sorted(found, key=attrgetter("number"))

    def is_in_sight(self, message: Message) -> bool:
        """Whether it is in the context and in no block. Parts of it may still be hidden."""
        return self.state(message) in ("visible", "hidden")

    def passages(
        self, items: Iterable[Message | Block], contents: Callable[[Message], Sequence[Content]]
    ) -> Iterator[Passage]:
        """Blocks as their summaries, and messages as they first were, with extracts' notes."""
        for item in items:
            if isinstance(item, Block):
                yield Passage(item.id, "block", "text", item.op.summary)
                continue
            for part, content in zip(item.parts, contents(item), strict=True):
                yield part.passage(content)
                if (hide := self.hidden.get(part)) and hide.note:
                    yield Passage(part.id, "note", "text", hide.note)

    def _fold(self) -> None:
        history, steering = self.history, self.steering
        self._epoch, self._length = history.epoch, len(history.messages)
        self.pins = Pins([*steering.pins, *self._settings_pins], history.about.cwd)
        self.hidden: dict[Part, Hide] = {}  # those under a block included
        self.blocks: list[Block] = []  # the outermost, in order
        self.quotes: list[tuple[Message, Quote]] = []  # each with the message that it follows
        self.appended: list[tuple[Message, Quote]] = []  # now in these messages of the host's
        self._arrived: object = None  # what hooks had appended, if a quote depends on that
        self._kept: set[Message] = set()
        self.saved = self.reasoning_in(self.omitted)
        self.refused: set[Part] = set()  # thinking that a repair leaves out
        self.stripped: dict[Message, set[str]] = {}  # and the fields
        for key, what in steering.omits:
            if (message := history.by_key.get(key)) and isinstance(what, str):
                self.stripped.setdefault(message, set()).add(what)
            elif message and isinstance(what, int):
                self.refused.update(message.parts[what : what + 1])
        for part in self.refused:
            if part.message.place == "context" and not part.signed:  # else it is in `omitted`
                self.saved = self.saved.plus(part.tally)
        for hide in steering.hides.values():
            self._hide(hide)
        for operation in sorted(steering.blocks.values(), key=self._inner_first):
            self._cover(operation)
        for quote in steering.quotes.values():
            self._quote(quote)

    def _quote(self, quote: Quote) -> None:
        if not (self._as_written or quote.is_statement):
            self._arrived = appended.arrived(self.history)
            if held := appended.last_holder(self.history, appended.id_of(quote.key, quote.at)):
                self.appended = [*self.appended, (held, quote)]
                return
        anchor = self.history.by_key.get(quote.after)
        # A statement is dropped with its block, as when the host has compacted a part of that.
        if anchor and (not quote.is_statement or self.block_around(anchor)):
            self.quotes = [*self.quotes, (anchor, quote)]  # copies of the view share the list
            if anchor.place == "context":
                self.saved = self.saved.minus(quote.tally)

    def _inner_first(self, operation: Compress) -> tuple[int, int, int]:
        first, last = map(self.history.by_key.get, (operation.first, operation.last))
        return (last.number, -first.number, operation.number) if first and last else (0, 0, 0)

    def _hide(self, hide: Hide) -> bool:
        """Hide a part, if it may be. False if that puts the figures of a block out of date."""
        message = self.history.by_key.get(hide.key)
        if message is None or hide.part >= len(message.parts):
            return True
        part = message.parts[hide.part]
        if part in self.history.lost or self.pins.on_part(part):
            return True
        if not self._as_written and self.history.referrers(part):
            return True
        before = self.part_tally(part)
        self.hidden[part] = hide
        if message.place == "context":
            self.saved = self.saved.plus(before).minus(self.part_tally(part))
        return not self.compressed(message)

    def _cover(self, operation: Compress) -> bool:
        """Place a block. False if the host has compacted a part of it, or another is around it."""
        first, last = map(self.history.by_key.get, (operation.first, operation.last))
        if not first or not last or first.place != last.place or first.number > last.number:
            return False
        children = self.blocks_between(first.number, last.number)
        if children and (
            children[0].first.number < first.number or children[-1].last.number > last.number
        ):
            return False
        inside = self.history.between(first.number, last.number)
        if self.history.edits and not self._as_written and self._edited_since(operation, inside):
            return False
        kept = self._still_sent(inside, first)
        survivors = set(kept)
        taken = [m for m in inside if m.place == first.place and m not in survivors]
        if not taken:
            return False
        before = self.tally_of([m for m in taken if not self.compressed(m)] if children else taken)
        for child in children:
            before = before.plus(child.tally)
        block = Block(operation, first, last, tuple(children), tuple(kept), before, tally(taken))
        at = bisect_left(self.blocks, first.number, key=lambda one: one.first.number)
        self.blocks[at : at + len(children)] = [block]
        self._kept |= survivors
        if first.place == "context":
            self.saved = self.saved.plus(before).minus(block.tally)
        return True

    def _edited_since(self, block: Compress, inside: list[Message]) -> bool:
        """Whether the host has since replaced one of these, whose old text the block may quote."""
        later = host_edits(self.history, inside)[block.edits_seen :]
        return bool(block.at) and not block.by_hand and any(record.on_path for record in later)

    def _still_sent(self, inside: list[Message], first: Message) -> list[Message]:
        """Of the messages in a block's range, those that are still sent."""
        lifted, pins = self.steering.lifted, self.pins
        held = {
            message.exchange
            for message in inside
            if message.place == first.place
            and (message.key in lifted or (pins.all and pins.on_message(message)))
        }
        # A result or the rest of a reply may have arrived after the block was made.
        latest = self.history.exchange(inside[-1])
        if any(m.number > inside[-1].number and m.place == first.place for m in latest):
            held.add(inside[-1].exchange)
        if not self._as_written:
            held |= self.history.needed_in(inside[0].number, inside[-1].number, held)
        return [
            message
            for message in inside
            if (message.exchange in held and message.place == first.place)
            or (message.anchored and message.record.on_path)
        ]


def _is_older(item: Item, than: Message) -> bool:
    if isinstance(item, Quote):
        return False
    return (item.first if isinstance(item, Block) else item).number < than.number


def host_edits(history: History, messages: Iterable[Message]) -> list[Record]:
    """The records by which the host replaced any of these, oldest first."""
    records = (record for message in messages for record in history.edits.get(message, ()))
    return sorted(records, key=attrgetter("index"))
