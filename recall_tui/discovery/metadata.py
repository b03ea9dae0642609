"""A session's title and folder, read by its host's own format from the two ends of its file."""

import io
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import BinaryIO

from recall_tui.core import pointers
from recall_tui.core.content import Entry, Json
from recall_tui.core.titles import request_title
from recall_tui.errors import RecallError
from recall_tui.hosts.base import Format
from recall_tui.hosts.host import Host, Lineage
from recall_tui.hosts.json_document import JsonDocument
from recall_tui.hosts.jsonl import Memory, decode, records_in
from recall_tui.transcript import blob_format
from recall_tui.transcript.originals import blob_store

END_BYTES = 64 << 10
# The start is read further only until the first prompt, which may hold a pasted image.
_MOST_OPENING_BYTES = 16 << 20
_MOST_OPENING_RECORDS = 100
_LONGEST_TITLE_RECORD = 600


@dataclass(slots=True)
class Metadata:
    size: int
    modified: float
    cwd: str = ""
    title: str = ""  # one that the person or the host gave
    prompt: str = ""  # the first thing typed that is more than a bare command
    fallback: str = ""  # the first command or reply, for a session with no such prompt
    lineage: Lineage = field(default_factory=Lineage)


def read_metadata(host: Host, path: str) -> Metadata:
    format = host.format()
    # A file that is past the reader's limits is listed, and refused when it is opened.
    with open(path, "rb", buffering=END_BYTES) as file, suppress(RecallError):
        status = os.fstat(file.fileno())
        metadata = Metadata(status.st_size, status.st_mtime)
        stream: BinaryIO = file
        if host.container and host.container.recognises(file):
            file.seek(0)
            stream = host.container.opening(file)
        stream.seek(0)
        records = _document(stream, format) if path.endswith(".json") else _lines(stream, format)
        if (first := next(records, None)) is not None:
            metadata.lineage = host.lineage(first)
            if not _read_opening(metadata, format, [first]):
                _read_opening(metadata, format, islice(records, _MOST_OPENING_RECORDS))
        if host.title_marker:
            metadata.title = _latest_title(stream, format, host.title_marker) or metadata.title
    return metadata


def _lines(stream: BinaryIO, format: Format) -> Iterator[Json]:
    room = _MOST_OPENING_BYTES
    while line := stream.readline(room):
        room -= len(line)
        for _, _, record, _ in records_in(line, format.owns):
            yield record


def _document(stream: BinaryIO, format: Format) -> Iterator[Json]:
    start = stream.read(_MOST_OPENING_BYTES)
    if document := JsonDocument.detect(io.BytesIO(start)):
        for raw in document.split(io.BytesIO(start), Memory(start), format.owns):
            yield raw.data


def _read_opening(
    metadata: Metadata, format: Format, records: Iterable[Json], follow_pointers: bool = True
) -> bool:
    """True once the first prompt is found."""
    for record in records:
        entry = format.read(record)
        metadata.cwd, metadata.title = metadata.cwd or entry.cwd, entry.title or metadata.title
        if entry.role in ("user", "note", "assistant"):
            _read_message(metadata, format, entry, follow_pointers)
            if metadata.prompt:
                return True
    return False


def _read_message(metadata: Metadata, format: Format, entry: Entry, follow_pointers: bool) -> None:
    for content in entry.contents:
        if metadata.prompt or content.kind != "text":
            continue
        if follow_pointers and (pointer := pointers.standing_in(content)):
            try:
                _read_opening(metadata, format, _originals(pointer[1]), follow_pointers=False)
            except RecallError:  # the blob is lost, so the summary below the pointer has to do
                metadata.prompt = content.text.partition("\n")[2]
        elif words := content.words(entry.role).strip():
            metadata.prompt = words if request_title(words) else ""
            metadata.fallback = metadata.fallback or words
        elif entry.role == "assistant":
            metadata.fallback = metadata.fallback or content.text.strip()


def _originals(blob: str) -> Iterator[Json]:
    for (_, body), _, _ in blob_format.originals(blob_store(None), blob):
        yield decode(body)[0] or {}


def _latest_title(stream: BinaryIO, format: Format, marker: bytes) -> str:
    """Only short lines are searched for the marker, which is several times faster than all."""
    for start in dict.fromkeys([max(0, stream.seek(0, os.SEEK_END) - END_BYTES), 0]):
        stream.seek(start)
        chunk = stream.read(END_BYTES)
        end = len(chunk)
        while end > 0:
            newline = chunk.rfind(b"\n", 0, end)
            if end - newline < _LONGEST_TITLE_RECORD and marker in (
                line := chunk[newline + 1 : end]
            ):
                for _, _, record, _ in records_in(line, format.owns):
                    if title := format.read(record).title:
                        return title
            end = newline
    return ""
