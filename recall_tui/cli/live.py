"""run, and its parts for setting up by hand: proxy and mcp."""

import logging
import shlex
import threading

import click

from recall_tui.cli.changes import wait_and_say_why, warn_of_written
from recall_tui.cli.common import (
    json_option,
    names_hosts,
    opened,
    say,
    say_json,
    settings_in_force,
    warn,
)
from recall_tui.core.errors import RecallError
from recall_tui.core.tokens import short
from recall_tui.core.wording import counted, one_line
from recall_tui.hosts.providers.network import Upstream, checked
from recall_tui.live.error_log import log
from recall_tui.live.run import launch
from recall_tui.maintenance.resuming import keep_all_resumable, steered_by
from recall_tui.maintenance.upkeep import archive_if_allowed
from recall_tui.session.before_write import write_caveat
from recall_tui.session.session import Session
from recall_tui.store import posix
from recall_tui.store.live_state import LiveState

mode_option = click.option(
    "--mode",
    type=click.Choice(["manual", "auto", "agent"]),
    help="Who prunes, unless the TUI has chosen for the session.",
)
session_option = click.option(
    "--session", metavar="S", help="The session, if it cannot be found by itself."
)
_TITLE_CHARS = 28


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument(
    "command", metavar="-- HOST [ARGS]...", nargs=-1, required=True, type=click.UNPROCESSED
)
@mode_option
@click.option("--upstream", metavar="URL", help="The provider, if not the usual one.")
@click.option("--tui", "with_tui", is_flag=True, help="In tmux, open the TUI beside the host.")
@json_option
@names_hosts
def run(
    command: tuple[str, ...], mode: str | None, upstream: str | None, with_tui: bool, as_json: bool
) -> None:
    """Start a host with live steering and the agent's tools.

    HOST is {hosts}. What you hide or restore from another terminal
    holds from its next call on. Its settings are not touched. --upstream is only
    for {proxied}; the others send their requests themselves.

    \b
    Examples:
      recall-tui run -- {host} --continue
      recall-tui run --tui --mode auto -- {host}
    """
    settings = settings_in_force(mode=mode)  # report errors before the host takes over the terminal
    overrides = {"mode": mode} if mode else {}
    status, ended = launch.run(command, upstream, settings.mode, overrides, with_tui)
    try:
        sessions = list(steered_by(ended, settings))
        if sessions and launch.is_attended(command) and not posix.was_told_to_end(status):
            flags = [*(("--mode", mode) if mode else ()), *(("--tui",) if with_tui else ())]
            flags += ("--upstream", upstream) if upstream else ()
            _offer_to_write(sessions, ["recall-tui", "run", *flags, "--"])
        else:
            _keep_resumable([one for one in sessions if not _is_still_steered(one)])
    except (RecallError, OSError) as error:
        warn(str(error))
    finally:
        posix.exit_as(status)


@click.command()
@click.option("--upstream", metavar="URL", required=True, help="The provider's base URL.")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="By default, any free one.")
@session_option
@mode_option
@json_option
def proxy(upstream: str, port: int, session: str | None, mode: str | None, as_json: bool) -> None:
    """Serve a base URL that renders the plan into each request.

    It listens on loopback until it is interrupted.

    Example: recall-tui proxy --upstream https://api.anthropic.com --port 8787
    """
    from recall_tui.live.proxy.requests import Conversations
    from recall_tui.live.proxy.server import Proxy  # slow to load

    provider = Upstream.at(checked(upstream))
    fixed = opened(session, mode=mode) if session else None
    settings = fixed.settings if fixed else settings_in_force(mode=mode)
    listener, url = launch.listen(port)
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("recall-tui: %(message)s"))
    log.addHandler(handler)
    log.setLevel(logging.DEBUG if settings.debug else logging.WARNING)
    server = Proxy(Conversations(settings, fixed), provider)
    if as_json:
        say_json({"url": url, "port": listener.getsockname()[1]})
    else:
        say(f"Listening on {url}; give that to the host as its base URL.")
    server.serve(listener)


@click.command()
@session_option
@json_option
def mcp(session: str | None, as_json: bool) -> None:
    """Serve the agent's tools over MCP, on standard input and output.

    Example: recall-tui mcp --session chat.jsonl
    """
    from recall_tui.live.tools.mcp_server import serve  # slow to load

    fixed = opened(session) if session else None
    # Hosts start and end this server with each session, so both are good moments to archive.
    threading.Thread(target=archive_if_allowed, args=[True]).start()
    try:
        serve(fixed.settings if fixed else settings_in_force(), fixed)
    finally:
        archive_if_allowed(at_once=True)


def _offer_to_write(sessions: list[Session], wrapper: list[str]) -> None:
    """`wrapper` is this run's command line, up to the host's name."""
    last, pending = sessions[0], [session for session in sessions if session.staged(writing=True)]
    running = list(filter(_is_still_steered, pending))
    for session in running:
        say(f"{_name(session)} is still steered, in the background.")
    pending = [session for session in pending if session not in running]
    if not pending:
        return
    say("\nrecall-tui has not written this into the host's files yet:")
    for session in pending:
        say(f"  {_described(session)}")
        if caveat := write_caveat(session):
            say(f"    {caveat}")
    say("A plain resume sends everything again.")
    if any(session.history.has_signed for session in pending):
        say("Either way, reasoning that it could not send is left out of the file.")
    # One failure does not keep the other sessions from being written.
    outcomes = [_write(session) for session in pending] if _confirmed() else [False]
    if not (written := all(outcomes)):
        _keep_resumable(pending)
    if last not in running and (command := last.resume_command(wrapper=() if written else wrapper)):
        say(f"Resume with: {command}")


def _is_still_steered(session: Session) -> bool:
    return bool(LiveState(session.path).presence() and session.owner())


def _keep_resumable(sessions: list[Session]) -> None:
    for line in keep_all_resumable(sessions):
        warn(line)


def _described(session: Session) -> str:
    changes = session.staged(writing=True)
    saved = sum(change.saved for change in changes)
    if all(change.id == "reasoning" for change in changes):
        return f"{_name(session)}: leaving out the reasoning that is bound to this run"
    saving = f", saving ~{short(saved)} tokens" if saved > 0 else ""
    return f"{_name(session)}: {counted(len(changes), 'change')}{saving}"


def _name(session: Session) -> str:
    title = one_line(session.title, _TITLE_CHARS)
    return f"{session.history.about.session_id[:13]} “{title}”"


def _confirmed() -> bool:
    posix.discard_typed_input()  # drop keys typed to quit the host
    try:
        return click.confirm("Write the plan now? The originals are kept.", default=True, err=True)
    except click.Abort:
        say()
        return False


def _write(session: Session) -> bool:
    try:
        wait_and_say_why(session)
        written = session.write()
    except RecallError as error:
        warn(f"{error}; the plan is kept for `recall-tui write {shlex.quote(str(session.path))}`")
        return False
    warn_of_written(written)
    say(f"Wrote {counted(written.changes, 'change')} to {session.history.about.session_id[:13]}.")
    return True
