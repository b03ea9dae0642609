"""Compares the provider's usage records with our own count of the same contexts."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from operator import attrgetter, mul

from recall_tui.core.history import History
from recall_tui.core.messages import Message, tally
from recall_tui.core.models import prior
from recall_tui.core.tokens import Scale, Tally

FITTED_MESSAGES = 600
_KINDS = ("outputs", "inputs", "text", "thinking", "images", "blocks")
# Our count and a usage record are far apart when they differ by more than both of these.
_FAR_TOKENS = 10_000
_FAR_SHARE = 0.15  # sizes estimated from lengths can be over a tenth off by themselves
_MOST_OVERHEAD = 100_000  # a first call with more than this had conversation that the file lacks

# A number of messages, and how much smaller the context was sent once the history had so many.
Saving = tuple[int, Tally]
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


@dataclass(frozen=True, slots=True)
class LastUsage:
    """What the latest usage record says beyond the messages of the file."""

    reported: int = 0  # its input tokens; 0 if there has been no call since the host compacted
    overhead: int = 0
    inherited: int = 0  # what a fork takes from its parent's file
    unexplained: int = 0  # negative if the host sent less than the file holds


class ScaleFitter:
    """Keeps a history's scale, and the tokens that its rows do not account for, up to date."""

    def __init__(self, history: History, parent: LastUsage | None = None) -> None:
        """For a fork, `parent` is the parent's last usage before the fork left it."""
        self._history, self._parent = history, parent
        self._rates = Scale()
        self._fitted = (-1, 0, 0)  # the history's epoch, its length and its last change of model
        self.reading = LastUsage()
        self.turn_thinking = 0  # sent only until the turn ends, so no row counts it

    def scale(self, savings: Sequence[Saving]) -> Scale:
        history = self._history
        epoch, length, model_since = self._fitted
        grown = len(history.records) - length
        changed = (epoch, model_since) != (history.epoch, history.model_since)
        if changed or grown > min(len(history.records), FITTED_MESSAGES) // 5:
            self._rates = fit(list(_steps(history, savings)), prior(history.about.model))
            self._fitted = (history.epoch, len(history.records), history.model_since)
        reading = self.reading = self._read(savings)
        self.turn_thinking = self._running_thinking(len(history.context))
        history.unlisted = reading.inherited + max(0, reading.unexplained) + self.turn_thinking
        return replace(self._rates, overhead=reading.overhead)

    def by_kind(self, total: Tally) -> dict[str, int]:
        """A context's tokens by what they are spent on, with the framing shared out among them."""
        rates, reading = self._rates, self.reading
        sizes = {kind: rates(Tally(**{kind: getattr(total, kind)})) for kind in _KINDS}
        sizes["inputs"] += rates(Tally(calls=total.calls))
        share = rates(total._replace(unlisted=0)) / (sum(sizes.values()) or 1)
        sizes = {kind: round(size * share) for kind, size in sizes.items()}
        sizes["thinking"] += self.turn_thinking
        outside = {"inherited": reading.inherited, "unexplained": reading.unexplained}
        return sizes | {kind: size for kind, size in outside.items() if size > 0}

    def _read(self, savings: Sequence[Saving]) -> LastUsage:
        """The first call shows the overhead best, since it has the fewest messages to miscount."""
        history, context = self._history, self._history.context
        parent = None if history.leading else self._parent
        summary = context[history.leading - 1].number if history.leading else 0
        start = bisect_left(context, summary, history.leading, key=attrgetter("number"))
        since = range(start, len(context))  # the messages written after the host's last compaction
        first = next((at for at in since if context[at].usage), None)
        if first is None:
            return parent or LastUsage(overhead=self._opening_overhead())
        last = next(at for at in reversed(since) if context[at].usage)
        reported = context[last].usage
        whole = history.total._replace(unlisted=0)
        excess = self._excess(last, whole.minus(tally(context[last:])), savings)
        if parent:
            overhead = max(0, min(parent.overhead, excess))
            return LastUsage(reported, overhead, inherited=max(0, excess - overhead))
        overhead = max(0, self._excess(first, tally(context[:first]), savings))
        if overhead > _MOST_OVERHEAD or (history.starts_midway and not history.leading):
            overhead = 0
        if abs(excess - overhead) > max(_FAR_TOKENS, _FAR_SHARE * reported):
            return LastUsage(reported, overhead, unexplained=excess - overhead)
        return LastUsage(reported, excess if excess >= 0 else overhead)

    def _excess(self, at: int, before: Tally, savings: Sequence[Saving]) -> int:
        """How much more the call at this place in the context reported than we count for it."""
        call = self._history.context[at]
        known = _savings_before(call, savings)
        sent = before.minus(savings[known - 1][1]) if known else before
        return call.usage - self._rates(sent) - self._running_thinking(at)

    def _opening_overhead(self) -> int:
        """With no call since the host compacted, the session's very first one is all we have."""
        history = self._history
        if self._parent:
            return self._parent.overhead
        opening = [m for m in history.messages[:FITTED_MESSAGES] if m.place != "abandoned"]
        first = next((at for at, message in enumerate(opening) if message.usage), None)
        if first is None or history.starts_midway:
            return 0
        overhead = opening[first].usage - self._rates(tally(opening[:first]))
        return overhead if 0 < overhead <= _MOST_OVERHEAD else 0

    def _running_thinking(self, end: int) -> int:
        """If the provider drops old thinking: the tokens of that in the turn running at `end`."""
        context = self._history.context
        if self._rates.counts_thinking or not end or _ends_turn(context[end - 1]):
            return 0
        earlier = (context[at] for at in reversed(range(end)))
        return round(_turn_thinking(earlier) * self._rates.per_thinking)


def _steps(history: History, savings: Sequence[Saving]) -> Iterator[Growth]:
    """The growth between recent calls of the current model, where nothing else came between."""
    start = max(history.model_since, len(history.messages) - FITTED_MESSAGES)
    previous: Message | None = None
    added: list[Message] = []
    thinking = finished = 0
    for message in history.messages[start:]:
        if message.role == "summary":
            previous, thinking = None, 0
        if message.place == "abandoned":
            continue
        if message.usage:
            if previous and _savings_before(previous, savings) == _savings_before(message, savings):
                yield Growth(tally(added), message.usage - previous.usage, finished)
            previous, added, finished = message, [], 0
        added.append(message)
        if message.role == "user":
            thinking, finished = 0, finished + thinking
        elif message.role == "assistant":
            thinking += tally([message]).thinking


def _turn_thinking(latest_first: Iterable[Message]) -> int:
    turn = takewhile(lambda message: message.role not in ("user", "summary"), latest_first)
    return tally(list(turn)).thinking


def _ends_turn(message: Message) -> bool:
    last = message.parts[-1].kind if message.parts else ""
    return message.role == "assistant" and last == "text"


def _savings_before(call: Message, savings: Sequence[Saving]) -> int:
    """How many of them had begun by the time of this call."""
    return bisect_left(savings, call.number, key=lambda saving: saving[0])
