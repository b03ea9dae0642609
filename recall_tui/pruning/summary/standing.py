"""Where things stand as of one message, as data. `statement` words it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from recall_tui.core.actions import Edit, Run, Wait
from recall_tui.core.history import Call, Message
from recall_tui.core.paths import file_key
from recall_tui.core.titles import request_title
from recall_tui.pruning.summary import runs
from recall_tui.pruning.summary.changes import cancel_out, change_in, is_certain
from recall_tui.pruning.summary.reading import Reading
from recall_tui.pruning.summary.whole import Whole, kept_whole

_CALLS_BACK = 150  # an older outcome says little about now
_EDITS_BACK = 1000
_MOST_CHECKS = 5
_MOST_REQUESTS = 3
_RESTORING_WORDS = ("checkout", "restore", "reset")
_FULL_REQUEST = 60  # bytes; a shorter request needs those before it

_FileEdits = list[tuple[Call, Edit]]  # of one file, latest first


@dataclass(frozen=True, slots=True)
class Words:
    id: str
    text: str


@dataclass(frozen=True, slots=True)
class Check:
    """The last run of a test, or of a command that failed or printed errors."""

    id: str
    run: Run
    gist: str
    edited_since: bool
    later: str = ""  # what another command has since shown of a failure


@dataclass(frozen=True, slots=True)
class Commit:
    id: str
    text: str  # as git reported it, or else the command with its outcome
    reported: bool


@dataclass(frozen=True)
class Standing:
    """Each fact is read when it is first asked for. Nothing that was discarded is among them."""

    reading: Reading
    as_of: int  # a message's number

    @cached_property
    def first_request(self) -> Words | None:
        return next(self._requests(self.reading.view.history.turns), None)

    @cached_property
    def last_requests(self) -> list[Words]:
        """The latest and, if that is as short as "yes", those before it. Oldest first."""
        found: list[Words] = []
        for words in islice(self._requests(self.reading.view.history.turns[::-1]), _MOST_REQUESTS):
            found.insert(0, words)
            if len(words.text.encode()) >= _FULL_REQUEST:
                break
        return [words for words in found if words != self.first_request]

    @cached_property
    def whole(self) -> list[Whole]:
        return kept_whole(self.reading, self.as_of)

    @cached_property
    def checks(self) -> list[Check]:
        """Oldest first."""
        found: list[Check] = []
        seen: set[tuple[str, str]] = set()
        passed: list[tuple[str, Run]] = []  # latest first
        commands, edited, cwd = 0, False, self.reading.view.history.about.cwd
        for message, call in islice(self._calls_backwards(), _CALLS_BACK):
            meaning = self.reading.meaning(call)
            ran = runs.runs_in(meaning)
            for run in reversed(ran):
                # Run again with its path put right, it is the same check.
                words = " && ".join(run.tests) if run.only_tests else run.command
                loose = run.folder, words.replace(f"{cwd}/", "").replace("../", "")
                if runs.only_looks(run) or not seen.isdisjoint(keys := (loose, runs.identity(run))):
                    continue
                seen.update(keys)
                commands += 1
                printed = self.reading.printed(call) if len(ran) == 1 else ""
                troubled = run.outcome == "failed" or runs.errors_of(run, printed)
                # An old failure of a command that is no test was most often worked around.
                counts = (run.is_test and not run.job) or (troubled and commands <= _MOST_CHECKS)
                good = ((runs.made_good(run, other), id) for id, other in passed if counts)
                later = next((f"{what} in {id}" for what, id in good if what), "")
                if counts and not (later and (run.outcome == "passed" or run.only_tests)):
                    found.append(Check(message.id, run, runs.gist(run, printed), edited, later))
                passed += [(message.id, run)] * (run.outcome == "passed")
            edited = edited or (meaning.done and bool(meaning.of(Edit)))
        return found[:_MOST_CHECKS][::-1]

    @property
    def commit(self) -> Commit | None:
        """The agent's last commit, or its last try at one that is not known to have failed."""
        return self._since_commit[0]

    @property
    def uncommitted(self) -> list[str]:
        """The files edited since that commit or a clean status, and not restored. Latest first."""
        return list(self._uncommitted)

    @property
    def deleted(self) -> set[str]:
        """Those of them whose last edit removed them."""
        return {path for path, edits in self._uncommitted.items() if edits[0][1].kind == "delete"}

    @property
    def uncertain(self) -> set[str]:
        """Those of them that no call is sure to have changed."""
        files = self._uncommitted.items()
        return {path for path, edits in files if not any(is_certain(*edit) for edit in edits)}

    @property
    def messages(self) -> list[Message]:
        history = self.reading.view.history
        return [m for m in history.between(1, self.as_of) if m.place != "abandoned"]

    @cached_property
    def _uncommitted(self) -> dict[str, _FileEdits]:
        lasting = (edits for edits in self._since_commit[1].values() if not self._undone(edits))
        return {self.reading.edited_file(edits[0][1].path): edits for edits in lasting}

    def _undone(self, edits: _FileEdits) -> bool:
        """Whether later edits have put back all that earlier ones changed."""
        plain = all(edit.kind == "change" and len(call.meaning.paths) == 1 for call, edit in edits)
        balanced = sum((edit.added or 0) - (edit.removed or 0) for _, edit in edits) == 0
        changes = (change_in(self.reading.arguments(call)) for call, _ in edits)
        return plain and balanced and cancel_out(changes)

    @cached_property
    def _since_commit(self) -> tuple[Commit | None, dict[str, _FileEdits]]:
        paths: dict[str, _FileEdits] = {}
        unreported: Commit | None = None  # seen to end; an earlier poll may hold git's own line
        restoring: list[Run] = []  # later commands that may have thrown edits away
        clean = False
        for message, call in islice(self._calls_backwards(), _EDITS_BACK):
            meaning = self.reading.meaning(call)
            polled = [wait.run for wait in meaning.of(Wait) if wait.run and not wait.ended]
            for run in (run for run in (*runs.runs_in(meaning), *polled) if "git " in run.command):
                printed = self.reading.printed(call)
                if run.is_commit and (lines := runs.commit_lines(printed)):
                    return Commit(message.id, lines[-1], True), paths
                if run.is_commit and run.outcome != "failed" and run not in polled:
                    told = runs.described(self.reading, run, width=240)
                    unreported = unreported or Commit(message.id, told, False)
                    if run in meaning.actions:
                        return unreported, paths
                clean = clean or ("git status" in run.command and "working tree clean" in printed)
                restoring += [run] * any(word in run.command for word in _RESTORING_WORDS)
            for edit in (
                meaning.of(Edit)[::-1] if meaning.done and not (clean or unreported) else ()
            ):
                if edit.kind == "write" or not any(
                    runs.reverts(run, edit.path) for run in restoring
                ):
                    paths.setdefault(file_key(edit.path), []).append((call, edit))
        return unreported, paths

    def _requests(self, turns: list[int]) -> Iterator[Words]:
        for message in map(self.reading.view.history.message, turns):
            if message.number <= self.as_of and message.place != "abandoned":
                said = "\n".join(filter(None, map(self.reading.said, message.parts)))
                if request_title(said[:400]):
                    yield Words(message.id, said)

    def _calls_backwards(self) -> Iterator[tuple[Message, Call]]:
        for message in map(self.reading.view.history.message, range(self.as_of, 0, -1)):
            for part in reversed(message.parts) if message.place != "abandoned" else ():
                if part.call and part is part.call.output:
                    yield message, part.call
