"""`Meter`: reads what each call of the model was charged from a host's records."""

from contextlib import suppress
from datetime import datetime

from recall_tui.core.charges import Charge
from recall_tui.core.content import Json

_LAST_SECOND = 2**35  # far beyond today, and well within what `datetime` takes


class Meter:
    """Each file gets an instance of its own. This one is for a host that records no usage."""

    # A record without any of these bytes is of no interest, and need not be parsed.
    markers: tuple[bytes, ...] = ()

    def read(self, record: Json) -> list[Charge]:
        """Told each record in turn. A call may come again, with its counts further along."""
        return []


def seconds(stamp: object) -> float:
    """From an ISO time or from milliseconds; 0 for anything else."""
    time = stamp / 1000 if isinstance(stamp, int | float) else 0.0
    if isinstance(stamp, str):
        with suppress(ValueError, OverflowError):
            time = datetime.fromisoformat(stamp).timestamp()
    return time if 0 < time < _LAST_SECOND else 0.0
