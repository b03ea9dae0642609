"""What happened in a run of messages, in order, as weighted facts. `digest` chooses among them."""

import re
from bisect import bisect_right
from collections.abc import Sequence, Set
from dataclasses import replace

from recall_tui.core.actions import Delegation, Edit, Meaning, Other, ProposedPlan, Question, Skill
from recall_tui.core.messages import Call, Message, Part
from recall_tui.core.titles import request_title
from recall_tui.pruning.summary import excerpts
from recall_tui.pruning.summary.account import Account, Fact, TurnAccount
from recall_tui.pruning.summary.change_facts import ChangeFacts
from recall_tui.pruning.summary.excerpts import ANSWER, ESSENTIAL, OPENING, DigestPiece
from recall_tui.pruning.summary.ledger import Ledger
from recall_tui.pruning.summary.reading import Reading
from recall_tui.pruning.summary.run_facts import RunFacts
from recall_tui.pruning.summary.verbatim import verbatim_texts
from recall_tui.store.masking import masked_line
from recall_tui.transcript.events import (
    CommandRun,
    Commit,
    Event,
    FileEdit,
    FileRead,
    Poll,
    request_of,
)

# Of a huge range, only the newest tokens are read in full, so that pruning takes seconds.
READ_CLOSELY = 350_000
_SHORT_ANSWER = 120  # characters
_LONGEST_QUESTION = 500
_REPEATED_WIDTH = 300
_LAST_REMARKS = 3
_LOOK_BACK = 5  # messages
_LOOK_AHEAD = 500  # calls after the range, which may take its work back
_GIT_CHANGE = re.compile(rb"git (?:commit|checkout|switch|restore|reset|rebase|revert)")
_QUESTION = re.compile("[?？]")
_REVERSAL = re.compile(
    r"(?i)(?<!n't )(?<!not )\b(?:revert(?:ed|ing)?|undo|undid|back (?:it|that|this) out"
    r"|(?:roll(?:ed)?|put|change) (?:\w+ )?back|go back to)\b|撤销|回滚|还原"
)
_OBJECTION = re.compile(
    r"(?i)\W*(?:(?:hm+|ok|but)\W+)?(?:(?:no+|nah?|nope|wait|actually|stop|wrong) ?[,.!]"
    r"|(?:that|this)(?:'s| is) (?:wrong|not)\b|不对|不是|不要|等等)"
)
_PROPOSAL = re.compile(  # in lower case, which is much quicker to search
    r"\b(?:i(?:['’]d| would)? (?:recommend|suggest|propose)|i['’]d (?:use|do|go|keep|make)"
    r"|my ?recommendation|\*\* ?recommendation|want me to|like me to|sh(?:ould|all) i)\b|建议"
)
_ASSENT = re.compile(
    r"(?i)\W*(?:(?:y(?:es|eah|ep|up)?|ok(?:ay)?|sure|please|go ahead|let's|do|it|that|sounds|good"
    r"|proceed|continue|好的?|可以)\b\W*)+$"
)
_SECOND_THOUGHT = re.compile(r"(?i)(?:(?:hm+|oh)\W+)?(?:wait|actually|correction|I was wrong)\b")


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
        gatherer.closely = at >= start
        gatherer.read(message)
    return gatherer.finish(messages[-1].number if messages else 0)


