"""One session's bill and its reasons: cache misses, and what each output cost over its lifetime."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Literal

from recall_tui.core.charges import LONG_CACHE_SECONDS, SHORT_CACHE_SECONDS, Charge, Rates
from recall_tui.core.history import History
from recall_tui.core.messages import Part
from recall_tui.core.models import needs_breakpoints
from recall_tui.core.operations import Compress, Hide
from recall_tui.core.tokens import Scale, short
from recall_tui.core.view import View
from recall_tui.core.wording import duration
from recall_tui.usage.overhead import Overhead
from recall_tui.usage.prices import Prices
from recall_tui.usage.totals import Totals, total

Cause = Literal[
    "pause", "model-switch", "compaction", "our-change", "rewind", "system-changed",
    "tools-changed", "messages-changed", "setup-changed", "host-dropped", "not-cached", "unknown",
]  # fmt: skip

# Providers cache in steps and drop old reasoning, so a little is always sent afresh.
_LEAST_TOKENS = 4096
_LEAST_SHARE = 0.1


@dataclass(frozen=True, slots=True)
class Miss:
    """A call that sent afresh much of what the call before had left in the cache."""

    id: str  # of the reply; empty if the call left none
    time: float
    cause: Cause
    pause: float  # the seconds since the call before
    tokens: int  # that could have come from the cache
    usd: float | None  # beyond what reading them would have cost


@dataclass(frozen=True, slots=True)
class Resent:
    """An output, with the calls that sent it and what they paid for it."""

    part: Part
    tokens: int
    calls: int
    usd: float | None


def own_calls(charges: Sequence[Charge]) -> list[Charge]:
    """Those that sent the session's conversation and got a reply."""
    return [charge for charge in charges if charge.message and charge.prompt and not charge.aside]


def misses(
    history: History, charges: Sequence[Charge], changes: Sequence[int], prices: Prices
) -> list[Miss]:
    """`changes` has, for each time that we changed what was sent, the number of messages then."""
    calls, warmings = own_calls(charges), sorted(one.time for one in charges if one.warms)
    caching = {call.model for call in calls if call.cache_read}
    summaries = [message.number for message in history.messages if message.role == "summary"]
    found, lifetime = [], SHORT_CACHE_SECONDS
    for before, call in pairwise(calls):
        if before.cache_write:
            lifetime = LONG_CACHE_SECONDS if before.cache_write_1h else SHORT_CACHE_SECONDS
        known = min(before.prompt, call.prompt)
        missed = known - call.cache_read
        if missed < max(_LEAST_TOKENS, known * _LEAST_SHARE):
            continue
        if not (call.model in caching or call.cache_write):  # its provider may have no cache
            continue
        pause = _pause(history, before, call, warmings)
        left = before.cache_read + before.cache_write
        since = range(before.message, call.message)
        places = history.message(before.message).place, history.message(call.message).place
        signs: dict[Cause, bool] = {
            "model-switch": call.model != before.model,
            "compaction": any(number in since for number in summaries),
            "pause": pause > lifetime,
            "our-change": any(number in since for number in changes),
            "rewind": places[0] == "abandoned" and places[1] != "abandoned",
            "system-changed": call.miss_reason == "system_changed",
            "tools-changed": call.miss_reason == "tools_changed",
            "setup-changed": call.setup != before.setup,
            "host-dropped": call.prompt < before.prompt,
            "messages-changed": call.miss_reason == "messages_changed",
            "not-cached": needs_breakpoints(call.model) and left <= call.cache_read,
            "unknown": True,
        }
        rates = prices.rates_of(call)
        usd = missed * (_fresh_rate(call, rates) - rates.cache_read) if rates else None
        cause = next(cause for cause, seen in signs.items() if seen)
        found.append(Miss(f"m{call.message}", call.time, cause, pause, missed, usd))
    return found


def _pause(history: History, before: Charge, call: Charge, warmings: Sequence[float]) -> float:
    """A cache's life counts from the start of its last use, and a record may be written later."""
    if not before.time:
        return 0.0
    warmed = warmings[: bisect_left(warmings, call.time)]
    if warmed and warmed[-1] > before.time:
        return call.time - warmed[-1]
    asked, asked_again = (history.message(max(1, one.message - 1)).time for one in (before, call))
    is_in_order = 0 < asked <= before.time <= asked_again <= call.time
    return max(0.0, call.time - before.time, asked_again - asked if is_in_order else 0)


