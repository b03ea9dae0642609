"""The calls of one session that touched a file, or ran a command or a test.

Working out what a call did takes far longer than reading its record. So a call is first looked at
as bytes, and parsed only if they hold a piece of the name.
"""

import posixpath
import re
from bisect import bisect
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, product
from typing import Literal

from msgspec import structs

from recall_tui.core.actions import Edit, Other, Outcome, Run, Wait
from recall_tui.core.history import History
from recall_tui.core.inputs import FileChange, Program, ShellCommand
from recall_tui.core.messages import Call, Part
from recall_tui.core.paths import file_key
from recall_tui.core.terminal import printable
from recall_tui.hosts.calls.shell_programs import reported_outcome
from recall_tui.hosts.calls.shell_steps import steps_of
from recall_tui.hosts.calls.toolset import is_absolute, resolve
from recall_tui.transcript import unseen_changes
from recall_tui.transcript.bodies import Bodies
from recall_tui.transcript.call_outcomes import totals_in
from recall_tui.transcript.commands import identity, passed_later
from recall_tui.transcript.events import (
    CommandRun,
    Event,
    EventLog,
    FileEdit,
    FileRead,
    Poll,
    request_of,
)

# "script" names the file and may have changed it. "sweep" may have, without naming it.
Kind = Literal["read", "edit", "write", "delete", "script", "sweep", "run"]

_MOST_CALLS_POLLED = 300
_MOST_SWEEPS = 3  # between two sights of a file; more would only repeat the warning
_WIDER_RUNS = 20  # how far back a run is looked for that included another's tests
_UNESCAPED = re.compile(r"[\w.-]+", re.ASCII)  # JSON holds these characters as they are
# Without a path of its own, a call can edit only by a patch, a redirection, sed or rm.
_EDIT_HINT = re.compile(rb"\*\*\* |>(?![&=]|/dev/)|\\u003[eE]|sed\W+i|rm\b|[pP]ath\W")
_TAKE_PROSE = ("git", "gh", "echo", "printf", "cat", "grep", "rg")
_NOT_BUILT = re.compile(r"^error: could not compile ", re.MULTILINE)
_TEST_FAILED = re.compile(r"\b(?:FAIL(?:ED)?|ERROR|not ok)\b|^\s*[✗✕×●]")
_TEST_PASSED = re.compile(r"\bPASS(?:ED)?\b|\.\.\. ok$|^\s*(?:[✓✔]|ok \d)")
_SKIPPED = re.compile(r"\b(\d{1,9}) (?:skipped|ignored|pending|deselected|xfailed)\b")
_TEST_PATH = re.compile(r"::| [>›] ")


@dataclass(frozen=True, slots=True)
class Touch:
    """One call in a history."""

    kind: Kind
    event: Event
    path: str = ""
    result: Outcome = "unknown"
    calls: tuple[Call, ...] = ()  # of a run: the call that started it, then its polls

    @property
    def part(self) -> Part:
        return self.event.call.output or self.event.call.input

    @property
    def run(self) -> Run | None:
        return self.event.run if isinstance(self.event, CommandRun | Poll) else None


def event_log(history: History, bodies: Bodies) -> EventLog:
    def printed(call: Call) -> str:
        return call.printed(bodies.content(call.output).text) if call.output else ""

    return EventLog(history, printed)


def needle_for(text: str) -> bytes:
    """Bytes that a record has if it holds the text, however it escapes characters."""
    return max(_UNESCAPED.findall(text), key=len, default="").encode()


def calls_between(history: History, first: int = 1, last: int | None = None) -> Iterator[Call]:
    """The calls whose results lie between these message numbers, in order."""
    for message in history.messages[first - 1 : last]:
        for part in message.parts:
            if part.call and part is part.call.output:
                yield part.call


# Files


def file_name(path: str) -> str:
    return posixpath.basename(resolve("", path))


