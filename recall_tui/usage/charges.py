"""A session's recorded calls, read when they are first asked for."""

import json
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from recall_tui.core import pointers
from recall_tui.core.charges import Charge
from recall_tui.core.content import Json
from recall_tui.core.history import History
from recall_tui.core.messages import Record
from recall_tui.hosts.base import Format, Meter
from recall_tui.hosts.host import Host
from recall_tui.hosts.jsonl import Framing, JsonLines, decode, records_in
from recall_tui.store.blob_stores import blob_store
from recall_tui.store.blobs import Blobs
from recall_tui.store.index import Extent
from recall_tui.transcript.containers import locate, open_file
from recall_tui.transcript.reader import Reader, recognise
from recall_tui.transcript.source import SessionFile

_ABSURD = 2**40  # tokens in one call; only damage gives more, and sums have to fit 64 bits


class Stop(NamedTuple):
    """Where a reading of charges ended, and the meter's state there, as JSON."""

    extent: Extent
    meter: str


class ChargeReader:
    """Reads the original records, so what is hidden or abandoned still counts."""

    def __init__(self, history: History, meter: Meter) -> None:
        self.history, self._meter = history, meter
        self._charges: dict[str, Charge] = {}
        self._read = 0
        self._reply = 0  # the first message of a reply whose usage is still to come

    def charges(self) -> list[Charge]:
        """In the order of the file. After an append, only the new records are read."""
        added = self.history.records[self._read :]
        self._read += len(added)
        for record in added:
            self._take(record)
        return list(self._charges.values())

    def _take(self, record: Record) -> None:
        message = record.message
        own = message.number if message and message.role == "assistant" else 0
        if message and message.role in ("user", "summary"):
            self._reply = 0
        self._reply = self._reply or own
        body = record.body()
        if not self._meter.concerns(body):
            return
        if charges := self._meter.read(decode(body)[0] or {}):
            charges[0].message, self._reply = own or self._reply, 0
            if record.on_path and own:  # in a subagent's own file, its calls are the session's
                charges[0].aside = False
            gather(self._charges, charges)


def gather(known: dict[str, Charge], charges: Iterable[Charge]) -> None:
    """Keeps each call once: where it was first seen, with the fullest counts that it ever had."""
    for charge in charges:
        size = charge.prompt + charge.output
        if (earlier := known.get(charge.id)) is None:
            if 0 < size < _ABSURD:
                known[charge.id] = charge
        elif earlier.prompt + earlier.output < size < _ABSURD:
            charge.time, charge.message = earlier.time, earlier.message
            known[charge.id] = charge


def recorded_in(path: Path, blobs: Blobs | None = None, originals: bool = True) -> list[Charge]:
    """The calls of a file, without opening it as a session: far quicker, but with no `message`.

    Without `originals`, pointers are not followed, which is how other programs see the file.
    """
    return recorded_since(path, blobs or blob_store(None), originals=originals)[0]


def recorded_since(
    path: Path, blobs: Blobs, stop: Stop | None = None, earlier: Iterable[Charge] = (), *,
    originals: bool = True,
) -> tuple[list[Charge], Stop | None]:  # fmt: skip
    """As `recorded_in`, with where it stopped. It goes on from a `stop` that still holds."""
    with closing(open_file(path, blobs)) as file:
        format, framing = recognise(file)
        meter, known = format.meter(), dict[str, Charge]()
        file.begin_read()
        file.stream.seek(0)
        if stop and stop.extent.holds(path):
            vars(meter).update(json.loads(stop.meter))
            gather(known, earlier)
            file.stream.seek(stop.extent.size)
        for record, has_pointer in _records(file, framing, format, meter):
            if has_pointer and originals:
                return _behind_pointers(path, blobs)
            gather(known, meter.read(record))
        file.end_read()
        return list(known.values()), _stop(file, framing, meter)


def _stop(file: SessionFile, framing: Framing, meter: Meter) -> Stop | None:
    """None unless the file is plain lines, of which the last is whole."""
    is_plain = type(file) is SessionFile and isinstance(framing, JsonLines)
    if is_plain and file.size and file.read(file.size - 1, file.size) == b"\n":
        return Stop(file.extent(), json.dumps(vars(meter)))
    return None


def recorded_in_database(host: Host, session_id: str, blobs: Blobs) -> list[Charge]:
    """Straight from its rows, since an export takes seconds. Only a pruned one needs that."""
    assert host.database
    if list(host.database.texts_with(pointers.PREFIX.decode(), session_id)):
        return recorded_in(locate(session_id), blobs)
    meter, known = host.format.meter(), dict[str, Charge]()
    for marker in meter.markers:
        for _, text in host.database.texts_with(marker.decode(), session_id):
            gather(known, meter.read(decode(text.encode())[0] or {}))
    return list(known.values())


def _records(
    file: SessionFile, framing: Framing, format: Format, meter: Meter
) -> Iterator[tuple[Json, bool]]:
    if not isinstance(framing, JsonLines):
        yield from ((r.data, r.has_pointer) for r in framing.split(file.stream, file, format.owns))
        return
    for line in file.stream:
        if (has_pointer := pointers.PREFIX in line) or meter.concerns(line):
            yield from ((found[2], has_pointer) for found in records_in(line, format.owns))


def _behind_pointers(path: Path, blobs: Blobs) -> tuple[list[Charge], Stop | None]:
    reader = Reader(path, blobs)
    with closing(reader.file):
        reader.read()
        charges = ChargeReader(reader.history, meter := reader.format.meter()).charges()
        stop = None if reader.restorer.losses else _stop(reader.file, reader.framing, meter)
    return [structs.replace(charge, message=0) for charge in charges], stop
