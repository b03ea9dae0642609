"""Curves, by default of tokens against calls, as filled columns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from rich.text import Text

from recall_tui.core.tokens import short
from recall_tui.tui.text import MUTED, fit, spread

_EIGHTHS = " ▁▂▃▄▅▆▇█"
_AXIS = 8


@dataclass(frozen=True, slots=True)
class Curve:
    values: Sequence[int]
    style: str
    label: Callable[[int], str] = short
    ends: tuple[str, str] | None = None  # what the first and the last value are of


def plot(
    front: Curve, behind: Curve | None, width: int, height: int, cursor: int | None = None
) -> list[Text]:
    """The curve `behind` is shaded, so the two differ without colour too. `cursor` is an index."""
    columns, rows = max(1, width - _AXIS), max(2, height - 2)
    near, far = _peaks(front.values, columns), _peaks(behind.values if behind else (), columns)
    top = max(1, *near, *far)
    lines = []
    for row in reversed(range(rows)):
        labelled = (rows - 1 - row) % 4 == 0
        label = f"{front.label(top * (row + 1) // rows)} ┤" if labelled else "│"
        line = fit(label, _AXIS, MUTED, "right")
        for one, other in zip(near, far, strict=True):
            eighths = max(0, min(8, round((one / top * rows - row) * 8)))
            shaded = other > one and other / top * rows - row >= 0.5
            if behind and shaded and eighths < (4 if row else 1):
                line.append("░", behind.style)
            else:
                line.append(_EIGHTHS[8 if shaded else eighths], front.style)
        lines.append(line)
    axis = fit("0 └", _AXIS, MUTED, "right") + Text("─" * columns, MUTED)
    if cursor is not None:
        at = _AXIS + (2 * cursor + 1) * columns // (2 * len(front.values))
        axis = axis[:at] + Text("▲", "bold yellow") + axis[at + 1 :]
        for line in lines:
            line.stylize("yellow", at, at + 1)
    first, last = front.ends or ("call 1", f"call {len(front.values):,}")
    return [*lines, axis, spread(Text(f"{'':{_AXIS}}{first}", MUTED), Text(last, MUTED), width)]


def index_at(x: int, width: int, values: int) -> int:
    """Which value a column of the plot shows."""
    return (x - _AXIS) * values // max(1, width - _AXIS)


def _peaks(values: Sequence[int], columns: int) -> list[int]:
    starts = [at * len(values) // columns for at in range(columns + 1)]
    return [max(values[start : max(end, start + 1)], default=0) for start, end in pairwise(starts)]
