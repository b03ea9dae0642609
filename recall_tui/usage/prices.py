"""API prices by model: the user's own from the settings, else those of `genai-prices`."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from recall_tui.core.charges import Charge, Rates
from recall_tui.store.settings.definitions import ModelPrices

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo

# What clouds add: "us.anthropic.NAME-v1:0", "databricks-NAME", "NAME@20250929", "NAME[1m]".
_AROUND_A_NAME = re.compile(
    r"^(?:[a-z_-]+[.:])+(?=[a-z])|^[a-z_-]+?-(?=claude-|gpt-|gemini-)|-v?\d:\d+$|(?<=\d)-v1$|[@\[].*"
)
_MILLION = 1_000_000
_KEYS = ("input", "cache_read", "cache_write", "cache_write_1h", "output")
_PERIOD = 1800  # seconds; prices change by the date and by the time of day, on the half hour

# Rates, each with the prompt size above which they apply, the largest first.
RatesBySize = tuple[tuple[int, Rates], ...]


class Prices:
    def __init__(self, overrides: Mapping[str, ModelPrices]) -> None:
        self._overrides = overrides

    def rates(self, model: str, time: float = 0, prompt: int = 0) -> Rates | None:
        """For a call at this time (by default, now) with this many tokens. None if unknown."""
        for pattern, own in self._overrides.items():
            if fnmatchcase(model, pattern):
                cached = own.get("cacheRead"), own.get("cacheWrite"), own.get("cacheWrite1h")
                return _rates(own["input"], *cached, own["output"])
        tiers = _listed(model, int(time // _PERIOD))
        return next((rates for above, rates in tiers if prompt > above), None)

    def rates_of(self, charge: Charge) -> Rates | None:
        return self.rates(charge.model, charge.time, charge.prompt)

    def usd(self, charge: Charge) -> float | None:
        rates = self.rates_of(charge)
        return rates.of(charge) if rates else None


def table_version() -> int:
    """Changes when another release of the table is installed. This does not load it."""
    table = find_spec("genai_prices")
    return Path(table.origin).stat().st_mtime_ns if table and table.origin else 0


@cache
def listing(model: str) -> "ModelInfo | None":
    from genai_prices.data_snapshot import get_snapshot  # takes as long as a whole command

    name = model.rpartition("/")[2]  # gateways put the maker first
    for spelling in (_AROUND_A_NAME.sub("", name.lower()), name):
        with suppress(LookupError):
            return get_snapshot().find_provider_model(spelling, None, None, None)[1]
    return None


@lru_cache(maxsize=4096)
def _listed(model: str, period: int) -> RatesBySize:
    if not (info := listing(model) if model else None):
        return ()
    when = datetime.fromtimestamp(period * _PERIOD, UTC) if period else datetime.now(UTC)
    listed = info.get_prices(when)
    steps = [_steps(vars(listed).get(f"{key}_mtok")) for key in _KEYS]
    tiers = []
    for above in sorted({start for one in steps for start in one}, reverse=True):
        fresh, read, short, long, output = (
            one[max(start for start in one if start <= above)] if one else None for one in steps
        )
        if fresh is not None and output is not None:
            tiers.append((above, _rates(fresh, read, short, long, output)))
    return tuple(tiers)


def _steps(price: object) -> dict[int, float]:
    """A price by the prompt size above which it holds."""
    if price is None:
        return {}
    higher = {tier.start: float(tier.price) for tier in getattr(price, "tiers", ())}
    return {-1: float(str(getattr(price, "base", price)))} | higher


def _rates(
    fresh: float, read: float | None, short: float | None, long: float | None, output: float
) -> Rates:
    """From prices for a million tokens. A kind that has none costs as much as plain input."""
    short = fresh if short is None else short
    prices = fresh, fresh if read is None else read, short, short if long is None else long, output
    return Rates(*(price / _MILLION for price in prices))
