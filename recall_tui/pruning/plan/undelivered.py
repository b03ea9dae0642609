"""What a plan brings back or adds, as texts for a host that can only append."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from recall_tui.core import appended, pointers
from recall_tui.core.fencing import requoted
from recall_tui.core.messages import Message, Part
from recall_tui.core.operations import Quote
from recall_tui.core.origins import described
from recall_tui.core.view import Block, View
from recall_tui.pruning.plan.restoration import whole_text
from recall_tui.transcript.bodies import Bodies
from recall_tui.transcript.targets import quote_id


@dataclass(frozen=True, slots=True)
class Addition:
    id: str
    label: str
    source: Quote | Block | list[Part]
    changes: set[str]  # the ids of the changes that it delivers

    def pieces(self, bodies: Bodies) -> dict[appended.Mark, str]:
        if isinstance(source := self.source, Quote):
            text = source.text
        elif isinstance(source, Block):
            text = pointers.block_text(replace(source.op, summary=requoted(source.op.summary)))
        else:
            text = "\n".join(whole_text(bodies, part.message, part) for part in source)
        return appended.pieces(self.id, self.label, text)


def additions(view: View, written: View) -> list[Addition]:
    """All that is restored but not written, and the quotes that neither file nor host has."""
    quotes = (
        Addition(appended.id_of(quote.key, quote.at), quote.label, quote, {quote_id(view, quote)})
        for anchor, quote in view.quotes
        if anchor.place == "context"
        and not quote.is_statement
        and quote.key not in written.steering.quotes
    )
    return [*_returning(view, written), *quotes]


def _returning(view: View, written: View) -> Iterator[Addition]:
    """What a restore puts back in its old place, where a host that has loaded the file lacks it.

    `undo` and `restore --all` name nothing and may bring back a whole window, so they are left out.
    """
    if view.steering.is_fully_restored or not (written.hidden or written.blocks):
        return
    by_key = view.history.by_key
    restored = [
        (by_key[first].number, by_key[last].number, at)
        for first, last, at in view.steering.restored
        if first in by_key and last in by_key
    ]
    for item in view.items() if restored else ():
        if isinstance(item, Quote):
            continue
        message = item.first if isinstance(item, Block) else item
        times = [at for first, last, at in restored if first <= message.number <= last]
        around = written.block_around(message)
        blocks = {block.id for block in around.family()} if around else set()
        if not times:
            continue
        if isinstance(item, Block):
            if around and item.id in blocks - {around.id}:
                id = appended.id_of(item.id, times[-1])
                yield Addition(id, f"{item.id}, from within {around.id}", item, blocks)
        elif parts := _returning_parts(view, written, message):
            id, label = appended.id_of(message.key, times[-1]), f"{described(message)}, restored"
            yield Addition(id, label, parts, blocks | {part.id for part in parts})


def _returning_parts(view: View, written: View, message: Message) -> list[Part]:
    was_compressed = written.compressed(message)
    return [
        part
        for part in message.parts
        if part.kind not in ("thinking", "image")
        and (was_compressed or part in written.hidden)
        and part not in view.hidden
    ]
