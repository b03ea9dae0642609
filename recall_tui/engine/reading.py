"""Reads a session file into a history, and then whatever is appended to it."""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import cast

from recall_tui import formats
from recall_tui.core import branches
from recall_tui.core.history import History, Record
from recall_tui.core.operations import Compress, Lift, Operation, Quote, Repair, from_json
from recall_tui.engine.bodies import Bodies
from recall_tui.engine.source import SessionFile
from recall_tui.engine.unpruning import BlockEnd, Event, Found, Unpruner
from recall_tui.errors import RecallError
from recall_tui.formats.base import Format
from recall_tui.formats.framing import JsonLines
from recall_tui.store.blobs import Blobs

# Told the bytes read so far and their total. It may raise to cancel.
Progress = Callable[[int, int], None]

_OPENING_RECORDS = 20
_OPENING_BYTES = 1024
_PROGRESS_EVERY = 2000


class Reader:
    def __init__(self, path: Path, blobs: Blobs) -> None:
        self.file = SessionFile(path)
        self.format = _recognise(self.file)
        self.framing = JsonLines()
        self.history = History()
        self.bodies = Bodies(self.format)
        self.unpruner = Unpruner(self.format, blobs, self.history)
        self.operations: list[Operation] = []  # those that the file has had written into it
        self.bad_text: list[Record] = []
        self.odd_leads: list[Record] = []

    @property
    def fingerprint(self) -> str:
        return fingerprint(self.unpruner.pointers)

    def read(self, mended: int = 0, progress: Progress | None = None) -> None:
        file, framing, history, unpruner = self.file, self.framing, self.history, self.unpruner
        read, total = self.format.read, file.path.stat().st_size if progress else 0
        file.begin_read()
        for count, raw in enumerate(framing.split(file.stream, file, self.format.owns), 1):
            if unpruner.minds(raw):
                self._take(unpruner.feed(raw))
            elif raw.bad_text or raw.lead != framing.separator:
                self._add(Found(raw, read(raw.data)))
            else:
                history.add(read(raw.data), raw.line, raw.lead, file, raw.start, raw.end)
            if progress and count % _PROGRESS_EVERY == 0:
                progress(raw.end, total)
        self._take(unpruner.flush())
        file.end_read()
        history.tail = framing.tail
        if (tail := unpruner.mended_tail) is not None:
            untouched = framing.tail == framing.separator
            history.tail = tail if untouched else tail.rstrip(b"\r\n") + framing.tail
        branches.follow(history, mended)

    def _take(self, events: Iterable[Event]) -> None:
        """Operations get their keys from where they are found, since a fork may change them."""
        messages = self.history.messages
        for event in events:
            match event:
                case Found():
                    self._add(event)
                case BlockEnd(block, receipt, first):
                    family = [(from_json(op), start, end) for op, start, end in receipt.family]
                    for one, start, end in [*family, (block, 0, len(messages) - first)]:
                        ends = messages[first - 1 + start].key, messages[first - 1 + end].key
                        self.operations.append(
                            replace(cast(Compress, one), first=ends[0], last=ends[1])
                        )
                case Quote() if messages:
                    self.operations.append(replace(event, after=messages[-1].key))
                case Repair():
                    self.operations.append(event)

    def _add(self, found: Found) -> None:
        raw, history = found.raw, self.history
        if found.lost and found.entry.role == "user":
            found.entry.role = "note"
        record = history.add(found.entry, raw.line, raw.lead, raw.source, raw.start, raw.end)
        if raw.bad_text:
            self.bad_text.append(record)
        if raw.lead != self.framing.separator:
            self.odd_leads.append(record)
        if message := record.message:
            self.operations += [replace(hide, key=message.key) for hide in found.hides]
            history.lost |= {message.parts[index]: blob for index, blob in found.lost.items()}
            if found.kept and not message.anchored:
                self.operations.append(Lift(message.key, 0))


def fingerprint(pointers: Iterable[str]) -> str:
    """Names a file's pruned state, whatever has been appended to it. Empty if it has none."""
    listed = " ".join(sorted(set(pointers)))
    return hashlib.sha256(listed.encode()).hexdigest()[:16] if listed else ""


def _recognise(file: SessionFile) -> Format:
    head = file.read(0, _OPENING_BYTES)
    known = ", ".join(format.name for format in formats.FORMATS)
    if not head.strip():
        raise RecallError(f"{file.path} is empty; name a session that has messages")
    if b"\0" in head.strip(b"\0") and b'{"' not in head:
        raise RecallError(f"{file.path} is binary, not a session; the formats are {known}")
    raws = JsonLines().split(file.stream, file, lambda _: False)
    opening = [raw.data for raw in islice(raws, _OPENING_RECORDS)]
    if format := opening and formats.recognise(opening):
        return format
    raise RecallError(f"{file.path} is not a session in a known format; the formats are {known}")
