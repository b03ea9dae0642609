"""Carries a plan over a fork or a rewind.

A fork gets its parent's steps under its own keys and numbers. Pointers keep their text, so its
requests start as the parent's did, and the cache holds. Where only the start of a block is left,
its summary tells of work that is gone, so what remains gets a digest.
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice, takewhile

from recall_tui.core.errors import RecallError
from recall_tui.core.history import History
from recall_tui.core.messages import Message
from recall_tui.core.operations import (
    Compress,
    Hide,
    Lift,
    OmitReasoning,
    Open,
    Operation,
    Pin,
    Quote,
    Repair,
    Reset,
    Reveal,
    Unpin,
    Unquote,
    split_key,
)
from recall_tui.core.reasoning import START, Difference, Period
from recall_tui.core.view import View
from recall_tui.hosts.jsonl import decode
from recall_tui.pruning.plan.draft import Draft
from recall_tui.pruning.plan.plan import Plan
from recall_tui.pruning.plan.spans import Range
from recall_tui.store.ledger import Step
from recall_tui.transcript import blob_format
from recall_tui.transcript.blob_writer import identity
from recall_tui.transcript.bodies import parsed
from recall_tui.transcript.reader import Reader


class Overlap:
    """The messages that a fork has copied from its parent."""

    def __init__(self, parent: History, fork: History) -> None:
        by_stamp = {(m.role, m.stamp): m for m in parent.messages if m.stamp}
        self.pairs: list[tuple[Message, Message]] = []  # the parent's, then the fork's
        for copy in fork.messages:
            same = parent.by_key.get(copy.key) or by_stamp.get((copy.role, copy.stamp))
            if same and _shape(same) == _shape(copy) and same.number > self.ends[0]:
                self.pairs.append((same, copy))
        self.keys = {START: START} | {same.key: copy.key for same, copy in self.pairs}
        last, copied = self.ends
        # Whether the fork has all that the model saw up to there, and nothing else.
        self.is_exact = len(self.pairs) == copied and all(
            message.key in self.keys for message in parent.context if message.number <= last
        )
        self.own_replies = len({m.exchange for m in fork.messages[copied:] if _is_reply(m)})

    @property
    def ends(self) -> tuple[int, int]:
        """The number of the last common message, in the parent and in the fork."""
        return (self.pairs[-1][0].number, self.pairs[-1][1].number) if self.pairs else (0, 0)

    @property
    def is_new_fork(self) -> bool:
        """Only a fork with at most one reply of its own inherits: later it would be a surprise."""
        return self.own_replies <= 1 and any(_is_reply(copy) for _, copy in self.pairs)

    def length(self, at: int) -> int:
        """The length of the fork's history that corresponds to this one of the parent's."""
        count = bisect_right(self.pairs, at, key=lambda pair: pair[0].number)
        return self.pairs[count - 1][1].number if count else 0

    def operation(self, op: Operation) -> Operation | None:
        """None if the fork lacks its message. A block that it has in part is kept, as a cut one."""
        keys = self.keys
        match op:
            case Hide() | Reveal() | Lift() if op.key in keys:
                return replace(op, key=keys[op.key], at=self.length(op.at))
            case Compress() if op.first in keys:
                last = keys.get(op.last, op.last)
                return replace(op, first=keys[op.first], last=last, at=self.length(op.at))
            case Quote() if (key := self._quote_key(op.key)) and op.after in keys:
                return replace(op, key=key, after=keys[op.after], at=self.length(op.at))
            case Unquote() if key := self._quote_key(op.key):
                return Unquote(key)
            case Pin("message") | Unpin("message"):
                return replace(op, value=keys[op.value]) if op.value in keys else None
            case Pin("quote") | Unpin("quote"):
                return replace(op, value=key) if (key := self._quote_key(op.value)) else None
            case Repair():
                omits = tuple((keys[key], part) for key, part in op.omits if key in keys)
                return replace(op, omits=omits, at=self.length(op.at))
            case Open() | OmitReasoning():
                return replace(op, at=self.length(op.at))
            case Pin() | Unpin() | Reset():
                return op
        return None

    def edits(self, edits: tuple[Difference, ...]) -> tuple[Difference, ...]:
        return tuple(one._replace(key=self.keys[one.key]) for one in edits if one.key in self.keys)

    def _quote_key(self, key: str) -> str:
        prefix, quoted = split_key(key)
        return prefix + self.keys[quoted] if quoted in self.keys else ""


def inherit(fork: Plan, parent: Plan, overlap: Overlap) -> None:
    """Copy the steps, and the log of what was sent. The caller holds the fork's lock."""
    ledger = fork.ledger
    is_pruned = bool(ledger.done)  # the file's own pruning, which the parent's steps repeat
    opening: tuple[Operation, ...] = (Reset(),) if is_pruned else ()
    for step in parent.steps:
        if operations := tuple(filter(None, map(overlap.operation, step.operations))):
            ledger.add(replace(step, operations=opening + operations))
            opening = ()
    for at, saved in () if is_pruned else parent.savings:
        if at < overlap.ends[0]:
            ledger.note_saving((overlap.length(at), saved))
    ledger.start_log(_periods(parent, overlap), flawed=False)
    if period := fork.reasoning.from_file(fork.written, {}):
        ledger.add_period(period)


