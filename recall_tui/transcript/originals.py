"""Reads what a pointer stands for from the blobs alone, with no session."""

from pathlib import Path

from recall_tui import hosts, samples
from recall_tui.core import pointers
from recall_tui.errors import RecallError
from recall_tui.hosts.jsonl import decode
from recall_tui.store.blobs import Blobs, LostBlobError
from recall_tui.store.home import Home
from recall_tui.transcript import blob_format
from recall_tui.transcript.bodies import headed, plain


def blob_store(project_store: Path | None) -> Blobs:
    """The project's store if it has one, the user's, and last that of the shipped samples."""
    homes = [Home.locate(), Home(samples.folder() / "store")]
    if project_store is not None:
        homes.insert(0, Home(project_store))
        homes[0].check()
    return Blobs(*homes)


def show_pointer(target: str) -> str:
    blob = pointers.hash_in(target)
    if blob is None:
        raise RecallError(
            f"{target!r} is no pointer or hash; for other targets, name the session too"
        )
    try:
        return original_text(blob_store(None), blob)
    except LostBlobError:
        from recall_tui.settings import load_settings  # most pointers are found without it

        return original_text(blob_store(load_settings().store), blob)


def original_text(blobs: Blobs, blob: str) -> str:
    header = blob_format.load(blobs, blob)
    operation = header.operation or {}
    if header.kind == "quote":
        return str(operation["text"])
    bodies = (body for (_, body), _, _ in blob_format.originals(blobs, blob))
    if header.kind in ("chunk", "edit"):
        return b"\n".join(bodies).decode(errors="replace")
    format = hosts.named(header.format).format()
    entries = [format.read(decode(body)[0] or {}) for body in bodies]
    if header.kind == "part":
        return plain([entries[0].contents[operation["part"]]])
    messages = enumerate((entry for entry in entries if entry.role), header.number)
    return "\n\n".join(headed(f"m{n}", entry.role or "", entry.contents) for n, entry in messages)
