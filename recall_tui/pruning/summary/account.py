"""An account of a range: its facts in order, each in weighted pieces that a digest may keep."""

from dataclasses import dataclass, field
from typing import Literal

from recall_tui.pruning.summary.excerpts import DigestPiece
from recall_tui.pruning.summary.ledger import CommitEntry, EditEntry

# A "check" is a test, or a command that went wrong; a "call" is any other thing that was done.
FactKind = Literal["user", "agent", "edit", "commit", "check", "call"]


@dataclass(slots=True, eq=False)
class Fact:
    """One entry of a digest. A quoted one has a mark wherever a piece is left out."""

    number: int  # of its message
    kind: FactKind
    pieces: list[DigestPiece]
    speaker: str = ""  # if it is a quotation
    occasion: str = ""  # for the user's words in a call's result: what the agent had asked
    later: str = ""  # how a later event overtook it, such as "reverted in m9"


@dataclass(slots=True, eq=False)
class TurnAccount:
    """What one request led to, as far as it lies in the range."""

    request: str = ""
    is_continued: bool = False  # the request came before the range
    tokens: int = 0
    speech: list[Fact] = field(default_factory=list)
    answer: str = ""  # the agent's closing words
    entries: list[EditEntry | CommitEntry] = field(default_factory=list)  # in the ledger
    commits: list[str] = field(default_factory=list)  # their subjects
    read: list[str] = field(default_factory=list)  # paths
    files: list[str] = field(default_factory=list)  # certainly edited, and not put back
    names: list[str] = field(default_factory=list)  # that its edits define
    undone: str = ""  # where a later turn reverted its edits
    doubt: str = ""  # where a later message speaks of reverting, though no call may show it


@dataclass(slots=True)
class Account:
    facts: list[Fact] = field(default_factory=list)
    turns: list[TurnAccount] = field(default_factory=list)

    def add(self, number: int, kind: FactKind, text: str, weight: float) -> Fact:
        self.facts.append(fact := Fact(number, kind, [DigestPiece(text, weight)]))
        return fact

    def quote(self, number: int, kind: FactKind, speaker: str, pieces: list[DigestPiece]) -> Fact:
        self.facts.append(fact := Fact(number, kind, pieces, speaker))
        return fact

    def quote_user(self, number: int, pieces: list[DigestPiece], occasion: str = "") -> None:
        self.facts.append(Fact(number, "user", pieces, "User", occasion))
