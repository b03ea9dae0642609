"""When the host has ended: the offer to write the plan, and the command that resumes it.

The host has just printed its own command, with which it would send all that was hidden.
"""

import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import click

from recall_tui.cli.changes import wait_for_host, warn_of_written
from recall_tui.cli.common import say, warn
from recall_tui.core.errors import RecallError
from recall_tui.core.tokens import short
from recall_tui.core.wording import counted, one_line
from recall_tui.session.loader import open_session
from recall_tui.session.session import Session
from recall_tui.store import posix
from recall_tui.store.runs import HostRun
from recall_tui.store.settings import Settings

_TITLE_CHARS = 28


def offer_to_write(run: HostRun, settings: Settings, wrapper: list[str]) -> None:
    """`wrapper` is this run's command line, up to the host's name."""
    sessions = list(_sessions(run, settings))
    if not sessions:
        return
    last, pending = sessions[0], [session for session in sessions if session.unwritten()]
    running = [session for session in pending if session.live.presence() and session.owner()]
    for session in running:
        say(f"{_name(session)} is still steered, in the background.")
    pending = [session for session in pending if session not in running]
    if not pending:
        return
    say("\nrecall-tui has not written this into the host's files yet:")
    for session in pending:
        say(f"  {_described(session)}")
        if caveat := session.write_caveat():
            say(f"    {caveat}")
    if any(session.history.has_signed for session in pending):
        say("A plain resume sends everything again, with reasoning that is no longer valid.")
    else:
        say("A plain resume sends everything again.")
    # One failure does not keep the other sessions from being written.
    outcomes = [_write(session) for session in pending] if _confirmed() else [False]
    written = all(outcomes)
    if last not in running and (command := last.resume_command(wrapper=() if written else wrapper)):
        say(f"Resume with: {command}")


def _sessions(run: HostRun, settings: Settings) -> Iterator[Session]:
    """The latest first, each followed by the files that hold its start."""
    waiting, seen = [Path(path) for path in run.sessions], set()
    while waiting:
        if (path := waiting.pop()) not in seen:
            seen.add(path)
            with suppress(RecallError):  # it has been deleted
                session = open_session(path, settings=settings, count=False)
                waiting += filter(None, [session.lineage.base_file()])
                yield session


def _described(session: Session) -> str:
    changes = session.unwritten()
    saved = sum(change.saved for change in changes)
    if all(change.id == "reasoning" for change in changes):
        return f"{_name(session)}: leaving out the reasoning that is bound to this run"
    saving = f", saving ~{short(saved)} tokens" if saved > 0 else ""
    return f"{_name(session)}: {counted(len(changes), 'change')}{saving}"


def _name(session: Session) -> str:
    title = one_line(session.title, _TITLE_CHARS)
    return f"{session.history.about.session_id[:13]} “{title}”"


def _confirmed() -> bool:
    posix.discard_typed_input()  # the keys that ended the host are no answer
    try:
        return click.confirm("Write the plan now? The originals are kept.", default=True, err=True)
    except click.Abort:
        say()
        return False


def _write(session: Session) -> bool:
    try:
        wait_for_host(session)
        written = session.write()
    except RecallError as error:
        warn(f"{error}; the plan is kept for `recall-tui write {shlex.quote(str(session.path))}`")
        return False
    warn_of_written(written)
    say(f"Wrote {counted(written.changes, 'change')} to {session.history.about.session_id[:13]}.")
    return True
