"""Options and output that the commands share."""

import json
import os
import sys
from collections.abc import Callable, Collection, Iterable
from typing import TYPE_CHECKING, TypeVar

import click
from click.shell_completion import CompletionItem

from recall_tui.core.terminal import printable

if TYPE_CHECKING:
    from recall_tui.session.session import Session
    from recall_tui.store.settings import Settings
_Function = TypeVar("_Function", bound=Callable[..., None])


def _remember_json(ctx: click.Context, _: click.Parameter, value: bool) -> bool:
    ctx.meta["json"] = value
    return value


def complete_path(_: click.Context, __: click.Parameter, typed: str) -> list[CompletionItem]:
    return [CompletionItem(typed, type="file")]


session_argument = click.argument("session", shell_complete=complete_path)
lines_option = click.option("--lines", metavar="A:B", help="Only these lines, counted from 1.")
grep_option = click.option(
    "--grep", metavar="TEXT", help="Only the lines with this text or pattern, and a few around."
)
json_option = click.option(
    "--json", "as_json", is_flag=True, callback=_remember_json, help="Print one JSON object."
)
at_option = click.option(
    "--at", metavar="TARGET", help="As it was when this message was the newest."
)
write_option = click.option("--write", is_flag=True, help="Also write the session's file.")
force_option = click.option(
    "--force", is_flag=True, help="Hide recent or just restored messages too."
)


def settings_in_force(**overrides: object) -> "Settings":
    """The settings, overridden by the flags that were given."""
    from recall_tui.store.settings import load_settings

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


def opened_at(session: str, at: str | None) -> "Session":
    if at is None:
        return opened(session)
    from recall_tui.session.moments import session_at

    return session_at(opened(session, count=False), at)


def opened_without_title(session: str) -> "Session":
    """For the commands about secrets: a title is often the first request, which may hold one."""
    found = _open(session, count=False)
    if session == "latest":
        warn(_which_is_latest(found))
    return found


def _open(session: str, count: bool | None, **overrides: object) -> "Session":
    from recall_tui.session.loader import open_session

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


def warn(text: str) -> None:
    _echo(f"recall-tui: {' '.join(printable(text).splitlines())}", err=True)


def say_error(error: Exception, as_json: bool) -> None:
    warn(str(error))
    if as_json:
        say_json({"error": printable(str(error))})


def say_json(value: object) -> None:
    """All in ASCII, so that no control character or undecodable path gets through."""
    _echo(json.dumps(value, default=_jsonable, separators=(",", ":")))


def _jsonable(value: object) -> object:
    names = getattr(value, "__dataclass_fields__", None)
    return str(value) if names is None else {name: getattr(value, name) for name in names}


def say_original(text: str) -> None:
    """A pipe gets the text exactly; a terminal gets no escape but colour."""
    shown = printable(text, keep_colour=True) if sys.stdout.isatty() else text
    click.echo(shown, nl=not shown.endswith("\n"), color=True)


def names_hosts(command: _Function) -> _Function:
    """In the docstring, `{hosts}` lists those that can be steered, `{proxied}` those whose requests
    go through the proxy, and `{host}` is one for an example."""
    from recall_tui import hosts  # slow to load

    launchers = hosts.launchers()
    proxied = [name for name, launcher in launchers.items() if launcher.takes_base_url]
    command.__doc__ = (command.__doc__ or "").format(
        hosts=_listed(launchers), proxied=_listed(proxied), host=next(iter(launchers))
    )
    return command


def _listed(names: Iterable[str]) -> str:
    *others, last = names
    return f"{', '.join(others)} or {last}" if others else last
