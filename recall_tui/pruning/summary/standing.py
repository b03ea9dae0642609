"""Where things stand as of one message, as data. `statement` words it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from recall_tui.core.actions import Run
from recall_tui.core.messages import Message
from recall_tui.core.paths import file_key
from recall_tui.core.titles import request_title
from recall_tui.pruning.summary.reading import Reading
from recall_tui.pruning.summary.run_facts import (
    REWRITES_HISTORY,
    described,
    gist,
    has_trouble,
    own_output,
    swaps_files,
)
from recall_tui.pruning.summary.verbatim import VerbatimText, idle_skills, verbatim_texts
from recall_tui.store.masking import masked_line
from recall_tui.transcript.commands import identity, is_read_only, reverts
from recall_tui.transcript.events import CommandRun, Commit, FileEdit, Poll
from recall_tui.transcript.line_changes import cancel_out, change_in

_CALLS_BACK = 150  # an older outcome says little about now
_EDITS_BACK = 1000
_MOST_CHECKS = 4
_MOST_REQUESTS = 3
_RESTORING_WORDS = ("checkout", "restore", "reset")
_LEAVES_BRANCH = re.compile(
    r"\b(?:git (?:switch|branch -[mM]|checkout(?![^;&|\n]*(?: -- |\.\w{1,4}(?:\s|$)| \.(?:\s|$))))"
    r"|gh pr checkout) [^;&|\n>]*[^;&|\s>](?<! 2)"
)
_PULL_REQUEST = re.compile(r"(?m)^\s*(https?://\S+/(?:pull|merge_requests)/(\d+))\s*$")
_CLOSES = re.compile(r"\b[pm]r (?:merge|close)\b[^;&|\n>]*(?<! 2)")
_FULL_REQUEST = 60  # bytes; a shorter request needs those before it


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


@dataclass(frozen=True, slots=True)
class LastCommit:
    id: str
    text: str  # as git reported it, or else the command with its outcome
    reported: bool


@dataclass(frozen=True)
class Standing:
    """Each fact is read when it is first asked for. Nothing that was discarded is among them."""

    reading: Reading
    as_of: int  # a message's number
    # Of a fork, the sessions that it inherits from, the oldest first, each after its ids' prefix.
    inherited: tuple[tuple[str, "Standing"], ...] = ()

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
    def verbatim(self) -> list[VerbatimText]:
        return verbatim_texts(self.reading, self.as_of)

    @cached_property
    def idle_skills(self) -> list[VerbatimText]:
        return idle_skills(self.reading, self.as_of)

    @cached_property
    def checks(self) -> list[Check]:
        """Oldest first. A failure is left out if anything after it may have mended it."""
        found: list[Check] = []
        seen: set[tuple[str, str]] = set()
        later: list[Run] = []
        edited = touched = False
        cwd = self.reading.view.history.about.cwd
        for event in self.reading.events.backwards(self.as_of, _CALLS_BACK):
            if isinstance(event, FileEdit):
                touched, edited = True, edited or not event.edit.forced
            if not isinstance(event, CommandRun) or is_read_only(run := event.run):
                continue
            # Run again with its path put right, it is the same check.
            words = " && ".join(run.tests) if run.only_tests else run.command
            keys = (run.folder, words.replace(f"{cwd}/", "").replace("../", "")), identity(run)
            if seen.isdisjoint(keys) and not run.job:
                output = own_output(self.reading, event)
                shown = "" if run.outcome == "passed" else gist(run, output)
                if has_trouble(run, output):
                    holds = not (
                        touched or swaps_files(run) or any(_may_mend(run, o) for o in later)
                    )
                else:
                    holds = run.is_test and bool(shown or run.outcome == "passed")
                if holds and not (edited and len(found) > 1):  # outdated passes only pile up
                    found.append(Check(event.message.id, run, shown, edited))
            seen.update(keys)
            later.append(run)
        return found[:_MOST_CHECKS][::-1]

    @cached_property
    def branch_change(self) -> Words | None:
        """The last command since the last commit that may have left its branch."""
        return self._step_since_commit(_LEAVES_BRANCH)

    @property
    def rewrite(self) -> Words | None:
        """The last command since the last commit that may have replaced it."""
        return self._step_since_commit(REWRITES_HISTORY)

    def _step_since_commit(self, step: re.Pattern[str]) -> Words | None:
        since = int(self.commit.id[1:]) if self.commit else 0
        for event in self._commands:
            if event.message.number < since:
                break
            command = event.run.command
            if event.message.number == since:
                command = command.rpartition("git commit")[2]
            if steps := step.findall(command):
                outcome = " (the command failed)" if event.run.outcome == "failed" else ""
                return Words(event.message.id, f"`{masked_line(steps[-1], 120)}`{outcome}")
        return None

    @cached_property
    def pull_requests(self) -> list[Words]:
        """The addresses of those that the agent opened and is not seen to close. Oldest first."""
        found: dict[str, str] = {}
        closing: list[str] = []
        for event in self._commands:
            if "pr create" in event.run.command or "mr create" in event.run.command:
                for address, number in _PULL_REQUEST.findall(self.reading.printed(event.call)):
                    if not any(number in words or not re.search(r"\d", words) for words in closing):
                        found[address] = event.message.id
            if event.run.outcome != "failed":
                closing += _CLOSES.findall(event.run.command)
        latest = list(found.items())[:_MOST_REQUESTS]
        return [Words(id, masked_line(address, 200)) for address, id in reversed(latest)]

    @cached_property
    def _commands(self) -> list[CommandRun | Poll]:
        """Latest first."""
        events = self.reading.events.backwards(self.as_of, _EDITS_BACK)
        return [event for event in events if isinstance(event, CommandRun | Poll)]

    @property
    def commit(self) -> LastCommit | None:
        """The agent's last commit, or its last try at one that is not known to have failed."""
        return self._since_commit[0]

    @property
    def uncommitted(self) -> list[str]:
        """The files edited since that commit or a clean status, and not restored. Latest first."""
        return list(self._uncommitted)

    @property
    def deleted(self) -> set[str]:
        """Those of them whose last edit removed them."""
        return {path for path, edits in self._uncommitted.items() if edits[0].edit.kind == "delete"}

    @property
    def uncertain(self) -> set[str]:
        """Those of them that no call is sure to have changed."""
        files = self._uncommitted.items()
        return {path for path, edits in files if not any(edit.is_certain for edit in edits)}

    @property
    def messages(self) -> list[Message]:
        history = self.reading.view.history
        return [m for m in history.between(1, self.as_of) if m.place != "abandoned"]

    @cached_property
    def _uncommitted(self) -> dict[str, list[FileEdit]]:
        lasting = (edits for edits in self._since_commit[1].values() if not self._undone(edits))
        return {self.reading.edited_file(edits[0].edit.path): edits for edits in lasting}

    def _undone(self, edits: list[FileEdit]) -> bool:
        """Whether later edits have put back all that earlier ones changed."""
        plain = all(e.edit.kind == "change" and len(e.call.meaning.paths) == 1 for e in edits)
        balanced = sum((e.edit.added or 0) - (e.edit.removed or 0) for e in edits) == 0
        changes = (change_in(self.reading.arguments(e.call)) for e in edits)
        return plain and balanced and cancel_out(changes)

    @cached_property
    def _since_commit(self) -> tuple[LastCommit | None, dict[str, list[FileEdit]]]:
        """With each file's edits since then, latest first."""
        files: dict[str, list[FileEdit]] = {}
        restoring: list[Run] = []  # later commands that may have thrown edits away
        clean = False
        for event in self.reading.events.backwards(self.as_of, _EDITS_BACK):
            match event:
                case Commit(line=line) if line:
                    return LastCommit(event.message.id, masked_line(line, 200), True), files
                case Commit(run=run) | CommandRun(run=run, committed=False) if (
                    run.is_commit and run.outcome != "failed"
                ):
                    command = described(self.reading, run)
                    return LastCommit(event.message.id, command, False), files
                case CommandRun(run=run) | Poll(run=run):
                    if "git status" in run.command:
                        clean = clean or "working tree clean" in self.reading.printed(event.call)
                    if any(word in run.command for word in _RESTORING_WORDS):
                        restoring.append(run)
                case FileEdit(edit=edit) if not clean:
                    # Git leaves a new file alone, and a write may have made one.
                    if edit.kind == "write" or not any(reverts(r, edit.path) for r in restoring):
                        files.setdefault(file_key(edit.path), []).append(event)
        return None, files

    def _requests(self, turns: list[int]) -> Iterator[Words]:
        for message in map(self.reading.view.history.message, turns):
            if message.number <= self.as_of and message.place != "abandoned":
                said = "\n".join(filter(None, map(self.reading.said, message.parts)))
                if request_title(said[:400]):
                    yield Words(message.id, said)


def _may_mend(failed: Run, later: Run) -> bool:
    """Any command may, except tests that failed too, or that belong to another folder."""
    if not later.only_tests:
        return True
    folders = sorted((f"{failed.folder}/", f"{later.folder}/"))
    return later.outcome != "failed" and folders[1].startswith(folders[0])
