"""Counts and short lists, as a sentence gives them."""

from collections.abc import Sequence


def counted(number: int, noun: str) -> str:
    """Such as "1 call" or "1,200 calls"."""
    return f"{number:,} {noun}{'s' * (number != 1)}"


def first_few(names: Sequence[str], most: int = 3) -> str:
    """Such as "m1, m2, m3 and 4 more"."""
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
