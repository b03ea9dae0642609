"""What commands that change the plan share: a writer of summaries, the write, and the report."""

import shlex
from dataclasses import fields

import click

from recall_tui.cli.common import say, say_json, warn
from recall_tui.core.errors import RecallError
from recall_tui.core.reports import Change, Written
from recall_tui.core.tokens import short
from recall_tui.core.wording import counted
from recall_tui.pruning.summary.summariser import Watch, WritingProgress
from recall_tui.pruning.writers import WritingCost, recipient_of
from recall_tui.session.before_write import host_is_leaving, wait_for_host, write_caveat
from recall_tui.session.session import Session
from recall_tui.store.settings import Writer

_SKIPPED_SHOWN = 5
writer_option = click.option(
    "--writer",
    type=click.Choice(["digest", "agent", "model"]),
    help="Who writes summaries: rules, the session's own agent, or the model of the settings.",
)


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
    caveat = write_caveat(session) if write or change.saved > 0 else ""
    try:
        if write:
            wait_and_say_why(session)
        written = session.write() if write else None
    except RecallError as error:
        staged_now = f"{change.label} is staged, but not written: " if change.targets else ""
        raise RecallError(f"{staged_now}{error}") from error
    if change.lost:
        raise RecallError(f"the rest was restored, but {change.lost[0]}")
    delivery = session.delivery()
    if written:
        warn_of_written(written)
    if as_json:
        facts = {field.name: getattr(change, field.name) for field in fields(Change)}
        facts |= {state: delivery.count(state) for state in ("staged", "waiting", "sent")}
        facts |= {"steering": delivery.steering, "advice": delivery.advice}
        say_json({**facts, "written": written, **more})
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
    elif delivery.changes:
        path = str(session.path)
        typed = click.get_current_context().params.get("session") or path
        advice = delivery.advice.replace(shlex.quote(path), shlex.quote(typed))
        say("; ".join(filter(None, (str(delivery), advice))) + ".")


def wait_and_say_why(session: Session) -> None:
    """Before a write: a host's server may hold the file for a while after the person has quit."""
    if session.staged(writing=True) and host_is_leaving(session):
        warn("waiting for the host's background server to close the session: about a minute")
        wait_for_host(session)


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


def announce(session: Session, writer: Writer, cost: WritingCost) -> Watch:
    """Say who is sent how much, and then each summary that is done."""
    if cost.blocks:
        recipient = recipient_of(session.settings, session.host, writer)
        warn(f"asking {recipient} for {cost}; Ctrl+C cancels")
    told = 0

    def tell(progress: WritingProgress) -> None:
        nonlocal told
        if progress.total > 1 and progress.done > told:
            told = progress.done
            warn(f"{told} of {progress.total} done after {progress.seconds:.0f} s")

    return Watch(tell)
