"""The operations of a plan, and the steering that they add up to.

Each is fully resolved: it names messages by key and carries the text that it puts in their
place. `at` is how many messages the history had when it was made.
"""

import re
from dataclasses import dataclass, field
from typing import Literal, get_args

from recall_tui.core.content import Json
from recall_tui.core.tokens import Tally

Actor = Literal["person", "policy", "agent"]
PinKind = Literal["path", "tool", "message", "rule", "quote"]
STATEMENT = "statement:"  # how the key of a statement of where things stand begins
# The first quote of a message has that message's key, and the next has "again:2:" before it.
# After the other prefixes comes the key of the message that the quote follows.
_QUOTE_PREFIX = re.compile(rf"{STATEMENT}|(?:again|rule|inherited):\w+:|")
BY_HAND = ", written by hand"  # ends the label of a block whose summary the person wrote
# Stored only where they are set, so that all else keeps the bytes and hashes of version 1.
FIELDS_OF_2 = frozenset({"renames", "omits", "by_policy", "outlined"})
FIELDS_OF_3 = frozenset({"postscript", "partial", "call", "edits_seen"})
_NEWER_FIELDS = FIELDS_OF_2 | FIELDS_OF_3


@dataclass(frozen=True, slots=True)
class Hide:
    """A part becomes a pointer. With a note, it was extracted; without, discarded."""

    key: str
    part: int
    label: str
    note: str
    tokens: int  # of the pointer and the note
    at: int
    blob: str = ""
    by_policy: bool = False  # only then may a digest still read it


@dataclass(frozen=True, slots=True)
class Reveal:
    """A hidden part comes back."""

    key: str
    part: int
    at: int


@dataclass(frozen=True, slots=True)
class Compress:
    """A run of messages becomes a block. Blocks inside the run become its children."""

    number: int
    tier: int
    first: str
    last: str
    label: str
    summary: str
    tokens: int
    at: int
    blob: str = ""
    outlined: bool = False  # its heading points to its outline, not to the whole original
    postscript: str = ""  # dates the messages of its range that are sent after the summary
    edits_seen: int = 0  # how often the host had replaced a message of its range by then

    @property
    def by_hand(self) -> bool:
        return self.label.endswith(BY_HAND)

    @property
    def tally(self) -> Tally:
        return Tally(blocks=self.tokens, messages=1)


@dataclass(frozen=True, slots=True)
class Open:
    """A block gives way to its messages, or to its children."""

    number: int
    at: int


@dataclass(frozen=True, slots=True)
class Lift:
    """A message's exchange comes out of the block around it, or goes back in."""

    key: str
    at: int
    lifted: bool = True


@dataclass(frozen=True, slots=True)
class Quote:
    """An excerpt, or what the host compacted, comes back as a new message after `after`.

    The person's notes and rules, and the statement of where things stand, are placed likewise.
    """

    key: str
    after: str
    label: str
    text: str
    tokens: int
    at: int
    blob: str = ""
    partial: bool = False  # an excerpt, a note or a rule: not simply the message that `key` names

    @property
    def is_statement(self) -> bool:
        return self.key.startswith(STATEMENT)

    @property
    def is_rule(self) -> bool:
        """Whether it sends a pinned rule, whose words are its text."""
        return self.key.startswith("rule:")

    @property
    def source(self) -> str:
        """The key of the session's own message that it quotes, if it quotes one."""
        prefix, key = split_key(self.key)
        return key if not prefix or prefix.startswith("again:") else ""

    @property
    def tally(self) -> Tally:
        return Tally(text=self.tokens, messages=1)


@dataclass(frozen=True, slots=True)
class Unquote:
    key: str


@dataclass(frozen=True, slots=True)
class Pin:
    kind: PinKind
    value: str
    call: str = ""  # of a message with several calls or results, only the one with this id


@dataclass(frozen=True, slots=True)
class Unpin:
    kind: PinKind
    value: str
    call: str = ""


# A call's id and which occurrence of that it is, then the id and the tool name that it gets.
Rename = tuple[str, int, str, str]
# A message's key, and what is left out of it: a thinking part by its index, or a field by its name.
Omission = tuple[str, int | str]


@dataclass(frozen=True, slots=True)
class Repair:
    """Repair the damage that the file had when its history was `at` messages long."""

    at: int
    renames: tuple[Rename, ...] = ()
    omits: tuple[Omission, ...] = ()


