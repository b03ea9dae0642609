"""What the policy looks at, and the changes that it suggests."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from msgspec.structs import replace

from recall_tui.core.actions import Edit, Read
from recall_tui.core.content import Content, Passage
from recall_tui.core.history import Message, Part
from recall_tui.core.protection import Guard
from recall_tui.core.tokens import Scale
from recall_tui.core.view import Block, View
from recall_tui.settings import Settings

# Raw tokens of a pointer with its label. A part has to be well above this to be worth hiding.
POINTER_TOKENS = 50


@dataclass(frozen=True, slots=True)
class HideProposal:
    part: Part
    reason: str
    note: str = ""


@dataclass(frozen=True, slots=True)
class CompressProposal:
    first: Message
    last: Message
    reason: str
    summary: str

    @property
    def target(self) -> str:
        return f"{self.first.id}..{self.last.id}"


Suggestion = HideProposal | CompressProposal


@dataclass(frozen=True, slots=True)
class PolicyContext:
    view: View
    guard: Guard
    scale: Scale
    settings: Settings
    window: int
    contents: Callable[[Message], Sequence[Content]]
    count: Callable[[str], int]  # raw tokens

    @property
    def tokens(self) -> int:
        return self.scale(self.view.tally)

    def content(self, part: Part) -> Content:
        return self.contents(part.message)[part.index]

    def may_hide(self, part: Part) -> bool:
        view = self.view
        return (
            part.tokens + part.fixed_tokens > 1.5 * POINTER_TOKENS
            and part not in view.hidden
            and not (view.pins.on_part(part) or self.guard.on_part(part) or part.message.anchored)
        )

    def saving(self, hide: HideProposal) -> int:
        left = hide.part.tally_at(POINTER_TOKENS + self.count(hide.note))
        return self.scale(hide.part.tally.minus(left))

    def skim(self, items: Sequence[Message | Block]) -> Iterator[Passage]:
        """The user's words, each turn's last reply and the files touched, at little cost."""
        for item, following in zip_longest(items, items[1:]):
            before_ask = not isinstance(following, Message) or following.role == "user"
            if isinstance(item, Block) or item.role == "user" or before_ask:
                yield from self.passages([item])
                continue
            for part in item.parts:
                if part.kind == "output" and (call := part.call):
                    meaning = call.meaning
                    files = tuple(a for a in meaning.actions if isinstance(a, Read | Edit))
                    if (files and meaning.done) or call.said:
                        yield Passage(
                            item.id, "tool", "output", "", call.id, call.tool, None, call.path,
                            meaning=replace(meaning, actions=files), said=call.said,
                        )  # fmt: skip

    def passages(self, items: Iterable[Message | Block]) -> Iterator[Passage]:
        return self.view.passages(items, self.contents)
