"""What a provider charged for one call of a model, and the prices that turn it into money."""

from msgspec import Struct

SHORT_CACHE_SECONDS = 300
LONG_CACHE_SECONDS = 3600


class Charge(Struct, gc=False):
    """One call as its host recorded it. No token is in more than one of the five counts."""

    id: str  # the same in every file that holds a copy of the call
    time: float  # seconds since 1970; 0 if the host did not say
    model: str
    input: int = 0  # neither read from the cache nor written to it
    cache_read: int = 0
    cache_write_5m: int = 0  # also where the provider has only one lifetime
    cache_write_1h: int = 0
    output: int = 0  # with the reasoning
    aside: bool = False  # made with another context than the session's: a subagent's, say
    message: int = 0  # the number of the reply's first message; 0 if it left none
    warms: bool = False  # an aside that sent the session's prompt only to keep it in the cache
    miss_reason: str = ""  # the provider's own word on why its cache was missed
    setup: str = ""  # the host's version, mode and reasoning effort, as far as it records them

    @property
    def cache_write(self) -> int:
        return self.cache_write_5m + self.cache_write_1h

    @property
    def prompt(self) -> int:
        return self.input + self.cache_read + self.cache_write_5m + self.cache_write_1h


class Rates(Struct, frozen=True):
    """US dollars for one token of each kind."""

    input: float
    cache_read: float
    cache_write_5m: float
    cache_write_1h: float
    output: float

    def of_prompt(self, charge: Charge) -> float:
        return (
            charge.input * self.input
            + charge.cache_read * self.cache_read
            + charge.cache_write_5m * self.cache_write_5m
            + charge.cache_write_1h * self.cache_write_1h
        )

    def of(self, charge: Charge) -> float:
        return self.of_prompt(charge) + charge.output * self.output
