"""What was spent: by one session, with the reasons, or by all of them."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from shutil import get_terminal_size

import click

from recall_tui.cli.common import json_option, opened, say, say_json, settings_in_force, warn
from recall_tui.core.tokens import short
from recall_tui.core.wording import counted
from recall_tui.session.usage import usage_report
from recall_tui.usage.report import UsageReport, explain
from recall_tui.usage.spending import GROUPINGS, Grouping, Spending, spending_here
from recall_tui.usage.totals import Totals, dollars, total

_NAME_CELLS = 28
_FIGURES_CELLS = 52
_BAR_CELLS = 20
_ROWS = 10


@click.command()
@click.argument("session", required=False)
@click.option("--by", type=click.Choice(GROUPINGS), help="With no SESSION: one table, in full.")
@click.option("--since", type=click.DateTime(["%Y-%m-%d"]), help="With no SESSION: the first day.")
@json_option
def usage(session: str | None, by: Grouping | None, since: datetime | None, as_json: bool) -> None:
    """Show what was spent, in tokens and at API prices, and why.

    With no SESSION, over all the sessions on this machine.

    \b
    Examples:
      recall-tui usage latest
      recall-tui usage --by project
    """
    if session is not None:
        if by or since:
            raise click.UsageError("--by and --since are for all sessions; leave SESSION out")
        report = usage_report(opened(session))
        if as_json:
            say_json(_session_json(report))
        else:
            say("\n".join(_session_lines(report)))
        return
    spent = spending_here(settings_in_force())
    spent = spent.since(since.date().isoformat()) if since else spent
    for reason in spent.unread[:5]:
        warn(f"left out: {reason}")
    if len(spent.unread) > 5:
        warn(f"left out {len(spent.unread) - 5} more")
    if as_json:
        say_json(_all_json(spent))
    else:
        say("\n".join(_all_lines(spent, by)))


def _figures(totals: Totals) -> dict[str, object]:
    counts = ("calls", "input", "cache_read", "cache_write", "output", "unpriced_calls")
    priced = round(totals.priced_usd, 6)
    money = {"usd": None if totals.usd is None else priced, "priced_usd": priced}
    return {name: getattr(totals, name) for name in counts} | money


def _listed(key: str, groups: Mapping[str, Totals]) -> list[dict[str, object]]:
    return [{key: name} | _figures(totals) for name, totals in groups.items()]


def _session_json(report: UsageReport) -> dict[str, object]:
    return _figures(report.totals) | {
        "models": _listed("model", report.models), "subagents": _figures(report.subagents),
        "outputs": report.outputs, "misses": report.misses, "overhead": report.overhead,
    }  # fmt: skip


def _all_json(spent: Spending) -> dict[str, object]:
    tables = {f"{by}s": _listed(by, spent.by(by)) for by in GROUPINGS}
    for row in tables["sessions"]:
        row["title"] = spent.titles[str(row["session"])]
    return _figures(spent.totals) | tables | {"unread": spent.unread}


def _all_lines(spent: Spending, by: Grouping | None) -> Iterator[str]:
    yield from _headline(spent.by("model"))
    usual = [one for one in GROUPINGS if one != "host"] if spent.shares else []
    for grouping in [by] if by else usual:
        rows = [(spent.label(grouping, name), one) for name, one in spent.by(grouping).items()]
        first_page = rows[-_ROWS:] if grouping == "day" else rows[:_ROWS]  # the latest days
        shown = rows if by else first_page
        yield from _table(grouping, shown)
        if len(shown) < len(rows):
            yield f"and {len(rows) - len(shown)} more; `--by {grouping}` lists all"


def _session_lines(report: UsageReport) -> Iterator[str]:
    yield from _headline(report.models)
    if calls := report.subagents.calls:
        yield f"Of that, subagents: {report.subagents.price} for {counted(calls, 'call')}."
    yield from _table("model", list(report.models.items())) if report.models else ()
    if report.outputs:
        yield "\nThe outputs that cost most, by their size and the calls that sent them:"
    for one in report.outputs[:_ROWS]:
        sent = f"{short(one.tokens):>6} × {one.calls:<4}"
        yield f"{dollars(one.usd):>9}  {sent} {one.id:7} {one.title[:48]}"
    if report.misses:
        prices = [miss.usd for miss in report.misses if miss.usd is not None]
        extra = f", {dollars(sum(prices))} extra" if len(prices) == len(report.misses) else ""
        yield f"\nCache misses: {len(report.misses)}{extra}"
    for miss in report.misses:
        yield f"{dollars(miss.usd):>9}  {short(miss.tokens):>6}{'':7} {miss.id:7} {explain(miss)}"
    if report.overhead.items:
        yield f"\n{report.overhead.headline}"
    for item in report.overhead.items:
        yield f"{'':9}  {short(item.tokens):>6}  {item.label}{f': {item.use}' if item.use else ''}"
    yield from report.advice


def _headline(models: Mapping[str, Totals]) -> Iterator[str]:
    whole = total(models.values())
    if not whole.calls:
        yield "No call of a model is recorded."
        return
    price = f"{whole.price} at API prices, for " if whole.unpriced_calls < whole.calls else ""
    yield f"{price}{counted(whole.calls, 'call')} and {short(whole.tokens)} tokens."
    if unknown := [name or "(unnamed)" for name, one in models.items() if one.unpriced_calls]:
        yield f"No price is known for {', '.join(unknown)}; the setting `prices` can give one."


def _table(heading: str, rows: list[tuple[str, Totals]]) -> Iterator[str]:
    from rich.cells import cell_len, set_cell_size  # slow to load, and --json does without

    cells = min(_NAME_CELLS, max(map(cell_len, [heading, *(name for name, _ in rows)])))
    room = min(_BAR_CELLS, get_terminal_size().columns - cells - _FIGURES_CELLS)
    yield (
        f"\n{heading.upper():{cells}} {'CALLS':>6} {'INPUT':>7} {'CACHED':>7} {'WRITTEN':>7} "
        f"{'OUTPUT':>7} {'PRICE':>10}"
    )
    most = max((one.priced_usd for _, one in rows), default=0) or 1
    for name, one in rows:
        counts = (one.input, one.cache_read, one.cache_write, one.output)
        sizes = " ".join(f"{short(count):>7}" for count in counts)
        bar = "█" * round(room * one.priced_usd / most) if len(rows) > 1 else ""
        line = f"{set_cell_size(name, cells)} {one.calls:6} {sizes} {one.price:>10} {bar}"
        yield line.rstrip()
