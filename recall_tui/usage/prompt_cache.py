"""The one model of a prompt cache: what stays cached after a change, and what a call then costs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from recall_tui.core import pointers
from recall_tui.core.charges import LONG_CACHE_SECONDS, SHORT_CACHE_SECONDS, Charge
from recall_tui.core.messages import Message
from recall_tui.core.models import needs_breakpoints
from recall_tui.core.tokens import Scale, Tally
from recall_tui.core.view import Block, View
from recall_tui.store.settings.definitions import Cache
from recall_tui.usage.prices import Prices

SMALLEST_TOKENS = 300  # a shorter run of messages costs little more than its block would
FORESEEN_CALLS = 100  # a forecast that reaches further than this is not worth showing
_UNMARKED_SECONDS = 1800  # providers that cache unasked promise from five minutes to a day
_LOOK_BACK = 20  # content blocks before a breakpoint in which Anthropic finds an earlier one
_TELLING_CALLS = 20  # the latest of these that wrote to the cache shows the host's lifetime
_USUAL_OUTPUT_PRICE = 5.0


@dataclass(frozen=True, slots=True)
class Terms:
    """How a provider caches for one model. Prices are in units of one uncached input token."""

    read: float
    write: float  # of a token that is not in the cache yet
    output: float = _USUAL_OUTPUT_PRICE
    usd: float | None = None  # of that unit, if the model's price is known
    lifetime: float = math.inf  # seconds from the start of an entry's last use
    needs_breakpoints: bool = False  # otherwise any unchanged start of a prompt is found

    def cost(self, tokens: float, cached: float) -> float:
        return cached * self.read + (tokens - cached) * self.write


@dataclass(frozen=True, slots=True)
class CacheState:
    """All that is known of the cache before a call."""

    terms: Terms
    cold: bool = False
    marked: bool = False  # requests carry our breakpoint
    expires: float = 0  # in seconds since the epoch; 0 if the calls have no times


@dataclass(frozen=True, slots=True)
class Payback:
    calls: int | None  # None means never
    cold: bool = False  # the cache has expired, so the change loses none of it
    rewritten: int = 0  # tokens that the next call has to write to the cache anew


@dataclass(frozen=True, slots=True)
class Tariff:
    """The models' prices, and the settings that stand in for them or overrule them."""

    prices: Prices
    given: Cache

    @property
    def flat(self) -> Terms:
        """The prices of the settings, and a cache that never expires."""
        return Terms(self.given.read_price, self.given.write_price)

    def terms(self, calls: Sequence[Charge], tokens: int) -> Terms:
        """For a prompt of this size, sent as the last of these calls was."""
        if not calls:
            return self.flat
        last, given, default = calls[-1], self.given, Cache()
        wrote = next((call for call in reversed(calls[-_TELLING_CALLS:]) if call.cache_write), None)
        for_an_hour = bool(wrote and wrote.cache_write_1h > wrote.cache_write_5m)
        marks = needs_breakpoints(last.model)
        short = SHORT_CACHE_SECONDS if marks else _UNMARKED_SECONDS
        lifetime = LONG_CACHE_SECONDS if for_an_hour else short
        rates = self.prices.rates(last.model, last.time, tokens)
        if not (rates and rates.input):
            usd = 0.0 if rates else None
            return Terms(
                given.read_price, given.write_price, _USUAL_OUTPUT_PRICE, usd, lifetime, marks
            )
        write = rates.cache_write_1h if for_an_hour else rates.cache_write_5m
        unit, write = rates.input, write if wrote or marks else rates.input
        return Terms(
            rates.cache_read / unit if given.read_price == default.read_price else given.read_price,
            write / unit if given.write_price == default.write_price else given.write_price,
            rates.output / unit, unit, lifetime, marks,
        )  # fmt: skip

    def state(self, calls: Sequence[Charge], tokens: int, now: float, marked: bool) -> CacheState:
        """A call's record is no older than its start, so a cache that this calls cold is cold.

        `calls` are the session's own, and those by which its host has kept the cache warm.
        """
        terms = self.terms(calls, tokens)
        expires = calls[-1].time + terms.lifetime if calls and calls[-1].time else 0
        return CacheState(terms, 0 < expires < now, marked, expires)


