"""The kinds of line in the timeline, and how each is found again after a change."""

from collections.abc import Iterable
from dataclasses import dataclass

from recall_tui.core.messages import Message, Part, Place
from recall_tui.core.operations import Quote
from recall_tui.core.reports import Row
from recall_tui.core.view import Block, View
from recall_tui.session.rows import Slot, parts_of, slot_of
from recall_tui.transcript.events import request_of
from recall_tui.transcript.targets import Target
from recall_tui.tui.timeline.turns import Pause, Turn

_HEAVY_BYTES = 1 << 18
_HEAVY_TURN_ROWS = 12


@dataclass(frozen=True, slots=True, eq=False)
class NotSent:
    """The messages that the host no longer sends, under one line."""

    place: Place
    messages: list[Message]
    tokens: int


@dataclass(frozen=True, slots=True)
class SystemAndTools:
    """The overhead: what every call carries before the conversation."""


@dataclass(frozen=True, slots=True, eq=False)
class Caption:
    """The second line of a folded turn or block, which says what came of it."""

    owner: Turn | Block


@dataclass(frozen=True, slots=True)
class Remark:
    """Words between the rows of a history."""

    text: str
    style: str
    place: int


@dataclass(frozen=True, slots=True, eq=False)
class Delegated:
    """A row of a history that another file holds: a subagent's, or one that a fork inherited."""

    session: str  # that file's address
    target: str
    row: Row

    @property
    def id(self) -> str:
        """Such as `parent:m12`. A subagent's call has none here."""
        return self.row.id


Line = Slot | NotSent | SystemAndTools | Turn | Caption | Pause | Remark | Delegated
Fold = Block | NotSent | Turn  # these open in place


def key_of(line: Line) -> str:
    match line:
        case Part():
            return (line.call.input if line.call else line).id  # the same once it has a result
        case Message() | Block():
            return line.id
        case Turn():
            return f"turn at {line.first.id}"
        case Caption():
            return f"caption of {key_of(line.owner)}"
        case Pause():
            return f"pause at {line.turn.first.id}"
        case Quote():
            return f"quote {line.key}"
        case NotSent():
            return line.place
        case SystemAndTools():
            return "overhead"
        case Remark():
            return f"remark {line.place}"
        case Delegated():
            return f"{line.target} {line.row.path} in {line.session}"


def fold_key(line: Fold) -> str:
    """The pieces of one turn open together, so a turn stays open when a block takes its start."""
    return _turn_key(line.request) if isinstance(line, Turn) else key_of(line)


def folds_around(view: View, message: Message) -> list[str]:
    """The keys to open, outermost first, for a message to have a line."""
    turn = _turn_key(request_of(view.history, message))
    if message.place != "context":
        return [message.place, turn]
    keys = []
    block = view.block_around(message)
    while block and message not in block.kept:
        keys.append(block.id)
        number = message.number
        block = next((b for b in block.children if b.first.number <= number <= b.last.number), None)
    return [*keys, turn]


def message_of(line: Line) -> Message | None:
    """The message at which a line starts."""
    if isinstance(line, Part):
        return line.message
    if isinstance(line, Block | Turn):
        return line.first
    return line if isinstance(line, Message) else None


def line_of(target: Target) -> Slot:
    """The line that shows a target, or the start of it."""
    call = target.part.call if target.part else None
    return (call.output or call.input) if call else target.block or slot_of(target.first)


def id_of(line: Line) -> str:
    """The target that a line is, if it is a single one of the session."""
    return line.id if isinstance(line, Message | Part | Block | Delegated) else ""


def takes_cursor(line: Line) -> bool:
    return not isinstance(line, Caption | Pause | Remark)


def expanded(lines: Iterable[Line]) -> list[Line]:
    """What an operation on these lines works on: each turn stands for its rows."""
    rows: list[Line] = []
    for line in filter(takes_cursor, lines):
        rows += line.slots if isinstance(line, Turn) else [line]
    return list(dict.fromkeys(rows))


def is_heavy(line: Line) -> bool:
    """Whether describing this line means reading a very long record, or many."""
    if isinstance(line, Caption):
        return isinstance(line.owner, Block) or is_heavy(line.owner)
    if isinstance(line, Turn):
        return len(line.slots) > _HEAVY_TURN_ROWS or any(map(is_heavy, line.slots))
    if not isinstance(line, Message | Part):
        return False
    if isinstance(line, Message) and line.role == "summary":  # its row tells what was dropped
        return True
    record = (parts_of(line)[0].message if isinstance(line, Part) else line).record
    return record.end - record.start > _HEAVY_BYTES


def _turn_key(request: Message | None) -> str:
    return f"turn {request.number if request else 0}"
