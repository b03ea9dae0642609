"""Commands that look after the store."""

import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import click

from recall_tui.cli.common import (
    complete_path,
    json_option,
    opened,
    say,
    say_json,
    session_argument,
    warn,
)
from recall_tui.core.errors import RecallError
from recall_tui.core.terminal import printable
from recall_tui.core.tokens import short
from recall_tui.core.wording import counted
from recall_tui.maintenance import archiving, bundles, cleanup, inspection, upkeep
from recall_tui.maintenance.restore_all import Restored, restore_every_session
from recall_tui.store.home import Home
from recall_tui.transcript import index_upkeep
from recall_tui.transcript.discovery.listings import file_size, path_of

_LISTED = 10


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def store(ctx: click.Context, as_json: bool) -> None:
    """Measure, verify, bundle or clean the stored originals.

    Example: recall-tui store verify
    """
    if ctx.invoked_subcommand is None:
        ctx.invoke(size, as_json=as_json)


@store.command()
@json_option
def size(as_json: bool) -> None:
    """Show where the store is, and how much it holds.

    Example: recall-tui store size
    """
    held = inspection.size_of(Home.locate())
    if as_json:
        say_json(held)
        return
    say(f"{held.path}: {file_size(held.bytes)}")
    for name, part, meaning in (
        ("blobs", held.blobs, "the originals of what is hidden"),
        ("plans", held.plans, "each session's steps"),
        ("imported", held.imported, "sessions from bundles"),
        ("archive", held.archive, "sessions that outlive their hosts' copies"),
        ("cache", held.cache, "safe to delete"),
    ):
        say(f"  {name:8} {file_size(part.bytes):>7} {counted(part.files, 'file'):>12}  {meaning}")


@store.command()
@json_option
@click.pass_context
def verify(ctx: click.Context, as_json: bool) -> None:
    """Check every blob, and that no known session lacks one.

    Example: recall-tui store verify
    """
    verdict = inspection.verify(Home.locate())
    if as_json:
        say_json({"ok": not verdict.faults, **asdict(verdict)})
    else:
        for fault in verdict.faults:
            say(f"{fault.path}: {fault.message}")
        archived = f", {counted(verdict.archived, 'archived session')}" if verdict.archived else ""
        end = "." if verdict.faults else ": all whole."
        say(
            f"Checked {counted(verdict.blobs, 'blob')}, {counted(verdict.plans, 'plan')}"
            f"{archived} and "
            f"{counted(verdict.sessions, 'pruned session')}{end}"
        )
    if verdict.faults:
        warn(
            f"{counted(len(verdict.faults), 'fault')}, the first: {verdict.faults[0].message}; "
            "a backup, or for a blob a bundle, can bring it back"
        )
        ctx.exit(1)


@store.command()
@session_argument
@click.option(
    "-o", "--output", type=click.Path(), metavar="FILE", help="By default NAME.recall.zip."
)
@json_option
def bundle(session: str, output: str | None, as_json: bool) -> None:
    """Pack a pruned session with its blobs, for another machine.

    Example: recall-tui store bundle latest -o login.recall.zip
    """
    found = opened(session, count=False)
    made = bundles.bundle(found, Path(output or f"{found.path.stem}.recall.zip"))
    if staged := len(found.staged()):
        warn(f"the bundle holds the file as it is, without {counted(staged, 'staged change')}")
    if as_json:
        say_json(made)
    else:
        say(f"Wrote {made.path}, {file_size(made.bytes)} with {counted(made.blobs, 'blob')}.")


@store.command("import")
@click.argument("file", type=click.Path(readable=False))
@json_option
def import_bundle(file: str, as_json: bool) -> None:
    """Take in a bundle. Nothing is written outside the store.

    Example: recall-tui store import login.recall.zip
    """
    taken = bundles.unbundle(Home.locate(), Path(file))
    if as_json:
        say_json(taken)
    else:
        say(f"Imported {counted(taken.blobs, 'blob')}. The session, to open or copy to its host:")
        say(str(taken.path))


@store.command()
@click.option("--yes", is_flag=True, help="Remove it. Without this, nothing is changed.")
@click.option(
    "--forget-missing", is_flag=True, help="Also give up the sessions that cannot be found."
)
@json_option
def clean(yes: bool, forget_missing: bool, as_json: bool) -> None:
    """Preview, or remove, the blobs that nothing points to.

    A blob stays if any session may need it, even one that was moved or backed up.

    Example: recall-tui store clean --yes
    """
    sweep = cleanup.clean(Home.locate(), remove=yes, forget_missing=forget_missing)
    if as_json:
        say_json(sweep)
        return
    kinds = {
        "blob": sweep.blobs,
        "plan": sweep.plans,
        "unfinished file": sweep.leftovers,
        "cached file": sweep.caches,
    }
    what = ", ".join(counted(len(found), kind) for kind, found in kinds.items() if found)
    if what:
        say(f"{'Removed' if yes else 'Would remove'} {what}: {file_size(sweep.bytes)}.")
        _list([*sweep.blobs, *sweep.leftovers, *sweep.caches])
    else:
        say("Nothing to remove.")
    if sweep.missing:
        gone = f"{counted(len(sweep.missing), 'session')} no longer found"
        if forget_missing:
            say(f"That gives up {gone}. One that was only moved can then not be restored:")
        else:
            say(f"Blobs are kept for {gone}; if they were deleted, add --forget-missing:")
        _list(sweep.missing)
    if sweep.unclaimed and forget_missing:
        say("A session that was moved to where no host keeps it may need these blobs.")
    elif sweep.unclaimed:
        say(
            f"Kept {counted(sweep.unclaimed, 'blob')} that a moved session or a backup may need; "
            "if there is none, add --forget-missing."
        )
    if what and not yes:
        say("Nothing was changed. Add --yes to remove this.")


