"""What a model may read of a range: what the context shows, and nothing that is hidden."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from recall_tui.core.content import Passage
from recall_tui.core.history import Message
from recall_tui.core.pointers import short_arguments
from recall_tui.core.view import Block
from recall_tui.plan.draft import Draft

HIDDEN = "[hidden]"


def shown_passages(draft: Draft, items: Iterable[Message | Block]) -> Iterator[Passage]:
    """Blocks as their summaries, and hidden parts as their notes."""
    for item in items:
        if isinstance(item, Block):
            yield Passage(item.id, "block", "text", item.op.summary)
            continue
        for part, content in zip(item.parts, draft.tools.bodies.contents(item), strict=True):
            passage = part.passage(content)
            if hide := draft.view.hidden.get(part):
                arguments = short_arguments(passage.arguments) or None
                text = f"{HIDDEN} {hide.note}".strip()
                passage = replace(passage, text=text, arguments=arguments, said="")
            yield passage
