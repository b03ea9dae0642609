"""What happened in a run of messages, in order, as weighted facts. `digest` chooses among them."""

import math
import re
from collections import deque
from collections.abc import Sequence, Set
from dataclasses import dataclass, field
from typing import Literal

from recall_tui.core.actions import (
    Delegation,
    Edit,
    Meaning,
    Other,
    ProposedPlan,
    Question,
    Read,
    Run,
    Search,
    Skill,
    Wait,
)
from recall_tui.core.calls import argument_text
from recall_tui.core.history import Call, Message, Part
from recall_tui.core.titles import call_title, request_title
from recall_tui.summary import cues, excerpts, runs
from recall_tui.summary.changes import LineChange, change_in, content_in, is_certain
from recall_tui.summary.excerpts import ESSENTIAL, OPENING, DigestPiece
from recall_tui.summary.findings import bound_names, definitions
from recall_tui.summary.reading import Reading, file_key
from recall_tui.summary.sentences import clip, names
from recall_tui.summary.skimming import Skimmer

FactKind = Literal["user", "agent", "edit", "commit", "check", "call"]

# Of a huge range, only the newest tokens are read in full, so that pruning takes seconds.
READ_CLOSELY = 350_000
_SHORT_ANSWER = 120  # characters
_LONGEST_QUESTION = 1500
_SHORT_GIST = 160
_REPEATED_WIDTH = 300
_LISTED_READS = 8
_SHOWN_LINES = (3, 9)  # of an edit: at first, and if there is room
_LOOK_BACK = 5  # messages
_RUNS_BACK = 20
_TELLING_LINE = re.compile(r"(?!(?:import|from|use|using|package|#include) ).*?\w{3}.*\w{3}")
_PERHAPS = "may have edited"
_DOCUMENTS = (".md", ".rst", ".txt", ".adoc")


@dataclass(slots=True, eq=False)
class Fact:
    """One entry of a digest. A quoted one has a mark wherever a piece is left out."""

    number: int  # of its message
    kind: FactKind
    pieces: list[DigestPiece]
    speaker: str = ""  # if it is a quotation
    later: str = ""  # what a later event in the range made of it


@dataclass(slots=True)
class Account:
    facts: list[Fact] = field(default_factory=list)
    scores: dict[str, float] = field(default_factory=dict)  # of names edited, defined or spoken of
    request: str = ""  # the first that says something
    one_request: bool = True  # every call was made for that one
    edited: dict[str, int] = field(default_factory=dict)  # files whose changes stand, and how often
    commits: list[str] = field(default_factory=list)  # subjects; empty where git gave none
    read: list[str] = field(default_factory=list)
    commands: list[str] = field(default_factory=list)


def gather(
    reading: Reading,
    messages: Sequence[Message],
    whole: Set[Part] = frozenset(),
    closely: float = READ_CLOSELY,
) -> Account:
    """`whole` is kept elsewhere. Before the last `closely` tokens, only the main facts are read."""
    start = len(messages)
    while start and closely > 0:
        start -= 1
        closely -= sum(part.tokens for part in messages[start].parts)
    reader = _Reader(reading, whole)
    for at, message in enumerate(messages):
        reader.closely, reader.recency = at >= start, 0.5 + at / len(messages)
        reader.read(message)
    return reader.finish()


@dataclass(slots=True)
class _FileEdits:
    """What one turn did to one file."""

    fact: Fact
    path: str  # as it was last spelt
    verb: str
    first: int  # the number of the first edit's message
    count: int = 0
    lines: dict[str, None] = field(default_factory=dict)  # that it added, and that still stand
    changes: list[LineChange] = field(default_factory=list)
    removed: tuple[str, ...] = ()
    old_lines: set[str] = field(default_factory=set)  # put back, these are not new
    committed: bool = False


