"""How one row of the timeline looks."""

from dataclasses import replace

from rich.text import Text

from recall_tui.core import pointers
from recall_tui.core.reports import Row
from recall_tui.core.tokens import short
from recall_tui.core.wording import local_time
from recall_tui.transcript.targets import PARENT
from recall_tui.tui.row_titles import draw_title, is_thought
from recall_tui.tui.text import MUTED, bar, count, fit, spread
from recall_tui.tui.timeline.turns import Turn
from recall_tui.usage.overhead import Overhead

_SPEAKERS = {
    "user": ("you", "bold green"),
    "assistant": ("agent", "blue"),
    "summary": ("summary", "magenta"),
    "block": ("block", "magenta"),
    "quote": ("quote", "green"),
    "state": ("state", "magenta"),
    "turn": ("turn", "bold green"),
}
_SHORTER = {
    "exec_command": "exec", "shell_command": "shell", "apply_patch": "patch",
    "todowrite": "todo", "webfetch": "fetch", "websearch": "search",
    "agent": "subtask", "task": "subtask", "run_shell_command": "shell", "powershell": "pwsh",
    "write_stdin": "poll", "bashoutput": "poll", "read_file": "read", "write_file": "write",
    "multiedit": "edit", "grep_search": "grep", "exitplanmode": "plan", "update_plan": "todo",
    "taskcreate": "todo", "taskupdate": "todo", "askuserquestion": "ask", "question": "ask",
    "request_user_input": "ask",
}  # fmt: skip
_STATES = {
    "compressed": "in block", "compacted": "compacted", "abandoned": "not sent",
    "restored": "restored", "subagent": "subagent", "inherited": "inherited",
}  # fmt: skip
_WHO = 7
_WIDE = 90  # columns; below that, a row's title needs the room more than its bar does


def draw_row(
    row: Row, width: int, ids: int, largest: int, opened: bool = False, omitted: bool = False,
    above: Row | None = None,
) -> Text:  # fmt: skip
    """`ids` is the width of the first column, and `largest` the size that fills the bar.

    `opened` is for a block that shows its rows, and `omitted` for reasoning that is left out.
    `above` is the call before it, from which its title is to be told apart.
    """
    fold = fold_mark(opened) if row.kind in ("block", "past") else "  "
    if row.kind == "past":
        title = f"{row.title} · {short(row.tokens)}, not sent"
        return Text.assemble((fold, "magenta"), (title, f"italic {MUTED}"))
    # The statement's id does not fit the column.
    if row.kind == "quote" and pointers.hash_in(row.id):
        row = replace(row, id="", kind="state")
    id = row.id.replace(PARENT, "↑")
    over = max(0, len(id) - ids)  # the next columns give way, to keep the sizes aligned
    if row.range:
        about = Text.assemble((f"T{row.tier} ", "bold magenta"), ("–".join(row.range), MUTED))
    else:
        name, cells = who(row), measure_width(width) - _WHO - 7
        name = fit(name, min(_WHO, max(name.cell_len, _WHO - over)))
        about = Text.assemble(name, " ", _state(row, largest, omitted, cells))
    tokens = size(row)
    room = measure_width(width) - over
    about.rstrip()
    if row.range and about.cell_len + tokens.cell_len >= room:  # its first size would shift it
        tokens = Text(short(row.tokens), "green")
    gap = " " * max(1, room - about.cell_len - tokens.cell_len)
    line = Text.assemble(
        (fold, "magenta"),
        fit(id, ids + over, "bold magenta" if row.range else MUTED),
        " ",
        about,
        gap,
        tokens,
        "  ",
    )
    if row.pinned and row.state in _STATES:  # its state takes the place of the word
        line.append("◆ ", "bold blue")
    style = "bold" if row.kind == "user" else ""
    return line + draw_title(row, width - line.cell_len, style if _is_sent(row) else MUTED, above)


def measure_width(width: int) -> int:
    """The columns between a row's id and its title."""
    return 26 if width >= _WIDE else 22


def fold_mark(opened: bool) -> str:
    return "▾ " if opened else "▸ "


def who(row: Row) -> Text:
    return Text("thinks", MUTED) if is_thought(row) else speaker(row.kind, row.tool)


def speaker(kind: str, tool: str) -> Text:
    if tool:
        name = tool.rpartition("__")[2].lower()
        return Text(_SHORTER.get(name, name), "cyan")
    return Text(*_SPEAKERS.get(kind, (kind, MUTED)))


def size(row: Row) -> Text:
    if row.tokens != row.original:
        return Text.assemble((f"{short(row.original)}→", MUTED), (short(row.tokens), "green"))
    return Text(short(row.tokens), "" if row.tokens >= 1000 and _is_sent(row) else MUTED)


def _is_sent(row: Row) -> bool:
    return row.state == "visible"


def _state(row: Row, largest: int, omitted: bool, cells: int) -> Text:
    if row.state in _STATES:
        return Text(_STATES[row.state], MUTED)
    if omitted:
        return Text("−thinking", "italic green")
    if row.pinned:
        return Text("◆ pinned", "bold blue")
    if row.state == "hidden":
        return Text("extract" if row.extracted else "hidden", "italic green")
    return Text(
        bar(row.tokens / largest, cells), "yellow" if row.kind in ("tool", "note") else "green"
    )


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
