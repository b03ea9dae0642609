"""What a model may read of a range: what the context shows, and nothing that is hidden."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from recall_tui.core.content import Passage
from recall_tui.core.history import Message
from recall_tui.core.pointers import short_arguments
from recall_tui.core.view import Block
from recall_tui.pruning.summary.reading import Reading

HIDDEN = "[hidden]"
_LOOK_BACK = 1000  # messages


def shown_passages(reading: Reading, items: Iterable[Message | Block]) -> Iterator[Passage]:
    """Blocks as their summaries, and hidden parts as their notes."""
    for item in items:
        if isinstance(item, Block):
            yield Passage(item.id, "block", "text", item.op.summary)
            continue
        for part, content in zip(item.parts, reading.contents(item), strict=True):
            passage = part.passage(content)
            if hide := reading.view.hidden.get(part):
                arguments = short_arguments(passage.arguments) or None
                text = f"{HIDDEN} {hide.note}".strip()
                passage = replace(passage, text=text, arguments=arguments, said="")
            yield passage


def lead_in(reading: Reading, first: Message) -> list[Passage]:
    """The request that a range serves or, if it opens with a reply, what that answers."""
    history, number = reading.view.history, first.number
    wanted = {"user", "assistant"} if first.role == "user" else {"user"}
    found: list[Passage] = []
    for message in reversed(history.between(max(1, number - _LOOK_BACK), number - 1)):
        if message.place == "context" and message.role in wanted:
            said = [p for p in shown_passages(reading, [message]) if p.kind == "text"]
            found[:0] = said[-1:]
            wanted -= {message.role} if said else set()
    return found