class _Reader:
    def __init__(self, reading: Reading, whole: Set[Part]) -> None:
        self.closely, self.recency = True, 1.0
        self._reading, self._whole = reading, whole
        self._account, self._skimmer = Account(), Skimmer(reading)
        self._speech: list[Part] = []  # the agent's latest words, if no call has followed them
        self._turn: dict[str, _FileEdits] = {}
        self._edits: dict[str, list[_FileEdits]] = {}
        self._reads: dict[str, int] = {}
        self._runs: dict[tuple[str, str], list[tuple[Fact, Run]]] = {}
        self._failures: deque[tuple[Fact, Run]] = deque(maxlen=_RUNS_BACK)
        self._reported_commit = ""  # a command that git has answered, and that is still running
        self._requests = 0
        self._uncommitted: list[_FileEdits] = []
        self._repeated: set[str] = set()
        self._documents: dict[str, Fact] = {}

    def read(self, message: Message) -> None:
        for part in message.parts:
            if part.kind == "text" and message.role == "assistant":
                self._speech.append(part)
            elif part.kind == "input":
                self._remarks()
            elif part.kind == "output":
                if part.call and part is part.call.output:
                    self._call(part.call, message.number)
            elif part.kind == "thinking":
                thought = self._reading.text(part) if self.closely else ""
                self._score(cues.LOST_LINE_BREAK.sub("\n", thought), 1.5)
            elif said := self._reading.said(part):
                self._ask(part, said)
            elif note := self._reading.note(part):
                self._add(message.number, "call", f"hidden, with the note: {clip(note, 600)}", 7)

    def finish(self) -> Account:
        self._close_turn()
        for turns in self._edits.values():
            for edits in turns:
                self._word_edits(turns[-1].path, edits)
            lasting = (edits for edits in turns if not edits.fact.later and edits.verb != _PERHAPS)
            if count := sum(edits.count for edits in lasting):
                self._account.edited[turns[-1].path] = count
        self._account.facts.sort(key=lambda fact: fact.number)
        return self._account

    def _add(self, number: int, kind: FactKind, text: str, weight: float) -> Fact:
        self._account.facts.append(fact := Fact(number, kind, [DigestPiece(text, weight)]))
        return fact

    def _quote(self, number: int, kind: FactKind, speaker: str, pieces: list[DigestPiece]) -> Fact:
        self._account.facts.append(fact := Fact(number, kind, pieces, speaker))
        return fact

    def _score(self, text: str, weight: float) -> None:
        scores = self._account.scores
        for name, count in names(text).items() if text and self.closely else ():
            scores[name] = scores.get(name, 0) + weight * self.recency * (1 + math.log(count))

    # What was said

    def _ask(self, part: Part, said: str) -> None:
        account, number = self._account, part.message.number
        if not (account.facts or self._speech):
            self._speech = self._words_before(part.message)
        undone = list(self._turn.values()) if cues.REVERSAL.search(said[:1000]) else []
        answered = self._close_turn()
        for fact in (*(edits.fact for edits in undone), *(answered if undone else ())):
            fact.later = fact.later or f"but see m{number}, where the user speaks of reverting"
        if answered and len(said) <= _SHORT_ANSWER:
            _keep_question(answered[-1].pieces, said)
        pieces = excerpts.users_words(said)
        for piece in pieces[1:]:  # such as the preamble that a wrapper puts before every request
            if len(piece.text) > _REPEATED_WIDTH and piece.text in self._repeated:
                piece.weight = 0
            self._repeated.add(piece.text)
        if part in self._whole:
            pieces[1:] = [DigestPiece(" ", 0)] * (len(pieces) > 1)
        self._requests += bool(title := request_title(said[:400]))
        if title and not account.request:
            account.request = title
            pieces[0].weight *= 1.5  # it says what all the rest is for
        self._quote(number, "user", "User", pieces)
        for piece in pieces if self.closely else ():
            self._score(piece.text, 4 if piece.weight >= ESSENTIAL else 0.3)

    def _words_before(self, message: Message) -> list[Part]:
        """A range that opens with a short answer needs the question, which is outside it."""
        if sum(len(self._reading.said(part)) for part in message.parts) > _SHORT_ANSWER:
            return []
        history, number = self._reading.view.history, message.number
        for earlier in reversed(history.between(max(1, number - _LOOK_BACK), number - 1)):
            if earlier.place == message.place and earlier.role in ("assistant", "user"):
                texts = [part for part in earlier.parts if part.kind == "text"][-1:]
                asks = texts and re.search("[?？]", self._reading.text(texts[0])[-400:])
                return texts if asks and earlier.role == "assistant" else []
        return []

    def _close_turn(self) -> list[Fact]:
        if self._reads:
            paths = [clip(self._reading.relative(path), 200) for path in self._reads]
            more = len(paths) - _LISTED_READS
            listed = ", ".join(paths[:_LISTED_READS]) + f" and {more} more" * (more > 0)
            onwards = "and later calls " * (len(set(self._reads.values())) > 1)
            self._add(min(self._reads.values()), "call", f"{onwards}read {listed}", 3)
        # After edits, a reply mostly tells them again. With none, it is the work itself.
        half_read = 600 if self._turn else 4000
        self._turn, self._reads = {}, {}
        return [
            self._quote(number, "agent", "Agent", excerpts.reply(text, 5.5, half_read))
            for number, text in self._take_speech()
        ]

    def _remarks(self) -> None:
        if not self.closely:
            self._speech = []
        for number, text in self._take_speech() if self._speech else ():
            self._quote(number, "agent", "Agent", excerpts.remark(text))

    def _take_speech(self) -> list[tuple[int, str]]:
        parts, self._speech = self._speech, []
        texts = [(part.message.number, self._reading.text(part).strip()) for part in parts]
        for _, text in texts:
            self._score(text, 3)
        return [(number, text) for number, text in texts if text]

    # What was done

    def _call(self, call: Call, number: int) -> None:
        reading = self._reading
        meaning = reading.meaning(call) if self.closely else self._skimmer.meaning(call)
        if meaning is None:
            return
        self._account.one_request &= self._requests == 1
        if self.closely:
            self._score_call(call, meaning)
        if meaning.refused and not meaning.of(ProposedPlan):
            self._add(number, "call", f"the user refused {self._title(call, meaning)}", 9)
        for action in meaning.actions:
            if isinstance(action, Edit) and meaning.done:
                self._edit(call, number, action, alone=len(meaning.paths) == 1)
            elif isinstance(action, Read) and meaning.done:
                self._reads.setdefault(action.path, number)
                self._account.read.append(action.path)
            elif isinstance(action, ProposedPlan):
                self._plan(call, number, action)
            elif isinstance(action, Question) and action.answer:
                asked = f"User, asked “{clip(action.text, 400)}”"
                self._quote(number, "user", asked, excerpts.users_words(action.answer))
            elif isinstance(action, Skill) and meaning.done:
                self._add(number, "call", f"loaded the skill {clip(action.name, 80)}", 6)
        if meaning.reason:
            speaker = f"User, refusing {self._title(call, meaning)}"
            self._quote(number, "user", speaker, excerpts.users_words(meaning.reason))
        for wait in meaning.of(Wait):
            if wait.run and not wait.ended:
                self._poll(call, number, wait.run)
        ran = runs.runs_in(meaning)
        for run in ran:
            self._run(call, number, run, ran)
        if call.output and not ran and (note := reading.note(call.output)):
            self._add(number, "call", f"{self._title(call, meaning)}: {clip(note, 600)}", 7)
        elif self.closely and not (ran or meaning.refused):
            self._other(call, number, meaning)

    def _title(self, call: Call, meaning: Meaning) -> str:
        title = call_title(meaning, self._reading.view.history.about.cwd)
        if not title or meaning.only(Other):
            title = argument_text(self._reading.arguments(call))
        return clip(f"{call.tool} {title}", 140)

    def _score_call(self, call: Call, meaning: Meaning) -> None:
        given = argument_text(self._reading.arguments(call))
        self._score(given, 2 if meaning.of(Edit) else 3)
        looks = any(isinstance(action, Read | Search) for action in meaning.actions)
        source = self._reading.printed(call) if looks else given if meaning.of(Edit) else ""
        inner, outer = bound_names(source)
        self._score(inner, 1)
        self._score(outer, 3)  # other files use these too

    def _other(self, call: Call, number: int, meaning: Meaning) -> None:
        if any(work.background for work in meaning.of(Delegation)):
            self._add(number, "call", f"started {self._title(call, meaning)} in the background", 4)
        elif meaning.of(Delegation) and meaning.done:
            report = excerpts.reply(self._reading.printed(call), 3.6)
            self._quote(number, "call", f"Result of {self._title(call, meaning)}", report)
        elif meaning.failed or (meaning.actions and meaning.only(Search, Other)):
            printed = clip(self._reading.printed(call), 200)
            text = f"{self._title(call, meaning)}{' failed' * meaning.failed} → {printed}"
            if text not in self._repeated:
                self._repeated.add(text)
                self._add(number, "call", text, 2.8 if meaning.only(Other) else 1.4)

    def _plan(self, call: Call, number: int, plan: ProposedPlan) -> None:
        verdict = {True: "approved", False: "not approved", None: "proposed"}[plan.approved]
        pieces = excerpts.reply(plan.text, 4 if plan.approved else 2)
        if call.output in self._whole or not pieces:
            title = clip(plan.text.lstrip("# \n").partition("\n")[0], 120)
            self._add(number, "call", f"plan {verdict}: {title}", 8)
        else:
            pieces[0].weight = 6
            self._quote(number, "call", f"Plan, {verdict}", pieces)

    def _edit(self, call: Call, number: int, edit: Edit, alone: bool) -> None:
        key = file_key(edit.path)
        earlier = self._edits.setdefault(key, [])
        known = alone and self.closely
        change = change_in(self._reading.arguments(call)) if known else LineChange()
        undoes = False
        current = self._turn.get(key)
        old_lines = [line for line in change.removed if not (current and line in current.lines)]
        for edits in earlier if self.closely or edit.kind != "change" else ():
            for line in change.removed if edit.kind == "change" else list(edits.lines):
                edits.lines.pop(line, None)
            if undone := next(filter(change.undoes, edits.changes), None):
                edits.changes.remove(undone)
                undoes = len(edits.changes) == 0
                if undoes:
                    edits.fact.later = f"reverted in m{number}"
            elif edit.kind != "change" and edits.verb != "deleted" and not edits.fact.later:
                fate = "deleted" if edit.kind == "delete" else "written anew"
                edits.fact.later = f"{fate} in m{number}"
        if undoes:
            return
        if self._document(call, number, edit, change if known else None):
            change = LineChange()
        verb = {"change": "edited", "write": "wrote", "delete": "deleted"}[edit.kind]
        verb = verb if is_certain(call, edit) else _PERHAPS
        if not current or current.fact.later or current.committed or current.verb == "deleted":
            fact = self._add(number, "edit", "", 7.5)
            current = self._turn[key] = _FileEdits(fact, edit.path, verb, number)
            earlier.append(current)
            self._uncommitted.append(current)
        elif verb == _PERHAPS != current.verb:  # the file is listed, and only sure edits count
            current.changes.append(change)
            return
        elif current.verb == _PERHAPS != verb:
            current.verb, current.first, current.count = verb, number, 0
        current.path, current.fact.number, current.count = edit.path, number, current.count + 1
        current.lines.update((line, None) for line in change.added if line not in current.old_lines)
        current.old_lines.update(old_lines)
        current.changes.append(change)
        current.removed = change.removed if current.count == 1 else ()

    def _document(self, call: Call, number: int, edit: Edit, change: LineChange | None) -> bool:
        """A document that the agent writes, such as a plan, is quoted like a reply."""
        if earlier := self._documents.get(key := file_key(edit.path)):
            earlier.later = earlier.later or f"edited since, first in m{number}"
            replaced = [line for line in change.removed if len(line) > 20] if change else []
            for piece in earlier.pieces[1:]:
                piece.weight *= not any(line in piece.text for line in replaced)
            if edit.kind != "change":
                self._account.facts.remove(self._documents.pop(key))
        if not (change and edit.kind == "write" and edit.path.endswith(_DOCUMENTS)):
            return False
        pieces = excerpts.reply(content_in(self._reading.arguments(call)), 5)
        for piece in pieces:  # an empty box would read as open work long after it was ticked
            piece.weight *= 0.3 if "- [ ]" in piece.text else 1
        if pieces:
            speaker = f"Text of {clip(self._reading.relative(edit.path), 200)}"
            self._documents[key] = self._quote(number, "call", speaker, pieces)
        return bool(pieces)

    def _word_edits(self, path: str, edits: _FileEdits) -> None:
        head = edits.fact.pieces[0]
        since = f" from m{edits.first} on" * (edits.first != edits.fact.number)
        noun = "times" if edits.verb == _PERHAPS else "edits"
        times = f" ({edits.count} {noun}{since})" * (edits.count > 1)
        head.text = f"{edits.verb} {clip(self._reading.relative(path), 300)}{times}"
        if edits.fact.later or not (edits.lines or edits.removed):
            return
        lines = [line for line in edits.lines if _TELLING_LINE.match(line[:200])]
        defined = list(dict.fromkeys(definitions("\n".join(lines))))
        few, many = _SHOWN_LINES
        details = (
            ("defines", [", ".join(defined[:many])] * bool(defined), 4.2),
            ("new lines include", lines[:few], 3.9 if len(lines) <= many else 2.8),
            ("and", lines[few:many], 2),
            ("removed", edits.removed if len(edits.removed) + len(lines) <= few else (), 2.4),
        )
        for label, shown, weight in details:
            if shown:
                text = f"; {label} " + " ".join(f"`{clip(line, 160)}`" for line in shown)
                needs = edits.fact.pieces[-1] if label == "and" else head
                edits.fact.pieces.append(DigestPiece(text, weight, needs))

    def _run(self, call: Call, number: int, run: Run, ran: list[Run]) -> None:
        reading, shares_output, is_last = self._reading, len(ran) > 1, run is ran[-1]
        if run.outcome == "passed" and "git " in run.command:
            self._revert(number, run)
        if not (self.closely or run.is_commit or run.is_test):
            return
        printed = reading.printed(call) if self.closely or run.is_commit else ""
        if run.is_commit and self._commits(number, run, printed):
            return
        if not (self.closely or run.is_test):
            return
        looks = runs.only_looks(run)
        troubled = run.outcome == "failed" or (not shares_output and runs.errors_of(run, printed))
        weight = 1.5 if looks else 6.5 if run.is_test or run.is_commit else 5 if troubled else 3.6
        kind: FactKind = (
            "check" if not looks and (run.is_test or run.is_commit or troubled) else "call"
        )
        fact = self._add(number, kind, runs.described(reading, run), weight)
        if shares_output:
            if is_last and (gist := runs.gist(run, printed)):
                shared = f"; the commands of this call printed: {gist}"
                fact.pieces.append(DigestPiece(shared, weight * 0.8, fact.pieces[0]))
        elif gist := runs.gist(run, printed):
            first, bar, rest = gist.partition(" | ") if len(gist) > _SHORT_GIST else (gist, "", "")
            # How a long output ends says little, unless it is a verdict.
            weight *= 0.7 if kind == "call" and gist.startswith("…") else 1
            fact.pieces.append(DigestPiece(f": {first}", weight * 0.95, fact.pieces[0]))
            fact.pieces += [DigestPiece(bar + rest, weight * 0.8, fact.pieces[1])] * bool(rest)
            if not (looks or run.is_test) and (more := runs.opening(printed)):
                fact.pieces.append(DigestPiece(f"; the output begins: {more}", 1.3, fact.pieces[0]))
        if not looks:
            self._account.commands.append(run.command)
            self._supersede(fact, run)

    def _poll(self, call: Call, number: int, run: Run) -> None:
        """The end of a command may never show, so its entry gets the last that it printed."""
        printed = self._reading.printed(call)
        if run.is_commit and runs.commit_lines(printed):
            self._commits(number, run, printed)
        elif (started := self._runs.get(runs.identity(run))) and (gist := runs.gist(run, printed)):
            pieces = started[-1][0].pieces
            pieces[1:] = [
                DigestPiece(f"; last printed, in m{number}: {gist}", pieces[0].weight, pieces[0])
            ]

    def _supersede(self, fact: Fact, run: Run) -> None:
        """An earlier run of the same command is history, and says where to find the last."""
        same = self._runs.setdefault(runs.identity(run), [])
        for earlier, _ in same[-1:]:
            for piece in earlier.pieces:
                piece.weight *= 0.7 if earlier.kind == "check" and run.outcome != "failed" else 0.4
            if earlier.kind == "check":
                fact.kind, fact.pieces[0].weight = "check", max(fact.pieces[0].weight, 5.5)
        for earlier, before in same[-_RUNS_BACK:]:
            if before.outcome == run.outcome == "passed":
                earlier.later = ""
            elif earlier.kind == "check":
                verdict: str = "ran again" if run.outcome == "unknown" else run.outcome
                verdict += " again" * (before.outcome == run.outcome == "failed")
                earlier.later = f"{verdict} in m{fact.number}"
        same.append((fact, run))
        for earlier, before in self._failures:
            if not earlier.later.startswith("passed") and (good := runs.made_good(before, run)):
                earlier.later = f"{good} in m{fact.number}"
        if run.outcome == "failed":
            self._failures.append((fact, run))

    def _commits(self, number: int, run: Run, printed: str) -> bool:
        """Whether there is no more to say of this command."""
        lines = runs.commit_lines(printed)
        reported = run.command == self._reported_commit
        self._reported_commit = run.command if lines and run.job else ""
        if reported and not lines:
            return run.outcome != "failed"
        for line in lines or [""] * (run.outcome == "passed"):
            self._commit(number, run, line)
        if not (lines or run.job) and run.outcome == "unknown":
            self._account.commits.append("")  # there may be one, so the title gives no count
        return bool(lines) or run.outcome == "passed"

    def _commit(self, number: int, run: Run, line: str) -> None:
        command = runs.described(self._reading, run, width=500)
        fact = self._add(number, "commit", f"committed {line}" if line else command, 8.5)
        if line and len(run.command) > len(line) + 60:
            fact.pieces.append(DigestPiece(f"; {command}", 2.7, fact.pieces[0]))
        self._account.commits.append(line.partition("] ")[2])
        while self._uncommitted:
            self._uncommitted.pop().committed = True

    def _revert(self, number: int, run: Run) -> None:
        for turns in self._edits.values():
            if turns and not turns[-1].committed and runs.reverts(run, path := turns[-1].path):
                # Git leaves a new file alone, and a write may have made one.
                if turns[0].verb == "wrote" and path.rpartition("/")[2] not in run.command:
                    continue
                for edits in (edits for edits in turns if not edits.committed):
                    edits.fact.later = f"reverted in m{number}"


def _keep_question(pieces: list[DigestPiece], answer: str) -> None:
    """A short answer means nothing without the question, or the list that it chooses from."""
    asking = [piece for piece in pieces[-3:] if re.search("[?？]", piece.text[-300:])][-1:]
    kept = asking or (pieces[-1:] if len(answer) < _SHORT_ANSWER / 4 else [])
    for piece in kept:
        if len(piece.text) <= _LONGEST_QUESTION:
            piece.weight = OPENING * 0.99 if asking and len(piece.text) < 400 else 9
        if (at := pieces.index(piece)) and len(piece.text) < _SHORT_ANSWER:
            pieces[at - 1].weight = max(pieces[at - 1].weight, 7)
