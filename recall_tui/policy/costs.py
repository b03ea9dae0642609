"""The price of calls under a prompt cache, in units of one uncached input token."""

import math
from dataclasses import dataclass

from recall_tui.settings.definitions import Cache


@dataclass(frozen=True, slots=True)
class Bill:
    input_tokens: int
    cost: int
    cache_hit: float
    p50: int
    p95: int
    peak: int
    curve: tuple[int, ...]  # the context at each call


class CostMeter:
    """Bills the prefix that a call shares with the last as a cache read, the rest as a write."""

    def __init__(self, prices: Cache) -> None:
        self._prices = prices
        self._sizes: list[int] = []
        self._read = 0

    def call(self, tokens: int, unchanged: float = math.inf) -> None:
        self._read += int(min(tokens, unchanged, self._sizes[-1] if self._sizes else 0))
        self._sizes.append(tokens)

    def bill(self) -> Bill:
        total, ordered = sum(self._sizes), sorted(self._sizes) or [0]
        cost = (
            self._read * self._prices.read_price + (total - self._read) * self._prices.write_price
        )
        p50, p95, peak = (ordered[math.ceil(rank * len(ordered)) - 1] for rank in (0.5, 0.95, 1))
        hit = round(self._read / (total or 1), 4)
        return Bill(total, round(cost), hit, p50, p95, peak, tuple(self._sizes))


def calls_to_pay_back(rewritten: int, saving: int, prices: Cache) -> int | None:
    """Rewriting is paid for once, and the saving is earned at every call. None means never."""
    loss, gain = rewritten * (prices.write_price - prices.read_price), saving * prices.read_price
    if saving > 0 and loss <= 0:
        return 0
    return math.ceil(round(loss / gain, 6)) if gain > 0 else None
