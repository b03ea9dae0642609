"""A problem, with what it takes to correct it."""

from dataclasses import dataclass
from typing import Literal

from recall_tui.core.history import Call, Part, Problem, Record

# "edit" alters the file's structure, "hide" puts pointers in the place of parts, "rename" gives a
# call another id or tool name, and "omit" leaves reasoning out.
Remedy = Literal["edit", "hide", "rename", "omit"]

REJECTED = "the provider rejects the request"


@dataclass(frozen=True, slots=True)
class Fault:
    problem: Problem
    record: Record
    remedy: Remedy | None = "edit"
    in_tail: bool = False  # it lies after the last record
    call: Call | None = None
    parts: tuple[Part, ...] = ()  # those that the remedy applies to


def fault_in(part: Part, kind: str, message: str, remedy: Remedy, *others: Part) -> Fault:
    record = part.message.record
    return Fault(Problem(record.line, kind, message), record, remedy, parts=(part, *others))