def file_history(log: EventLog, path: str) -> list[Touch]:
    """A relative path is tried from the session's folder first, and then at any depth."""
    name, wanted = file_name(path), file_key(resolve(log.history.about.cwd, path))
    ending = wanted if is_absolute(resolve("", path)) else f"/{resolve('', path)}"
    needle = needle_for(name).lower()

    def fits(other: str) -> bool:
        key, ignores_case = file_key(other), file_key(f"{other}A") != f"{other}A"
        return key == wanted or f"/{key}".endswith(ending.casefold() if ignores_case else ending)

    folder = (
        needle_for(posixpath.basename(posixpath.dirname(resolve("", path)))).lower().strip(b".")
    )
    in_folder = re.compile(rb"/([\w-]+)/" + re.escape(needle))

    def may_name(record: bytes) -> bool:
        """A name such as mod.rs is in many folders, and the others need no parsing."""
        if not (count := record.count(needle)) or not folder:
            return count > 0
        return count > sum(folder not in found for found in in_folder.findall(record))

    found: list[Touch] = []
    sweeps: set[str] = set()
    for call in calls_between(log.history):
        record = call.path.encode(errors="replace") or call.input.message.record.body()
        touches = list(_file_touches(log, call, name)) if may_name(record.lower()) else []
        if touches := [one for one in touches if not one.path or fits(one.path)]:
            found += touches
            sweeps = set()
        elif found and not call.path and len(sweeps) < _MOST_SWEEPS:
            is_candidate = unseen_changes.SWEEPING_HINT.search(record)
            for event in _started(log, call) if is_candidate else ():
                program = unseen_changes.sweeping_program(event.run.command, path)
                if program and program not in sweeps:
                    sweeps.add(program)
                    found.append(Touch("sweep", event))
                    break
    if any(file_key(one.path) == wanted for one in found):
        found = [one for one in found if not one.path or file_key(one.path) == wanted]
    return found


def edits_between(log: EventLog, first: int = 1, last: int | None = None) -> list[Touch]:
    calls = calls_between(log.history, first, last)
    likely = (c for c in calls if c.path or _EDIT_HINT.search(c.input.message.record.body()))
    events = (event for call in likely for event in log.of(call))
    return [_edit(event) for event in events if isinstance(event, FileEdit)]


def _edit(event: FileEdit) -> Touch:
    return Touch("edit" if event.edit.kind == "change" else event.edit.kind, event, event.edit.path)


def _file_touches(log: EventLog, call: Call, name: str) -> Iterator[Touch]:
    """For each file, what the call did to it; an edit says more than a read."""
    events, meaning = log.of(call), call.meaning
    own = {e.read.path: Touch("read", e, e.read.path) for e in events if isinstance(e, FileRead)}
    edits = {e.edit.path: _edit(e) for e in events if isinstance(e, FileEdit)}
    if meaning.refused or not call.output:
        return
    if not any(file_name(path).casefold() == name.casefold() for path in edits):
        event = Event(call, call.output.message, request_of(log.history, call.input.message))
        if meaning.only(Other) and call.path and meaning.done:  # a tool that we do not know
            yield Touch("script", event, resolve(call.cwd, call.path))
        elif _may_write(call, name):
            yield Touch("script", event)
            return
    yield from (own | edits).values()


def _may_write(call: Call, name: str) -> bool:
    meaning = call.meaning
    is_opaque = any(isinstance(action, Run | Other) for action in meaning.actions)
    # A command that failed may have made its edits before it did.
    if not meaning.by_shell or (meaning.done and not is_opaque):
        return False
    return any(
        (isinstance(one, ShellCommand) and unseen_changes.command_may_write(one.text, name))
        or (isinstance(one, Program) and unseen_changes.code_may_write(one.source, name))
        for one in call.inputs()
    )


# Commands


def command_history(log: EventLog, text: str) -> list[Touch]:
    """The runs of commands that have this text or, if none has, of the test of this name."""
    if runs := _runs(log, [text]):
        return [replace(one, result=_result(log, one, text)) for one in runs]
    commands = {
        test
        for call in calls_between(log.history)
        if not call.path and call.output and needle_for(text) in call.output.message.record.body()
        for event in log.of(call)
        if isinstance(event, CommandRun | Poll) and event.run.is_test
        if _test_result(log.printed(call), text) != "unknown"
        for test in event.run.tests
    }
    if not commands:
        return []
    runs = _runs(log, commands)
    runs = [replace(one, result=_test_result(output_of(log, one.calls), text)) for one in runs]
    named = [(one, _skipped(log, one)) for one in runs if one.result != "unknown"]
    changes = list(_adding_or_removing(log, text))
    return [
        replace(one, result="passed") if _passed_unnamed(log, one, named, changes) else one
        for one in runs
    ]


