"""The command that finds and repairs what keeps a session from being resumed."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import click

from recall_tui.cli.changes import report
from recall_tui.cli.common import (
    json_option,
    opened,
    say,
    say_json,
    settings_in_force,
    warn,
    write_option,
)
from recall_tui.core.errors import RecallError
from recall_tui.core.history import Problem
from recall_tui.core.wording import counted
from recall_tui.session.diagnosis import last_error, next_step, unknown_content
from recall_tui.session.loader import open_session
from recall_tui.session.session import Session
from recall_tui.transcript.discovery.listings import find_sessions

_SHOWN_OF_EACH = 3


@dataclass(frozen=True, slots=True)
class _Checked:
    id: str
    host: str
    title: str
    session: str  # the session's path or id, as a command's argument
    problems: Sequence[Problem] = ()
    error: str = ""  # why it could not be read


@click.command()
@click.argument("session", required=False, type=click.Path(readable=False))
@click.option("--fix", is_flag=True, help="Stage the repairs; `undo` takes them back.")
@write_option
@json_option
def doctor(session: str | None, fix: bool, write: bool, as_json: bool) -> None:
    """List what the host would lose, or its provider refuse.

    \b
    Examples:
      recall-tui doctor                  check every session on this machine
      recall-tui doctor latest --fix --write
    """
    if write and not fix:
        raise click.UsageError("--write goes with --fix.")
    if session is None and fix:
        raise click.UsageError("--fix takes one session; `recall-tui doctor` lists those in need.")
    if session is None:
        _check_all(as_json)
    elif fix:
        _fix(opened(session), session, write, as_json)
    else:
        _check(opened(session), session, as_json)


def _check(session: Session, name: str, as_json: bool) -> None:
    live = session.owner() is not None
    problems, failure = session.problems(live), last_error(session)
    unknown = unknown_content(session)
    if as_json:
        say_json({"problems": problems, "last_error": failure, "unknown": unknown})
        return
    for one in unknown:
        say(f"{one}.")
    if problems:
        say("\n".join(map(_line, problems)))
        say(_advice(session, name, live))
    elif session.staged() and session.problems(live, written=True):
        say(f"No problems once `recall-tui write {shlex.quote(name)}` has put in the repair.")
    else:
        say("No problems.")
    if failure and not any(problem.kind == failure.kind for problem in problems):
        warn(f"line {failure.line}: {failure.message}")


def _advice(session: Session, name: str, live: bool) -> str:
    step, name = next_step(session, live), shlex.quote(name)
    if step is None:
        return "`--fix` has no repair for this."
    first = "Quit the host. Then " if live else ""
    if step.action == "repair":
        command = f"recall-tui doctor {name} --fix --write"
        if step.pins:
            first += f"`recall-tui unpin {name} {shlex.join(step.pins)}` frees the part. Then "
        return f"{step.guessing}{first}`{command}` repairs the file, reversibly."
    if step.action == "settings":
        return "Nothing in the file would change that. Correct the host's model, tools or options."
    tokens = session.tokens()
    half = tokens.current // 2
    if step.action == "prune" and session.prune(half, writer="digest", dry_run=True).proposal.rows:
        # A provider that refuses a context with room to spare has a smaller window than we think.
        size = "--fill" if tokens.current + tokens.overhead > 0.75 * tokens.window else "--budget"
        return f"{first}`recall-tui prune {name} {size} 50% --write` makes room."
    return (
        f"`--fix` has no repair for this. `recall-tui handoff {name}` prints what a new session "
        "needs to go on."
    )


def _fix(session: Session, name: str, write: bool, as_json: bool) -> None:
    live = session.owner() is not None
    problems = session.problems(live)
    if problems and not as_json:
        say("\n".join(map(_line, problems)))
    change = session.repair()
    left = session.problems(live)
    report(session, change, write, as_json, problems=problems, remaining=left)
    if left and not as_json:
        say(f"{len(left)} cannot be repaired here: line {', '.join(str(p.line) for p in left)}.")
        if (step := next_step(session, live)) and step.action != "repair":
            say(_advice(session, name, live))


def _check_all(as_json: bool) -> None:
    checked, faulty = 0, []
    for one in _each_session():
        checked += 1
        if one.problems or one.error:
            faulty.append(one)
            if not as_json:
                say(_paragraph(one))
    if as_json:
        say_json({"checked": checked, "sessions": faulty})
    elif faulty:
        say(f"Problems in {len(faulty)} of {counted(checked, 'session')}.")
        if readable := next((one for one in faulty if one.problems), None):
            say(f"`recall-tui doctor {shlex.quote(readable.id)}` says what to do about the first.")
    else:
        say(f"No problems in {counted(checked, 'session')}.")


def _each_session() -> Iterator[_Checked]:
    """One that cannot be read does not stop the rest."""
    settings = settings_in_force()
    for one in find_sessions():
        names = one.short_id, one.host, one.title, one.address
        try:
            with open_session(one.address, settings=settings, count=False) as session:
                checked = _Checked(*names, session.problems(one.live))
        except RecallError as error:
            checked = _Checked(*names, error=str(error))
        yield checked


def _paragraph(one: _Checked) -> str:
    lines = [one.error] if one.error else list(map(_line, one.problems[:_SHOWN_OF_EACH]))
    if (more := len(one.problems) - _SHOWN_OF_EACH) > 0:
        lines.append(f"and {more} more")
    return "\n  ".join([f"{one.id}  {one.host}  {one.title[:60]}", *lines])


def _line(problem: Problem) -> str:
    return f"line {problem.line}: {problem.kind}: {problem.message}"
