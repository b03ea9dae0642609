"""Pointers that cannot be followed, and records that hang from what a block has taken away."""

from collections.abc import Iterator
from contextlib import suppress

from recall_tui import hosts
from recall_tui.core.history import History, Problem
from recall_tui.core.messages import Part
from recall_tui.store.blobs import Blobs, LostBlobError
from recall_tui.transcript import blob_format
from recall_tui.transcript.blob_format import BlobHeader
from recall_tui.transcript.damage.fault import Fault
from recall_tui.transcript.reader import Reader


def faults(reader: Reader) -> Iterator[Fault]:
    history, restorer = reader.history, reader.restorer
    for line, loss in restorer.losses:
        yield Fault(Problem(line, "missing-blob", str(loss)), history.records[0], None)
    yield from strays(history, reader.blobs)
    if absent := restorer.ids_in_blocks - restorer.ids_in_file:
        for record in history.records:
            if record.parent in absent and record.on_path and record.source is reader.file:
                lost = sum(1 for m in history.context if m.record.index < record.index)
                text = (
                    "the parent link names a record that a block has replaced; "
                    f"the host would lose the {lost} messages before it"
                )
                yield Fault(Problem(record.line, "missing-parent", text), record)


def strays(history: History, blobs: Blobs) -> Iterator[Fault]:
    """Pointers that stand for something hidden, but not where or as they were written."""
    for part, blob in history.strays.copy().items():
        with suppress(LostBlobError):
            header = blob_format.load(blobs, blob)
            if _was_migrated(part, header):
                cause = "from before the host migrated the file"
            elif not _is_quotation(history, part, header):
                cause = "that has been moved or edited"
            else:
                continue
            text = (
                f"{part.id} is a pointer {cause}, so it cannot be restored in place; "
                f"`recall-tui show {blob}` prints its original"
            )
            record = part.message.record
            yield Fault(Problem(record.line, "stray-pointer", text), record, None, parts=(part,))


def stray_blobs(reader: Reader) -> set[str]:
    """What they hold is the session's, although its history lacks it."""
    history = reader.history
    return {history.strays[fault.parts[0]] for fault in strays(history, reader.blobs)}


def _was_migrated(part: Part, header: BlobHeader) -> bool:
    if header.kind != "block" or header.format not in hosts.NAMES:
        return False
    return hosts.named(header.format).format().renumbered(header.stamp, part.message.stamp)


def _is_quotation(history: History, part: Part, header: BlobHeader) -> bool:
    """Whether the pointer belongs to another message, or the history holds its original."""
    if header.kind not in ("part", "block") or not header.operation:
        return True
    if header.call_id:
        return not part.call or part.call.id != header.call_id
    if header.stamp and part.message.stamp:
        return header.stamp != part.message.stamp
    return header.operation.get("key", header.operation.get("first")) in history.by_key
