"""Counts, short lists, long texts and times, as they fit on one line."""

from collections.abc import Sequence
from datetime import datetime

from recall_tui.core.terminal import printable

TITLE_CHARS = 160
_LONGEST_WORD = 15  # a longer one is cut in its middle


def counted(number: int, noun: str) -> str:
    """Such as "1 call" or "1,200 calls"."""
    return f"{number:,} {noun}{'s' if number != 1 else ''}"


def first_few(names: Sequence[str], most: int = 3) -> str:
    """Such as "m1, m2, m3 and 4 more"."""
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def one_line(text: str, width: int = TITLE_CHARS) -> str:
    """At most `width` printable characters. A cut falls between words, and is marked with "…"."""
    read = 4 * width  # enough for text that is mostly white space, however long the rest is
    line = " ".join(text[:read].split())
    if not line.isprintable():
        line = " ".join("".join(c if c.isprintable() else " " for c in printable(line)).split())
    if len(line) <= width and (len(text) <= read or text[read:].isspace()):
        return line
    if len(line) < width:
        return f"{line}…"
    space = line.rfind(" ", max(0, width - _LONGEST_WORD), width)
    return line[: space if space > 0 else width - 1] + "…"


def local_time(seconds: float, pattern: str) -> str:
    """By a `strftime` pattern. Empty for 0, which stands for a time that was not recorded."""
    return datetime.fromtimestamp(seconds).astimezone().strftime(pattern) if seconds else ""


def duration(seconds: float) -> str:
    hours, minutes = divmod(round(seconds / 60), 60)
    if seconds < 60:
        return f"{seconds:.0f} s"
    if hours >= 48:
        return f"{hours // 24} days"
    return " ".join(f"{n} {unit}" for n, unit in ((hours, "h"), (minutes, "min")) if n)