def _periods(parent: Plan, overlap: Overlap) -> Iterator[Period]:
    last, copied = overlap.ends
    if not overlap.is_exact:
        yield Period(0, known=False)
        return
    for period in parent.reasoning.log.periods[1:]:
        if period.at < last:
            added, removed = overlap.edits(period.added), overlap.edits(period.removed)
            yield replace(period, at=overlap.length(period.at), added=added, removed=removed)
    yield Period(copied, known=False)  # what was sent since the fork was not logged


def _shape(message: Message) -> tuple[str, str, list[str]]:
    return message.role, message.stamp, [part.kind for part in message.parts]


def _is_reply(message: Message) -> bool:
    return message.role == "assistant"


def cut_blocks(view: View) -> list[Compress]:
    """Those that start in the context, and whose end is abandoned or gone from the file."""
    by_key = view.history.by_key
    return [
        block
        for block in view.steering.blocks.values()
        if (first := by_key.get(block.first)) and first.place == "context"
        if (last := by_key.get(block.last)) is None or last.place == "abandoned"
    ]


def last_survivor(reader: Reader, block: Compress) -> Message:
    """The last message of a cut block's range that is still in the context."""
    history, read = reader.history, reader.format.read
    first = history.by_key[block.first]
    if last := history.by_key.get(block.last):
        inside = history.between(first.number, last.number)
    else:  # only the blob can tell the range's own messages from those that took their place
        originals = blob_format.originals(reader.blobs, block.blob)
        known = {identity(read(decode(body)[0] or {})) for (_, body), _, _ in originals}
        following = islice(history.messages, first.number, None)
        inside = [first, *takewhile(lambda m: identity(read(parsed(m.record))) in known, following)]
    return next(message for message in reversed(inside) if message.place == "context")


def straddling(view: View, end: Message) -> list[Compress]:
    """The blocks that hold this message and go on after it, innermost first."""
    blocks = (b for b in view.all_blocks() if b.first.number <= end.number < b.last.number)
    return [block.op for block in blocks][::-1]


def compress_again(draft: Draft, first: Message, last: Message, taken: Iterable[Step]) -> None:
    """Not if a step in `taken` compressed this range, since it was then restored on purpose."""
    wanted = Range(first.number, last.number)
    earlier = [*(op for step in taken for op in step.operations), *draft.operations]
    made = {(op.first, op.last) for op in earlier if isinstance(op, Compress)}
    draft.force = True  # it was hidden already, however recent the rewind has made it
    try:
        span = draft.span(wanted)
        if (span.first.key, span.last.key) not in made:
            draft.compress(wanted)
    except RecallError as refusal:  # too little is left to be worth a block
        draft.skipped.append(str(refusal))
