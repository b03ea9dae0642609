"""The records of a file that is being written, while they can still be changed."""

from dataclasses import dataclass, field
from typing import NamedTuple

from recall_tui.core.content import Json
from recall_tui.core.messages import Record
from recall_tui.core.operations import Rename
from recall_tui.core.view import View
from recall_tui.hosts.base import fresh_id
from recall_tui.hosts.jsonl import encode
from recall_tui.transcript.bodies import parsed
from recall_tui.transcript.reader import Reader


@dataclass(slots=True, eq=False)
class OutputRecord:
    """A record of the new file."""

    record: Record  # the original or, for one of ours, the record that it is modelled on
    prefix: bytes
    id: str | None
    parent: str | None
    data: Json | None = None  # with its pointers in, if it has any
    ours: bool = False
    edited: Json | None = None  # after any other change, which takes a mark to undo
    mark: str = ""
    inserted: bool = False  # it has no original, and is no block or quote either
    renames: tuple[Rename, ...] = ()  # of the calls that it makes
    omitted: bool = False  # its signed reasoning is left out
    dropped: tuple[list[Record], list[Record]] | None = None  # just before it, and just after

    def current(self) -> Json:
        return self.edited or self.data or parsed(self.record)

    def body(self) -> bytes:
        return encode(self.data) if self.data else self.record.body()


class BlockGroup(NamedTuple):
    """The ends of the lines that a block is written as: its own, and the records that stay."""

    head: OutputRecord  # the block's own
    tip: OutputRecord  # the last that has an id


@dataclass(slots=True)
class Layout:
    reader: Reader
    view: View
    tail: bytes
    lines: list[OutputRecord] = field(default_factory=list)
    groups: dict[Record, BlockGroup] = field(default_factory=dict)  # by each record of a block
    # The lines that keep the usage of hidden calls, each with the index of the record before it.
    stubs: dict[OutputRecord, int] = field(default_factory=dict)
    repaired: set[OutputRecord] = field(default_factory=set)
    unwanted: set[OutputRecord] = field(default_factory=set)  # dropped once all else is placed

    @property
    def last(self) -> OutputRecord:
        """The last line that can take a mark, which a stub has already."""
        return next(r for r in reversed(self.lines) if not (r.mark and r in self.stubs))

    def taken(self, record: Record) -> bool:
        """Whether a block hides the record's message."""
        return bool(record.message and self.view.compressed(record.message))

    def insert(self, after: Record, data: Json) -> OutputRecord:
        """The new line takes over the id of the one before it, so that its children stay put."""
        group = self.groups.get(after)
        near = [
            (at, line)
            for at, line in enumerate(self.lines)
            if (self.groups.get(line.record) is group if group else line.record is after)
        ]
        tip = next((line for _, line in reversed(near) if line.id), near[-1][1])
        new = OutputRecord(after, self.reader.framing.separator, tip.id, None, data, ours=True)
        if tip.id:
            tip.id = new.parent = fresh_id(self.reader.format, tip.id, len(near))
        self.lines.insert(near[-1][0] + 1, new)
        return new