class _Gatherer:
    def __init__(self, reading: Reading, verbatim: Set[Part]) -> None:
        self.closely = True
        self._reading, self._verbatim = reading, verbatim
        self._skimming = replace(reading, skims=True)
        self._account = Account()
        self._ledger = Ledger(reading)
        self._failed_edits: dict[str, Fact] = {}  # by path
        self._runs = RunFacts(reading, self._account)
        self._speech: list[Part] = []  # the agent's latest words, if no call has followed them
        self._plan_fact: Fact | None = None  # of the latest plan
        self._owes_answer = False  # the user has asked a question, and the agent has said nothing
        self._seen: set[str] = set()  # texts that are not worth giving twice

    @property
    def _turn(self) -> TurnAccount:
        return self._account.turns[-1]

    def read(self, message: Message) -> None:
        if not self._account.turns:
            request = request_of(self._reading.view.history, message)
            self._account.turns.append(TurnAccount(self._reading.words(request), is_continued=True))
        for part in message.parts:
            if part.kind == "text" and message.role == "assistant":
                self._speech.append(part)
            elif part.kind == "input":
                self._remarks()
            elif part.kind == "output":
                if part.call and part is part.call.output:
                    self._call(part.call, message.number)
            elif said := self._reading.said(part):
                self._request(part, said)
            elif note := self._reading.note(part):
                text = f"hidden, with the note: {masked_line(note, 600)}"
                self._account.add(message.number, "call", text, 7)
        if message.role in ("user", "assistant", "tool"):
            self._turn.tokens += sum(part.tokens for part in message.parts)

    def finish(self, last: int) -> Account:
        account, history, ledger = self._account, self._reading.view.history, self._ledger
        if not account.turns:
            return account
        self._close_turn()
        # The user may turn the work down just after the range.
        after = map(history.message, history.turns[bisect_right(history.turns, last) :][:1])
        for request in (message for message in after if message.place != "abandoned"):
            self._note_reply(request.number, self._reading.words(request))
        if self.closely and (ledger.edits or ledger.commits):
            for event in self._reading.events.after(last, _LOOK_AHEAD):
                ledger.add(event)
        changes = ChangeFacts(self._reading, account, ledger)
        for turn in account.turns:
            changes.add(turn)
            # If the turn's other edits stand, so does most of what it said.
            overtaken = turn.speech[-1:] if turn.undone and turn.files else turn.speech
            for fact in overtaken if turn.undone or turn.doubt else ():
                fact.later = turn.undone or turn.doubt
                for piece in (piece for piece in fact.pieces if piece.weight < ESSENTIAL):
                    piece.weight *= 0.8
        account.facts.sort(key=lambda fact: fact.number)
        return account

    # What was said

    def _request(self, part: Part, said: str) -> None:
        account, number = self._account, part.message.number
        is_first = not (account.facts or self._speech)
        self._close_turn()
        self._note_reply(number, said)
        if is_first:
            self._quote_what_is_answered(part.message, said)
        elif self._turn.answer:
            _keep_what_is_answered(self._turn.speech[-1].pieces, said)
        is_task = all(turn.is_continued for turn in account.turns)
        pieces = excerpts.users_words(said, is_task)
        for piece in pieces[1:]:  # such as the preamble that a wrapper puts before every request
            if len(piece.text) > _REPEATED_WIDTH and piece.text in self._seen:
                piece.weight = 0
            self._seen.add(piece.text)
        if part in self._verbatim:
            _keep_only_first(pieces)
        if request_title(said[:400]) and is_task:
            pieces[0].weight *= 1.5  # it says what all the rest is for
        account.quote_user(number, pieces)
        account.turns.append(TurnAccount(said))
        self._owes_answer = bool(_QUESTION.search(said[-400:]))

    def _note_reply(self, number: int, said: str) -> None:
        """Mark what the user's next words put in doubt. No rule can tell what they decide."""
        turn, said = self._turn, said[:1000]
        if turn.entries and _REVERSAL.search(said):
            turn.doubt = f"but see m{number}, where the user speaks of reverting"
        elif _OBJECTION.match(said):
            for fact in turn.speech[-1 if turn.answer else -_LAST_REMARKS :]:
                fact.later = f"but see the user's reply in m{number}"
        elif not (turn.entries or _ASSENT.match(said)) and _PROPOSAL.search(turn.answer.lower()):
            turn.speech[-1].later = f"for what the user made of its proposal, see m{number}"

    def _quote_what_is_answered(self, message: Message, said: str) -> None:
        """A range that opens with an answer needs the question, which is outside it."""
        history, number = self._reading.view.history, message.number
        before = reversed(history.between(max(1, number - _LOOK_BACK), number - 1))
        talk = (m for m in before if m.place == message.place and m.role in ("assistant", "user"))
        if not (earlier := next(talk, None)) or earlier.role != "assistant":
            return
        text = "\n".join(self._reading.text(part) for part in earlier.parts if part.kind == "text")
        pieces = [DigestPiece(piece.text, 0) for piece in excerpts.reply(text, ANSWER)]
        _keep_what_is_answered(pieces, said)
        self._account.quote(earlier.number, "agent", "Agent", pieces)

    def _close_turn(self) -> None:
        turn = self._turn
        for number, text in self._take_speech():
            self._quote_agent(number, text, excerpts.reply(text, ANSWER))
            turn.answer = text
        for fact in () if turn.answer else turn.speech[-_LAST_REMARKS:]:  # how far the work had got
            for piece in fact.pieces:
                piece.weight *= 1.25

    def _remarks(self) -> None:
        if not self.closely:
            self._speech = []
        for number, text in self._take_speech():
            pieces = excerpts.remark(text)
            told = [piece for piece in pieces if piece.weight > 4]
            if self._owes_answer and sum(len(piece.text) for piece in told) > _SHORT_ANSWER:
                self._owes_answer = False  # the answer may come before more calls
                for piece in told:
                    piece.weight += 1
            self._quote_agent(number, text, pieces)

    def _quote_agent(self, number: int, text: str, pieces: list[DigestPiece]) -> None:
        for earlier in self._turn.speech[-1:] if _SECOND_THOUGHT.match(text) else ():
            earlier.later = f"the agent thinks again in m{number}"
        self._turn.speech.append(self._account.quote(number, "agent", "Agent", pieces))

    def _take_speech(self) -> list[tuple[int, str]]:
        parts, self._speech = self._speech, []
        texts = [(part.message.number, self._reading.text(part).strip()) for part in parts]
        return [(number, text) for number, text in texts if text]

    # What was done

    def _call(self, call: Call, number: int) -> None:
        if not (self.closely or _may_hold_main_facts(call)):
            return
        reading, account = self._reading if self.closely else self._skimming, self._account
        meaning, events = reading.meaning(call), reading.events.of(call)
        if meaning.refused and meaning.only(Other) and not meaning.reason:
            error = masked_line(reading.printed(call), 1200)  # the tool may have made it up
            account.add(number, "call", f"{self._title(call)} gave the error: {error}", 9.9)
        elif meaning.refused and not (meaning.reason or meaning.of(ProposedPlan)):
            account.add(number, "call", f"the user refused {self._title(call)}", 9)
        for action in meaning.actions:
            if isinstance(action, ProposedPlan):
                self._plan(call, number, action)
            elif isinstance(action, Question) and action.answer:
                meant = (f"({o.label}: {o.description})" for o in action.chosen if o.description)
                asked = f"Agent asked: {masked_line(' '.join((action.text, *meant)), 600)}"
                account.quote_user(number, excerpts.users_words(action.answer), asked)
            elif isinstance(action, Skill) and meaning.done:
                account.add(number, "call", f"loaded the skill {masked_line(action.name, 80)}", 4)
        if meaning.reason:
            asked = f"Agent was refused: {self._title(call)}"
            account.quote_user(number, excerpts.users_words(meaning.reason), asked)
            self._owes_answer = bool(_QUESTION.search(meaning.reason))
        for event in events:
            self._event(event)
        ran = any(isinstance(event, CommandRun) for event in events)
        if call.output and (note := reading.note(call.output)):
            if not (ran and any(fact.number == number for fact in account.facts[-1:])):
                account.add(number, "call", f"{self._title(call)}: {masked_line(note, 600)}", 7)
        elif self.closely and not (ran or meaning.refused):
            self._other(call, number, meaning)

    def _event(self, event: Event) -> None:
        if entry := self._ledger.add(event, self.closely):
            self._turn.entries.append(entry)
        match event:
            case FileRead():
                self._turn.read.append(event.read.path)
            case FileEdit(edit=edit) if not edit.forced:
                self._runs.note_edit()
                if failed := self._failed_edits.pop(edit.path, None):  # this was the next try
                    failed.pieces[0].weight = 0
            case CommandRun():
                self._runs.add(event, self.closely)
            case Poll() if self.closely:
                self._runs.add_poll(event)
            case Commit():
                self._runs.note_commit(event)

    def _title(self, call: Call) -> str:
        return masked_line(self._reading.title(call), 140)

    def _other(self, call: Call, number: int, meaning: Meaning) -> None:
        if any(work.background for work in meaning.of(Delegation)):
            self._account.add(number, "call", f"started {self._title(call)} in the background", 4)
        elif meaning.of(Delegation) and meaning.done:
            report = excerpts.reply(self._reading.printed(call), 3.8)
            self._account.quote(number, "call", f"Result of {self._title(call)}", report)
        elif meaning.failed or (meaning.actions and meaning.only(Other)):
            printed = masked_line(self._reading.printed(call), 200)
            text = f"{self._title(call)}{' failed' if meaning.failed else ''} → {printed}"
            if printed and text not in self._seen:
                self._seen.add(text)
                fact = self._account.add(number, "call", text, 2.4)
                self._failed_edits |= {edit.path: fact for edit in meaning.of(Edit)}

    def _plan(self, call: Call, number: int, plan: ProposedPlan) -> None:
        """Only a plan that no later one has replaced is quoted. The others are named."""
        verdict = {True: "approved", False: "not approved", None: "proposed"}[plan.approved]
        if earlier := self._plan_fact:
            earlier.later = f"a later plan is in m{number}"
            if plan.approved is not False:
                _keep_only_first(earlier.pieces)
        title, _, body = plan.text.lstrip("# \n").partition("\n")
        pieces = [DigestPiece(f"{masked_line(title, 120)}\n", 8)]
        pieces += excerpts.reply(body, 5 if plan.approved else 2)
        fact = self._plan_fact = self._account.quote(number, "call", f"Plan, {verdict}", pieces)
        plans = (kept.message for kept in verbatim_texts(self._reading) if kept.kind == "plan")
        in_force = next(plans, None)
        if in_force and in_force.number >= number:  # the statement gives that one whole
            _keep_only_first(pieces)
            if in_force.number > number:
                fact.later = f"a later plan is in {in_force.id}"


