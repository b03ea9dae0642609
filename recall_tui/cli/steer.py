"""Commands that change the plan, and the one that writes it."""

import click

from recall_tui.cli.changes import (
    announce,
    report,
    say_written,
    wait_and_say_why,
    warn_of_written,
    writer_option,
)
from recall_tui.cli.common import (
    force_option,
    grep_option,
    json_option,
    lines_option,
    opened,
    say,
    say_json,
    session_argument,
    write_option,
)
from recall_tui.cli.store import restore_everywhere
from recall_tui.pruning.writers import checked_request, choose_writer, writing_cost
from recall_tui.session.before_write import write_caveat
from recall_tui.store.settings import Writer

_targets = click.argument("targets", nargs=-1, required=True, metavar="TARGET...")
_what = click.argument("what", nargs=-1, required=True)


@click.command()
@session_argument
@_what
@write_option
@json_option
def pin(session: str, what: tuple[str, ...], write: bool, as_json: bool) -> None:
    """Keep files, tools or messages in the context.

    WHAT is a path glob, tool:NAME or a target. Whatever of it is hidden comes back.
    A sentence of your own becomes a rule. The recap after a compaction gives each again.

    \b
    Examples:
      recall-tui pin latest 'src/auth/**' tool:TodoWrite m3
      recall-tui pin latest 'rule:Never touch the billing tables.'
    """
    found = opened(session)
    report(found, found.pin(*what), write, as_json)


@click.command()
@session_argument
@_what
@write_option
@json_option
def unpin(session: str, what: tuple[str, ...], write: bool, as_json: bool) -> None:
    """Take pins away.

    Example: recall-tui unpin latest 'src/auth/**'
    """
    found = opened(session)
    report(found, found.unpin(*what), write, as_json)


@click.command()
@session_argument
@_targets
@click.option("--input", "inputs", is_flag=True, help="Hide the calls' long inputs instead.")
@force_option
@write_option
@json_option
def discard(
    session: str, targets: tuple[str, ...], inputs: bool, force: bool, write: bool, as_json: bool
) -> None:
    """Hide outputs behind pointers.

    A TARGET is m12, m12.2, m12..m40 or a tool call's id.

    Example: recall-tui discard latest m12 m20..m40 --write
    """
    found = opened(session)
    report(found, found.discard(*targets, inputs=inputs, force=force), write, as_json)


@click.command()
@session_argument
@_targets
@click.option("--note", metavar="TEXT", help="What to keep. By default: errors, failures, totals.")
@force_option
@write_option
@json_option
def extract(
    session: str,
    targets: tuple[str, ...],
    note: str | None,
    force: bool,
    write: bool,
    as_json: bool,
) -> None:
    """Hide outputs, and keep their findings.

    Example: recall-tui extract latest m12 --note 'only test_refresh fails, with a 401'
    """
    found = opened(session)
    report(found, found.extract(*targets, note=note, force=force), write, as_json)


@click.command()
@session_argument
@click.argument("target", metavar="FROM..TO")
@click.option(
    "--summary", metavar="TEXT", help="The block's text. By default, one is written for you."
)
@writer_option
@force_option
@write_option
@json_option
def compress(
    session: str,
    target: str,
    summary: str | None,
    writer: Writer | None,
    force: bool,
    write: bool,
    as_json: bool,
) -> None:
    """Replace a range of messages or blocks with a summary.

    \b
    Examples:
      recall-tui compress latest m1..m80 --writer agent
      recall-tui compress latest b1..b4 --summary 'Traced the timeout to the token refresh.'
    """
    if summary is not None and writer:
        raise click.UsageError("--summary is the text itself, so it cannot go with --writer.")
    found = opened(session)
    if (
        summary is None
        and (chosen := choose_writer(found.settings, found.host, writer, by_hand=True)[0])
        != "digest"
    ):
        announce(
            found,
            chosen,
            writing_cost(found.settings, [checked_request(found.draft(force=force), target)]),
        )
    change = found.compress(target, summary=summary, writer=writer, force=force)
    report(found, change, write, as_json)


@click.command()
@click.argument("session", required=False)
@click.argument("targets", nargs=-1, metavar="[TARGET...]")
@click.option("--all", "everything", is_flag=True, help="Restore everything.")
@click.option("--deep", is_flag=True, help="Open a block all the way down.")
@lines_option
@grep_option
@click.option("--note", metavar="TEXT", help="Your word on it, such as 'this is why it fails'.")
@write_option
@json_option
def restore(
    session: str | None,
    targets: tuple[str, ...],
    everything: bool,
    deep: bool,
    lines: str | None,
    grep: str | None,
    note: str | None,
    write: bool,
    as_json: bool,
) -> None:
    """Bring back what was hidden, compressed or compacted.

    \b
    Examples:
      recall-tui restore latest m12 b3
      recall-tui restore latest m12 --grep TimeoutError --note 'this is why it fails'
      recall-tui restore latest --all --write    the file is the original again
      recall-tui restore --all --write           and so is every session ever pruned here
    """
    if everything == bool(targets):
        raise click.UsageError("Give either a session and targets, or --all.")
    if len(targets) != 1 and (lines, grep, note) != (None, None, None):
        raise click.UsageError("--lines, --grep and --note go with one target.")
    if session is None:
        restore_everywhere(write, as_json)
        return
    found = opened(session)
    if everything:
        change = found.restore_all()
    else:
        change = found.restore(*targets, deep=deep, lines=lines, grep=grep, note=note)
    report(found, change, write, as_json)


@click.command()
@session_argument
@write_option
@json_option
def undo(session: str, write: bool, as_json: bool) -> None:
    """Take back the last step, even if it was written.

    Example: recall-tui undo latest --write
    """
    found = opened(session)
    report(found, found.undo(), write, as_json)


@click.command()
@session_argument
@write_option
@json_option
def redo(session: str, write: bool, as_json: bool) -> None:
    """Take the undone step again.

    Example: recall-tui redo latest
    """
    found = opened(session)
    report(found, found.redo(), write, as_json)


@click.command()
@session_argument
@click.option("-o", "--output", type=click.Path(), metavar="FILE", help="Write a copy instead.")
@click.option(
    "--force", is_flag=True, help="Write although a host seems to be running, or FILE exists."
)
@json_option
def write(session: str, output: str | None, force: bool, as_json: bool) -> None:
    """Write the staged changes into the host's file.

    Example: recall-tui write latest -o pruned.jsonl
    """
    if output == "-":
        raise click.UsageError("-o takes a file, not standard output.")
    found = opened(session)
    if not as_json and (caveat := write_caveat(found)):
        say(caveat)
    if not output:
        wait_and_say_why(found)
    written = found.write(output, force=force)
    warn_of_written(written)
    if as_json:
        say_json(written)
        return
    say_written(written)
    if not written.resume and found.resume_command():
        say(f"{found.format} finds sessions by id, so it will not resume this copy.")
