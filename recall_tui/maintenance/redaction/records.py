"""A session's records, or a blob's, without the secrets or the reasoning that followed them."""

import io
from collections.abc import Iterator, Set
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from typing import Any

from recall_tui import hosts
from recall_tui.core.content import Entry, Json
from recall_tui.core.errors import RecallError
from recall_tui.core.json_values import dumps, loads, nested_strings
from recall_tui.hosts.base import Format, Placeholders
from recall_tui.hosts.jsonl import JsonLines, Memory, decode, encode, pad
from recall_tui.hosts.redaction import REMOVAL_NOTICE, Redactor
from recall_tui.maintenance.redaction.erasure import SecretTexts, digest, without_strings
from recall_tui.transcript.blob_format import RecordBytes
from recall_tui.transcript.containers import PackedFile
from recall_tui.transcript.reader import Reader

_OPAQUE_FROM = 100  # a string without spaces is a signature from this length on, and else an id


@dataclass(slots=True)
class RedactedFile:
    content: bytes = b""  # as it is stored
    records: int = 0  # how many held a secret
    reasoning: int = 0  # how many lost reasoning
    gone: set[str] = field(default_factory=set)  # digests of that reasoning's strings
    unreadable: list[str] = field(default_factory=list)  # what stays, and may repeat a secret


@dataclass(frozen=True, slots=True)
class _Records:
    """Parsed on demand, since all of them at once take many times the file's size."""

    bodies: list[bytes]

    def __len__(self) -> int:
        return len(self.bodies)

    def __getitem__(self, at: int) -> Json:
        return decode(self.bodies[at])[0] or {}

    def __iter__(self) -> Iterator[Json]:
        return map(self.__getitem__, range(len(self)))


def redacted(reader: Reader, secrets: SecretTexts, told_at: int | None) -> RedactedFile:
    """`told_at` is the number of messages after which the model knew a secret from elsewhere."""
    format, redactor, result = reader.format, reader.host.redactor(), RedactedFile()
    pieces, tail = _pieces(reader)
    bodies = [secrets.erased(body) for _, body in pieces]
    for (_, old), new in zip(pieces, bodies, strict=True):
        if old != new:
            _check_structure(format, old, new)
    records = _Records(bodies)
    edited = _without_split_secrets(redactor, records, secrets)
    holders = [
        at
        for at, (prefix, body) in enumerate(pieces)
        if at in edited or body != bodies[at] or secrets.found_in(prefix)
    ]
    result.records = len(holders) + secrets.found_in(tail)
    start = _start(format, records, holders, told_at)
    for at in range(start, len(records)):
        record = edited.get(at) or records[at]
        if (stripped := redactor.without_reasoning(record)) != record:
            edited[at] = stripped
            result.reasoning += 1
            result.gone.update(map(digest, _texts(record)))
        if what := redactor.unreadable(stripped):
            result.unreadable.append(f"{what} in record {at + 1}")
        if at > start and _is_torn_reasoning(pieces[at][0]):
            result.unreadable.append(f"reasoning in a damaged line before record {at + 1}")
    if start < len(records) and _is_torn_reasoning(tail):
        result.unreadable.append("reasoning in the damaged last line")
    padded = isinstance(format, Placeholders) and format.keeps_offsets(records[0])
    for at, record in edited.items():
        body = encode(record)
        bodies[at] = pad(body, len(bodies[at])) if padded else body
    if result.gone:
        result.gone -= {digest(text) for record in records for text in _texts(record)}
    lines = (
        secrets.erased(prefix) + body for (prefix, _), body in zip(pieces, bodies, strict=True)
    )
    content = b"".join([*lines, secrets.erased(tail)])
    result.content = redactor.packed(content) if _host_packs(reader) else content
    return result


def redacted_blob(
    content: bytes, format_name: str, secrets: SecretTexts, clipped: SecretTexts, gone: Set[str]
) -> bytes:
    """A blob that restores all else that it did. `gone` are digests of destroyed reasoning."""
    line, _, stored = content.partition(b"\n")
    header, host = loads(line), hosts.named(format_name)
    format, redactor = host.format(), host.redactor()
    ends = accumulate((size for pair in header.get("sizes", ()) for size in pair), initial=0)
    parts = [stored[start:end] for start, end in pairwise(ends)]
    prefixes, old = list(map(secrets.erased, parts[::2])), parts[1::2]
    bodies = list(map(secrets.erased, old))
    records = _Records(bodies)
    edited = _without_split_secrets(redactor, records, secrets)
    affected = [
        at
        for at, record in enumerate(records)
        if at in edited or bodies[at] != old[at] or not gone.isdisjoint(map(digest, _texts(record)))
    ]
    for at in range(_start(format, records, affected, None), len(records)):
        record = edited.get(at) or records[at]
        stripped = redactor.without_reasoning(record)
        if header["kind"] == "part" and _shape(format.read(stripped)) != _shape(
            format.read(record)
        ):
            # Its pointer names the part by position, so the reasoning has to leave a part behind.
            stripped = without_strings(record, gone, REMOVAL_NOTICE)
        if stripped != record:
            edited[at] = stripped
    for at, record in edited.items():
        body = encode(record)
        bodies[at] = pad(body, len(bodies[at])) if isinstance(format, Placeholders) else body
    pieces = list(zip(prefixes, bodies, strict=True))
    for name in {"operation", "family", "wrote"} & header.keys():
        header[name] = without_strings(_erased_values(header[name], clipped), gone, REMOVAL_NOTICE)
    if pieces:
        header["sizes"] = [[len(prefix), len(body)] for prefix, body in pieces]
    if header == loads(line) and bodies == old and prefixes == parts[::2]:
        return content
    return b"".join([dumps(header), b"\n", *(part for piece in pieces for part in piece)])


