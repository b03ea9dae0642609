"""A problem, with what it takes to correct it."""

from dataclasses import dataclass
from typing import Literal

from recall_tui.core.history import Problem
from recall_tui.core.messages import Call, Part, Record

Remedy = Literal[
    "edit",  # alters the file's structure
    "hide",  # puts pointers in the place of parts, with a result's text as the note
    "discard",  # likewise, with no note
    "rename",  # gives calls another id or tool name
    "omit",  # leaves reasoning out
    "strip",  # takes a field out of the parts' records
    "retell",  # puts a block of plain text in the place of the parts' exchanges
]

REJECTED = "the provider rejects the request"
REFUSED = "that the provider refuses"  # in the label of a part that a repair hides


@dataclass(frozen=True, slots=True)
class Fault:
    problem: Problem
    record: Record
    remedy: Remedy | None = "edit"
    in_tail: bool = False  # it lies after the last record
    call: Call | None = None
    parts: tuple[Part, ...] = ()  # those that the remedy applies to
    field: str = ""  # to strip
    guesses: tuple[
        str, ...
    ] = ()  # if it is a guess: what it leaves out, and then what later ones do


def fault_in(part: Part, kind: str, message: str, remedy: Remedy, *others: Part) -> Fault:
    record = part.message.record
    return Fault(Problem(record.line, kind, message), record, remedy, parts=(part, *others))
