"""The lines of the prune dialog: its budgets, the facts under them, and its rows."""

from collections.abc import Sequence
from dataclasses import dataclass

from rich.style import Style
from rich.text import Text

from recall_tui.core.protection import RECENT_MESSAGES
from recall_tui.core.reports import Tokens
from recall_tui.core.tokens import short
from recall_tui.pruning.policy.fills import share_of_window
from recall_tui.pruning.policy.proposals import Preview, ProposedChange
from recall_tui.tui.row_titles import shortened
from recall_tui.tui.text import (
    KEY,
    MUTED,
    count,
    difference,
    dotted,
    fit,
    meter,
    payback,
    wrapped,
)
from recall_tui.tui.timeline.checklist import Checklist
from recall_tui.tui.widgets.gauge import fullness
from recall_tui.usage.prompt_cache import Payback

_NAME_COLUMNS = 10
_WIDE = 100  # columns; in fewer, only the preview gives a row's target


@dataclass(frozen=True, slots=True)
class Columns:
    target: int
    reason: int
    reason_share: float  # the most that a reason takes of what is left for it and the title

    @classmethod
    def of(cls, rows: Sequence[ProposedChange]) -> "Columns":
        """A block's title is in the preview too, so its reason comes first."""
        return cls(
            max((len(row.target) for row in rows), default=0),
            max((len(row.reason) for row in rows), default=0),
            0.65 if any(row.action == "compress" for row in rows) else 0.5,
        )


def fills_line(fills: Sequence[int | None], chosen: int | None, tokens: Tokens) -> Text:
    """Each as a share of the window, with a decimal if two would otherwise read the same."""
    percents = [round(100 * tokens.fill(fill)) for fill in fills if fill is not None]
    digits = 0 if len(set(percents) - {0}) == len(percents) else 1
    line = fit("Budget", _NAME_COLUMNS - 1, MUTED)
    for fill in fills:
        name = "stale only" if fill is None else f"{tokens.fill(fill):.{digits}%}"
        look = Style.parse("bold reverse blue" if fill == chosen else "default")
        line.append(f" {name} ", look + Style(meta={"@click": f"screen.choose({fill})"}))
        line.append(" ")
    return line + Text("of the window  ", MUTED) + key_hint("b", "other", "own_budget")


def gauge_line(tokens: Tokens, before: int, after: int, width: int) -> Text:
    figures = fullness(tokens, before, after)
    bar = meter(share_of_window(after, tokens), max(0, width - figures.cell_len - 2), "green")
    return bar + Text("  ") + figures


def key_hint(key: str, label: str, action: str) -> Text:
    hint = Text.assemble((key, KEY), f" {label}")
    hint.stylize(Style(meta={"@click": f"screen.{action}"}))
    return hint


def fact(name: str, said: Text, width: int, most_lines: int) -> list[Text]:
    room = width - _NAME_COLUMNS
    lines = wrapped(said, room)
    if len(lines) > most_lines:
        lines[most_lines - 1 :] = [fit(Text(" ").join(lines[most_lines - 1 :]), room)]
    return [fit("" if at else name, _NAME_COLUMNS, MUTED) + line for at, line in enumerate(lines)]


def kept(preview: Preview, pins: Sequence[str]) -> Text:
    whole = [
        Text.assemble(one.reason, (f" ({one.target}, {short(one.tokens)})", MUTED))
        for one in preview.kept
    ]
    pinned = f"what is pinned: {', '.join(pins)}" if pins else ""
    recent = Text(f"your last request and the last {RECENT_MESSAGES} messages")
    if overruled := [row.target for row in preview.rows if row.protected]:
        recent.append(f", but not {', '.join(overruled)}", "yellow")
    return dotted([*whole, pinned, recent])


def given_up(preview: Preview, cache: Payback | None) -> Text:
    if cache is None:
        return Text("nothing", MUTED)
    lost = Text(f"{short(preview.reasoning)} of later reasoning", "yellow")
    if cache.cold:
        cached = Text("no cache: it has expired")
    else:
        cached = Text(f"{short(cache.rewritten)} of cache" if cache.rewritten else "no cache")
        cached.append(f" ({payback(cache)})" if cache.rewritten else "", MUTED)
    return dotted([lost if preview.reasoning else "no reasoning", cached])


def authors(checklist: Checklist, model: str) -> Text:
    """Whose the ticked summaries are. `model` names the writer, and is empty for the digest."""
    by = [checklist.author(row) for row in checklist.blocks]
    waiting, edited = len(checklist.unwritten), by.count("person")
    if not model:
        said = [Text.assemble("the digest", (", made by rule", MUTED))]
    elif waiting:
        said = [Text(model), Text(f"to replace {count(waiting, 'digest')}", "yellow")]
    elif by:
        written = len(by) - edited - by.count("digest")
        said = [Text(model), Text(f"wrote {written:,} of {len(by):,}", "green")]
    else:
        said = [Text(model), Text("no summary is needed", MUTED)]
    return dotted([*said, f"{edited:,} edited by you" if edited else ""])


def row_line(row: ProposedChange, ticked: bool, columns: Columns, width: int) -> Text:
    line = Text(" ").join([
        Text("[✓]", "green") if ticked else Text("[ ]", MUTED),
        fit(row.action, 8, "magenta" if row.action == "compress" else "cyan"),
        *([fit(row.target, columns.target, MUTED)] if width >= _WIDE else []),
        fit(difference(row.saving) if ticked else short(row.saving), 7, MUTED, "right"),
        Text(""),
    ])  # fmt: skip
    room = width - line.cell_len - 2
    reason = min(columns.reason, int(room * columns.reason_share))
    title = fit(shortened(row.title, room - reason), room - reason, "" if ticked else MUTED)
    return line + title + Text("  ") + fit(row.reason, reason, "yellow" if row.protected else MUTED)