def _erased_values(value: Any, secrets: SecretTexts) -> Any:
    """JSON with the secrets erased from its values, and its fields' names as they were."""
    if isinstance(value, dict):
        return {name: _erased_values(inner, secrets) for name, inner in value.items()}
    if isinstance(value, list):
        return [_erased_values(inner, secrets) for inner in value]
    if isinstance(value, str):
        return secrets.erased(value.encode()).decode()
    return None if secrets.found_in(dumps(value)) else value


def _host_packs(reader: Reader) -> bool:
    return isinstance(reader.file, PackedFile) and reader.file.host_packs


def _pieces(reader: Reader) -> tuple[list[RecordBytes], bytes]:
    history = reader.history
    pieces = [(record.prefix, record.body()) for record in history.records]
    if not _host_packs(reader):
        return pieces, history.tail
    records = b"".join([*(part for piece in pieces for part in piece), history.tail])
    log = reader.host.redactor().log(records, reader.file.stored())
    if log is records:
        return pieces, history.tail
    lines = JsonLines()
    raws = lines.split(io.BytesIO(log), Memory(log), lambda _: False)
    return [(raw.prefix, log[raw.start : raw.end]) for raw in raws], lines.tail


def _check_structure(format: Format, old: bytes, new: bytes) -> None:
    before, after = decode(old)[0] or {}, decode(new)[0] or {}
    if before.keys() != after.keys() or _shape(format.read(before)) != _shape(format.read(after)):
        raise RecallError(
            "a text is also part of the file's own structure, such as an id or a field's name",
            "give more of it; nothing was changed",
        )


def _shape(entry: Entry) -> object:
    parts = [(content.kind, content.call_id, content.tool) for content in entry.contents]
    return entry.type, entry.id, entry.parent, entry.role, entry.key, entry.session_id, parts


def _without_split_secrets(
    redactor: Redactor, records: _Records, secrets: SecretTexts
) -> dict[int, Json]:
    """By index, the records with streamed pieces that add up to a secret."""
    streams = [[piece.encode() for piece in redactor.streamed(record)] for record in records]
    whole = secrets.erased(b"".join(piece for stream in streams for piece in stream))
    edited, at = {}, 0
    for index, stream in enumerate(streams):
        ends = list(accumulate(map(len, stream), initial=at))
        new, at = [whole[a:b] for a, b in pairwise(ends)], ends[-1]
        if new != stream:
            edited[index] = redactor.restreamed(records[index], [one.decode() for one in new])
    return edited


def _start(format: Format, records: _Records, holders: list[int], told_at: int | None) -> int:
    """The first record whose reasoning may repeat a secret."""
    starts = [len(records)]
    if told_at is not None:
        messages = [at for at, record in enumerate(records) if format.read(record).role]
        starts += messages[told_at : told_at + 1]
    if holders:
        at, first = holders[0], format.read(records[holders[0]])
        # If the model wrote it, it was in the thinking that led up to that.
        by_model = first.role in ("assistant", None)
        while at and by_model and _leads_to(format.read(records[at - 1]), first):
            at -= 1
        starts.append(at)
    return min(starts)


def _leads_to(earlier: Entry, entry: Entry) -> bool:
    answered = any(content.kind == "output" for content in earlier.contents)
    same_reply = not entry.role or earlier.reply == entry.reply
    return not earlier.role or (earlier.role == "assistant" and same_reply and not answered)


def _is_torn_reasoning(debris: bytes) -> bool:
    return any(word in debris for word in (b'"thinking"', b'"reasoning"', b'"thoughts"'))


def _texts(record: Json) -> Iterator[str]:
    """Its prose and signatures, but not its ids and other short names."""
    return (text for text in nested_strings(record) if " " in text or len(text) >= _OPAQUE_FROM)
