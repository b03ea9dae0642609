"""What became of each edit and commit. Digests and the statement both read it from here."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import takewhile
from posixpath import basename

from recall_tui.core.actions import Run
from recall_tui.core.paths import file_key
from recall_tui.pruning.summary.reading import Reading
from recall_tui.transcript.commands import reverts
from recall_tui.transcript.events import CommandRun, Commit, Event, FileEdit, Poll
from recall_tui.transcript.line_changes import LineChange, change_in

_UNDOES_BACK = 30  # edits of one file
_MOVE = re.compile(r"\bmv ([^;&|\n]+)")
_RESTORES = re.compile(r"\bgit (?:checkout|restore|reset)")
_REVERT = re.compile(r"\bgit revert ([^;&|\n]+)")
_REWRITES_HISTORY = re.compile(
    r"\bgit (?:rebase(?! --abort)|pull (?:--rebase|-r)|filter-(?:branch|repo)"
    r"|reset(?= (?:--\w+ |-q )*(?:HEAD[~^]|[0-9a-f]{7,40}\b|origin/)| --(?:hard|soft) (?!HEAD)\w))"
)
_MOVES_BRANCH = re.compile(r"\bgit (?:branch -f|checkout -B|update-ref) (?:refs/heads/)?(\S+)")
_LEAVES_BRANCH = re.compile(
    r"\b(?:git (?:switch|branch -[mM]|checkout(?![^;&|\n]*(?: -- |\.\w{1,4}(?:\s|$)| \.(?:\s|$))))"
    r"|gh pr checkout) [^;&|\n>]*[^;&|\s>](?<! 2)"
)


@dataclass(slots=True, eq=False)
class Entry:
    number: int  # of its message
    later: str = field(default="", kw_only=True)  # what overtook it, such as "reverted in m9"
    overtaken_in: int = field(default=0, kw_only=True)

    @property
    def is_reverted(self) -> bool:
        return self.later.startswith("reverted")

    def overtake(self, number: int, how: str) -> None:
        if not self.later:
            self.later, self.overtaken_in = how, number


@dataclass(slots=True, eq=False)
class EditEntry(Entry):
    event: FileEdit
    is_certain: bool
    is_readable: bool  # its call's arguments are this edit's alone, and may be read
    committed_in: int = 0  # the next commit, or whatever else left nothing of it to commit
    undid: "EditEntry | None" = None
    change: LineChange | None = None  # once it has been read

    @property
    def is_undo(self) -> bool:
        """Whether it only takes back an edit that no commit holds, so that nothing is changed."""
        return bool(self.undid and not self.undid.committed_in)

    @property
    def is_uncommitted(self) -> bool:
        return not (self.committed_in or self.is_reverted or self.is_undo)

    def revert(self, number: int) -> None:
        """If it had undone an edit, that one stands again."""
        entry: EditEntry | None = self
        stands = False
        while entry:
            entry.later, entry.overtaken_in = "" if stands else f"reverted in m{number}", number
            entry, stands = entry.undid, not stands


@dataclass(slots=True, eq=False)
class CommitEntry(Entry):
    event: Commit | CommandRun  # the latter is a try that is not known to have failed


class Ledger:
    """Takes events in order."""

    def __init__(self, reading: Reading, events: Iterable[Event] = ()) -> None:
        self._reading = reading
        self.edits: list[EditEntry] = []
        self.files: dict[str, list[EditEntry]] = {}  # by `file_key`
        self.commits: list[CommitEntry] = []
        self.branch_change: tuple[Commit | CommandRun, str] | None = None  # since the last commit
        self._settled = 0  # edits
        for event in events:
            self.add(event)

    def add(self, event: Event, closely: bool = True) -> EditEntry | CommitEntry | None:
        """Its entry, if it is an edit or a commit. Unless `closely`, no edit's lines are read."""
        if isinstance(event, FileEdit):
            return self._add_edit(event, closely)
        if isinstance(event, Commit):
            return self._add_commit(event)
        is_status = isinstance(event, CommandRun | Poll) and "git status" in event.run.command
        if isinstance(event, CommandRun):
            if not event.was_polled:  # else this was done where it started
                self._follow_history(event, event.run.command)
            self._follow_files(event.message.number, run := event.run)
            if run.is_commit and not event.committed and run.outcome != "failed":
                self._add_commit(event)
        if is_status and "working tree clean" in self._reading.printed(event.call):
            self._settle(event.message.number)
        return None

    def change(self, entry: EditEntry) -> LineChange:
        if entry.change is None and entry.is_readable:
            entry.change = change_in(self._reading.arguments(entry.event.call))
        return entry.change or LineChange()

    def _add_edit(self, event: FileEdit, closely: bool) -> EditEntry:
        edit, number = event.edit, event.message.number
        earlier = self.files.setdefault(file_key(edit.path), [])
        was_there = bool(earlier) and earlier[-1].event.edit.kind != "delete"
        is_certain = event.is_certain or (edit.forced and was_there)
        entry = EditEntry(number, event, is_certain, closely and len(event.call.meaning.paths) == 1)
        if edit.kind == "write" or (edit.kind == "delete" and was_there):
            fate = "deleted" if edit.kind == "delete" else "written anew"
            for one in takewhile(lambda one: "anew" not in one.later, reversed(earlier)):
                one.overtake(number, f"{fate} in m{number}")
        elif entry.is_readable:
            undone = (one for one in reversed(earlier[-_UNDOES_BACK:]) if self._undoes(entry, one))
            if undid := next(undone, None):
                entry.undid = undid
                undid.revert(number)
        earlier.append(entry)
        self.edits.append(entry)
        return entry

    def _undoes(self, entry: EditEntry, other: EditEntry) -> bool:
        # The counts of lines rule most pairs out, and spare reading their arguments.
        edits = entry.event.edit, other.event.edit
        if other.later or sum((edit.added or 0) - (edit.removed or 0) for edit in edits):
            return False
        return self.change(entry).undoes(self.change(other))

    def _add_commit(self, event: Commit | CommandRun) -> CommitEntry:
        self._settle(event.message.number)
        self.commits.append(CommitEntry(event.message.number, event))
        self.branch_change = None
        self._follow_history(event, event.run.command.rpartition("git commit")[2])
        return self.commits[-1]

    def _settle(self, number: int) -> None:
        for entry in self.edits[self._settled :]:
            entry.committed_in = entry.committed_in or number
        self._settled = len(self.edits)

    def _follow_history(self, event: Commit | CommandRun, steps: str) -> None:
        """Mark the commits that these steps of the command replace."""
        number = event.message.number
        if "git commit" in steps and "--amend" in steps and event.run.outcome != "failed":
            for entry in self.commits[-1:]:
                entry.overtake(number, f"`--amend` was run in m{number}")
        if changes := _LEAVES_BRANCH.findall(steps):
            self.branch_change = event, changes[-1]
        rewrite, move = _REWRITES_HISTORY.search(steps), _MOVES_BRANCH.search(steps)
        for entry in self.commits if rewrite or move else ():
            if rewrite and self._may_be_on_branch(entry, steps):
                entry.overtake(number, f"`{rewrite[0]}` in m{number} may have replaced it")
            elif move and _branch(entry) == move[1]:
                entry.overtake(number, f"its branch was moved in m{number}")

    def _may_be_on_branch(self, entry: CommitEntry, command: str) -> bool:
        """False only if the command worked on a branch other than the commit's."""
        here = self.branch_change[1].split()[2:] if self.branch_change else []
        here = here or [_branch(self.commits[-1])]
        return _branch(entry) in ("", *here, *command.split()) or not {"", "-"}.isdisjoint(here)

    def _follow_files(self, number: int, run: Run) -> None:
        """Mark the edits that a git command has thrown away, and files that may have moved."""
        steps = _MOVE.findall(run.command) if run.outcome != "failed" else ()
        moved = {basename(word) for step in steps for word in step.split()}
        for entry in self.edits if moved else ():
            if basename(entry.event.edit.path) in moved and entry.number < number:
                entry.overtake(number, f"see the `mv` in m{number}")
        if run.outcome != "passed":
            return
        for word in " ".join(_REVERT.findall(run.command)).split():
            self._revert_commit(number, word)
        for entries in self.files.values() if _RESTORES.search(run.command) else ():
            first = entries[0].event.edit
            # Git leaves a new file alone, and a write may have made one.
            is_new = first.kind == "write" and not entries[0].committed_in
            if reverts(run, first.path) and not (
                is_new and basename(first.path) not in run.command
            ):
                for entry in (one for one in entries if one.is_uncommitted):
                    self._throw_away(number, entry)

    def _throw_away(self, number: int, entry: EditEntry) -> None:
        turns_since = self._reading.view.history.turns_since
        if turns_since(entry.number) - turns_since(number) <= 1:
            entry.revert(number)
        else:  # many users commit by themselves, between turns
            entry.overtake(number, f"unless the user had committed it, reverted in m{number}")
            entry.committed_in = number

    def _revert_commit(self, number: int, name: str) -> None:
        for commit in self.commits:
            hash = _heading(commit)[-1]
            is_named = len(name) > 6 and len(hash) > 6 and name[:7] == hash[:7]
            if is_named or (name == "HEAD" and commit is self.commits[-1] and not commit.later):
                commit.later, commit.overtaken_in = f"reverted in m{number}", number
                for entry in self.edits:
                    if entry.committed_in == commit.number:
                        entry.overtake(number, f"its commit was reverted in m{number}")


def _heading(entry: CommitEntry) -> list[str]:
    """The words in the brackets of Git's line on a commit: its branch, if given, and its hash."""
    line = entry.event.line if isinstance(entry.event, Commit) else ""
    return line[1:].partition("] ")[0].split(" ")


def _branch(entry: CommitEntry) -> str:
    branch, *rest = _heading(entry)
    return branch if rest else ""
