"""The top of the screen: which session this is, how full its context is, and what fills it."""

from collections.abc import Callable, Sequence

from rich.text import Text

from recall_tui.core.alerts import Alert
from recall_tui.core.reports import Tokens
from recall_tui.core.tokens import short
from recall_tui.session.outlook import Pace
from recall_tui.tui.text import KEY, MUTED, count, dotted, spread, wrapped
from recall_tui.tui.timeline.context_map import ContextMap
from recall_tui.tui.timeline.lines import Line
from recall_tui.tui.timeline.watcher import Activity
from recall_tui.tui.view_model import ViewModel
from recall_tui.usage.totals import Totals

# Each kind's colour, and its shade where there are no colours.
_KINDS = {
    "outputs": ("yellow", "█"),
    "inputs": ("cyan", "▓"),
    "text": ("green", "▒"),
    "thinking": ("blue", "▚"),
    "images": ("red", "▞"),
    "blocks": ("magenta", "▀"),
    "inherited": ("bright_green", "▙"),
    "unexplained": ("bright_red", "?"),
    "system+tools": (MUTED, "▄"),
}
_MOST_ALERTS = 2
_REMEDIES = {"prune": "prune", "dropped": "what went"}
STATE_STYLES = {"staged": "bold yellow", "waiting": "cyan", "sent": "green"}
_ENDS = ("oldest ", " newest")


def gauge(
    view_model: ViewModel, activity: Activity, spent: Totals | None, width: int, plain: bool
) -> list[Text]:
    tokens = view_model.tokens
    figures = fullness(tokens, tokens.original, tokens.current)
    counts = activity.delivery.counts if activity.delivery else {"staged": view_model.staged}
    states = (Text(f"{n:,} {state}", STATE_STYLES[state]) for state, n in counts.items() if n)
    figures = dotted([figures, *states])
    price = spent.price if spent and spent.priced_usd else ""
    host = dotted([Text(view_model.host, MUTED), price])
    title = Text(view_model.title, "bold")
    room = width - figures.cell_len - host.cell_len - len("recall ·  ·   ")
    title.truncate(max(8, min(room, width // 2)), overflow="ellipsis")
    heading = dotted([Text("recall", "bold blue"), title, host])
    lines = [spread(heading, figures, width), _bar(tokens, width, plain)]
    lines.append(_legend(tokens, width, plain))
    if activity.live or activity.error:
        speed = dotted(
            [
                _liveness(activity),
                _true_context(activity, tokens),
                _pace(view_model.pace) if view_model.pace else "",
            ]
        )
        if lines[-1].cell_len + speed.cell_len + 3 <= width:
            lines[-1] = spread(lines[-1], speed, width)
        else:
            lines.append(speed)
    if tokens.disagreement:
        lines.append(Text(f"! {tokens.disagreement}", "yellow"))
    return lines


def alert_lines(alerts: Sequence[Alert], key: Callable[[str], str], width: int) -> list[Text]:
    """The most urgent, each with the key of its remedy, which is an action's id."""
    lines = []
    for alert in alerts[:_MOST_ALERTS]:
        urgent = alert.kind in ("waiting", "compacting")
        line = Text(f"◆ {alert.text}", "bold yellow" if urgent else "yellow")
        lines += wrapped(line, width)
        if alert.remedy:
            remedy = Text.assemble((key(alert.remedy), KEY), f" {_REMEDIES[alert.remedy]}")
            fits = lines[-1].cell_len + remedy.cell_len + 2 <= width
            lines.append(Text.assemble(lines.pop() if fits else "", "  ", remedy))
    return lines


def fullness(tokens: Tokens, before: int, after: int) -> Text:
    """The context's size as the provider would report it: with the system prompt and tools."""
    used = after + tokens.overhead
    share, about = tokens.fill(used), "~" if tokens.estimated else ""
    return Text.assemble(
        (f"{about}{short(before + tokens.overhead)} → " if before != after else "", MUTED),
        (f"{about}{short(used)}", "bold"),
        (
            f" of {'~' if tokens.window_guessed else ''}{short(tokens.window).replace('.0', '')} ",
            MUTED,
        ),
        (f"{share:.0%}", f"bold {fullness_colour(share)}"),
    )


def fullness_colour(share: float) -> str:
    return "red" if share >= 0.8 else "yellow" if share >= 0.5 else "green"


def colour_of(kind: str) -> str:
    return _KINDS[kind][0]


def _true_context(activity: Activity, tokens: Tokens) -> Text:
    """The figures above are the plan's, which a running agent may not have yet."""
    if not activity.delivery or activity.delivery.context == tokens.current:
        return Text()
    return Text(f"the agent has {short(activity.delivery.context + tokens.overhead)}", "yellow")


def _liveness(activity: Activity) -> Text:
    if activity.error:
        return Text("✗ unreadable", "bold red")
    if activity.presence and activity.presence.notice and activity.presence.notice.failed:
        return Text("✗ not steered", "bold red")
    if activity.presence:
        return Text(f"● steered, {activity.mode}", "bold green")
    if activity.delivery and activity.delivery.steering == "append":
        return Text("● live, restores only", "bold green")
    if activity.delivery and activity.delivery.changes:
        return Text("● live, not steered", "bold yellow")
    return Text("● live", "bold green")


def _sizes(tokens: Tokens) -> list[tuple[str, int]]:
    sizes = {**tokens.by_kind, "system+tools": tokens.overhead}
    return sorted(((k, size) for k, size in sizes.items() if size > 0), key=lambda one: -one[1])


def _bar(tokens: Tokens, width: int, plain: bool) -> Text:
    whole = max(tokens.window, tokens.current + tokens.overhead)
    pieces = [(size, _swatch(kind, plain), _KINDS[kind][0]) for kind, size in _sizes(tokens)]
    pieces.append((max(0, tokens.original - tokens.current), "╌", "green"))
    line, total = Text(), 0
    for size, glyph, colour in [*pieces, (whole, "─", MUTED)]:
        total += size
        line.append(glyph * (min(width, -(-total * width // whole)) - len(line)), colour)
    return line


def _legend(tokens: Tokens, width: int, plain: bool) -> Text:
    entries = [
        Text.assemble(
            (_swatch(kind, plain) if plain else "■", _KINDS[kind][0]),
            f" {kind} ",
            (f"{share:.0%}", MUTED),
        )
        for kind, share in tokens.shares.items()
    ]
    saved = tokens.original - tokens.current
    last = [Text.assemble(("╌", "green"), " saved ", (short(saved), MUTED))] if saved > 0 else []
    while entries and sum(entry.cell_len + 2 for entry in entries + last) - 2 > width:
        entries.pop()
    return Text("  ").join(entries + last)


def _swatch(kind: str, plain: bool) -> str:
    return _KINDS[kind][1] if plain else "█"


def _pace(pace: Pace) -> Text:
    left = Text()
    if pace.calls_left is not None:
        urgent = "bold red" if pace.calls_left <= 10 else ""
        left = Text(f"~{count(pace.calls_left, 'call')} to compaction", urgent)
    return dotted([f"+{short(pace.growth)} a call", f"cache hits {pace.cache_hit:.0%}", left])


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
