"""The facts about edited files: one for each file and turn, marked if it was later undone."""

import re
from dataclasses import dataclass, field

from recall_tui.core.actions import Edit, Run
from recall_tui.core.history import Call
from recall_tui.core.paths import file_key
from recall_tui.pruning.summary import excerpts
from recall_tui.pruning.summary.account import Account, Fact
from recall_tui.pruning.summary.excerpts import DigestPiece
from recall_tui.pruning.summary.findings import definitions
from recall_tui.pruning.summary.reading import Reading
from recall_tui.store.masking import masked_line
from recall_tui.transcript.commands import reverts
from recall_tui.transcript.events import FileEdit
from recall_tui.transcript.line_changes import LineChange, change_in, content_in

_VERBS = {"change": "edited", "write": "wrote", "delete": "deleted"}
_UNSURE_VERB = "may have edited"
_SHOWN_LINES = (3, 9)  # of an edit: at first, and if there is room
# A line that is worth showing has two words, and is no import.
_WORTH_SHOWING = re.compile(r"(?!(?:import|from|use|using|package|#include) ).*?\w{3}.*\w{3}")
_DOCUMENTS = (".md", ".rst", ".txt", ".adoc")


@dataclass(slots=True)
class _FileEdits:
    """What one turn did to one file."""

    fact: Fact
    path: str  # as it was last spelt
    verb: str
    first: int  # the number of the first edit's message
    count: int = 0
    lines: dict[str, None] = field(default_factory=dict)  # that it added, and that are still there
    changes: list[LineChange] = field(default_factory=list)  # that no later one has undone
    removed: tuple[str, ...] = ()
    old_lines: set[str] = field(default_factory=set)  # removed lines, which are not new if put back
    committed: bool = False


