"""The command that hands a session's work to a fresh agent."""

import os
import sys

import click

from recall_tui.cli.changes import announce, writer_option
from recall_tui.cli.common import (
    json_option,
    names_hosts,
    opened,
    say,
    say_json,
    session_argument,
    warn,
)
from recall_tui.core.tokens import short
from recall_tui.pruning.summary.summariser import UNWATCHED
from recall_tui.pruning.writers import choose_writer
from recall_tui.session.handoff import check_can_start, handover_cost, new_session, write_handover
from recall_tui.store import posix
from recall_tui.store.settings import Writer


@click.command()
@session_argument
@click.argument("arguments", metavar="[-- ARGS...]", nargs=-1, type=click.UNPROCESSED)
@click.option("--to", metavar="HOST", help="Start a new session of this host from it.")
@writer_option
@json_option
@click.pass_context
@names_hosts
def handoff(
    ctx: click.Context, session: str, arguments: tuple[str, ...], to: str | None,
    writer: Writer | None, as_json: bool,
) -> None:  # fmt: skip
    """Print what a fresh agent needs to carry on, or start one from it.

    The session is not changed. With --to, the host starts in the session's folder, as under `run`,
    and is given ARGS too.

    \b
    Examples:
      recall-tui handoff latest --to {host}
      recall-tui handoff latest > handover.md
    """
    if arguments and not to:
        raise click.UsageError("Arguments for a host need --to.")
    with opened(session) as found:
        if to:
            # First, so that no model is paid for a handover that cannot start.
            check_can_start(found, to)
        chosen, notice = choose_writer(found.settings, found.host, writer)
        watch = UNWATCHED if chosen == "digest" else announce(found, chosen, handover_cost(found))
        handover = write_handover(found, chosen, watch)
        if notice := notice or handover.notice:
            warn(notice)
        new = new_session(found, to, handover.text, arguments) if to else None
    if new is None:
        if as_json:
            say_json({"text": handover.text, "writer": chosen, "notice": notice})
        else:
            say(handover.text.rstrip())
            if sys.stdout.isatty():
                warn(f"about {short(handover.tokens)} tokens; `--to HOST` starts an agent from it")
        return
    if new.folder:
        os.chdir(new.folder)
        os.environ["PWD"] = str(new.folder)  # some hosts read their folder from PWD
    if not new.steerable:
        posix.replace_process(new.command[0], new.command, os.environ)
    from recall_tui.cli.live import run  # slow to load

    ctx.invoke(run, command=tuple(new.command))
