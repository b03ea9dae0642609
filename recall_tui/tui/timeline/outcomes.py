"""What came of a turn or a block, as far as its calls show it."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

from msgspec.structs import replace

from recall_tui.core.actions import Edit, Run
from recall_tui.core.messages import Call, Message, Part
from recall_tui.core.paths import file_key
from recall_tui.core.view import Block
from recall_tui.core.wording import one_line
from recall_tui.session.rows import Rows, slots
from recall_tui.transcript.commands import identity
from recall_tui.transcript.events import CommandRun, Commit, Event, EventLog, FileEdit
from recall_tui.tui.timeline.turns import Pause, Turn, goes_on

TestVerdict = Literal["", "tests passed", "last test passed", "tests failed", "tests ran"]


@dataclass(slots=True)
class ChangedLines:
    added: int = 0
    removed: int = 0
    complete: bool = True  # False if an edit did not show its size, so these are lower bounds

    def add(self, added: int | None, removed: int | None) -> None:
        self.added += added or 0
        self.removed += removed or 0
        self.complete &= added is not None and removed is not None


@dataclass(slots=True)
class TurnOutcome:
    tools: Counter[str] = field(default_factory=Counter)  # the calls of each
    files: dict[str, ChangedLines] = field(default_factory=dict)
    lines: ChangedLines = field(default_factory=ChangedLines)
    tests: dict[object, Run] = field(default_factory=dict)  # the last run of each, in order
    commits: list[str] = field(default_factory=list)  # Git's line on each, or "" if it gave none
    reply: str = ""  # the agent's closing words
    goes_on: bool = False  # a block or a compaction cuts the turn, so this is only its start
    _spellings: dict[str, str] = field(default_factory=dict)  # the first of each `file_key`

    def add(self, event: Event) -> None:
        match event:
            case FileEdit(is_certain=True):
                self._add_edit(event.edit)
            case FileEdit():
                self.lines.complete = False
            case CommandRun():
                self._add_run(event.run)
            case Commit():
                self.commits.append(one_line(event.line))

    def _add_edit(self, edit: Edit) -> None:
        path = self._spellings.setdefault(file_key(edit.path), edit.path)
        self.files.setdefault(path, ChangedLines()).add(edit.added, edit.removed)
        self.lines.add(edit.added, edit.removed)

    def _add_run(self, run: Run) -> None:
        if not run.is_test:
            passes = (one for one in self.tests.values() if one.outcome == "passed")
            repeats = any(test in run.command for one in passes for test in one.tests)
            if not (repeats and run.outcome == "failed"):
                return
            # An unknown wrapper may have rerun those tests, so their earlier pass is in doubt.
            run = replace(run, outcome="unknown")
        self.tests.pop(identity(run), None)
        self.tests[identity(run)] = run

    @property
    def verdict(self) -> TestVerdict:
        outcomes = [run.outcome for run in self.tests.values()]
        if not outcomes:
            return ""
        if outcomes[-1] == "passed":
            return "tests passed" if set(outcomes) == {"passed"} else "last test passed"
        return "tests failed" if outcomes[-1] == "failed" else "tests ran"


def outcome_of(rows: Rows, turn: Turn | Block) -> TurnOutcome:
    def printed(call: Call) -> str:
        return call.printed(rows.bodies.content(call.output).text) if call.output else ""

    log = EventLog(rows.view.history, printed)
    outcome = TurnOutcome(goes_on=isinstance(turn, Turn) and goes_on(log.history, turn))
    closing: list[Part] = []
    for slot in turn.slots if isinstance(turn, Turn) else slots(rows.view.originals([turn])):
        if isinstance(slot, Message):
            texts = [part for part in slot.parts if part.kind == "text"]
            closing = texts if slot.role == "assistant" and texts else closing
        elif isinstance(slot, Part) and slot.call and slot in (slot.call.output, slot.call.input):
            outcome.tools[slot.call.tool] += 1
            for event in log.of(slot.call):
                outcome.add(event)
            closing = []
    outcome.reply = "\n\n".join(rows.bodies.content(part).text for part in closing).strip()
    return outcome


def uncached_after(rows: Rows, pause: Pause) -> int:
    """The tokens that the provider read afresh after a pause, if its cache had expired."""
    history, first = rows.view.history, pause.turn.first.number
    later = (m for m in history.between(first, pause.turn.last.number) if m.usage)
    earlier = (m for m in map(history.message, range(first - 1, 0, -1)) if m.usage)
    before, after = next(earlier, None), next(later, None)
    if before and after and before.cached and after.cached < min(before.usage, after.usage) / 2:
        return after.usage - after.cached
    return 0