def _passed_unnamed(
    log: EventLog, touch: Touch, named: list[tuple[Touch, int]], changes: list[int]
) -> bool:
    """Most runners name only the failures, so a passing run speaks for each test that it had.

    It had ours if the same command named it at another time, skipping no fewer, and no edit in
    between added or removed it. A run that failed may not have got that far.
    """
    if touch.result != "unknown" or not (touch.run and touch.run.tests):
        return False
    if _result(log, touch, touch.run.tests[0]) != "passed":
        return False
    stretch, tests = bisect(changes, touch.event.message.number), set(touch.run.tests)
    skipped = _skipped(log, touch)
    return any(
        bisect(changes, other.event.message.number) == stretch and skipped_then >= skipped
        for other, skipped_then in named
        if other.run and tests.intersection(other.run.tests)
    )


def _skipped(log: EventLog, touch: Touch) -> int:
    return sum(map(int, _SKIPPED.findall(printable(output_of(log, touch.calls)))))


def _adding_or_removing(log: EventLog, test: str) -> Iterator[int]:
    """The numbers of the edits that may have done so, in order."""
    name = _TEST_PATH.split(test)[-1]  # a file has it without its path or its suite
    for call in calls_between(log.history):
        if call.output and needle_for(name) in call.input.message.record.body():
            changes = [one for one in call.inputs() if isinstance(one, FileChange)]
            lines = (line for one in changes for line in one.text.splitlines() if name in line)
            signs = {line[0] for line in lines} & {"+", "-"}
            is_whole = any(one.is_content and name in one.text for one in changes)
            by_shell = not changes and call.meaning.of(Edit)
            if len(signs) == 1 or is_whole or by_shell:
                yield call.output.message.number


def turnings(runs: Sequence[Touch], one_test: bool = False) -> Iterator[tuple[Touch, Touch]]:
    """Each run whose result differs from that of the last run of the same thing, after that one."""
    latest: dict[object, Touch] = {}
    for now in runs:
        if now.result == "unknown" or not now.run:
            continue
        key = None if one_test else identity(now.run)
        for earlier_key, earlier in islice(reversed(latest.items()), _WIDER_RUNS):
            if earlier_key == key or _includes(earlier, now) or _includes(now, earlier):
                break
        else:
            wrapped = (one for one in reversed(latest.values()) if _fails_wrapped(now, one))
            earlier = latest.get(key) or next(wrapped, now)
        if earlier.result != now.result:
            yield earlier, now
        latest.pop(key, None)
        latest[key] = now


def output_of(log: EventLog, calls: Iterable[Call]) -> str:
    return "".join(map(log.printed, calls))


def calls_of_run(call: Call) -> list[Call]:
    """For a poll, the calls that hold its command's output so far. For another call, itself."""
    polled = [wait.run for wait in call.meaning.of(Wait) if wait.run]
    calls = [call]
    for earlier in islice(call.earlier(), _MOST_CALLS_POLLED if len(polled) == 1 else 0):
        if polled[0] in earlier.meaning.of(Run):
            return [earlier, *reversed(calls)]
        if any(wait.run == polled[0] for wait in earlier.meaning.of(Wait)):
            calls.append(earlier)
    return [call]


def _started(log: EventLog, call: Call) -> list[CommandRun]:
    own = call.meaning.of(Run)
    return [e for e in log.of(call) if isinstance(e, CommandRun) and e.run in own] if own else []


