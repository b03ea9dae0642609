"""What a run of calls adds up to."""

import math
from dataclasses import dataclass

from recall_tui.pruning.policy.costs import Terms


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
