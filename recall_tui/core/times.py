"""Times as hosts record them."""

from contextlib import suppress
from datetime import datetime

_LAST_SECOND = 2**35  # far beyond today, and well within what `datetime` takes


def seconds(stamp: object) -> float:
    """From an ISO time or from milliseconds; 0 for anything else."""
    time = stamp / 1000 if isinstance(stamp, int | float) else 0.0
    if isinstance(stamp, str):
        with suppress(ValueError, OverflowError):
            time = datetime.fromisoformat(stamp).timestamp()
    return time if 0 < time < _LAST_SECOND else 0.0
