"""What happened in a session: reads, edits, commands and commits, each with its request.

The digest, the statement and the timeline all read these. A call's events depend on the record
alone, and are worked out when they are asked for.
"""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from operator import attrgetter

from msgspec.structs import replace

from recall_tui.core.actions import Edit, Meaning, Read, Run, Wait
from recall_tui.core.history import History
from recall_tui.core.messages import Call, Message, Part

_COMMIT_LINE = re.compile(r"^\[[^\]\n]+ [0-9a-f]{7,40}\] .*", re.MULTILINE)
_LOG_LINE = re.compile(r"^([0-9a-f]{7,40}) (.+)", re.MULTILINE)
_MOST_CALLS_BACK = 300  # from a poll to the start of its command


@dataclass(frozen=True, slots=True)
class Event:
    call: Call
    message: Message  # the one with the call's result
    request: Message | None  # the user's message that the agent was working on

    @property
    def time(self) -> float:
        """In seconds since the epoch; 0 if the host did not record it."""
        return self.message.time


@dataclass(frozen=True, slots=True)
class FileRead(Event):
    read: Read


@dataclass(frozen=True, slots=True)
class FileEdit(Event):
    """An edit that the host carried out. One that failed or was refused is no event."""

    edit: Edit

    @property
    def is_certain(self) -> bool:
        return is_certain(self.call, self.edit)


@dataclass(frozen=True, slots=True)
class CommandRun(Event):
    """Its `run.outcome` is "unknown" unless the record proves it.

    A command that was left running comes twice: with `run.job` set, and again where it ended.
    """

    run: Run
    shares_output: bool  # with other commands of the same call
    committed: bool  # a `Commit` is its work, in this call or while it was running
    was_polled: bool  # an earlier call started it


@dataclass(frozen=True, slots=True)
class Poll(Event):
    """A look at a command that is still running."""

    run: Run


@dataclass(frozen=True, slots=True)
class Commit(Event):
    run: Run
    line: str  # git's own, with the branch, the hash and the subject; empty if it printed none

    @property
    def subject(self) -> str:
        return self.line.partition("] ")[2]


@dataclass(frozen=True, slots=True)
class EventLog:
    """A reader who must not see what was discarded gives a `printed` and `meaning` that omit it."""

    history: History
    printed: Callable[[Call], str]
    meaning: Callable[[Call], Meaning] = attrgetter("meaning")

    def backwards(self, until: int, most_calls: int | None = None) -> Iterator[Event]:
        """From a message's number back to the start, in compacted messages too."""
        messages = map(self.history.message, range(until, 0, -1))
        for call in islice(_answered(messages, reversed), most_calls):
            yield from reversed(self.of(call))

    def after(self, number: int, most_calls: int) -> Iterator[Event]:
        """From the message after this one on."""
        messages = map(self.history.message, range(number + 1, len(self.history.messages) + 1))
        for call in islice(_answered(messages, iter), most_calls):
            yield from self.of(call)

    def of(self, call: Call) -> list[Event]:
        """Its reads and edits come first, as in `sed -i … && git commit`."""
        meaning = self.meaning(call)
        if not call.output or meaning.refused:
            return []
        where = call, call.output.message, request_of(self.history, call.input.message)
        events: list[Event] = []
        runs: list[Run] = []
        polls: list[Run] = []
        ended: list[Run] = []
        for action in meaning.actions:
            match action:
                case Read() if meaning.done:
                    events.append(FileRead(*where, action))
                case Edit() if meaning.done:
                    events.append(FileEdit(*where, action))
                case Run():
                    runs.append(action)
                case Wait(run=Run() as run, ended=True):
                    ended.append(replace(run, outcome=action.outcome, job=""))
                    runs.append(ended[-1])
                case Wait(run=Run() as run):
                    polls.append(run)
        lines, reported = [], False
        if any(run.is_commit for run in (*polls, *runs)):
            earlier = self._reported_while_running(call)
            lines = [line for line in self._commit_lines(call) if line not in earlier]
            reported = bool(lines or earlier)
        for run in polls:
            events.append(Poll(*where, run))
            if run.is_commit:
                events += (Commit(*where, run, line) for line in lines)
                lines = []
        for run in runs:
            committed = run.is_commit and (reported or run.outcome == "passed")
            events.append(CommandRun(*where, run, len(runs) > 1, committed, run in ended))
            if committed:
                events += (Commit(*where, run, line) for line in (lines if reported else [""]))
                lines = []
        return events

    def _commit_lines(self, call: Call) -> list[str]:
        """The lines that report commits: `git commit`'s or, if it was quiet, those of a log."""
        printed = self.printed(call)
        if lines := _COMMIT_LINE.findall(printed):
            return [line.rstrip() for line in lines]
        runs = [run for run in self.meaning(call).of(Run) if run.outcome != "failed"]
        messages = "".join(run.command.partition("git commit")[2] for run in runs)
        logged = reversed(_LOG_LINE.findall(printed))
        return [
            f"[{hash}] {subject}"
            for hash, subject in logged
            if re.search(rf"""["'\n]{re.escape(subject)}["'\n]""", messages)
        ]

    def _reported_while_running(self, poll: Call) -> set[str]:
        """The commits that a polled command printed at its start, or at an earlier poll."""
        polled = [wait.run for wait in poll.meaning.of(Wait) if wait.run and wait.run.is_commit]
        lines: set[str] = set()
        for call in islice(poll.earlier(), _MOST_CALLS_BACK if polled else 0):
            started = any(run in polled for run in call.meaning.of(Run))
            if started or any(wait.run in polled for wait in call.meaning.of(Wait)):
                lines.update(self._commit_lines(call))
            if started:
                break
        return lines


def _answered(
    messages: Iterable[Message], order: Callable[[Sequence[Part]], Iterator[Part]]
) -> Iterator[Call]:
    """The calls whose results are in these messages, unless they were rewound."""
    for message in (message for message in messages if message.place != "abandoned"):
        yield from (p.call for p in order(message.parts) if p.call and p is p.call.output)


def is_certain(call: Call, edit: Edit) -> bool:
    """False for `sed -i` and `rm -f`, which succeed even if they find nothing to change."""
    is_substitution = not call.path and edit.kind == "change" and edit.removed is None
    return not (is_substitution or edit.forced)


def request_of(history: History, message: Message) -> Message | None:
    """The user's latest message at or before this one, unless it was rewound."""
    for at in reversed(range(bisect_right(history.turns, message.number))):
        if (request := history.message(history.turns[at])).place != "abandoned":
            return request
    return None
