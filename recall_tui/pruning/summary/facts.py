"""What happened in a run of messages, in order, as weighted facts. `digest` chooses among them."""

import math
import re
from collections.abc import Sequence, Set

from recall_tui.core.actions import (
    Delegation,
    Edit,
    Meaning,
    Other,
    ProposedPlan,
    Question,
    Read,
    Search,
    Skill,
)
from recall_tui.core.history import Call, Message, Part
from recall_tui.core.json_values import argument_text
from recall_tui.core.titles import request_title
from recall_tui.core.wording import first_few
from recall_tui.pruning.summary import excerpts
from recall_tui.pruning.summary.account import Account, Fact
from recall_tui.pruning.summary.edit_facts import EditFacts
from recall_tui.pruning.summary.excerpts import ESSENTIAL, OPENING, DigestPiece
from recall_tui.pruning.summary.findings import bound_names
from recall_tui.pruning.summary.names import names
from recall_tui.pruning.summary.reading import Reading
from recall_tui.pruning.summary.run_facts import RunFacts
from recall_tui.store.masking import masked_line
from recall_tui.transcript.events import CommandRun, Commit, Event, FileEdit, FileRead, Poll

# Of a huge range, only the newest tokens are read in full, so that pruning takes seconds.
READ_CLOSELY = 350_000
_SHORT_ANSWER = 120  # characters
_LONGEST_QUESTION = 1500
_REPEATED_WIDTH = 300
_LISTED_READS = 8
_LOOK_BACK = 5  # messages
_CHANGES_FILES = (b"*** Begin Patch", b"git commit", b"git checkout", b"git restore", b"git reset")
# Recorded reasoning can lack its line breaks, which makes "branchThe" look like an identifier.
_LOST_LINE_BREAK = re.compile(
    r"(?<=[a-z])(?=(?:The|This|That|These|There|But|So|And|Now|Let|Then|However|Also|Actually|Wait"
    r"|Looking|If|It|We|I)(?:['’]\w+)?,? [a-z`\"])"
)
_REVERSAL = re.compile(
    r"(?i)\b(?:revert(?:ed)?|undo|undid|roll(?:ed)? (?:\w+ )?back)\b|撤销|回滚|还原"
)


def gather(
    reading: Reading,
    messages: Sequence[Message],
    verbatim: Set[Part] = frozenset(),
    closely: float = READ_CLOSELY,
) -> Account:
    """Before the last `closely` tokens, only the main facts are read.

    The parts in `verbatim` are given in full elsewhere, so they are only mentioned.
    """
    start = len(messages)
    while start and closely > 0:
        start -= 1
        closely -= sum(part.tokens for part in messages[start].parts)
    gatherer = _Gatherer(reading, verbatim)
    for at, message in enumerate(messages):
        gatherer.closely, gatherer.recency = at >= start, 0.5 + at / len(messages)
        gatherer.read(message)
    return gatherer.finish()