def resent(
    view: View, calls: Sequence[Charge], changes: Sequence[int], scale: Scale, prices: Prices
) -> list[Resent]:
    """Every output with what it cost while it was sent, the dearest first."""
    history = view.history
    calls = [call for call in calls if history.message(call.message).place != "abandoned"]
    numbers, rates = [call.message for call in calls], [prices.rates_of(call) for call in calls]
    steps = zip([None, *calls], calls, rates, strict=False)
    carried = [0.0, *accumulate(_carried_rate(*step) for step in steps)]
    unpriced = [0, *accumulate(rate is None for rate in rates)]
    summaries = [message.number for message in history.messages if message.role == "summary"]
    shrinks = [
        call.message - 1
        for before, call in pairwise(calls)
        if before.prompt - call.prompt >= _LEAST_TOKENS
    ]
    found = []
    for message in (m for m in history.messages if m.place != "abandoned"):
        for part in (part for part in message.parts if part.kind == "output"):
            first = bisect_right(numbers, message.number)
            end = bisect_right(numbers, _last_sent(view, part, summaries, changes, shrinks))
            if first >= end:
                continue
            tokens, rate, usd = scale(part.tally), rates[first], None
            if rate and unpriced[end] == unpriced[first]:
                usd = tokens * (_fresh_rate(calls[first], rate) + carried[end] - carried[first + 1])
            found.append(Resent(part, tokens, end - first, usd))
    return sorted(found, key=lambda one: (-(one.usd or 0), -one.tokens * one.calls))


def _last_sent(
    view: View, part: Part, summaries: Sequence[int], changes: Sequence[int], shrinks: Sequence[int]
) -> int:
    """The number of messages when the host compacted it away, or our hiding it took effect.

    `shrinks` has the number of messages at each call that was much smaller than the one before.
    """
    message = part.message
    ends = [len(view.history.messages)]
    if message.place == "compacted":
        ends += summaries[bisect_right(summaries, message.number) :][:1]
    hidings: list[Hide | Compress] = [hide] if (hide := view.hidden.get(part)) else []
    if view.compressed(message) and (block := view.block_around(message)):
        around = (b for b in block.family() if b.first.number <= message.number <= b.last.number)
        hidings += [one.op for one in around]
    for hiding in hidings:
        ends += changes[bisect_left(changes, hiding.at) :][:1]
        if hiding.blob:  # it was found in the file, so the ledger may not know when it was written
            ends += shrinks[bisect_left(shrinks, hiding.at) :][:1]
    return min(ends)


def _fresh_rate(call: Charge, rates: Rates) -> float:
    """What the call paid for a token that did not come from the cache."""
    fresh = call.prompt - call.cache_read
    paid = rates.of_prompt(call) - call.cache_read * rates.cache_read
    return paid / fresh if fresh else rates.cache_read


def _carried_rate(before: Charge | None, call: Charge, rates: Rates | None) -> float:
    """What the call paid for a token that the call before had sent too."""
    if not (before and rates):
        return 0.0
    hit = min(1.0, call.cache_read / min(before.prompt, call.prompt))
    return hit * rates.cache_read + (1 - hit) * _fresh_rate(call, rates)


@dataclass(frozen=True, slots=True)
class Output:
    """A tool's output over its lifetime."""

    id: str
    title: str
    tokens: int
    calls: int  # that sent it
    usd: float | None


@dataclass(frozen=True, slots=True)
class UsageReport:
    models: dict[str, Totals]  # with the subagents' calls
    subagents: Totals
    calls: tuple[Totals, ...]  # the session's own, one by one
    outputs: tuple[Output, ...]  # the dearest
    misses: tuple[Miss, ...]
    overhead: Overhead

    @property
    def totals(self) -> Totals:
        return total(self.models.values())

    @property
    def advice(self) -> list[str]:
        said, unused = [], self.overhead.unused
        if unused:
            names, saved = ", ".join(one.name for one in unused), sum(one.tokens for one in unused)
            said.append(
                f"To save about {short(saved)} tokens in every call, turn off what this "
                f"conversation has never called: {names}."
            )
        unknown = any(item.kind == "unknown" for item in self.overhead.items)
        if unknown and self.overhead.source != "request":
            said.append("What the file does not record is measured under `recall-tui run -- HOST`.")
        return said


def explain(miss: Miss) -> str:
    return {
        "pause": f"a pause of {duration(miss.pause)}", "model-switch": "a switch of model",
        "compaction": "the host's compaction", "our-change": "a change by recall-tui",
        "rewind": "a rewind", "system-changed": "a change to the system prompt",
        "tools-changed": "a change to the tools",
        "setup-changed": "another effort, mode or host version",
        "host-dropped": "the host dropped earlier content",
        "messages-changed": "a change to an earlier message",
        "not-cached": "the call before had not cached it",
        "unknown": "the file does not show why",
    }[miss.cause]  # fmt: skip
