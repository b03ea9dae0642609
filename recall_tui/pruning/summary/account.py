"""An account of a range: its facts in order, each in weighted pieces that a digest may keep."""

from dataclasses import dataclass, field
from typing import Literal

from recall_tui.pruning.summary.excerpts import DigestPiece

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
    later: str = ""  # how a later event in the range overtook it, such as "reverted in m9"


@dataclass(slots=True)
class Account:
    facts: list[Fact] = field(default_factory=list)
    scores: dict[str, float] = field(default_factory=dict)  # of names edited, defined or spoken of
    # The rest is for the title.
    request: str = ""  # the user's first that says something
    one_request: bool = True  # every call was made for that one
    edited: dict[str, int] = field(default_factory=dict)  # by file, the edits that were not undone
    commits: list[str] = field(default_factory=list)  # subjects; empty where git gave none
    read: list[str] = field(default_factory=list)
    commands: list[str] = field(default_factory=list)

    def add(self, number: int, kind: FactKind, text: str, weight: float) -> Fact:
        self.facts.append(fact := Fact(number, kind, [DigestPiece(text, weight)]))
        return fact

    def quote(self, number: int, kind: FactKind, speaker: str, pieces: list[DigestPiece]) -> Fact:
        self.facts.append(fact := Fact(number, kind, pieces, speaker))
        return fact

    def quote_user(self, number: int, pieces: list[DigestPiece], occasion: str = "") -> None:
        self.facts.append(Fact(number, "user", pieces, "User", occasion))
