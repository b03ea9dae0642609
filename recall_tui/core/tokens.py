"""Raw token tallies, and the scale that turns them into the provider's own figures."""

import operator
from dataclasses import dataclass
from typing import NamedTuple


class Tally(NamedTuple):
    """Raw tokens by what they are spent on. Plans store it as a list, so new fields go last."""

    text: int = 0
    thinking: int = 0
    inputs: int = 0
    outputs: int = 0
    blocks: int = 0
    images: int = 0  # already in the provider's units
    messages: int = 0
    calls: int = 0
    unlisted: int = 0  # in the provider's units: conversation that no row accounts for

    def plus(self, other: "Tally") -> "Tally":
        return Tally._make(map(operator.add, self, other))

    def minus(self, other: "Tally") -> "Tally":
        return Tally._make(map(operator.sub, self, other))


@dataclass(frozen=True, slots=True)
class Scale:
    """What the provider counts for one raw token of each kind, and for the framing around them."""

    per_token: float = 1.0  # of text and summaries
    per_input: float = 1.0
    per_output: float = 1.0
    per_thinking: float = 1.0
    per_call: float = 20.0  # the framing of a call and its result, and the host's reminders
    per_message: float = 4.0
    counts_thinking: bool = True  # some providers drop the thinking of finished turns
    overhead: int = 0  # the system prompt and tool definitions

    def raw(self, tally: Tally) -> int:
        written = tally.text + tally.inputs + tally.outputs + tally.blocks
        return written + (tally.thinking if self.counts_thinking else 0)

    def __call__(self, tally: Tally) -> int:
        scaled = (
            (tally.text + tally.blocks) * self.per_token
            + tally.inputs * self.per_input
            + tally.outputs * self.per_output
            + (tally.thinking * self.per_thinking if self.counts_thinking else 0)
            + tally.calls * self.per_call
            + tally.messages * self.per_message
        )
        return round(scaled) + tally.images + tally.unlisted


def estimate(text: str) -> int:
    """Raw tokens without a vocabulary."""
    if text.isascii():
        return (len(text) * 10 + 37) // 38
    return (len(text.encode()) * 10 + 35) // 36


def short(tokens: int) -> str:
    """A count as people read it: 950, 6.1K, 1.2M."""
    if abs(tokens) < 1000:
        return str(tokens)
    figure, unit = (tokens / 1e3, "K") if abs(tokens) < 999_950 else (tokens / 1e6, "M")
    return f"{figure:.1f}{unit}"
