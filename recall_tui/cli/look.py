"""Commands that look at a session."""

import os
import shlex
from typing import TYPE_CHECKING

import click

from recall_tui.cli.common import (
    at_option,
    grep_option,
    json_option,
    lines_option,
    opened,
    opened_at,
    say,
    say_json,
    say_original,
    session_argument,
    settings_in_force,
    warn,
    warn_of,
)
from recall_tui.core.pointers import hash_in
from recall_tui.core.tokens import short
from recall_tui.core.wording import counted, one_line

if TYPE_CHECKING:
    from recall_tui.core.reports import Row, Status

_PROBLEMS_SHOWN = 3
_STEERING = {
    "full": "full: every change goes with the next request",
    "append": "append: only restores and notes reach the running agent",
    "none": "none: no change reaches the running agent",
}


@click.command()
@session_argument
@at_option
@json_option
def status(session: str, at: str | None, as_json: bool) -> None:
    """Show how full the context is, and what fills it.

    Example: recall-tui status latest
    """
    from recall_tui.session.glance import status_of

    if at is None:
        settings = settings_in_force()
        found, in_force = status_of(session, settings)
        warn_of(in_force.warnings, said=settings.warnings)
    else:
        found = opened_at(session, at).status()
    if as_json:
        say_json(found)
    else:
        say("\n".join(_status_lines(found, session)))


@click.command()
@session_argument
@click.option("--all", "whole", is_flag=True, help="List the whole history, not just the context.")
@click.option("--largest", type=click.IntRange(min=1), metavar="N", help="List the N largest rows.")
@at_option
@json_option
def timeline(session: str, whole: bool, largest: int | None, at: str | None, as_json: bool) -> None:
    """List the blocks and messages, with their sizes.

    A call and its result are one row, under the result's id.

    Example: recall-tui timeline latest --largest 10
    """
    rows = opened_at(session, at).timeline(whole)
    if largest:
        rows = sorted(rows, key=lambda row: -row.tokens)[:largest]
    if as_json:
        say_json({"rows": rows})
    else:
        width = max((len(row.id) for row in rows), default=0)
        say("\n".join(_row_line(row, max(width, 7)) for row in rows))


@click.command()
@click.argument("words", nargs=-1, required=True, metavar="[SESSION] TARGET")
@click.option("--outline", is_flag=True, help="List its messages, with their ids and sizes.")
@lines_option
@grep_option
@json_option
def show(
    words: tuple[str, ...], outline: bool, lines: str | None, grep: str | None, as_json: bool
) -> None:
    """Print the original text of a message, block or pointer.

    \b
    Examples:
      recall-tui show latest m12
      recall-tui show latest m12 --grep TimeoutError
      recall-tui show 3fa9c1d2e7b4    a pointer or its hash needs no session
      recall-tui show 3fa9c1d2e7b4 --outline
      recall-tui show 3fa9c1d2e7b4 m12    one message of that block
    """
    if len(words) == 1 and (words[0] == "latest" or os.path.isfile(words[0])):  # noqa: PTH113
        raise click.UsageError("Give a target after the session, such as m12.")
    if outline and (lines, grep) != (None, None):
        raise click.UsageError("--outline lists messages, so it cannot go with --lines or --grep.")
    if len(words) > 2:
        raise click.UsageError("Give one target, or a range such as m12..m40.")
    if len(words) == 2 and (os.path.exists(words[0]) or not hash_in(words[0])):  # noqa: PTH110
        session, target = words
        if outline:
            text = opened(session, count=False).outline(target)
        else:
            text = _original(session, target, lines, grep)
    else:
        from recall_tui.transcript.originals import show_pointer

        text = show_pointer(words[0], "".join(words[1:]), outline, lines, grep)
    if as_json:
        say_json({"target": words[-1], "text": text})
    else:
        say_original(text)


def _original(session: str, target: str, lines: str | None, grep: str | None) -> str:
    from recall_tui.session.glance import message_text
    from recall_tui.store.settings import load_settings

    settings = load_settings()
    if (text := message_text(session, target, settings, lines, grep)) is None:
        return opened(session, count=False).show(target, lines=lines, grep=grep)
    warn_of(settings.warnings)
    if session == "latest":
        from recall_tui.transcript.discovery.listings import listed

        latest = listed(None, subagents=False)[0]
        warn(f"latest is {latest.id[:13]} ({latest.host}): {latest.title[:50]}")
    return text


def _status_lines(found: "Status", name: str) -> list[str]:
    tokens, mark = found.tokens, "~" if found.tokens.estimated else ""
    used, planned = found.context + tokens.overhead, tokens.current + tokens.overhead
    to_come = f"{mark}{short(planned)} tokens with every change" if planned != used else ""
    window = ("~" if tokens.window_guessed else "") + short(tokens.window)
    shares = " · ".join(f"{kind} {share:.0%}" for kind, share in tokens.shares.items())
    limit = f"at {short(tokens.compacts_at)}" if tokens.compacts_at else ""
    was = (
        f" ({short(tokens.original)} with nothing hidden)"
        if tokens.original != tokens.current
        else ""
    )
    sizes = f"{counted(found.messages, 'message')} · {counted(found.blocks, 'block')}"
    overhead = f"{short(tokens.overhead)} of system prompt and tools"
    cleared = "the host had cleared some of it; resuming can send it again"
    facts = [  # an empty one is left out
        ("session", f"{found.format} · {sizes}" + (" · live" if found.live else "")),
        ("context", f"{mark}{short(used)} of {window} tokens ({tokens.fill(used):.0%})"),
        ("planned", to_come),
        ("", shares),
        ("compacts", limit),
        ("window", "a guess; if it is wrong, set `window`" if tokens.window_guessed else ""),
        ("messages", f"{mark}{short(tokens.current)}{was}"),
        ("overhead", overhead if tokens.overhead else ""),
        ("warning", tokens.disagreement),
        ("", cleared if tokens.unexplained < 0 else ""),
        ("steering", _STEERING[found.steering] if found.live or found.steering != "none" else ""),
        ("changes", str(found.delivery)),
        ("", found.advice),
        ("pins", ", ".join(found.pins)),
        *(("unknown", str(one)) for one in found.unknown),
        *(("problem", f"line {p.line}: {p.message}") for p in found.problems[:_PROBLEMS_SHOWN]),
    ]
    if (more := len(found.problems) - _PROBLEMS_SHOWN) > 0:
        facts.append(("", f"and {more} more; `recall-tui doctor {shlex.quote(name)}` lists them"))
    title = one_line(found.title, 80)
    return [title, *(f"{label:10}{fact}" for label, fact in facts if fact)]


def _row_line(row: "Row", id_width: int) -> str:
    name = (row.tool or row.kind)[:16]
    what = f"T{row.tier} {row.range[0]}–{row.range[1]}" if row.range else name
    state = "pinned" if row.pinned else "" if row.state == "visible" else row.state
    size = (
        short(row.tokens)
        if row.tokens == row.original
        else f"{short(row.original)}→{short(row.tokens)}"
    )
    title = one_line(row.title, 80)
    outcome = row.outcome[:40] or ("✗" if row.is_error else "")
    return f"{row.id:{id_width}} {what:16} {state:10} {size:>12}  {title}  {outcome}".rstrip()
