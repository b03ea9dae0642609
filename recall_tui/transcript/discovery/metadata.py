"""A session's title and folder, read by its host's own format without opening the session."""

import io
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from msgspec import Struct

from recall_tui.core import pointers
from recall_tui.core.content import Entry, Json
from recall_tui.core.errors import RecallError
from recall_tui.core.fencing import unfenced
from recall_tui.core.titles import GivenTitles, request_title
from recall_tui.hosts.base import Format
from recall_tui.hosts.host import Host, Lineage
from recall_tui.hosts.json_document import JsonDocument
from recall_tui.hosts.jsonl import Memory, decode, records_in
from recall_tui.store import archive
from recall_tui.store.blob_stores import blob_store
from recall_tui.transcript import blob_format

END_BYTES = 64 << 10
# The start is read further only until the first prompt, which may hold a pasted image.
_MOST_OPENING_BYTES = 4 << 20
_MOST_OPENING_LINES = 100
_KEPT_OF_A_LONG_LINE = 2 << 10  # at each of its ends
_LONGEST_TITLE_LINE = 4096
_MOST_SEARCHED = 256 << 20  # at each end, so that no one file holds up the list
_SEARCHED_AT_ONCE = 256 << 10
_NO_LINEAGE = Lineage()


class Metadata(Struct):
    size: int
    modified: float
    cwd: str = ""
    title: str = ""  # one that the person or the host gave
    prompt: str = ""  # the first thing typed that is more than a bare command
    fallback: str = ""  # used if there is no title: from the prompt, a command or a reply
    lineage: Lineage = _NO_LINEAGE
    inherits: bool = False  # its conversation starts in another file


def read_metadata(host: Host, path: str) -> Metadata:
    with open(path, "rb") as file:
        status = os.fstat(file.fileno())
        metadata = Metadata(status.st_size, status.st_mtime)
        with suppress(RecallError):  # a file past the reader's limits is refused only when opened
            if archive.is_packed(file):
                _read_archived(metadata, host, file, Path(path))
            else:
                _read_stream(metadata, host, file, Path(path))
    return metadata


def _read_archived(metadata: Metadata, host: Host, file: BinaryIO, path: Path) -> None:
    """Its end is slow to reach, so the manifest has its title. Most need only a short start."""
    for size in (END_BYTES - 1, _MOST_OPENING_BYTES):
        start = archive.start_of(file, size)
        _read_stream(metadata, host, io.BytesIO(start), path)
        if metadata.prompt or len(start) < size:
            break
    if (entry := archive.entry_of(path)) and (member := entry.transcripts().get(path.resolve())):
        metadata.title = member.title or metadata.title


def _read_stream(metadata: Metadata, host: Host, file: BinaryIO, path: Path) -> None:
    format, (stream, head) = host.format(), _opening(host, file)
    titles = GivenTitles()
    if path.suffix == ".json":
        records = _document(head + stream.read(_MOST_OPENING_BYTES), format)
    else:
        records = _records(_lines(head, stream), format, metadata)
    for index, record in enumerate(records):
        if index == 0:
            metadata.lineage = host.lineage(record)
        titles.add(_read_record(metadata, format, record))
        if metadata.prompt:
            break
    for entry in _entries_with(host.title_marker, stream, format, _LONGEST_TITLE_LINE):
        titles.add(entry)

    def is_own(id: str) -> bool:
        """A host names a file after its session, but the person may have renamed a copy."""
        if id in path.name:
            return True
        for entry in _entries_with(id.encode(), stream, format):
            if entry.id == id:
                return True
            if entry.role and entry.session_id == id:
                named = _entries_with(path.stem.encode(), stream, format)
                return not any(one.session_id == path.stem for one in named)
        return False

    metadata.title = titles.best(is_own)


