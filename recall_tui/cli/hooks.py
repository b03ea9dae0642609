"""install and uninstall, and the two commands that a host then calls: hook and statusline."""

import sys
from collections.abc import Callable
from typing import get_args

import click

from recall_tui import hosts
from recall_tui.cli.common import json_option, names_hosts, say, say_json, warn, warn_of
from recall_tui.core.errors import RecallError
from recall_tui.hosts.hook_io import added_context, read_input
from recall_tui.live.install import check as install_check
from recall_tui.live.install import hooks
from recall_tui.live.install import installation as installer
from recall_tui.live.install.check import HostCheck
from recall_tui.live.install.installation import ConfigChange
from recall_tui.live.statusline import status_line
from recall_tui.maintenance.upkeep import archive_if_allowed
from recall_tui.store.settings import load_settings, remember, user_file

_HOSTS = click.Choice(list(hosts.installers()))
_MOST_LINES = 100

dry_run_option = click.option("--dry-run", is_flag=True, help="Only show the change.")
yes_option = click.option("-y", "--yes", is_flag=True, help="Do not ask, even on a terminal.")


@click.command()
@click.argument("host", type=_HOSTS, required=False)
@click.option("--check", is_flag=True, help="Say what is installed, and whether it works.")
@dry_run_option
@yes_option
@json_option
@names_hosts
def install(host: str | None, check: bool, dry_run: bool, yes: bool, as_json: bool) -> None:
    """Give a host live steering, the tools, a recap and a status line.

    They work with no wrapper and no proxy. With no HOST, this checks every host.

    \b
    Examples:
      recall-tui install {host} --dry-run
      recall-tui install --check
    """
    if check or not host:
        checks = [install_check.check(name) for name in ([host] if host else hosts.installers())]
        _show_checks(checks, as_json)
        return
    made = _apply(installer.install, host, dry_run, yes, as_json, adding=True)
    if not (as_json or dry_run) and made is not None:
        features = (one for change in made.changes for one in change.features)
        obstacles = {one: hosts.installer_of(host).obstacle(one) for one in features}
        if cause := obstacles.pop("steering", ""):
            say(f"What you hide will wait for `write` or `run`: {cause}.")
        for obstacle in dict.fromkeys(filter(None, obstacles.values())):
            say(f"One thing is left to do: {obstacle}.")
        if _on_terminal() and not yes and load_settings().archive is None:
            _offer_archive()


@click.command()
@click.argument("host", type=_HOSTS)
@dry_run_option
@yes_option
@json_option
@names_hosts
def uninstall(host: str, dry_run: bool, yes: bool, as_json: bool) -> None:
    """Take back exactly what `install` added.

    Example: recall-tui uninstall {host}
    """
    from recall_tui.maintenance.resuming import keep_all_resumable, once_steered  # slow to load

    edit = _apply(installer.uninstall, host, dry_run, yes, as_json, adding=False)
    if edit and edit.changes and not dry_run:
        for line in keep_all_resumable(once_steered(host, load_settings())):
            warn(line)


@click.command()
@json_option
def statusline(as_json: bool) -> None:
    """Print one line for a host's status bar.

    It reads the host's JSON from standard input, and gives the fill, the tokens hidden and the
    largest waste.

    Example: echo '{"transcript_path": "chat.jsonl"}' | recall-tui statusline
    """
    if sys.stdin.isatty():
        raise click.UsageError("It reads a host's JSON from standard input.")
    try:
        line = status_line(sys.stdin.read())
    except ValueError as error:
        raise RecallError(f"standard input is not JSON: {error}") from None
    if as_json:
        say_json({"line": line})
    else:
        say(line)


@click.command()
@click.argument("host", type=_HOSTS)
@click.argument("event", type=click.Choice(get_args(hooks.HookEvent)))
@json_option
@names_hosts
def hook(host: str, event: hooks.HookEvent, as_json: bool) -> None:
    """Answer a host's hook.

    `install` sets this up. It reads the host's JSON from standard input, and never fails:
    `install --check` says what went wrong.

    Example: echo '{{"transcript_path": "chat.jsonl"}}' | recall-tui hook {host} recap
    """
    given = sys.stdin.buffer.read().decode(errors="replace")
    text = hooks.answer(host, event, given)
    if as_json:
        say_json({"text": text})
    elif text:
        say_json(added_context(text, read_input(given).event))


def _apply(
    action: Callable[[str, bool], ConfigChange],
    host: str, dry_run: bool, yes: bool, as_json: bool, adding: bool,
) -> ConfigChange | None:  # fmt: skip
    """On a terminal, shows the change and asks first. None if the answer is no."""
    asks = _on_terminal() and not (yes or dry_run or as_json)
    edit = action(host, dry_run or asks)
    if as_json:
        changed = bool(edit.changes) and not dry_run
        say_json(
            {"path": edit.path, "text": edit.text, "changed": changed, "changes": edit.changes}
        )
        return edit
    if not edit.changes:
        say(f"All is in {edit.path} already." if adding else f"Nothing of ours is in {edit.path}.")
    _show_changes(edit, adding, done=not (dry_run or asks))
    if asks and edit.changes and not click.confirm("Go ahead?"):
        return None
    return action(host, False) if asks else edit


def _on_terminal() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()


def _offer_archive() -> None:
    """Either answer is saved, so it is asked only once."""
    deleting = [host.label for host in hosts.agents() if any(host.retention(""))]
    say(f"\nOld sessions are deleted by {' and '.join(deleting)}, by default after 30 days.")
    allowed = click.confirm("Keep compressed copies in recall-tui's store, from now on?")
    remember("archive", allowed)
    warn_of(archive_if_allowed(at_once=True))
    say(f"To change that, set `archive` in {user_file()}.")


def _show_changes(edit: ConfigChange, adding: bool, done: bool) -> None:
    if adding:
        heading, ours, theirs = "Added to" if done else "Would add to", "+", "-"
    else:
        heading, ours, theirs = "Removed from" if done else "Would remove from", "-", "+"
    for change in edit.changes:
        purpose = f" ({', '.join(change.features)})" if change.features else ""
        if (lines := change.text.count("\n")) > _MOST_LINES:
            say(f"{heading} {change.path}{purpose}: a script of {lines} lines; --json shows it.")
            continue
        say(f"{heading} {change.path}{purpose}:")
        for sign, text in ((theirs, change.replaces), (ours, change.text)):
            for line in text.lstrip(",").strip().splitlines():
                say(f"{sign} {line}")


def _show_checks(checks: list[HostCheck], as_json: bool) -> None:
    if as_json:
        say_json({"hosts": checks})
    else:
        for check in checks:
            _say_check(check)
    if broken := [c.host for c in checks if any(one.problem for one in c.features)]:
        warn(f"not all works in {', '.join(broken)}")
        sys.exit(1)


def _say_check(check: HostCheck) -> None:
    installed = any(one.installed for one in check.features)
    absent = "" if check.found else " (its program is not on the PATH)"
    say(f"{check.host}{'' if installed else ': nothing is installed'}{absent}")
    for one in check.features if installed else ():
        state = "works" if one.works else f"does not work: {one.problem}"
        missing = f"not installed; run `recall-tui install {check.host}`"
        say(f"  {one.feature:12} {state if one.installed else missing}")