class _Gatherer:
    def __init__(self, reading: Reading, verbatim: Set[Part]) -> None:
        self.closely, self.recency = True, 1.0
        self._reading, self._verbatim = reading, verbatim
        self._account = Account()
        self._edits = EditFacts(reading, self._account)
        self._runs = RunFacts(reading, self._account, self._edits)
        self._speech: list[Part] = []  # the agent's latest words, if no call has followed them
        self._reads: dict[str, int] = {}  # this turn's files, each with its first message
        self._requests = 0
        self._seen: set[str] = set()  # texts that are not worth giving twice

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
                self._score(_LOST_LINE_BREAK.sub("\n", thought), 1.5)
            elif said := self._reading.said(part):
                self._request(part, said)
            elif note := self._reading.note(part):
                self._account.add(
                    message.number, "call", f"hidden, with the note: {masked_line(note, 600)}", 7
                )

    def finish(self) -> Account:
        self._close_turn()
        self._edits.finish()
        self._account.facts.sort(key=lambda fact: fact.number)
        return self._account

    def _score(self, text: str, weight: float) -> None:
        scores = self._account.scores
        for name, count in names(text).items() if text and self.closely else ():
            scores[name] = scores.get(name, 0) + weight * self.recency * (1 + math.log(count))

    # What was said

    def _request(self, part: Part, said: str) -> None:
        account, number = self._account, part.message.number
        if not (account.facts or self._speech):
            self._speech = self._words_before(part.message)
        edited, answered = self._close_turn()
        for fact in (*edited, *answered) if edited and _REVERSAL.search(said[:1000]) else ():
            fact.later = fact.later or f"but see m{number}, where the user speaks of reverting"
        if answered and len(said) <= _SHORT_ANSWER:
            _keep_question(answered[-1].pieces, said)
        pieces = excerpts.users_words(said)
        for piece in pieces[1:]:  # such as the preamble that a wrapper puts before every request
            if len(piece.text) > _REPEATED_WIDTH and piece.text in self._seen:
                piece.weight = 0
            self._seen.add(piece.text)
        if part in self._verbatim:
            pieces[1:] = [DigestPiece(" ", 0)] if len(pieces) > 1 else []
        self._requests += bool(title := request_title(said[:400]))
        if title and not account.request:
            account.request = title
            pieces[0].weight *= 1.5  # it says what all the rest is for
        self._account.quote_user(number, pieces)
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

    def _close_turn(self) -> tuple[list[Fact], list[Fact]]:
        """The facts of the turn's edits, and those of the reply that ends it."""
        if self._reads:
            paths = [masked_line(self._reading.relative(path), 200) for path in self._reads]
            listed = first_few(paths, _LISTED_READS)
            onwards = "and later calls " if len(set(self._reads.values())) > 1 else ""
            self._account.add(min(self._reads.values()), "call", f"{onwards}read {listed}", 3)
        edited, self._reads = self._edits.end_turn(), {}
        # After edits, a reply mostly repeats them, so its start is enough. Else it is the result.
        fades_over = 600 if edited else 4000
        return edited, [
            self._account.quote(number, "agent", "Agent", excerpts.reply(text, 5.5, fades_over))
            for number, text in self._take_speech()
        ]

    def _remarks(self) -> None:
        if not self.closely:
            self._speech = []
        for number, text in self._take_speech() if self._speech else ():
            self._account.quote(number, "agent", "Agent", excerpts.remark(text))

    def _take_speech(self) -> list[tuple[int, str]]:
        parts, self._speech = self._speech, []
        texts = [(part.message.number, self._reading.text(part).strip()) for part in parts]
        for _, text in texts:
            self._score(text, 3)
        return [(number, text) for number, text in texts if text]

    # What was done

    def _call(self, call: Call, number: int) -> None:
        reading = self._reading
        if not (self.closely or _may_hold_main_facts(call)):
            return
        meaning, events = reading.meaning(call), reading.events.of(call)
        self._account.one_request &= self._requests == 1
        if self.closely:
            self._score_call(call, meaning)
        if meaning.refused and not (meaning.reason or meaning.of(ProposedPlan)):
            self._account.add(number, "call", f"the user refused {self._title(call)}", 9)
        for action in meaning.actions:
            if isinstance(action, ProposedPlan):
                self._plan(call, number, action)
            elif isinstance(action, Question) and action.answer:
                asked = f"Agent asked: {masked_line(action.text, 400)}"
                self._account.quote_user(number, excerpts.users_words(action.answer), asked)
            elif isinstance(action, Skill) and meaning.done:
                self._account.add(
                    number, "call", f"loaded the skill {masked_line(action.name, 80)}", 6
                )
        if meaning.reason:
            asked = f"Agent was refused: {self._title(call)}"
            self._account.quote_user(number, excerpts.users_words(meaning.reason), asked)
        for event in events:
            self._event(event, is_only_file=len(meaning.paths) == 1)
        ran = any(isinstance(event, CommandRun) for event in events)
        if call.output and not ran and (note := reading.note(call.output)):
            self._account.add(number, "call", f"{self._title(call)}: {masked_line(note, 600)}", 7)
        elif self.closely and not (ran or meaning.refused):
            self._other(call, number, meaning)

    def _event(self, event: Event, is_only_file: bool) -> None:
        match event:
            case FileRead():
                self._reads.setdefault(event.read.path, event.message.number)
                self._account.read.append(event.read.path)
            case FileEdit():
                self._edits.add(event, with_lines=self.closely and is_only_file)
            case CommandRun():
                self._runs.add(event, self.closely)
            case Poll():
                self._runs.add_poll(event)
            case Commit():
                self._runs.add_commit(event)

    def _title(self, call: Call) -> str:
        return masked_line(self._reading.title(call), 140)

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
            self._account.add(number, "call", f"started {self._title(call)} in the background", 4)
        elif meaning.of(Delegation) and meaning.done:
            report = excerpts.reply(self._reading.printed(call), 3.6)
            self._account.quote(number, "call", f"Result of {self._title(call)}", report)
        elif meaning.failed or (meaning.actions and meaning.only(Search, Other)):
            printed = masked_line(self._reading.printed(call), 200)
            text = f"{self._title(call)}{' failed' if meaning.failed else ''} → {printed}"
            if text not in self._seen:
                self._seen.add(text)
                self._account.add(number, "call", text, 2.8 if meaning.only(Other) else 1.4)

    def _plan(self, call: Call, number: int, plan: ProposedPlan) -> None:
        verdict = {True: "approved", False: "not approved", None: "proposed"}[plan.approved]
        pieces = excerpts.reply(plan.text, 4 if plan.approved else 2)
        if call.output in self._verbatim or not pieces:
            title = masked_line(plan.text.lstrip("# \n").partition("\n")[0], 120)
            self._account.add(number, "call", f"plan {verdict}: {title}", 8)
        else:
            pieces[0].weight = 6
            self._account.quote(number, "call", f"Plan, {verdict}", pieces)


def _may_hold_main_facts(call: Call) -> bool:
    """Whether it may tell of files, commits or the user's wishes. This parses no command.

    Parsing every command of a huge session would take longer than all the rest of pruning.
    """
    if call.path or call.said:
        return True
    record = call.input.message.record.body()
    return any(words in record for words in _CHANGES_FILES)


def _keep_question(pieces: list[DigestPiece], answer: str) -> None:
    """A short answer means nothing without the question, or the list that it chooses from."""
    asking = [piece for piece in pieces[-3:] if re.search("[?？]", piece.text[-300:])][-1:]
    kept = asking or (pieces[-1:] if len(answer) < _SHORT_ANSWER / 4 else [])
    for piece in kept:
        if len(piece.text) <= _LONGEST_QUESTION:
            piece.weight = OPENING * 0.99 if asking and len(piece.text) < 400 else 9
        if (at := pieces.index(piece)) and len(piece.text) < _SHORT_ANSWER:
            pieces[at - 1].weight = max(pieces[at - 1].weight, 7)
