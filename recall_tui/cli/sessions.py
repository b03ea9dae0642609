"""The list of every host's sessions."""

import sys
from pathlib import Path
from shutil import get_terminal_size

import click

from recall_tui import hosts
from recall_tui.cli.common import json_option, names_hosts, say, say_json, settings_in_force, warn
from recall_tui.core.terminal import folder_name, printable
from recall_tui.session.overview import OVERVIEW
from recall_tui.store import index
from recall_tui.store.home import Home
from recall_tui.transcript.discovery.listings import (
    Listing,
    age,
    file_size,
    find_sessions,
    matching,
)

_HOSTS = click.Choice([host.name for host in hosts.agents()])
_FOLDER_CELLS = 18


@click.command()
@click.argument("words", nargs=-1, metavar="[FILTER...]")
@click.option("--host", type=_HOSTS, help="Only this host's.")
@click.option("--here", is_flag=True, help="Only this folder's.")
@click.option("--live", is_flag=True, help="Only running agents, with what each is doing.")
@click.option("--subagents", is_flag=True, help="Subagents' transcripts too.")
@click.option("--archived", is_flag=True, help="Only those that the archive has.")
@click.option("--limit", type=click.IntRange(1), metavar="N", help="Only the first N.")
@json_option
@names_hosts
def sessions(
    words: tuple[str, ...],
    host: str | None,
    here: bool,
    live: bool,
    subagents: bool,
    archived: bool,
    limit: int | None,
    as_json: bool,
) -> None:
    """List the sessions on this machine, this folder's first.

    An id from the list, or `latest`, names a session in any command. FILTER forgives typos.

    Example: recall-tui sessions login timeout --host {host}
    """
    every = find_sessions(subagents=subagents)
    found = [one for one in every if host in (None, one.host) and (one.here or not here)]
    found = [one for one in found if (one.archived or not archived) and (one.live or not live)]
    found = (matching(found, " ".join(words)) if words else found)[:limit]
    if as_json:
        fills = _kept_fills([one for one in found if not one.live])
        say_json({"sessions": [_as_json(one, fills.get(one.address)) for one in found]})
    elif live and found:
        from recall_tui.cli.agents import agent_lines  # loads the engine

        say("\n".join(agent_lines(found)))
    elif live and not any(one.live for one in every):
        warn("no agent is running")
    elif found:
        _print_table(found)
        if going := sum(one.fate.startswith("goes") for one in found):
            warn(
                f"hosts are about to delete {going} of these; `recall-tui archive --all` keeps them"
            )
    elif every:
        warn(f"none of the {len(every)} sessions matches")
    else:
        warn("no host has a session on this machine; try `recall-tui demo`")


def _kept_fills(ended: list[Listing]) -> dict[str, float]:
    """By address, for those that the board has measured and that have not changed since."""
    if not (kept := index.entries(Home.locate(), OVERVIEW)):
        return {}
    from recall_tui.session.overview.cache import cached  # loads the engine

    settings, names = settings_in_force(), {Path(key).name for key in kept}
    known = (one for one in ended if Path(one.address).name in names)
    overviews = ((one.address, cached(one, settings)) for one in known)
    sizes = {address: found.tokens for address, found in overviews if found}
    return {address: round(t.fill(t.current + t.overhead), 4) for address, t in sizes.items()}


def _as_json(one: Listing, fill: float | None) -> dict[str, object]:
    path = printable(one.address) if one.path else None
    doing: dict[str, object] = {"state": "ended", "fill": fill, "steering": "none"}
    if one.live:
        from recall_tui.cli.agents import agent_json  # loads the engine

        doing = agent_json(one)
    return {
        "id": printable(one.id), "host": one.host, "title": one.title, "cwd": one.cwd, "path": path,
        "modified": one.modified, "size": one.size, "live": one.live, "here": one.here,
        "subagent": one.subagent, "archived": one.archived, "only_archived": one.only_archived,
        "expires": one.expires, **doing,
    }  # fmt: skip


def _print_table(found: list[Listing]) -> None:
    width = max(len(one.short_id) for one in found)
    rows = [
        (
            f"{one.short_id:{width}}  {one.host:8} {age(one.modified):>4} "
            f"{file_size(one.size):>7} {'live' if one.live else '':4}",
            folder_name(one.cwd),
            f"[{one.fate}] {one.title}" if one.fate else one.title,
        )
        for one in found
    ]
    if not sys.stdout.isatty():
        say("\n".join(map("  ".join, rows)))
        return

    from rich.cells import cell_len, set_cell_size  # slow to load, and a pipe does without

    heading = (f"{'ID':{width}}  {'HOST':8} {'AGE':>4} {'SIZE':>7} {'':4}", "FOLDER", "TITLE")
    rows, columns = [heading, *rows], get_terminal_size().columns
    cells = min(_FOLDER_CELLS, max(cell_len(folder) for _, folder, _ in rows))
    for facts, folder, title in rows:
        line = f"{facts} {set_cell_size(folder, cells)}  {title}"
        say(line if cell_len(line) <= columns else set_cell_size(line, columns - 1) + "…")