class EditFacts:
    """Takes a range's edits in order. Their facts get their words in `finish`."""

    def __init__(self, reading: Reading, account: Account) -> None:
        self._reading, self._account = reading, account
        # These three are keyed by `file_key`.
        self._files: dict[str, list[_FileEdits]] = {}
        self._turn: dict[str, _FileEdits] = {}
        self._documents: dict[str, Fact] = {}
        self._uncommitted: list[_FileEdits] = []

    def add(self, event: FileEdit, with_lines: bool) -> None:
        """`with_lines` says that the call's arguments are this edit's alone, and are to be read."""
        call, number, edit = event.call, event.message.number, event.edit
        key = file_key(edit.path)
        change = change_in(self._reading.arguments(call)) if with_lines else LineChange()
        current = self._turn.get(key)
        old_lines = [line for line in change.removed if not (current and line in current.lines)]
        earlier = self._files.setdefault(key, [])
        if (with_lines or edit.kind != "change") and _overtake(earlier, number, edit, change):
            return
        if self._quote_document(call, number, edit, change if with_lines else None):
            change = LineChange()
        verb = _VERBS[edit.kind] if event.is_certain else _UNSURE_VERB
        if not current or current.fact.later or current.committed or current.verb == "deleted":
            fact = self._account.add(number, "edit", "", 7.5)
            current = self._turn[key] = _FileEdits(fact, edit.path, verb, number)
            earlier.append(current)
            self._uncommitted.append(current)
        elif not event.is_certain and current.verb != _UNSURE_VERB:
            # The file is listed already, and only certain edits are counted.
            current.changes.append(change)
            return
        elif event.is_certain and current.verb == _UNSURE_VERB:
            current.verb, current.first, current.count = verb, number, 0
        current.path, current.fact.number, current.count = edit.path, number, current.count + 1
        current.lines.update((line, None) for line in change.added if line not in current.old_lines)
        current.old_lines.update(old_lines)
        current.changes.append(change)
        current.removed = change.removed if current.count == 1 else ()

    def end_turn(self) -> list[Fact]:
        """The facts of the turn that ends."""
        ended, self._turn = self._turn, {}
        return [edits.fact for edits in ended.values()]

    def note_commit(self) -> None:
        while self._uncommitted:
            self._uncommitted.pop().committed = True

    def note_run(self, number: int, run: Run) -> None:
        """Mark the edits that a git command has thrown away."""
        if run.outcome != "passed" or "git " not in run.command:
            return
        for turns in self._files.values():
            if turns and not turns[-1].committed and reverts(run, path := turns[-1].path):
                # Git leaves a new file alone, and a write may have made one.
                if turns[0].verb == "wrote" and path.rpartition("/")[2] not in run.command:
                    continue
                for edits in (edits for edits in turns if not edits.committed):
                    edits.fact.later = f"reverted in m{number}"

    def finish(self) -> None:
        for turns in self._files.values():
            for edits in turns:
                self._describe(turns[-1].path, edits)
            lasting = (one for one in turns if not one.fact.later and one.verb != _UNSURE_VERB)
            if count := sum(edits.count for edits in lasting):
                self._account.edited[turns[-1].path] = count

    def _quote_document(
        self, call: Call, number: int, edit: Edit, change: LineChange | None
    ) -> bool:
        """Quote a document that the agent writes, such as a plan. False if this writes none."""
        if earlier := self._documents.get(key := file_key(edit.path)):
            earlier.later = earlier.later or f"edited since, first in m{number}"
            replaced = [line for line in change.removed if len(line) > 20] if change else []
            for piece in earlier.pieces[1:]:
                if any(line in piece.text for line in replaced):
                    piece.weight = 0
            if edit.kind != "change":
                self._account.facts.remove(self._documents.pop(key))
        if not (change and edit.kind == "write" and edit.path.endswith(_DOCUMENTS)):
            return False
        pieces = excerpts.reply(content_in(self._reading.arguments(call)), 5)
        for piece in pieces:  # an empty box would read as open work long after it was ticked
            piece.weight *= 0.3 if "- [ ]" in piece.text else 1
        if pieces:
            speaker = f"Text of {masked_line(self._reading.relative(edit.path), 200)}"
            self._documents[key] = self._account.quote(number, "call", speaker, pieces)
        return bool(pieces)

    def _describe(self, path: str, edits: _FileEdits) -> None:
        head = edits.fact.pieces[0]
        since = f" from m{edits.first} on" if edits.first != edits.fact.number else ""
        noun = "times" if edits.verb == _UNSURE_VERB else "edits"
        times = f" ({edits.count} {noun}{since})" if edits.count > 1 else ""
        head.text = f"{edits.verb} {masked_line(self._reading.edited_file(path), 300)}{times}"
        if edits.fact.later or not (edits.lines or edits.removed):
            return
        lines = [line for line in edits.lines if _WORTH_SHOWING.match(line[:200])]
        defined = list(dict.fromkeys(definitions("\n".join(lines))))
        few, many = _SHOWN_LINES
        details = (
            ("defines", [", ".join(defined[:many])] if defined else [], 4.2),
            ("new lines include", lines[:few], 3.9 if len(lines) <= many else 2.8),
            ("and", lines[few:many], 2),
            ("removed", edits.removed if len(edits.removed) + len(lines) <= few else (), 2.4),
        )
        for label, shown, weight in details:
            if shown:
                text = f"; {label} " + " ".join(f"`{masked_line(line, 160)}`" for line in shown)
                needs = edits.fact.pieces[-1] if label == "and" else head
                edits.fact.pieces.append(DigestPiece(text, weight, needs))


def _overtake(earlier: list[_FileEdits], number: int, edit: Edit, change: LineChange) -> bool:
    """Take from a file's earlier edits what this one makes untrue. True if it reverts a turn's."""
    reverted = False
    for edits in earlier:
        for line in change.removed if edit.kind == "change" else list(edits.lines):
            edits.lines.pop(line, None)
        if undone := next(filter(change.undoes, edits.changes), None):
            edits.changes.remove(undone)
            if reverted := not edits.changes:
                edits.fact.later = f"reverted in m{number}"
        elif edit.kind != "change" and edits.verb != "deleted" and not edits.fact.later:
            fate = "deleted" if edit.kind == "delete" else "written anew"
            edits.fact.later = f"{fate} in m{number}"
    return reverted