def _opening(host: Host, file: BinaryIO) -> tuple[BinaryIO, bytes]:
    """A stream of the file's records, and the first bytes, which have been read from it."""
    head = file.read(END_BYTES)
    if head.startswith(b"{") or not host.container:
        return file, head
    file.seek(0)
    packed = host.container.recognises(file)
    file.seek(0)
    stream = host.container.opening(file) if packed else file
    return stream, stream.read(END_BYTES)


def _lines(chunk: bytes, stream: BinaryIO) -> Iterator[bytes]:
    """A very long line loses its middle, which is the inside of an image or of pasted text."""
    start, room, kept = 0, _MOST_OPENING_BYTES, _KEPT_OF_A_LONG_LINE
    for _ in range(_MOST_OPENING_LINES):
        pieces: list[bytes] = []
        while not (end := chunk.find(b"\n", start) + 1):
            del pieces[2:-1]  # only the line's first and last pieces are used
            pieces.append(chunk[start:])
            start, room = 0, room - END_BYTES
            if room < 0 or not (chunk := stream.read(END_BYTES)):
                yield b"".join(pieces)
                return
        line, start = chunk[start:end], end
        if len(pieces) > 2:
            line = (pieces[0] + pieces[1][:kept])[:kept] + (pieces[-1][-kept:] + line)[-kept:]
        elif pieces:
            line = b"".join([*pieces, line])
        yield line


def _records(lines: Iterable[bytes], format: Format, metadata: Metadata) -> Iterator[Json]:
    """Once the folder is known, lines that do not name the user come last: few are ever needed."""
    others = []
    for line in lines:
        if metadata.cwd and b'"user"' not in line:
            others.append(line)
            continue
        for _, _, record, _ in records_in(line, format.owns):
            yield record
    yield from (found[2] for line in others for found in records_in(line, format.owns))


def _document(start: bytes, format: Format) -> Iterator[Json]:
    if document := JsonDocument.detect(io.BytesIO(start)):
        for raw in document.split(io.BytesIO(start), Memory(start), format.owns):
            yield raw.data


def _read_record(metadata: Metadata, format: Format, record: Json, original: bool = False) -> Entry:
    """An `original` comes from a blob, so what looks like a pointer in it is only text."""
    entry = format.read(record)
    metadata.inherits |= entry.base is not None
    metadata.cwd = metadata.cwd or entry.cwd
    for content in entry.contents if entry.role in ("user", "note", "assistant") else ():
        if metadata.prompt or content.kind != "text":
            continue
        if not original and (pointer := pointers.found_in(content)):
            try:
                _read_blob(metadata, format, pointer.blob)
            except RecallError:  # the blob is lost, so the summary below the pointer has to do
                metadata.prompt = metadata.fallback = unfenced(content.text.partition("\n")[2])
        elif (words := content.words(entry.role)) and (title := request_title(words)):
            metadata.prompt, metadata.fallback = words, title
        elif words or entry.role == "assistant":
            metadata.fallback = metadata.fallback or (words or content.text).strip()
    return entry


def _read_blob(metadata: Metadata, format: Format, blob: str) -> None:
    for body in blob_format.bodies(blob_store(None), blob):
        _read_record(metadata, format, decode(body)[0] or {}, original=True)
        if metadata.prompt:
            return


def _entries_with(
    marker: bytes, stream: BinaryIO, format: Format, longest: int = _MOST_OPENING_BYTES
) -> Iterator[Entry]:
    """The whole stream is searched, and only the lines with the marker are parsed."""
    size = stream.seek(0, os.SEEK_END)
    stream.seek(0)
    while marker and (chunk := stream.read(_SEARCHED_AT_ONCE) + stream.readline(longest)):
        if _MOST_SEARCHED < stream.tell() < size - _MOST_SEARCHED:
            stream.seek(size - _MOST_SEARCHED)
        end = 0
        while (at := chunk.find(marker, end)) >= 0:
            start, end = chunk.rfind(b"\n", 0, at) + 1, chunk.find(b"\n", at) + 1 or len(chunk)
            if end - start <= longest:
                yield from (
                    format.read(one[2]) for one in records_in(chunk[start:end], format.owns)
                )