def payback(
    view: View, scale: Scale, cache: CacheState, first: Message, saving: float, fee: float = 0
) -> Payback:
    """After how many calls a change that starts at `first` has earned back what it costs.

    Rewriting the cache and the `fee` are paid once, and the saving is earned at every call.
    """
    terms, loss, rewritten = cache.terms, fee, 0.0
    if cache.cold:
        loss -= saving * terms.write
    else:
        after = scale.overhead + scale(view.tally) - saving
        rewritten = max(0, after - still_cached(view, scale, first, terms, cache.marked))
        loss += rewritten * (terms.write - terms.read)
    if saving > 0 and loss <= 0:
        return Payback(0, cache.cold, round(rewritten))
    gain = saving * terms.read
    calls = math.ceil(round(loss / gain, 6)) if gain > 0 else None
    return Payback(calls, cache.cold, round(rewritten))


def still_cached(view: View, scale: Scale, first: Message, terms: Terms, marked: bool) -> int:
    """The tokens of a warm cache that the provider finds after a change to this message."""
    items = view.items()
    changed = view.block_around(first) if view.compressed(first) else first
    end = next((at for at, item in enumerate(items) if item is changed), len(items))
    later = (len(item.parts) if isinstance(item, Message) else 1 for item in items[end:])
    # Each call leaves an entry at its end, so a recent change has one close before it.
    is_recent = isinstance(changed, Message) and sum(later) <= _LOOK_BACK
    if terms.needs_breakpoints and not is_recent:
        block = breakpoint_block(view, scale) if marked else None
        if block is None or block not in items[:end]:
            return scale.overhead  # hosts put a breakpoint of their own after the system prompt
        end = items.index(block) + 1
    before = view.tally_of([item for item in items[:end] if isinstance(item, Message)])
    for item in items[:end]:
        if isinstance(item, Block):
            before = before.plus(item.tally)
    return scale.overhead + scale(before.plus(Tally(unlisted=view.history.unlisted if end else 0)))


def breakpoint_block(view: View, scale: Scale) -> Block | None:
    """The block after which the next batch will start: the last before any work worth a block."""
    block, work = None, 0
    for item in view.items() if view.blocks else ():
        if isinstance(item, Block):
            block, work = item, 0
        elif isinstance(item, Message) and not (item.anchored or view.block_around(item)):
            work += scale(view.tally_of([item]))
            if work >= SMALLEST_TOKENS:
                break
    return block


@dataclass(frozen=True, slots=True)
class Bill:
    input_tokens: int
    cost: int  # of the input, in units of one uncached token
    cache_hit: float
    p50: int
    p95: int
    peak: int
    curve: tuple[int, ...]  # the context at each call


class CostMeter:
    """Bills what a call shares with the last as a cache read, and the rest as a write."""

    def __init__(self, cached: int = 0) -> None:
        """`cached` is what an earlier call has left in the cache."""
        self.last_size = cached
        self.usd = 0.0
        self._sizes: list[int] = []
        self.read = 0  # tokens, from the cache
        self._cost = self._used_at = 0.0

    def call(self, tokens: int, terms: Terms, found: float = math.inf, time: float = 0) -> None:
        """`found` is how much of the last prompt can still be found, if the cache is warm."""
        expired = bool(self._used_at) and time - self._used_at > terms.lifetime
        read = 0 if expired else int(min(tokens, found, self.last_size))
        cost = terms.cost(tokens, read)
        self.read += read
        self._cost += cost
        self.usd += cost * (terms.usd or 0)
        self._sizes.append(tokens)
        self.last_size, self._used_at = tokens, time

    def bill(self) -> Bill:
        total, ordered = sum(self._sizes), sorted(self._sizes) or [0]
        p50, p95, peak = (ordered[math.ceil(rank * len(ordered)) - 1] for rank in (0.5, 0.95, 1))
        hit = round(self.read / (total or 1), 4)
        return Bill(total, round(self._cost), hit, p50, p95, peak, tuple(self._sizes))


def breakpoint_text(view: View, scale: Scale) -> str | None:
    """The text of the block after which the next batch will start."""
    block = breakpoint_block(view, scale)
    return pointers.block_text(block.op) if block else None
