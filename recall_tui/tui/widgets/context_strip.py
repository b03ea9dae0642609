"""One line that maps the whole context, and raises the part under the cursor."""

from rich.text import Text

from recall_tui.tui.text import MUTED
from recall_tui.tui.timeline.context_map import ContextMap
from recall_tui.tui.timeline.lines import Line
from recall_tui.tui.widgets.gauge import colour_of

_ENDS = ("oldest ", " newest")


def context_strip(context: ContextMap | None, line: Line | None, width: int) -> Text:
    cells = width - sum(map(len, _ENDS))
    if context is None or not context.tokens or cells < 1:
        return Text()
    span = context.span(line) if line else range(0)
    first = span.start * cells // context.tokens
    raised = range(first, max(first + 1, round(span.stop * cells / context.tokens)) if span else 0)
    strip = Text()
    for at, kind in enumerate(context.kinds(cells)):
        strip.append("█" if at in raised else "▂", colour_of(kind))
    return Text.assemble((_ENDS[0], MUTED), strip, (_ENDS[1], MUTED))
