"""How a turn and the overhead look in the timeline."""

from rich.text import Text

from recall_tui.core.reports import Row
from recall_tui.tui.text import MUTED, bar, count, fit, spread
from recall_tui.tui.timeline.turns import Turn
from recall_tui.tui.turn_text import local_time
from recall_tui.tui.widgets.rows import measure_width, size
from recall_tui.usage.overhead import Overhead


def draw_turn(turn: Turn, row: Row, about: Text, width: int, ids: int, largest: int) -> Text:
    """Its time, its size and `about`, in the columns that other rows have."""
    is_sent, room = row.state == "visible", measure_width(width)
    clock = local_time(turn.first.time, "%H:%M") or turn.first.id
    tokens = size(row) if row.tokens or row.original else Text()
    share = Text(bar(row.tokens / largest, room - 6).rstrip(), "blue" if is_sent else MUTED)
    left = Text("◆ pinned", "bold blue") if row.pinned else share
    left.truncate(max(0, room - tokens.cell_len - 1))
    return Text.assemble(fit(clock, ids), " ", spread(left, tokens, room), "  ", about)


def draw_overhead(row: Row, overhead: Overhead | None, width: int, ids: int) -> Text:
    servers = [item for item in overhead.items if item.kind == "server"] if overhead else []
    unused = len(overhead.unused) if overhead else 0
    about = Text(count(len(servers), "MCP server") if servers else "sent with every call", MUTED)
    if unused:
        about.append(f", {unused} never used", "yellow")
    columns = spread(Text(row.title, MUTED), size(row), ids + 1 + measure_width(width))
    return Text.assemble("  ", columns, "  ", about)
