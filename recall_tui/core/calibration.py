"""Fits a scale to how a session's context grew from one call of the model to the next.

Growth is used, not size, because the overhead moves during a session as tools come and go.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import mul

from recall_tui.core.tokens import Scale, Tally

# For each of a scale's rates, in the order of its fields: how many tokens (or calls, or messages)
# of evidence the starting value is worth, and the range that the rate may take.
_PRIOR_EVIDENCE = (1000, 1000, 1000, 200, 2, 100)
_RANGES = ((0.6, 2.5), (0.6, 2.5), (0.6, 2.5), (0.0, 8.0), (0.0, 300.0), (0.0, 8.0))
_NOISE = 200  # tokens; beyond this, a step's error grows with its size
_USUAL_ERROR = 0.05  # of a step's size
_PASSES = 2
_SWEEPS = 40

_Point = tuple[tuple[int, ...], int]  # how many of each thing were added, and what that cost


@dataclass(frozen=True, slots=True)
class Growth:
    """From one call to the next: what was added, and by how much the reported input rose."""

    added: Tally
    cost: int
    finished_thinking: int  # the thinking of a turn that ended between the two calls


def fit(steps: Sequence[Growth], start: Scale) -> Scale:
    """Tries both ways in which providers treat old thinking, and keeps the one that fits better."""
    ways = [start.counts_thinking]
    if any(step.finished_thinking for step in steps):
        ways.append(not start.counts_thinking)
    fits = [_fit(steps, start, counts_thinking) for counts_thinking in ways]
    return min(fits, key=lambda fitted: fitted[0])[1]


def _fit(steps: Sequence[Growth], start: Scale, counts_thinking: bool) -> tuple[float, Scale]:
    """The total error, and the scale."""
    prior = (
        start.per_token, start.per_input, start.per_output, start.per_thinking,
        start.per_call, start.per_message,
    )  # fmt: skip
    points = [_point(step, counts_thinking) for step in steps]
    usable = [point for point in points if _is_plausible(point, prior)]
    rates: Sequence[float] = prior
    for _ in range(_PASSES):
        rates = _least_squares(usable, [_weight(point, rates) for point in usable], prior)
    error = sum(abs(cost - _dot(amounts, rates)) for amounts, cost in points)
    text, inputs, outputs, thinking, call, message = rates
    return error, Scale(text, inputs, outputs, thinking, call, message, counts_thinking)


def _point(step: Growth, counts_thinking: bool) -> _Point:
    added = step.added
    thinking = added.thinking - (0 if counts_thinking else step.finished_thinking)
    amounts = (added.text, added.inputs, added.outputs, thinking, added.calls, added.messages)
    return amounts, step.cost - added.images


def _is_plausible(point: _Point, prior: Sequence[float]) -> bool:
    """False where the host added or cleared much that it did not record."""
    amounts, cost = point
    expected = _dot(amounts, prior)
    thinking = abs(amounts[3]) * prior[3]  # its size is the least certain
    slack = 0.4 * abs(expected) + thinking
    return expected - slack - _NOISE <= cost <= expected + 2 * slack + 5 * _NOISE


def _weight(point: _Point, rates: Sequence[float]) -> float:
    """Huber's: a step that is far off, as after an unrecorded reminder, counts for less."""
    amounts, cost = point
    expected = _dot(amounts, rates)
    size = abs(expected) + _NOISE
    usual = _USUAL_ERROR * size + abs(amounts[3]) * rates[3]
    return min(1.0, usual / max(1.0, abs(cost - expected))) / size


def _least_squares(
    points: Sequence[_Point], weights: Sequence[float], prior: Sequence[float]
) -> list[float]:
    """Drawn towards `prior` and kept within `_RANGES`, by coordinate descent."""
    columns = [[amounts[at] for amounts, _ in points] for at in range(len(prior))]
    weighted = [list(map(mul, column, weights)) for column in columns]
    products = [[_dot(one, other) for other in columns] for one in weighted]
    targets = [_dot(column, [cost for _, cost in points]) for column in weighted]
    for at, evidence in enumerate(_PRIOR_EVIDENCE):
        pull = evidence / prior[at]
        products[at][at] += pull
        targets[at] += pull * prior[at]
    rates = list(prior)
    for _ in range(_SWEEPS):
        for at, (least, most) in enumerate(_RANGES):
            move = (targets[at] - _dot(products[at], rates)) / products[at][at]
            rates[at] = min(most, max(least, rates[at] + move))
    return rates


def _dot(one: Sequence[float], other: Sequence[float]) -> float:
    total: float = sum(map(mul, one, other))
    return total
