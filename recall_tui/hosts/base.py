"""`Format`, the interface between the engine and a host's file, and its optional capabilities.

A format sees one record at a time and does no I/O. Methods that edit return a new record and
leave the given one as it was. Each file gets an instance of its own.

`Format` itself is all that a plain list of messages needs. A format whose file does more also
inherits from the matching capabilities below, and the engine asks with `isinstance`.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Literal, Protocol

from msgspec import Struct

from recall_tui.core.charges import Charge
from recall_tui.core.content import Content, Entry, Json, Reference
from recall_tui.core.json_values import dumps, text_of, without
from recall_tui.hosts.calls.toolset import Toolset
from recall_tui.hosts.jsonl import encode
from recall_tui.hosts.providers import limits
from recall_tui.hosts.providers.limits import Limits
from recall_tui.hosts.providers.preamble import Preamble
from recall_tui.hosts.providers.provider_errors import ProviderError

USAGE_STUB = "u"  # the letter in the mark of a record that only keeps the usage of a hidden call

_FIELD = "recall"
_SHADOWED = re.compile(rb'\{("[^"]*"):"(\[RCL:r:[0-9a-f]{12}\])",\1:')


class Meter:
    """Reads what each call was charged, and for what overhead. Each file gets its own instance.

    This base class serves a host that records no usage.
    """

    # A record without any of these bytes is of no interest, and need not be parsed.
    markers: tuple[bytes, ...] = ()
    preamble_markers: tuple[bytes, ...] = ()  # likewise, for `read_preamble`

    def read(self, record: Json) -> list[Charge]:
        """Called with each record in turn. A call may come again, with higher counts."""
        return []

    def concerns(self, body: bytes) -> bool:
        return any(map(body.__contains__, self.markers))

    def usage_stub(self, record: Json, block: Json | None, mark: str) -> Json | None:
        """A record with this one's usage and nothing to send. None if the host has no such thing.

        `block` is the record that has taken its place. Without one, the stub has to be of a
        kind that the host cannot mistake for a part of the conversation, if there is such a kind.
        The `mark` is added as any other, so only a host that drops those needs to look at it.
        """
        return None

    def read_preamble(self, record: Json, preamble: Preamble) -> None:
        """Called with each record in turn. Adds what it says of the system prompt and the tools."""

    def server_of(self, tool: str) -> str:
        """The MCP server that offers a tool; empty for one of the host's own."""
        return tool.split("__")[1] if tool.startswith("mcp__") else ""


class Marks(Protocol):
    """Where an edited record names the blob of its original, when the edit leaves no pointer."""

    def add(self, record: Json, mark: str) -> bytes:
        """The bytes of the record with the mark in it."""

    def find(self, record: Json, body: bytes) -> tuple[str, Json] | None:
        """The mark, if the record has one, and the record without it."""


class FieldMarks:
    """A field of our own, for hosts that ignore the fields they do not know."""

    def add(self, record: Json, mark: str) -> bytes:
        return encode(record | {_FIELD: mark})

    def find(self, record: Json, body: bytes) -> tuple[str, Json] | None:
        return (mark, without(record, _FIELD)) if (mark := text_of(record.get(_FIELD))) else None


class ShadowedMarks:
    """The record's first key, written twice. A JSON parser keeps the last of two equal keys, so a
    host that rejects unknown fields never sees the mark."""

    def add(self, record: Json, mark: str) -> bytes:
        return dumps({next(iter(record)): mark})[:-1] + b"," + encode(record)[1:]

    def find(self, record: Json, body: bytes) -> tuple[str, Json] | None:
        shadowed = _SHADOWED.match(body)
        return (shadowed[2].decode(), record) if shadowed else None


class Format(ABC):
    name: str  # the host's; it is stored in blobs
    marks: Marks = FieldMarks()
    tools: Toolset = Toolset()  # what the calls of its agent mean
    meter: type[Meter] = Meter  # what its calls of the model were charged
    # Whether the host reads on past a line that is no record.
    skips_debris = True
    # True for a program's own log: its records have no id or time, and nothing forks it.
    plain_log = False
    # The kinds of problem that the newest host puts right by itself before it sends a request.
    # "unfinished-call" is a "call-without-result" at the very end of the session.
    handled_faults: frozenset[str] = frozenset()
    usual_model = ""  # the provider of a failed request, if its record would not name the model

    def recognises(self, opening: Sequence[Json]) -> bool:
        """Whether a file that starts with these records is in this format."""
        return any(map(self.owns, opening))

    def limits(self, model: str, sample: Iterable[Json]) -> Limits:
        """The limits of the session's provider. `sample` is a few of its records."""
        return limits.of_model(model)

    def renumbered(self, stamp: str, now: str) -> bool:
        """Whether the record that had `stamp` is the one with `now`, after the host's migration."""
        return False

    def is_echo(self, record: Json) -> bool:
        """Whether it only repeats a message for the host's screen."""
        return False

    def adds_system_message(self, record: bytes, failed: bytes) -> bool:
        """Whether a request had a message that we do not show, before this record's parts.

        `failed` is the record of that request's error.
        """
        return False

    def system_positions(self, records: Iterable[bytes]) -> list[int]:
        """Where the request that failed after these records had system messages, by a log."""
        return []

    def strip(self, record: Json, field: str) -> Json:
        """The record, changed so that the host no longer sends the field of this name."""
        return record

    @abstractmethod
    def owns(self, record: Json) -> bool:
        """Whether this is a whole record of the host's, and not some object from inside one."""

    @abstractmethod
    def read(self, record: Json) -> Entry:
        """Never fails: whatever is unknown or malformed is bookkeeping."""

    @abstractmethod
    def replace(self, record: Json, part: int, stand_in: str | Json) -> Json:
        """Put text in the place of a part or, for an input, new arguments."""

    @abstractmethod
    def note(self, text: str, like: Json) -> Json:
        """A user's message with the links, time stamp and session fields of `like`."""


