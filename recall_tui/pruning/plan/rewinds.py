"""Blocks of which the host has kept only the start, after a rewind or in a fork.

Such a block's summary tells of work that is gone. What is left of its range gets a digest.
"""

from collections.abc import Iterable
from itertools import islice, takewhile

from recall_tui.core.errors import RecallError
from recall_tui.core.history import Message
from recall_tui.core.operations import Compress
from recall_tui.core.view import View
from recall_tui.hosts.jsonl import decode
from recall_tui.pruning.plan.draft import Draft
from recall_tui.pruning.plan.spans import Range
from recall_tui.store.ledger import Step
from recall_tui.transcript import blob_format
from recall_tui.transcript.blob_writer import identity
from recall_tui.transcript.bodies import parsed
from recall_tui.transcript.reader import Reader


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
