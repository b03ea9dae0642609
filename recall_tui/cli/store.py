"""Commands that look after the store."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import click

from recall_tui.cli.common import json_option, opened, say, say_json, session_argument, warn
from recall_tui.core.tokens import short
from recall_tui.core.wording import counted
from recall_tui.maintenance import bundles, cleanup, inspection
from recall_tui.maintenance.restore_all import Restored, restore_every_session
from recall_tui.store.home import Home
from recall_tui.transcript.discovery.listings import file_size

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
        end = "." if verdict.faults else ": all whole."
        say(
            f"Checked {counted(verdict.blobs, 'blob')}, {counted(verdict.plans, 'plan')} and "
            f"{counted(verdict.sessions, 'pruned session')}{end}"
        )
    if verdict.faults:
        warn(
            f"{counted(len(verdict.faults), 'fault')}, the first: {verdict.faults[0].message}; "
            "a backup or a bundle can bring a blob back"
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
