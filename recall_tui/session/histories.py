"""The history of a file or of a command, in a session, its subagents and its parents."""

import difflib
import mmap
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain, starmap, takewhile
from pathlib import Path
from typing import Literal, NamedTuple

from recall_tui.core.actions import Run, Wait
from recall_tui.core.errors import RecallError
from recall_tui.core.messages import Call, Message
from recall_tui.core.wording import counted, one_line
from recall_tui.session.files import inherited_files, subagent_files
from recall_tui.session.loader import open_at
from recall_tui.session.session import Session
from recall_tui.transcript import containers, touches
from recall_tui.transcript.commands import identity
from recall_tui.transcript.events import EventLog, request_of
from recall_tui.transcript.targets import PARENT
from recall_tui.transcript.touches import Touch, edits_between


class _Related(NamedTuple):
    """A subagent's session or, with a prefix for its ids, one that a fork inherits from."""

    path: Path
    prefix: str = ""
    last: int = sys.maxsize  # the last message that counts


@dataclass(frozen=True, slots=True)
class Subject:
    kind: Literal["file", "command"]
    name: str

    def __post_init__(self) -> None:
        if not self.name.strip():
            raise RecallError(f"the name of the {self.kind} is empty")

    @property
    def needle(self) -> bytes:
        name = touches.file_name(self.name) if self.kind == "file" else self.name
        return touches.needle_for(name)

    def not_found(self, where: str = "this session") -> RecallError:
        name = one_line(self.name, 80)
        if self.kind == "file":
            return RecallError(f"no call in {where} read or edited {name}")
        return RecallError(f"no command or test in {where} has {name!r} in it")


@dataclass(frozen=True, slots=True, eq=False)
class Step:
    """A call in a history, and the session that holds it, which may be a subagent's."""

    session: Session
    touch: Touch
    request: Message | None  # for a subagent's call too, the user's
    prefix: str = ""  # of the ids that a fork inherited

    @property
    def id(self) -> str:
        return self.prefix + self.touch.part.id

    @property
    def call_ids(self) -> list[str]:
        """Those of the rows of its call and of its polls."""
        return [self.prefix + (call.output or call.input).id for call in self.touch.calls]


@dataclass(frozen=True, slots=True)
class Turning:
    """A run whose result differs from the last one, and the edits that were made in between."""

    before: Step
    after: Step
    edits: tuple[Step, ...]

    @property
    def words(self) -> str:
        was, now = ("passed", "first failure") if self.is_failure else ("failed", "passes again")
        edits = counted(len(self.edits), "edit") if self.edits else "no recorded edit"
        return f"{now}, {edits} after {self.before.id} {was}"

    @property
    def is_failure(self) -> bool:
        return self.after.touch.result == "failed"


@dataclass(frozen=True, slots=True)
class Trail:
    """A history, oldest first."""

    session: Session
    subject: Subject
    steps: tuple[Step, ...]
    turnings: tuple[Turning, ...] = ()

    def with_edits(self) -> list[Step]:
        """The steps, with each turning's edits before its run."""
        edits = {_key(edit): edit for turning in self.turnings for edit in turning.edits}
        return _in_order(self.session, [*edits.values(), *self.steps])

    def run_before(self, id: str) -> list[str]:
        """The id of the run to compare this one with, if there is one that is no subagent's."""
        own = [step for step in self.steps if step.session is self.session or step.prefix]
        at = next((at for at, step in enumerate(own) if id in step.call_ids), 0)
        if not at:
            return []
        commands, earlier = [s.touch.run and identity(s.touch.run) for s in own], own[:at]
        turned = [t.before for t in self.turnings if t.after is own[at] and t.before in earlier]
        same = [step for was, step in enumerate(earlier) if commands[was] == commands[at]]
        return [(turned or same or earlier)[-1].id]

    def close(self) -> None:
        """Close the subagents' sessions."""
        for session in {step.session for step in self.with_edits()} - {self.session}:
            session.close()


def trail_of(session: Session, subject: Subject, alone: bool = False) -> Trail:
    """Every call about the subject, even in a block or compacted. No steps if there is none.

    `alone` leaves out its subagents, and the sessions from which a fork inherits.
    """
    find = partial(_touches, subject=subject)
    others = [] if alone else _related(session)
    steps = _steps(session, session, find(session))
    likely = (other for other in others if _may_hold(other.path, subject.needle))
    steps = _in_order(session, [*steps, *_elsewhere(session, likely, find)])
    if subject.kind == "file":
        return Trail(session, subject, tuple(steps))
    return Trail(session, subject, tuple(steps), tuple(_turnings(session, subject, steps, others)))


def command_of(call: Call) -> str:
    """The text by which to look for other runs of what this call ran, or polled."""
    polled = (wait.run for wait in call.meaning.of(Wait) if wait.run)
    if not (run := next(chain(call.meaning.of(Run), polled), None)):
        return ""
    return (run.tests[0] if run.tests else identity(run)[1]).partition("\n")[0]


