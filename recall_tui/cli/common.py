"""Options and output that the commands share."""

import json
import os
import shlex
import sys
from collections.abc import Collection, Iterable
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click
from click.shell_completion import CompletionItem

from recall_tui.core.tokens import short
from recall_tui.errors import RecallError
from recall_tui.terminal import printable

if TYPE_CHECKING:
    from recall_tui.reports import Change, Written
    from recall_tui.session import Session
    from recall_tui.settings import Settings


def _remember_json(ctx: click.Context, _: click.Parameter, value: bool) -> bool:
    ctx.meta["json"] = value
    return value


def complete_path(_: click.Context, __: click.Parameter, typed: str) -> list[Any]:

    return [CompletionItem(typed, type="file")]


session_argument = click.argument("session", shell_complete=complete_path)
json_option = click.option(
    "--json", "as_json", is_flag=True, callback=_remember_json, help="Print one JSON object."
)
write_option = click.option("--write", is_flag=True, help="Also write the session's file.")
force_option = click.option(
    "--force", is_flag=True, help="Hide recent or just restored messages too."
)


def settings_in_force(**overrides: object) -> "Settings":
    """The settings, overridden by the flags that were given."""
    from recall_tui.settings import load_settings

    given = {key: value for key, value in overrides.items() if value is not None}
    settings = load_settings(overrides=given)
    warn_of(settings.warnings)
    return settings


def warn_of(warnings: Iterable[str], said: Collection[str] = ()) -> None:
    for warning in warnings:
        if warning not in said:
            warn(warning)


def opened(session: str, count: bool | None = None, **overrides: object) -> "Session":
    found = _open(session, count, **overrides)
    if session == "latest":
        warn(f"{_which_is_latest(found)}: {found.title[:50]}")
    return found


def opened_without_title(session: str) -> "Session":
    """For the commands about secrets: a title is often the first request, which may hold one."""
    found = _open(session, count=False)
    if session == "latest":
        warn(_which_is_latest(found))
    return found


def _open(session: str, count: bool | None, **overrides: object) -> "Session":
    from recall_tui.session import open_session

    settings = settings_in_force(**overrides)
    found = open_session(session, settings=settings, count=count)
    warn_of(found.settings.warnings, said=settings.warnings)
    return found


def _which_is_latest(found: "Session") -> str:
    return f"latest is {found.history.about.session_id[:13]} ({found.format})"


def _echo(text: str, err: bool = False) -> None:
    """A command goes on to its end although nobody reads what it says, as in `prune | head`."""
    try:
        click.echo(text, err=err)
    except BrokenPipeError:
        with open(os.devnull, "w") as null:
            os.dup2(null.fileno(), (sys.stderr if err else sys.stdout).fileno())
        if not err:
            click.get_current_context().meta["unread"] = True


def output_is_unread() -> bool:
    return "unread" in click.get_current_context().meta


def say(text: str = "") -> None:
    _echo(printable(text))


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def warn(text: str) -> None:
    _echo(f"recall-tui: {' '.join(printable(text).splitlines())}", err=True)


def say_error(error: Exception, as_json: bool) -> None:
    warn(str(error))
    if as_json:
        say_json({"error": printable(str(error))})


def say_json(value: object) -> None:
    """All in ASCII, so that no control character or undecodable path gets through."""
    _echo(json.dumps(value, default=_plain, separators=(",", ":")))


def _plain(value: object) -> object:
    names = getattr(value, "__dataclass_fields__", None)
    return str(value) if names is None else {name: getattr(value, name) for name in names}


def say_original(text: str) -> None:
    """A pipe gets the text exactly; a terminal gets no escape but colour."""
    shown = printable(text, keep_colour=True) if sys.stdout.isatty() else text
    click.echo(shown, nl=not shown.endswith("\n"), color=True)


def report(
    session: "Session", change: "Change", write: bool, as_json: bool, **more: object
) -> None:
    """Finish a command that changes the plan: write if asked, and say what happened."""

    if change.notice:
        warn(change.notice)
    if change.targets and not write:
        session.check_writable()
    for reason in change.skipped[:5]:
        warn(f"skipped: {reason}")
    if len(change.skipped) > 5:
        warn(f"skipped {len(change.skipped) - 5} more")
    tokens = session.tokens()
    if change.saved < 0 and tokens.current + tokens.overhead > tokens.window:
        warn(f"the context overflows its window of {short(tokens.window)}; `undo` or `prune` first")
    caveat = session.write_caveat() if write or change.saved > 0 else ""
    try:
        if write:
            wait_for_host(session)
        written = session.write() if write else None
    except RecallError as error:
        staged_now = f"{change.label} is staged, but not written: " * bool(change.targets)
        raise RecallError(f"{staged_now}{error}") from error
    if change.lost:
        raise RecallError(f"the rest was restored, but {change.lost[0]}")
    staged = len(session.staged())
    if written:
        warn_of_written(written)
    if as_json:
        say_json({**asdict(change), "staged": staged, "written": written, **more})
        return
    if not change.targets:
        say(f"Nothing to {change.label}.")
    else:
        effect = (
            f"saves {short(change.saved)}" if change.saved > 0 else f"adds {short(-change.saved)}"
        )
        about = "~" * tokens.estimated
        sizes = f": {about}{short(change.before)} → {about}{short(change.after)} tokens, {effect}"
        say(change.label + (sizes if change.saved else ""))
    say_reasoning(change.reasoning)
    if caveat:
        say(caveat)
    if written:
        say_written(written)
    elif staged:
        say(f"{staged} staged; `recall-tui write` puts that into the file.")


def wait_for_host(session: "Session") -> None:
    """Before a write: a host's server may hold the file for a while after the person has quit."""
    if session.unwritten() and session.host_is_leaving():
        warn("waiting for the host's background server to close the session: about a minute")
        session.wait_for_host()


def say_reasoning(tokens: int) -> None:

    if tokens:
        size = short(tokens)
        say(f"It gives up {size} tokens of later reasoning, which the change makes invalid.")


def warn_of_written(written: "Written") -> None:
    if written.warning:
        command = f"recall-tui doctor {shlex.quote(str(written.path))} --fix --write"
        warn(f"{written.warning}; `{command}` leaves it out")


def say_written(written: "Written") -> None:

    if written.changes:
        size = f"the conversation is about {short(written.tokens)} tokens"
        say(f"Wrote {counted(written.changes, 'change')} to {written.path}; {size}.")
    else:
        say(f"{written.path} is up to date; nothing was staged.")
    if written.resume:
        say(f"Resume with: {written.resume}")
