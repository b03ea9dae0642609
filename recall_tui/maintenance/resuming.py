"""When steering ends with the plan unwritten, keeps the host's files fit for a plain resume."""

import shlex
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from recall_tui.core.errors import RecallError
from recall_tui.core.wording import counted
from recall_tui.session.before_write import keep_resumable
from recall_tui.session.files import base_file
from recall_tui.session.loader import open_at
from recall_tui.session.session import Session
from recall_tui.store.home import Home
from recall_tui.store.ledger import planned_sessions
from recall_tui.store.runs import HostRun
from recall_tui.store.settings import Settings

_LOG_OF_REQUESTS = '"periods"'  # as a plan spells it


def keep_all_resumable(sessions: Iterable[Session]) -> list[str]:
    """Gives what the person has to be told."""
    changed, told = 0, []
    for session in sessions:
        try:
            changed += keep_resumable(session)
        except RecallError as error:
            write = f"recall-tui write {shlex.quote(str(session.path))}"
            told.append(f"a plain resume may be refused until `{write}` has run: {error}")
    if changed:
        files = counted(changed, "session")
        told.append(f"left out of {files} the reasoning that a plain resume cannot send")
    return told


def once_steered(host: str, settings: Settings) -> Iterator[Session]:
    for path in planned_sessions(Home.locate(), mentioning=_LOG_OF_REQUESTS):
        with suppress(RecallError, OSError), open_at(path, settings, count=False) as session:
            if session.host.name == host:
                yield session


def steered_by(run: HostRun, settings: Settings) -> Iterator[Session]:
    """The latest first, each followed by the files that hold its start."""
    waiting, seen = [Path(path) for path in run.sessions], set()
    while waiting:
        if (path := waiting.pop()) not in seen:
            seen.add(path)
            with suppress(RecallError):  # it has been deleted
                session = open_at(path, settings, count=False)
                waiting += filter(None, [base_file(session)])
                yield session