def diff_of(session: Session, first: str, second: str) -> str:
    """A unified diff of two outputs. It is empty if they are the same."""
    old, new = (_output(session, target).splitlines() for target in (first, second))
    return "\n".join(difflib.unified_diff(old, new, first, second, lineterm=""))


def _output(session: Session, target: str) -> str:
    """What a command printed, over all its polls; of any other target, its text."""
    if target.startswith(PARENT):
        prefix, view, _, found = session.draft().tools.inherited(target)
    else:
        prefix, view, found = "", session.view, session.resolve(target)
    if found.is_range or found.block:
        example = prefix + found.last.id
        raise RecallError(f"{target} is more than one output; name one, such as {example}")
    calls = [part.call for part in found.parts(view) if part.call and part.call.output]
    if len(calls) > 1:
        ids = ", ".join(prefix + call.output.id for call in calls if call.output)
        raise RecallError(f"{target} has {len(calls)} outputs; name one of {ids}")
    if not calls:
        return session.show(target)
    run = touches.calls_of_run(calls[0])
    return "".join(one.printed(session.show(prefix + one.output.id)) for one in run if one.output)


def _log(session: Session) -> EventLog:
    return touches.event_log(session.history, session.bodies)


def _touches(session: Session, subject: Subject) -> list[Touch]:
    find = touches.file_history if subject.kind == "file" else touches.command_history
    return find(_log(session), subject.name)


def _steps(parent: Session, session: Session, found: Iterable[Touch]) -> list[Step]:
    if session is parent:
        return [Step(session, touch, touch.event.request) for touch in found]
    history = parent.history
    asked = [(m.time, m) for m in map(history.message, history.turns)]

    def request(time: float) -> Message | None:
        earlier = list(takewhile(lambda pair: pair[0] <= time, asked))
        return request_of(history, earlier[-1][1]) if earlier else None

    return [Step(session, touch, request(touch.event.time)) for touch in found]


def _key(step: Step) -> tuple[Path, str, str]:
    return step.session.path, step.id, step.touch.path


def _in_order(session: Session, steps: Sequence[Step]) -> list[Step]:
    """The session's own calls keep their order, and subagents' calls are placed by their times."""
    own = sorted(
        (s for s in steps if s.session is session), key=lambda s: s.touch.event.message.number
    )
    if len(own) == len(steps):
        return own
    placed, latest = [], 0.0
    for step in own:
        placed.append((latest := max(latest, step.touch.event.time), step))
    placed += ((step.touch.event.time, step) for step in steps if step.session is not session)
    return [step for _, step in sorted(placed, key=lambda pair: pair[0])]


def _turnings(
    session: Session, subject: Subject, runs: Sequence[Step], others: Sequence[_Related]
) -> Iterator[Turning]:
    steps = {id(step.touch): step for step in runs}
    one_test = not any(step.touch.run and subject.name in step.touch.run.command for step in runs)
    turned = list(touches.turnings([step.touch for step in runs], one_test))
    edited = _elsewhere(session, others if turned else (), lambda one: edits_between(_log(one)))
    delegated = list(edited)
    for pair in turned:
        before, after = (steps[id(touch)] for touch in pair)
        # What counts is what each run started with, since a polled one may outlast later edits.
        ends = [(s.touch.calls[0].output or s.touch.part).message for s in (before, after)]
        if before.session is after.session is session:
            own = edits_between(_log(session), ends[0].number + 1, ends[1].number)
        else:
            span = [m.number for m in session.history.messages if _is_between(m, ends)]
            own = edits_between(_log(session), span[0], span[-1]) if span else []
        theirs = [step for step in delegated if _is_between(step.touch.event.message, ends)]
        edits = _in_order(session, [*_steps(session, session, own), *theirs])
        yield Turning(before, after, tuple(edits))


def _is_between(message: Message, ends: Sequence[Message]) -> bool:
    return ends[0].time < message.time <= ends[1].time


def _related(session: Session) -> list[_Related]:
    inherited = starmap(_Related, inherited_files(session))
    return [*inherited, *map(_Related, subagent_files(session))]


def _elsewhere(
    session: Session, others: Iterable[_Related], find: Callable[[Session], list[Touch]]
) -> Iterator[Step]:
    """The steps in related sessions. Those that have one stay open until `Trail.close`."""
    for path, prefix, last in others:
        with suppress(RecallError, OSError):  # one that has only just begun, say
            other = open_at(path, session.settings, count=False)
            found = [touch for touch in find(other) if touch.event.message.number <= last]
            if not found:
                other.close()
            elif prefix:
                yield from (Step(other, one, one.event.request, prefix) for one in found)
            else:
                yield from _steps(session, other, found)


def _may_hold(path: Path, needle: bytes) -> bool:
    """False only for a plain file that lacks these bytes, and has no pointer to anything hidden."""
    with suppress(OSError, ValueError), path.open("rb") as file:
        if not (containers.database_of(path) or containers.container_of(file)):
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
                return content.find(needle) >= 0 or content.find(b"[RCL:") >= 0
    return True