@dataclass(frozen=True, slots=True)
class OmitReasoning:
    """Leave out the invalid reasoning that a file holds. Any other change does that by itself."""

    at: int


@dataclass(frozen=True, slots=True)
class Reset:
    """Restore everything. Pins stay."""


Operation = (
    Hide
    | Reveal
    | Compress
    | Open
    | Lift
    | Quote
    | Unquote
    | Pin
    | Unpin
    | Repair
    | OmitReasoning
    | Reset
)

# These names are stored in plans and blobs, so a class may not be renamed without a mapping.
_BY_NAME = {kind.__name__.lower(): kind for kind in get_args(Operation)}


def split_key(key: str) -> tuple[str, str]:
    """The prefix of a quote's key, and the message's key that follows it."""
    rest = _QUOTE_PREFIX.sub("", key, count=1)
    return key.removesuffix(rest), rest


def to_json(operation: Operation) -> Json:
    values: Json = {name: getattr(operation, name) for name in operation.__match_args__}
    values = {name: value for name, value in values.items() if value or name not in _NEWER_FIELDS}
    return {"op": type(operation).__name__.lower(), **values}


def from_json(stored: Json) -> Operation:
    values = dict(stored)
    operation: Operation = _BY_NAME[values.pop("op")](**values)
    if isinstance(operation, Repair):  # JSON has no tuples
        renames = tuple((old, nth, id, tool) for old, nth, id, tool in operation.renames)
        return Repair(operation.at, renames, tuple((key, part) for key, part in operation.omits))
    return operation


@dataclass(slots=True)
class Steering:
    """The net effect of a list of operations: what is hidden, compressed, quoted and pinned."""

    hides: dict[tuple[str, int], Hide] = field(default_factory=dict)
    blocks: dict[int, Compress] = field(default_factory=dict)
    lifted: set[str] = field(default_factory=set)
    quotes: dict[str, Quote] = field(default_factory=dict)
    pins: dict[Pin, None] = field(default_factory=dict)  # a set that keeps its order
    restored: list[tuple[str, str, int]] = field(default_factory=list)  # first key, last key, at
    repaired_at: int = 0  # the `at` of the latest `Repair`
    # The last step restored everything, so the file gets its original bytes, valid or not.
    is_fully_restored: bool = False
    reasoning_repaired: int = 0  # the `at` of the latest `OmitReasoning`
    # These two add up the fields of the same names in every `Repair`.
    renames: dict[tuple[str, int], tuple[str, str]] = field(default_factory=dict)
    omits: frozenset[Omission] = frozenset()

    def copy(self) -> "Steering":
        return Steering(
            self.hides.copy(), self.blocks.copy(), self.lifted.copy(), self.quotes.copy(),
            self.pins.copy(), self.restored.copy(), self.repaired_at, self.is_fully_restored,
            self.reasoning_repaired, self.renames.copy(), self.omits,
        )  # fmt: skip

    def apply(self, operation: Operation) -> None:
        if not isinstance(operation, Pin | Unpin):
            self.is_fully_restored = isinstance(operation, Reset)
        match operation:
            case Hide():
                self.hides[operation.key, operation.part] = operation
            case Reveal(key, part, at):
                self.hides.pop((key, part), None)
                self.restored.append((key, key, at))
            case Compress():
                self.blocks[operation.number] = operation
            case Open(number, at):
                if block := self.blocks.pop(number, None):
                    self.restored.append((block.first, block.last, at))
            case Lift(key, at, True):
                self.lifted.add(key)
                self.restored.append((key, key, at))
            case Lift(key):
                self.lifted.discard(key)
            case Quote():
                self.quotes[operation.key] = operation
                if operation.is_rule:  # so that a file keeps its rules when its ledger is lost
                    self.pins[Pin("rule", operation.text)] = None
            case Unquote(key):
                self.quotes.pop(key, None)
            case Pin():
                self.pins[operation] = None
            case Unpin(kind, value, call):
                self.pins.pop(Pin(kind, value, call), None)
            case Repair(at, renames, omits):
                self.repaired_at, self.omits = at, self.omits.union(omits)
                self.renames |= {rename[:2]: rename[2:] for rename in renames}
            case OmitReasoning(at):
                self.reasoning_repaired = at
            case Reset():
                self.hides, self.blocks, self.lifted, self.quotes = {}, {}, set(), {}
                self.repaired_at = self.reasoning_repaired = 0
                self.renames, self.omits = {}, frozenset()
