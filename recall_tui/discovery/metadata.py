"""Learns a session's title and folder from the two ends of its file."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from recall_tui.core import pointers
from recall_tui.core.content import Content, Entry, Json
from recall_tui.core.json_values import object_of, objects_of, text_of
from recall_tui.errors import RecallError
from recall_tui.hosts.base import Format
from recall_tui.hosts.claude.format import ClaudeFormat
from recall_tui.hosts.codex.format import CodexFormat
from recall_tui.hosts.jsonl import decode
from recall_tui.hosts.pi.format import PiFormat

END_BYTES = 64 << 10
# The start is read further only while no prompt has shown: it may hold a pasted image.
_MOST_OPENING_READS = 64
_KEPT_OF_A_LINE = 8 << 10
_MOST_OPENING_RECORDS = 100
# A record with a name that the person or the host gave, at any time, holds these bytes.
_NAMING = {"claude": b'-title"', "pi": b'"session_info"'}
_ENVELOPE_BYTES = 800  # a record's kind stands this near to one of its ends
_LONGEST_NAMING = 600
_DSH_EVENTS = re.compile(rb'"(?:session|session/title|user/message)"')
_DSH_TYPE_WITHIN = 100
_FORMATS = {format.name: format for format in (ClaudeFormat(), CodexFormat(), PiFormat())}


@dataclass(slots=True)
class Metadata:
    size: int
    modified: float
    name: str = ""
    prompt: str = ""  # the first thing typed
    remark: str = ""  # the first thing said, for a session in which nothing was typed
    cwd: str = ""
    subagent: bool = False
    parent: str = ""


def read_metadata(host: str, path: str) -> Metadata:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        status = os.fstat(descriptor)
        seen = Metadata(status.st_size, status.st_mtime)
        with suppress(RecallError):  # a file past the limits is listed, and refused when opened
            if host == "dsh":
                packed = path.endswith(".zstd")
                head = _unpacked_head(descriptor) if packed else os.read(descriptor, END_BYTES)
                _read_dsh(seen, head.split(b"\n"))
            else:
                _read_ends(seen, _FORMATS[host], descriptor)
        return seen
    finally:
        os.close(descriptor)


def _read_ends(seen: Metadata, format: Format, descriptor: int) -> None:
    head = os.read(descriptor, END_BYTES)
    _read_opening(seen, format, _lines(head, descriptor))
    if marker := _NAMING.get(format.name):
        start = max(0, seen.size - END_BYTES)
        tail = os.pread(descriptor, END_BYTES, start) if start else b""
        seen.name = _name_in(tail, marker, format) or _name_in(head, marker, format) or seen.name


def _lines(chunk: bytes, descriptor: int) -> Iterator[bytes]:
    """A very long line loses its middle, which is the inside of an image or of pasted text."""
    start, reads = 0, 0
    for _ in range(_MOST_OPENING_RECORDS):
        line, huge = b"", False
        while (end := chunk.find(b"\n", start)) < 0:
            huge = huge or len(line) + len(chunk) - start > END_BYTES
            line = _without_middle(line, chunk[start:]) if huge else line + chunk[start:]
            start, reads = 0, reads + 1
            if reads > _MOST_OPENING_READS or not (chunk := os.read(descriptor, END_BYTES)):
                yield line
                return
        yield _without_middle(line, chunk[:end]) if huge else line + chunk[start:end]
        start = end + 1


def _without_middle(line: bytes, more: bytes) -> bytes:
    kept = _KEPT_OF_A_LINE
    return (line + more[:kept])[:kept] + (line[-kept:] + more[-kept:])[-kept:]


def _record(line: bytes) -> Json:
    return decode(line[line.find(b"{") :])[0] or {}


def _read_opening(
    seen: Metadata, format: Format, lines: Iterable[bytes], follow: bool = True
) -> None:
    for line in lines:
        if seen.cwd and not _may_give_title(line, seen):
            continue
        record = _record(line if seen.cwd else _without_instructions(line))
        entry = format.read(record)
        seen.cwd, seen.name = seen.cwd or entry.cwd, entry.title or seen.name
        if entry.type == "session_meta":
            seen.subagent |= "subagent" in object_of(object_of(record.get("payload")).get("source"))
        elif entry.role in ("user", "note", "assistant"):
            _read_message(seen, format, entry, follow and pointers.PREFIX in line)
            if seen.prompt:
                return


def _without_instructions(line: bytes) -> bytes:
    """Codex's header ends in its whole system prompt."""
    at = line.find(b',"base_instructions":', 0, _KEPT_OF_A_LINE)
    return line[:at] + b"}}" if at > 0 and b'"cwd"' in line[:at] else line


