"""What the policy looks at, and the changes that it suggests."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from recall_tui.core.content import Content, Passage
from recall_tui.core.messages import Message, Part
from recall_tui.core.protection import Guard
from recall_tui.core.tokens import Scale
from recall_tui.core.view import Block, View
from recall_tui.pruning.plan.spans import Range
from recall_tui.pruning.summary.reading import Reading
from recall_tui.pruning.summary.verbatim import verbatim_parts
from recall_tui.store.settings import Settings

# Raw tokens of a pointer with its label. A part has to be well above this to be worth hiding.
POINTER_TOKENS = 50


@dataclass(frozen=True, slots=True)
class HideProposal:
    part: Part
    reason: str
    note: str = ""
    kind: str = ""  # what its strategy finds, in the plural


@dataclass(frozen=True, slots=True)
class CompressProposal:
    first: Message
    last: Message
    reason: str
    summary: str

    @property
    def messages(self) -> Range:
        return Range(self.first.number, self.last.number)


Suggestion = HideProposal | CompressProposal


@dataclass(frozen=True)
class PolicyContext:
    view: View
    guard: Guard
    scale: Scale
    settings: Settings
    window: int
    contents: Callable[[Message], Sequence[Content]]
    count: Callable[[str], int]  # raw tokens
    compacts_at: int | None = None  # as in `Tokens`

    @property
    def tokens(self) -> int:
        return self.scale(self.view.tally)

    @property
    def reading(self) -> Reading:
        return Reading(self.view, self.contents)

    @property
    def visible_messages(self) -> list[Message]:
        """Those of the context that no block stands for."""
        return [item for item in self.view.items() if isinstance(item, Message)]

    @cached_property
    def whole(self) -> set[Part]:
        """The plan, to-do list and instructions. Only a block, with its statement, hides them."""
        return verbatim_parts(self.reading)

    def content(self, part: Part) -> Content:
        return self.contents(part.message)[part.index]

    def may_hide(self, part: Part) -> bool:
        view = self.view
        return (
            part.tokens + part.fixed_tokens > 1.5 * POINTER_TOKENS
            and part not in view.hidden
            and part not in self.whole
            and not (view.pins.on_part(part) or self.guard.on_part(part) or part.message.anchored)
        )

    def saving(self, hide: HideProposal) -> int:
        left = hide.part.tally_at(POINTER_TOKENS + self.count(hide.note))
        return self.scale(hide.part.tally.minus(left))

    def passages(self, items: Iterable[Message | Block]) -> Iterator[Passage]:
        return self.view.passages(items, self.contents)