@click.command()
@click.argument("sessions", nargs=-1, metavar="[SESSION]...", shell_complete=complete_path)
@click.option("--all", "every", is_flag=True, help="Every session of every host.")
@click.option("--put-back", is_flag=True, help="Give it back to its host, to be resumed.")
@click.option("--forget", is_flag=True, help="Delete the archive's copy.")
@click.option("-y", "--yes", is_flag=True, help="Forget it even if that is the only copy.")
@json_option
def archive(
    sessions: tuple[str, ...], every: bool, put_back: bool, forget: bool, yes: bool, as_json: bool
) -> None:
    """Keep sessions in the store, where they outlive their hosts' files.

    Its subagents and spilled outputs go with a session. Run it again to bring a copy up to date.

    \b
    Examples:
      recall-tui archive --all
      recall-tui archive 3fa9c1d2 --put-back
    """
    if every == bool(sessions):
        raise click.UsageError("Name sessions, or give --all.")
    if every + put_back + forget > 1:
        raise click.UsageError("Give only one of --all, --put-back and --forget.")
    paths = [path_of(session) for session in sessions]
    if forget:
        _confirm_forgetting([] if yes else paths, as_json)
    action = archiving.put_back if put_back else archiving.forget if forget else archiving.keep
    done = []
    for one in archiving.keep_all() if every else map(action, paths):
        done.append(one)
        if one.error:
            warn(one.error)
        elif not (as_json or every):
            _say_archived(one)
    if forget:
        index_upkeep.forget_deleted(Home.locate())
        upkeep.trim_deleted(Home.locate())
    if as_json:
        say_json({"sessions": done})
    elif every:
        states = Counter(one.state for one in done)
        same = f"; {states['unchanged']} had not changed" if states["unchanged"] else ""
        size = file_size(inspection.size_of(Home.locate()).archive.bytes)
        say(f"Archived {counted(states['archived'], 'session')}{same}. The archive has {size}.")
    if any(one.error for one in done):
        click.get_current_context().exit(1)


def _confirm_forgetting(paths: Sequence[Path], as_json: bool) -> None:
    for one, is_only_copy in map(archiving.preview_forgetting, paths):
        if is_only_copy:
            cause = f"the archive has the only copy of {printable(one.id)}"
            if as_json or not (sys.stdin.isatty() and sys.stdout.isatty()):
                raise RecallError(cause, "add --yes to delete it for good")
            click.confirm(f"T{cause[1:]}. Delete it for good?", abort=True)


def _say_archived(one: archiving.Outcome) -> None:
    held = f"{counted(one.files, 'file')} in {file_size(one.bytes)}"
    if one.state == "put back" and one.path:
        say(f"Put back {one.id}.")
        for file in one.left:
            warn(f"{file} is not as it was archived, and was left as it is")
        if command := opened(str(one.path), count=False).resume_command():
            say(f"Resume with: {command}")
    elif one.state == "forgotten":
        say(f"Forgot {one.id}: {held}. `store clean --forget-missing` removes any blobs of it.")
    else:
        say(f"{'Archived' if one.state == 'archived' else 'Already archived:'} {one.id}, {held}.")


def restore_everywhere(write: bool, as_json: bool) -> None:
    done = []
    for one in restore_every_session(Home.locate(), write):
        done.append(one)
        if not as_json:
            say(f"{one.state:8} {one.path}: {_outcome(one)}")
    restored = sum(one.state in ("written", "staged") for one in done)
    failed = [one for one in done if one.state == "failed"]
    if as_json:
        say_json({"sessions": done, "restored": restored, "failed": len(failed)})
    elif restored and not write:
        say(f"Staged for {counted(restored, 'session')}; add --write to put that into the files.")
    elif restored:
        say(f"Restored {counted(restored, 'session')}.")
    elif not failed:
        say("Nothing is hidden in any known session.")
    if failed:
        warn(f"{counted(len(failed), 'session')} not restored; {failed[0].path}: {failed[0].error}")
        click.get_current_context().exit(1)


def _outcome(session: Restored) -> str:
    if session.state == "missing":
        return "if it was moved, restore it by its new path"
    return session.error or f"~{short(session.tokens)} tokens back"


def _list(things: Sequence[object]) -> None:
    for thing in things[:_LISTED]:
        say(f"  {thing}")
    if len(things) > _LISTED:
        say(f"  and {len(things) - _LISTED} more, which --json lists")
