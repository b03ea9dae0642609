"""The facts about edited files: one line for each turn, and one for each file that was undone."""

import re
from dataclasses import dataclass, field
from itertools import groupby

from recall_tui.core.actions import Edit, Run
from recall_tui.core.paths import file_key
from recall_tui.core.wording import first_few
from recall_tui.hosts.calls.toolset import is_absolute
from recall_tui.pruning.summary.account import Account, TurnAccount
from recall_tui.pruning.summary.findings import DEFINED_NAME
from recall_tui.pruning.summary.reading import Reading
from recall_tui.store.masking import masked_line
from recall_tui.transcript.commands import reverts
from recall_tui.transcript.events import FileEdit
from recall_tui.transcript.line_changes import LineChange, change_in

_VERBS = {"change": "edited", "write": "wrote", "delete": "deleted"}
_UNSURE_VERBS = {"change": "may have edited", "delete": "may have deleted"}
_LISTED = 12  # files in a line
_SMALL_EDIT = 3  # lines put in, and lines taken out
_DOCUMENTS = (".md", ".mdx", ".rst", ".txt", ".adoc")
_WORDY = re.compile(r"\w{3}")
_METHOD = r"(?:(?:private|protected|public|static|async) ){0,3}(\w{1,60})\([^()]*\): [^=;]*\{$"
_DEFINITION = re.compile(f"{DEFINED_NAME}|{_METHOD}")
_MOVE = re.compile(r"\bmv ([^;&|\n]+)")


@dataclass(slots=True, eq=False)
class _FileEdits:
    """What one turn did to one file."""

    turn: TurnAccount
    path: str
    verb: str
    first: int  # the numbers of its first and last messages
    last: int
    changes: list[LineChange] = field(default_factory=list)  # that no later one has undone
    lines: dict[str, int] = field(default_factory=dict)  # added and still there, with the message
    small: dict[int, LineChange] = field(default_factory=dict)  # its small edits, by message
    committed: int = 0  # the number of the message with its commit
    later: str = ""

    @property
    def is_certain(self) -> bool:
        return self.verb in _VERBS.values()


