"""Where each message's record lies, so that one can be read, or an append, without all the rest."""

from array import array
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

from msgspec import MsgspecError, Struct, msgpack

from recall_tui import hosts
from recall_tui.core.content import Content, Json
from recall_tui.hosts.jsonl import JsonLines, Raw, decode
from recall_tui.store import index
from recall_tui.store.blobs import Blobs
from recall_tui.store.home import Home
from recall_tui.store.index import Basis, Entry, Extent, key_of
from recall_tui.transcript.bodies import Bodies
from recall_tui.transcript.containers import open_file
from recall_tui.transcript.index_upkeep import revision_of
from recall_tui.transcript.source import SessionFile

if TYPE_CHECKING:
    from recall_tui.core.history import History
    from recall_tui.core.messages import Record, Source
    from recall_tui.transcript.reader import Reader

_OVERLAP = 12  # messages that are read again, for an append to join up with
SMALLEST_KEPT = 2 << 20  # bytes; a smaller file is read about as fast as the program starts
_KIND = "places"


class Bookmark(Struct):
    """Where a plain file was read to, and what its last messages were."""

    extent: Extent
    last_record: int  # where that starts
    overlap: list[tuple[int, str]]  # the start and the place of each


class Append(NamedTuple):
    """A reader of the file's end, whose messages' numbers are too low by `shift`."""

    reader: "Reader"
    shift: int
    known: int  # how many messages the session had before


class Places(Struct):
    host: str
    offsets: bytes  # of each message's record, its start and its end
    blobs: dict[int, str]  # by number, for a record that is not in the file; "" if in no blob
    bookmark: Bookmark | None
    is_plain: bool = False  # the offsets are the file's own, so no host has to unpack it

    def __len__(self) -> int:
        return len(self.offsets) // 16

    @classmethod
    def of(cls, reader: "Reader") -> "Places":
        return cls(reader.host.name, b"", {}, None).extended(Append(reader, 0, 0))

    def extended(self, append: Append) -> "Places":
        from recall_tui.transcript.blob_format import BlobSource  # slow to load

        reader, shift, known = append
        offsets, blobs = array("q"), dict(self.blobs)
        for message in reader.history.messages[known - shift :]:
            record = message.record
            offsets.extend((record.start, record.end))
            if (source := record.source) is not reader.file:
                blobs[message.number + shift] = source.blob if type(source) is BlobSource else ""
        is_plain = type(reader.file) is SessionFile
        return Places(
            self.host, self.offsets + offsets.tobytes(), blobs, _bookmark(reader), is_plain
        )

    def read_on(self, path: Path, blobs: Blobs) -> Append | None:
        """What was appended. None if that may bear on earlier messages, as a compaction does."""
        from recall_tui.transcript.reader import Reader  # slow to load, and most files are as seen

        if not ((mark := self.bookmark) and mark.extent.holds(path)):
            return None
        reader = Reader(path, blobs)
        reader.framing = _FromOffset(start := mark.overlap[0][0])
        reader.read()
        history = reader.history
        again = [m for m in history.messages if start <= m.record.start <= mark.last_record]
        added = [record for record in history.records if record.start > mark.last_record]
        if (
            reader.restorer.pointers
            or reader.restorer.losses
            or [(m.record.start, m.place) for m in again] != mark.overlap
            or not all(_stays_within(history, record) for record in added)
        ):
            reader.file.close()
            return None
        return Append(reader, len(self) - again[-1].number, len(self))


def remember(reader: "Reader") -> None:
    """Keep the places of a large session that has just been read whole."""
    if reader.file.size < SMALLEST_KEPT or reader.restorer.losses:
        return
    home, key = Home.locate(), key_of(reader.file.path)
    basis = Basis.of([key], revision_of(home, key))
    is_kept = index.cached(home, _KIND, key, basis.conditions) is not None
    if not is_kept and reader.file.movement() == "same":
        index.keep(home, _KIND, {key: Entry(basis, msgpack.encode(Places.of(reader)))})


def recalled(path: Path, number: int, blobs: Blobs) -> Places | None:
    """The places as they were kept, with those of an append if that message is in it."""
    home, key = Home.locate(), key_of(path)
    with suppress(KeyError, MsgspecError):
        entry = index.entries(home, _KIND, key)[key]
        places = msgpack.decode(entry.value, type=Places)
        if entry.basis.holds(revision_of(home, key)):
            return places
        if not (entry.basis.is_ours and places.bookmark and places.bookmark.extent.holds(path)):
            return None
        if number <= len(places):  # no append changes a message's number
            return places
        basis = Basis.of([key])
        if append := places.read_on(path, blobs):
            with closing(append.reader.file):
                places = places.extended(append)
            index.keep(home, _KIND, {key: Entry(basis, msgpack.encode(places))})
            return places
    return None


class StoredMessages:
    """Reads single messages at their places."""

    def __init__(self, path: Path, places: Places, blobs: Blobs) -> None:
        host = hosts.named(places.host)
        self._path, self._places, self._blobs, self.format = path, places, blobs, host.format()
        self.bodies = Bodies(self.format, partial(host.spill_file, path))

    @cached_property
    def _file(self) -> SessionFile:
        return (
            SessionFile(self._path) if self._places.is_plain else open_file(self._path, self._blobs)
        )

    def close(self) -> None:
        """It is opened again if it is needed again."""
        if file := vars(self).pop("_file", None):
            file.close()

    def contents(self, number: int) -> list[Content] | None:
        """As `Bodies.originals`. None if it takes the whole session to read this message."""
        places = self._places
        if not 1 <= number <= len(places) or (blob := places.blobs.get(number)) == "":
            return None
        start, end = memoryview(places.offsets).cast("q")[2 * number - 2 : 2 * number]
        record, _ = decode(
            self._blobs.get(blob)[start:end] if blob else self._file.read(start, end)
        )
        return list(self.format.read(record).contents) if record else None


class _FromOffset(JsonLines):
    """The first record, which tells a format what kind of file it has, and those from `start`."""

    def __init__(self, start: int) -> None:
        super().__init__()
        self._start = start

    def split(
        self, stream: BinaryIO, source: "Source", owns: Callable[[Json], bool]
    ) -> Iterator[Raw]:
        first = next(super().split(stream, source, owns), None)
        if first and first.start < self._start:
            yield first
        self._offset = self._start
        yield from super().split(stream, source, owns)


def _stays_within(history: "History", record: "Record") -> bool:
    """Whether a record names nothing but what the history has, and takes nothing back."""
    named = (record.parent, history.chosen_leaves.get(record), *record.refers)
    parts = record.message.parts if record.message else ()
    return (
        all(id is None or id in history.by_id for id in named)
        and all(part.call or part.kind != "output" for part in parts)
        and not (record.cut or record in history.rewinds or history.edits)
        and not (record.id and not record.parent and not record.aside)  # a new root
    )


def _bookmark(reader: "Reader") -> Bookmark | None:
    file, messages = reader.file, reader.history.messages
    if not (messages and type(file) is SessionFile and isinstance(reader.framing, JsonLines)):
        return None
    overlap = messages[messages[-_OVERLAP:][0].exchange - 1 :]
    if overlap[0].number == 1 and isinstance(reader.framing, _FromOffset):
        overlap = [m for m in overlap if m.record.start >= reader.framing._start]
    last = reader.history.records[-1]
    if any(record.source is not file for record in (last, *(m.record for m in overlap))):
        return None
    places = [(m.record.start, str(m.place)) for m in overlap]
    return Bookmark(file.extent(), last.start, places)
