"""How a command that changes the plan ends: it writes if asked, and says what happened."""

import shlex
from dataclasses import asdict

from recall_tui.cli.common import say, say_json, warn
from recall_tui.core.errors import RecallError
from recall_tui.core.reports import Change, Written
from recall_tui.core.tokens import short
from recall_tui.core.wording import counted
from recall_tui.session.session import Session

_SKIPPED_SHOWN = 5


def report(session: Session, change: Change, write: bool, as_json: bool, **more: object) -> None:
    """`more` are further keys for the JSON."""
    if change.notice:
        warn(change.notice)
    if change.targets and not write:
        session.check_writable()
    for reason in change.skipped[:_SKIPPED_SHOWN]:
        warn(f"skipped: {reason}")
    if (unlisted := len(change.skipped) - _SKIPPED_SHOWN) > 0:
        warn(f"skipped {unlisted} more")
    tokens = session.tokens()
    if change.saved < 0 and tokens.current + tokens.overhead > tokens.window:
        warn(f"the context overflows its window of {short(tokens.window)}; `undo` or `prune` first")
    caveat = session.write_caveat() if write or change.saved > 0 else ""
    try:
        if write:
            wait_for_host(session)
        written = session.write() if write else None
    except RecallError as error:
        staged_now = f"{change.label} is staged, but not written: " if change.targets else ""
        raise RecallError(f"{staged_now}{error}") from error
    if change.lost:
        raise RecallError(f"the rest was restored, but {change.lost[0]}")
    staged = len(session.staged())
    if written:
        warn_of_written(written)
    if as_json:
        say_json({**asdict(change), "staged": staged, "written": written, **more})
        return
    if not change.targets:
        say(f"Nothing to {change.label}.")
    else:
        effect = (
            f"saves {short(change.saved)}" if change.saved > 0 else f"adds {short(-change.saved)}"
        )
        about = "~" if tokens.estimated else ""
        sizes = f": {about}{short(change.before)} → {about}{short(change.after)} tokens, {effect}"
        say(change.label + (sizes if change.saved else ""))
    say_reasoning(change.reasoning)
    if caveat:
        say(caveat)
    if written:
        say_written(written)
    elif staged:
        say(f"{staged} staged; `recall-tui write` puts that into the file.")


def wait_for_host(session: Session) -> None:
    """Before a write: a host's server may hold the file for a while after the person has quit."""
    if session.unwritten() and session.host_is_leaving():
        warn("waiting for the host's background server to close the session: about a minute")
        session.wait_for_host()


def say_reasoning(tokens: int) -> None:
    if tokens:
        size = short(tokens)
        say(f"It gives up {size} tokens of later reasoning, which the change makes invalid.")


def warn_of_written(written: Written) -> None:
    if written.warning:
        command = f"recall-tui doctor {shlex.quote(str(written.path))} --fix --write"
        warn(f"{written.warning}; `{command}` leaves it out")


def say_written(written: Written) -> None:
    if written.changes:
        size = f"the conversation is about {short(written.tokens)} tokens"
        say(f"Wrote {counted(written.changes, 'change')} to {written.path}; {size}.")
    else:
        say(f"{written.path} is up to date; nothing was staged.")
    if written.resume:
        say(f"Resume with: {written.resume}")