def _runs(log: EventLog, texts: Collection[str]) -> list[Touch]:
    """A touch for each run of these commands. One that was polled stands where it was last seen."""
    needles = set(map(needle_for, texts))
    found: list[Touch] = []
    running: dict[str, tuple[int, int]] = {}  # by job: its place in `found`, and its last call's
    for count, call in enumerate(calls_between(log.history)):
        if call.path:
            continue
        record = call.input.message.record.body()
        running = {j: at for j, at in running.items() if count - at[1] <= _MOST_CALLS_POLLED}
        if any(needle_for(job.rpartition(" ")[2]) in record for job in running):
            for wait in call.meaning.of(Wait):
                if wait.job in running and (event := _polled(log, call, wait)):
                    at, _ = running.pop(wait.job)
                    found[at] = Touch("run", event, calls=(*found[at].calls, call))
                    if not wait.ended:
                        running[wait.next_job or wait.job] = at, count
        for started in _started(log, call) if any(one in record for one in needles) else ():
            if any(_has(started.run, text) for text in texts):
                if started.run.job:
                    running[started.run.job] = len(found), count
                found.append(Touch("run", started, calls=(call,)))
    return sorted(found, key=lambda one: one.event.message.number)


def _polled(log: EventLog, call: Call, wait: Wait) -> Event | None:
    events = (e for e in log.of(call) if isinstance(e, CommandRun | Poll))
    return next((e for e in events if wait.run and e.run.command == wait.run.command), None)


def _has(run: Run, text: str) -> bool:
    """A commit's message or a here-document may mention a command without running it."""
    whole = re.compile(rf"(?<![^\W_]){re.escape(text)}" if text[0].isalnum() else re.escape(text))
    if any(map(whole.search, run.tests)):
        return True
    if not whole.search(run.command):
        return False
    commands = [command for step in steps_of(run.command) or () for command in step.commands]
    if not any(text in f"{one.text}\n{one.heredoc}" for one in commands):  # it spans several
        return True
    return any(
        whole.match(one.text) if one.words[0] in _TAKE_PROSE else whole.search(one.text)
        for one in commands
    )


def _result(log: EventLog, touch: Touch, text: str) -> Outcome:
    """The outcome of the command that has the text, which may be one step of a longer script."""
    event = touch.event
    if not isinstance(event, CommandRun) or event.run.job:
        return "unknown"
    run = event.run
    if run.outcome == "passed":
        return "passed"
    if run.outcome == "failed" and _is_alone(run, text):
        return "failed"
    if len(run.tests) != 1 or event.shares_output or not (text in run.tests[0] or run.only_tests):
        return "unknown"
    # A pipe or another step hides the status, so only the test runner's own totals can tell.
    output = output_of(log, touch.calls)
    totals = totals_in(output, is_whole=False)
    if totals["failed"] or totals["errors"] or reported_outcome(output) == "failed":
        return "failed"
    if run.only_tests and _NOT_BUILT.search(output):
        return "failed"
    return "passed" if totals["passed"] and (run.only_tests or not run.masked) else "unknown"


def _is_alone(run: Run, text: str) -> bool:
    """Whether the script's status can only be that of the commands that have the text."""
    steps = [
        " | ".join(command.text for command in step.commands)
        for step in steps_of(run.command) or ()
        if step.commands[0].words[0] not in ("cd", "export", "source", ".", "set", "echo")
    ]
    return len(steps) < 2 or all(text in step or step in text for step in steps)


def _test_result(output: str, name: str) -> Outcome:
    """What the lines that name a test say of it."""
    lines = [line for line in printable(output).split("\n") if name in line]
    if any(map(_TEST_FAILED.search, lines)):
        return "failed"
    return "passed" if any(map(_TEST_PASSED.search, lines)) else "unknown"


def _includes(wider: Touch, other: Touch) -> bool:
    """Whether the wider run passed, and so proves the same of the other's tests."""
    if wider.result != "passed" or not (wider.run and other.run):
        return False
    return bool(passed_later(other.run, structs.replace(wider.run, outcome="passed")))


def _fails_wrapped(now: Touch, earlier: Touch) -> bool:
    """Whether tests that had passed fail under a launcher, such as `taskset` or `env TZ=UTC`."""
    if (earlier.result, now.result) != ("passed", "failed") or not (now.run and earlier.run):
        return False
    pairs = product(now.run.tests, earlier.run.tests)
    return now.run.folder == earlier.run.folder and any(a.endswith(f" {b}") for a, b in pairs)
