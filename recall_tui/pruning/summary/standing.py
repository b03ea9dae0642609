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
from recall_tui.pruning.summary.ledger import EditEntry, Ledger
from recall_tui.pruning.summary.reading import Reading
from recall_tui.pruning.summary.run_facts import gist, has_trouble, own_output, swaps_files
from recall_tui.pruning.summary.verbatim import VerbatimText, idle_skills, verbatim_texts
from recall_tui.store.masking import masked_line
from recall_tui.transcript.commands import identity, is_read_only
from recall_tui.transcript.events import CommandRun, Event, FileEdit, Poll

_CALLS_BACK = 150  # an older outcome says little about now
_EDITS_BACK = 1000
_MOST_CHECKS = 4
_MOST_REQUESTS = 3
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
    def pull_requests(self) -> list[Words]:
        """The addresses of those that the agent opened and is not seen to close. Oldest first."""
        found: dict[str, str] = {}
        closing: list[str] = []
        for event in (one for one in self._events if isinstance(one, CommandRun | Poll)):
            if "pr create" in event.run.command or "mr create" in event.run.command:
                for address, number in _PULL_REQUEST.findall(self.reading.printed(event.call)):
                    if not any(number in words or not re.search(r"\d", words) for words in closing):
                        found[address] = event.message.id
            if event.run.outcome != "failed":
                closing += _CLOSES.findall(event.run.command)
        latest = list(found.items())[:_MOST_REQUESTS]
        return [Words(id, masked_line(address, 200)) for address, id in reversed(latest)]

    @cached_property
    def ledger(self) -> Ledger:
        return Ledger(self.reading, reversed(self._events))

    @cached_property
    def uncommitted(self) -> dict[str, list[EditEntry]]:
        """The edits since the last commit or clean status that stand, by file. Latest first."""
        files: dict[str, list[EditEntry]] = {}
        for entry in (one for one in reversed(self.ledger.edits) if one.is_uncommitted):
            files.setdefault(file_key(entry.event.edit.path), []).append(entry)
        return {self.reading.edited_file(one[0].event.edit.path): one for one in files.values()}

    @cached_property
    def _events(self) -> list[Event]:
        """Latest first."""
        return list(self.reading.events.backwards(self.as_of, _EDITS_BACK))

    @property
    def messages(self) -> list[Message]:
        history = self.reading.view.history
        return [m for m in history.between(1, self.as_of) if m.place != "abandoned"]

    def _requests(self, turns: list[int]) -> Iterator[Words]:
        for message in map(self.reading.view.history.message, turns):
            if message.number <= self.as_of and message.place != "abandoned":
                said = self.reading.words(message)
                if request_title(said[:400]):
                    yield Words(message.id, said)


def _may_mend(failed: Run, later: Run) -> bool:
    """Any command may, except tests that failed too, or that belong to another folder."""
    if not later.only_tests:
        return True
    folders = sorted((f"{failed.folder}/", f"{later.folder}/"))
    return later.outcome != "failed" and folders[1].startswith(folders[0])
