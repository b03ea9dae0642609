"""Raw token tallies, and the scale that turns them into the provider's own figures."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple


class Tally(NamedTuple):
    """Raw tokens by what they are spent on."""

    text: int = 0
    thinking: int = 0
    inputs: int = 0
    outputs: int = 0
    blocks: int = 0
    images: int = 0  # already in the provider's units
    messages: int = 0

    def plus(self, other: "Tally") -> "Tally":
        return Tally._make(map(operator.add, self, other))

    def minus(self, other: "Tally") -> "Tally":
        return Tally._make(map(operator.sub, self, other))


@dataclass(frozen=True, slots=True)
class Scale:
    per_token: float = 1.0
    per_message: float = 4.0
    counts_thinking: bool = True  # some providers drop the thinking of finished turns
    overhead: int = 0  # the system prompt and tool definitions

    def raw(self, tally: Tally) -> int:
        written = tally.text + tally.inputs + tally.outputs + tally.blocks
        return written + tally.thinking * self.counts_thinking

    def __call__(self, tally: Tally) -> int:
        scaled = self.raw(tally) * self.per_token + tally.messages * self.per_message
        return round(scaled) + tally.images


@dataclass(frozen=True, slots=True)
class Sample:
    """One call to the model: what was in its context, and what the provider said that cost."""

    tally: Tally
    reported: int
    old_thinking: int  # the part of `tally.thinking` that is from finished turns

    def seen(self, counts_thinking: bool) -> Tally:
        dropped = 0 if counts_thinking else self.old_thinking
        return self.tally._replace(thinking=self.tally.thinking - dropped)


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


def prior(model: str) -> Scale:
    """The scale for a session with no usage records. Claude's tokenizer is the finer one."""
    return Scale(1.15, 20.0) if "claude" in model.lower() else Scale()


def fit(samples: Sequence[Sample], start: Scale) -> Scale:
    """Fit the slopes to the growth between calls, and the overhead to the latest call.

    Growth is used because the overhead moves during a session, as tools and reminders come and go.
    """
    if not samples:
        return start
    slopes = _slopes(samples, start)
    counts_thinking = _misfit(samples, slopes, True) <= _misfit(samples, slopes, False)
    return anchored(replace(slopes, counts_thinking=counts_thinking), samples)


def anchored(scale: Scale, samples: Sequence[Sample]) -> Scale:
    """The scale, with the overhead that the latest call shows."""
    overheads = _overheads(samples, scale, scale.counts_thinking)
    overhead = (
        overheads[-1] if overheads[-1] >= 0 else max(0, sorted(overheads)[len(overheads) // 2])
    )
    return replace(scale, overhead=overhead)


def _overheads(samples: Sequence[Sample], slopes: Scale, counts_thinking: bool) -> list[int]:
    whole = replace(slopes, counts_thinking=True)
    return [sample.reported - whole(sample.seen(counts_thinking)) for sample in samples]


def _misfit(samples: Sequence[Sample], slopes: Scale, counts_thinking: bool) -> int:
    overheads = _overheads(samples, slopes, counts_thinking)
    return sum(abs(after - before) for before, after in pairwise(overheads))


def _slopes(samples: Sequence[Sample], start: Scale) -> Scale:
    steps = []
    for before, after in pairwise(samples):
        grown = after.tally.minus(before.tally)
        cost = after.reported - before.reported - grown.images
        tokens = start.raw(grown)
        # Steps across a compaction, a change of model or a hidden injection say nothing of slope.
        if tokens > 0 and 0.5 * tokens <= cost <= 2.2 * tokens + 120 * grown.messages:
            steps.append((tokens, grown.messages, cost))
    # Two made-up steps hold the fit near `start` while there are few real ones.
    points = [*steps, (300, 0, 300 * start.per_token), (0, 2, 2 * start.per_message)]
    xx = xm = mm = xy = my = 0.0
    for tokens, messages, paid in points:
        weight = 1 / (tokens + 200)  # errors grow with the size of the step
        xx += weight * tokens * tokens
        xm += weight * tokens * messages
        mm += weight * messages * messages
        xy += weight * tokens * paid
        my += weight * messages * paid
    per_message = max(0.0, (xx * my - xm * xy) / (xx * mm - xm * xm))
    return Scale((xy - xm * per_message) / xx, per_message)