class EditFacts:
    """Takes a range's edits in order, and adds their facts in `finish`."""

    def __init__(self, reading: Reading, account: Account) -> None:
        self._reading, self._account = reading, account
        self._all: list[_FileEdits] = []
        self._files: dict[str, list[_FileEdits]] = {}  # by `file_key`

    def add(self, event: FileEdit, with_lines: bool) -> None:
        """`with_lines` says that the call's arguments are this edit's alone, and are to be read."""
        number, edit, turn = event.message.number, event.edit, self._account.turns[-1]
        change = change_in(self._reading.arguments(event.call)) if with_lines else LineChange()
        earlier = self._files.setdefault(file_key(edit.path), [])
        if (with_lines or edit.kind != "change") and _overtake(earlier, number, edit, change):
            return
        was_there = bool(earlier) and "deleted" not in earlier[-1].verb
        is_certain = event.is_certain or (edit.forced and was_there)
        verb = (_VERBS if is_certain else _UNSURE_VERBS)[edit.kind]
        current = earlier[-1] if earlier and earlier[-1].turn is turn else None
        if not current or current.later or current.committed or "deleted" in current.verb:
            earlier.append(current := _FileEdits(turn, edit.path, verb, number, number))
            self._all.append(current)
        elif is_certain and not current.is_certain:
            current.verb, current.first = verb, number
        if is_certain or not current.is_certain:
            current.last = number
        current.changes.append(change)
        if is_certain:
            called = event.call.input.message.number  # where `show` finds the code
            current.lines |= dict.fromkeys(change.added, called)
            if edit.kind == "change" and max(len(change.added), len(change.removed)) <= _SMALL_EDIT:
                current.small[called] = change

    def note_commit(self, number: int) -> None:
        for edits in reversed(self._all):
            if edits.committed:
                break
            edits.committed = number

    def note_run(self, number: int, run: Run) -> None:
        """Mark the edits that a git command has thrown away, and files that may have moved."""
        moved = {
            word.rpartition("/")[2] for step in _MOVE.findall(run.command) for word in step.split()
        }
        for edits in self._all if moved and run.outcome != "failed" else ():
            if edits.path.rpartition("/")[2] in moved and edits.last < number:
                edits.later = edits.later or f"see the `mv` in m{number}"
        if run.outcome != "passed" or "git " not in run.command:
            return
        for turns in self._files.values():
            if turns and not turns[-1].committed and reverts(run, path := turns[-1].path):
                # Git leaves a new file alone, and a write may have made one.
                if turns[0].verb == "wrote" and path.rpartition("/")[2] not in run.command:
                    continue
                for edits in (edits for edits in turns if not edits.committed):
                    edits.later = f"reverted in m{number}"

    def has_edited(self, turn: TurnAccount) -> bool:
        return any(edits.turn is turn for edits in self._all[-1:])

    def finish(self) -> None:
        for turn, group in groupby(self._all, lambda edits: edits.turn):
            files = list(group)
            lasting = (one for one in files if one.is_certain and not one.later)
            turn.files = [self._reading.relative(one.path) for one in lasting]
            spoken = turn.speech[-1].number if turn.speech else 0
            for one in files:
                # What the turn itself took back, its closing words allow for.
                if one.later.startswith("reverted") and int(one.later.rpartition("m")[2]) > spoken:
                    which = "some of its" if turn.files else "its"
                    turn.undone = f"{which} edits were {one.later}"
            lines: dict[tuple[str, str, int], list[_FileEdits]] = {}
            for one in files:
                lines.setdefault((one.verb, one.later, one.committed), []).append(one)
            for (verb, later, _), same in lines.items():
                self._add_fact(verb, later, same)
            for one in files if not turn.doubt else ():
                if not (one.later or one.path.endswith(_DOCUMENTS)):
                    self._add_details(one)

    def _add_fact(self, verb: str, later: str, files: list[_FileEdits]) -> None:
        first, last = min(one.first for one in files), max(one.last for one in files)
        paths = (masked_line(self._reading.edited_file(one.path), 300) for one in files)
        since = f" (from m{first} on)" if first != last else ""
        text = f"{verb} {first_few(list(dict.fromkeys(paths)), _LISTED)}{since}"
        is_scratch = all(is_absolute(self._reading.relative(one.path)) for one in files)
        is_overtaken = later and not later.startswith("reverted")
        is_minor = is_scratch or is_overtaken or not files[0].is_certain
        fact = self._account.add(last, "edit", text, 4 if is_minor else 6.6)
        fact.later = later or files[0].turn.doubt

    def _add_details(self, edits: _FileEdits) -> None:
        """What no reply tells exactly: the names defined, and small replacements that stand."""
        name = masked_line(edits.path.rpartition("/")[2], 80)
        found = ((_DEFINITION.match(line[:200]), number) for line, number in edits.lines.items())
        if defined := {match[1] or match[2]: number for match, number in found if match}:
            names = masked_line(first_few(list(defined), _LISTED), 400)
            self._account.add(max(defined.values()), "call", f"{name} defines {names}", 4.6)
        for number, change in edits.small.items():
            new, old = (
                masked_line(" ⏎ ".join(filter(_WORDY.search, lines)), 200)
                for lines in (change.added, change.removed)
            )
            if old and new and all(line in edits.lines for line in change.added):
                self._account.add(number, "call", f"in {name}, replaced `{old}` with `{new}`", 4)


def _overtake(earlier: list[_FileEdits], number: int, edit: Edit, change: LineChange) -> bool:
    """Mark a file's earlier edits that this one makes untrue. True if it reverts a turn's."""
    reverted = False
    for edits in earlier:
        for line in change.removed:
            edits.lines.pop(line, None)
        if undone := next(filter(change.undoes, edits.changes), None):
            edits.changes.remove(undone)
            if reverted := not edits.changes:
                edits.later = f"reverted in m{number}"
        elif edit.kind != "change" and "deleted" not in edits.verb and not edits.later:
            fate = "deleted" if edit.kind == "delete" else "written anew"
            edits.later = f"{fate} in m{number}"
    return reverted