def _may_give_title(line: bytes, seen: Metadata) -> bool:
    """Spares the parsing of the bookkeeping and the slash commands with which many files open."""
    line = line[:_ENVELOPE_BYTES] + line[_ENVELOPE_BYTES:][-_ENVELOPE_BYTES:]
    if b'"user"' in line:
        return b'"role":"user","content":"<' not in line
    return not seen.remark and b'"assistant"' in line


def _read_message(seen: Metadata, format: Format, entry: Entry, follow: bool) -> None:
    for content in entry.contents:
        text = content.text if content.kind == "text" else ""
        if follow and (standing := pointers.standing_in(content)):
            text = text.partition("\n")[2]  # the summary has to do if the blob is lost
            with suppress(RecallError):
                _read_opening(seen, format, _originals(standing[1]), follow=False)
                text = ""
        # What a host adds to a message comes in tags.
        if seen.prompt or not text.strip() or text.startswith("<"):
            continue
        if entry.role == "user":
            seen.prompt = text
        elif entry.role == "assistant":
            seen.remark = seen.remark or text


def _originals(blob: str) -> Iterator[bytes]:
    from recall_tui.transcript import blob_format, originals

    return (body for (_, body), _, _ in blob_format.originals(originals.blob_store(None), blob))


def _name_in(end: bytes, marker: bytes, format: Format) -> str:
    """Only short lines are searched, which is several times faster than searching all."""
    stop, line_start = len(end), end.rfind
    while stop > 0:
        start = line_start(b"\n", 0, stop)
        names = stop - start < _LONGEST_NAMING and marker in (line := end[start + 1 : stop])
        if names and (title := format.read(_record(line)).title):
            return title
        stop = start
    return ""


def _unpacked_head(descriptor: int) -> bytes:
    """Frames cannot be read from the back, and DSH names a session at its start."""
    import zstandard

    head = b""
    with suppress(zstandard.ZstdError), open(descriptor, "rb", closefd=False) as file:
        stream = zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True)
        while len(head) < END_BYTES and (more := stream.read(END_BYTES // 8)):
            head += more
    return head


def _read_dsh(seen: Metadata, lines: Iterable[bytes], follow: bool = True) -> None:
    for line in lines:
        if not _DSH_EVENTS.search(line, 0, _DSH_TYPE_WITHIN):
            continue
        record = _record(line)
        data = object_of(record.get("data"))
        match record.get("type"):
            case "session":
                seen.cwd, seen.parent = (text_of(record.get(k)) for k in ("cwd", "parentSession"))
                seen.subagent = record.get("origin") == "subagent"
            case "session/title":
                seen.name = text_of(data.get("title"))
            case "user/message" if object_of(data.get("source")).get("kind") == "user":
                texts = (text_of(block.get("text")) for block in objects_of(data.get("content")))
                said = Content("text", next(filter(None, texts), ""))
                if follow and not seen.prompt and (standing := pointers.standing_in(said)):
                    said.text = said.text.partition("\n")[2]
                    with suppress(RecallError):
                        _read_dsh(seen, _originals(standing[1]), follow=False)
                seen.prompt = seen.prompt or said.text