def _keep_only_first(pieces: list[DigestPiece]) -> None:
    for piece in pieces[1:]:
        piece.weight = 0


def _may_hold_main_facts(call: Call) -> bool:
    """Whether it may tell of files, commits or the user's wishes. This parses no command.

    Parsing every command of a huge session would take longer than all the rest of pruning.
    """
    if call.path or call.said:
        return True
    record = call.input.message.record.body()
    return b"*** Begin Patch" in record or bool(_GIT_CHANGE.search(record))


def _keep_what_is_answered(pieces: list[DigestPiece], answer: str) -> None:
    """An answer means nothing without the option that it names or, if short, its question."""
    for piece in excerpts.chosen_options(pieces, answer):
        piece.weight, piece.needs = ESSENTIAL, None
    if len(answer) > _SHORT_ANSWER:
        return
    asking = [piece for piece in pieces[-4:] if _QUESTION.search(piece.text[-300:])][-1:]
    for piece in asking or (pieces[-1:] if len(answer) < _SHORT_ANSWER / 4 else []):
        if asking and len(piece.text) < _LONGEST_QUESTION:
            piece.weight, piece.needs = OPENING * 0.99, None
        else:
            piece.weight = max(piece.weight, 9)
        if (at := pieces.index(piece)) and len(piece.text) < _SHORT_ANSWER:
            pieces[at - 1].weight = max(pieces[at - 1].weight, 7)