class Tree(Format):
    """Records have ids and name their parents."""

    @abstractmethod
    def link(self, record: Json, id: str | None, parent: str | None) -> Json:
        """Set the record's place in the tree."""

    @abstractmethod
    def fresh_id(self, digest: str) -> str:
        """An id of the host's shape, from 64 hex digits."""

    @abstractmethod
    def repoint(self, record: Json, moved: Mapping[Reference, Reference]) -> Json:
        """Update what the record's entry `refers` to."""

    def relist(self, record: Json, ids: Sequence[str]) -> Json:
        """Update the records that a compaction has `listed`."""
        return record


class Relation(Struct, frozen=True):
    """A record "repeats" an earlier one by mistake, or "follows" it: changes when that one does."""

    kind: Literal["repeats", "follows"]
    earlier: Reference  # an id that no message has is ignored
    most_tokens: int = 0  # from here on, the host sends only this much of the earlier one
    omits: bool = False  # or none of it, while this is its latest follower on the active branch
    replacement: Sequence[Content] | None = None  # or, likewise, this in its place


class Relations(Format):
    """What a record means depends on earlier ones, which the instance remembers."""

    @abstractmethod
    def relate(self, record: Json, entry: Entry, index: int) -> Relation | None:
        """Called with each original record in turn. May complete its entry from earlier ones."""

    def follow(self, record: Json, leader: Json) -> Json:
        """Make a record agree with what now stands for the one that it "follows"."""
        return record

    def gaps(self) -> Sequence[int]:
        """The indexes of the records before which `relate` found others to be missing."""
        return ()


class Slots(Format):
    """Records are ordered by a number or an id, so a block takes over that of one that it hides."""

    @abstractmethod
    def inserted(self, text: str, after: Json) -> Json | None:
        """A user's message that takes no record's slot; None if the host has no room for one."""

    def extend(self, record: Json, text: str) -> Json | None:
        """Where none can be inserted: the record with more text, if it is a user's message."""
        return None


class Placeholders(Format):
    """The host counts records or bytes, so a record that a block hides cannot simply go."""

    @abstractmethod
    def vacate(self, record: Json) -> Json | None:
        """The inert record that has to stand in this one's place, if any."""

    def keeps_offsets(self, first: Json) -> bool:
        """Whether the host addresses this file by byte offset, so that edits have to be padded."""
        return False


class Forks(Format):
    """The host changes records as it copies them into a fork, but not those in our blobs."""

    @abstractmethod
    def forked(self, record: Json, first: Json, block: Json) -> Json:
        """A record from a block that began with `first`, fitted to the session that has it now."""


class UsageRecords(Format):
    """The host decides when to compact from the input tokens that it last recorded."""

    @abstractmethod
    def report_usage(self, record: Json, tokens: int) -> Json:
        """Make the usage record say that the call's input was `tokens`."""


class Thinking(Format):
    """The file can hold reasoning that a provider refuses, as after a change before it."""

    @abstractmethod
    def omit(self, record: Json, parts: Collection[int]) -> Json:
        """The record without these thinking parts. It keeps its place and its links."""


class Repairs(Format):
    """The file can hold damage that takes a new record to repair."""

    @abstractmethod
    def answer(self, call_id: str, tool: str, text: str, like: Json) -> Json:
        """A failed result for a call that has none."""


class Renames(Format):
    """A call can be given another id or tool name, where a provider refuses its own."""

    @abstractmethod
    def rename(self, record: Json, part: int, call_id: str, tool: str) -> Json:
        """Edit a call's input or output, or a record that "follows" the input."""


class Replies(Format):
    """The host sends its records as they stand, even to a provider that orders roles strictly."""

    @abstractmethod
    def reply(self, text: str, like: Json, earlier: Json) -> Json:
        """As `note`, but the assistant's message, by the model of the `earlier` reply."""


class ErrorRecords(Format):
    """The host records a request that failed."""

    @abstractmethod
    def error(self, record: Json) -> ProviderError | None:
        """The provider's error, if the record reports one."""


def linked(format: Format, record: Json, id: str | None, parent: str | None) -> Json:
    """The record at this place in the tree. In a list, its position says it all."""
    return format.link(record, id, parent) if isinstance(format, Tree) else record


def fresh_id(format: Format, *seed: object) -> str:
    """An id for a record of ours, which is always the same for the same seed."""
    import hashlib  # slow to load

    digest = hashlib.sha256(repr(seed).encode()).hexdigest()
    return format.fresh_id(digest) if isinstance(format, Tree) else digest[:16]
