"""When the host has ended: the offer to write the plan, and the command that resumes it.

The host has just printed its own command, with which it would send all that was hidden.
"""

import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import click

from recall_tui import posix
from recall_tui.cli.common import counted, say, wait_for_host, warn, warn_of_written
from recall_tui.core.tokens import short
from recall_tui.errors import RecallError
from recall_tui.session import Session, open_session
from recall_tui.settings import Settings
from recall_tui.store.runs import Run


def offer_to_write(run: Run, settings: Settings, wrapper: list[str]) -> None:
    """`wrapper` is this run's command line, up to the host's name."""
    sessions = list(_sessions(run, settings))
    if not sessions:
        return
    last, pending = sessions[0], [session for session in sessions if session.unwritten()]
    running = [session for session in pending if session.live.presence() and session.owner()]
    for session in running:
        say(f"“{session.title[:50]}” goes on in the background, and is still steered.")
    pending = [session for session in pending if session not in running]
    if not pending:
        return
    say()
    for session in pending:
        say(_described(session))
    say("A plain resume sends everything again, and the model may refuse its earlier reasoning."
        if any(session.history.has_signed for session in pending)
        else "A plain resume sends everything again.")  # fmt: skip
    written = _confirmed() and not [session for session in pending if not _write(session)]
    if last not in running and (command := last.resume_command(wrapper=() if written else wrapper)):
        say(f"Resume with: {command}")


def _sessions(run: Run, settings: Settings) -> Iterator[Session]:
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
    changes, name = session.unwritten(), session.history.about.session_id[:13]
    saved = sum(change.saved for change in changes)
    saving = f", which would save ~{short(saved)} tokens" * (saved > 0)
    return f"{name} “{session.title[:24]}”: {counted(len(changes), 'change')} not written{saving}."


def _confirmed() -> bool:
    posix.discard_typed_input()  # the keys that ended the host are no answer
    try:
        return click.confirm("Write the plan now? Nothing is lost.", default=True, err=True)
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
