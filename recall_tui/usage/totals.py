"""Calls added up, in tokens and money."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Self

from msgspec import Struct

from recall_tui.core.charges import Charge


class Totals(Struct, array_like=True, gc=False):
    calls: int = 0
    input: int = 0
    cache_read: int = 0
    cache_write: int = 0
    output: int = 0
    priced_usd: float = 0.0  # of the calls whose model has a price
    unpriced_calls: int = 0

    @classmethod
    def of(cls, charge: Charge, usd: float | None) -> Self:
        counts = charge.input, charge.cache_read, charge.cache_write, charge.output
        return cls(1, *counts, usd or 0.0, int(usd is None))

    @property
    def usd(self) -> float | None:
        return None if self.unpriced_calls else self.priced_usd

    @property
    def tokens(self) -> int:
        return self.input + self.cache_read + self.cache_write + self.output

    @property
    def price(self) -> str:
        """As people read it. With an unknown model among known ones, it is a lower bound."""
        if self.unpriced_calls and self.unpriced_calls == self.calls:
            return "no price"
        return ("≥" if self.unpriced_calls else "") + dollars(self.priced_usd)

    def add(self, other: "Totals") -> None:
        self.calls += other.calls
        self.input += other.input
        self.cache_read += other.cache_read
        self.cache_write += other.cache_write
        self.output += other.output
        self.priced_usd += other.priced_usd
        self.unpriced_calls += other.unpriced_calls


def total(parts: Iterable[Totals]) -> Totals:
    whole = Totals()
    for part in parts:
        whole.add(part)
    return whole


def grouped(named: Iterable[tuple[str, Totals]]) -> dict[str, Totals]:
    """The dearest first."""
    groups = defaultdict[str, Totals](Totals)
    for name, part in named:
        groups[name].add(part)
    return dict(sorted(groups.items(), key=lambda one: (-one[1].priced_usd, -one[1].tokens)))


def dollars(usd: float | None) -> str:
    if usd is None:
        return ""
    return "<$0.01" if 0 < usd < 0.005 else f"${usd:,.2f}"
