"""Small pieces of text. Whatever reaches the screen passes `paint`, and none of it is markup."""

import re
from collections.abc import Iterable
from typing import Literal

from rich.console import Console
from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual.strip import Strip

from recall_tui.core.tokens import short
from recall_tui.usage.prompt_cache import FORESEEN_CALLS, Payback

MUTED = "bright_black"
KEY = "bold blue"
MATCH = "bold reverse yellow"

_EIGHTHS = " ▏▎▍▌▋▊▉"
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_CONSOLE = Console(width=200, color_system=None)


def paint(text: Text, width: int, base: Style, over: Style | None = None) -> Strip:
    """One line of exactly this width."""
    line = fit(text, width)
    segments = Segment.apply_style(line.render(_CONSOLE), base, over)
    return Strip(segments).adjust_cell_length(width, base)


def fit(
    text: Text | str, width: int, style: str = "", align: Literal["left", "right"] = "left"
) -> Text:
    """Cut or padded to a width in cells, so wide characters keep the columns straight."""
    line = Text(end="")
    line.append(text, style if isinstance(text, str) else None)
    line.plain = _CONTROL.sub(" ", line.plain)
    if width <= 0:
        return Text(end="")
    line.truncate(width, overflow="ellipsis")
    line.align(align, width)
    return line


def fit_path(path: str, width: int, style: str = "") -> Text:
    """Like `fit`, but cuts the start, so that the file's name stays."""
    backwards = fit(path[::-1], width).plain.rstrip()
    return fit(backwards[::-1], width, style)


def label(text: Text | str, margin: str = "") -> Text:
    """Text for Textual to draw, as in a border's title. It would read a string as markup."""
    whole = Text.assemble(margin, text, margin)
    line = fit(whole, whole.cell_len)
    # Textual would take a style's name for one of its own colours, not the theme's.
    line.spans = [span._replace(style=_CONSOLE.get_style(span.style)) for span in line.spans]
    return line


def spread(left: Text, right: Text, width: int) -> Text:
    """`left` and `right` at the two ends of a line. If they do not fit, `left` is cut."""
    return fit(left, width - right.cell_len - 1) + Text(" ") + right


def dotted(pieces: Iterable[Text | str], style: str = "") -> Text:
    texts = (Text(piece, style) if isinstance(piece, str) else piece for piece in pieces)
    return Text("").join(
        Text.assemble((" · " if at else "", MUTED), text)
        for at, text in enumerate(filter(None, texts))
    )


def wrapped(text: Text, width: int) -> list[Text]:
    return list(text.wrap(_CONSOLE, max(1, width)))


def bar(share: float, cells: int) -> str:
    whole, rest = divmod(round(min(1.0, max(0.0, share)) * cells * 8), 8)
    return ("█" * whole + _EIGHTHS[rest].strip()).ljust(cells)


def meter(share: float, cells: int, style: str = "blue") -> Text:
    done = round(min(1.0, share) * cells)
    return Text.assemble(("━" * done, style), ("─" * (cells - done), MUTED))


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def saving(tokens: int, past: bool = False) -> Text:
    if tokens < 0:
        return Text(f"{'added' if past else 'adds'} {short(-tokens)}", "bold yellow")
    return Text(f"{'saved' if past else 'saves'} {short(tokens)}", "bold green")


def reasoning_lost(tokens: int, past: bool = False) -> Text:
    """Empty unless a change makes later signed reasoning invalid, which is then left out."""
    said = f"{'gave' if past else 'gives'} up {short(tokens)} of reasoning"
    return Text(said if tokens else "", "yellow")


def difference(saved: int) -> Text:
    """A saving as a signed change in the context's size, for a column."""
    if not saved:
        return Text()
    return Text(f"−{short(saved)}", "green") if saved > 0 else Text(f"+{short(-saved)}", "yellow")


def payback(found: Payback) -> str:
    """After how many calls the saving makes up for the prompt cache that a change loses."""
    calls = found.calls
    if found.cold and calls == 0:
        return "free: the cache is cold"
    if calls is None or calls > FORESEEN_CALLS:
        return "will not soon pay for the lost cache"
    return f"pays back in {count(calls, 'call')}" if calls else "pays back at once"
