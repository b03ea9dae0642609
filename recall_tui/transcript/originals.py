"""Reads what a pointer stands for from the blobs alone, with no session."""

import re
from typing import TYPE_CHECKING

from recall_tui import hosts
from recall_tui.core import pointers
from recall_tui.core.errors import RecallError
from recall_tui.hosts.jsonl import decode
from recall_tui.store.blob_stores import blob_store
from recall_tui.store.blobs import Blobs, LostBlobError
from recall_tui.transcript import blob_format
from recall_tui.transcript.bodies import headed, plain, readable, unpacked
from recall_tui.transcript.line_selection import LineSelection
from recall_tui.transcript.outlines import outline

if TYPE_CHECKING:
    pass

_MESSAGES = re.compile(r"m([0-9]{1,9})(?:\.\.m([0-9]{1,9}))?")


def show_pointer(
    target: str, within: str = "", as_outline: bool = False,
    lines: str | None = None, grep: str | None = None,
) -> str:  # fmt: skip
    """`within` names some of a block's messages."""
    blob = pointers.hash_in(target)
    if blob is None:
        raise RecallError(
            f"{target!r} is no pointer or hash; for other targets, name the session too"
        )
    selection = LineSelection(lines, grep)
    try:
        text = original_text(blob_store(None), blob, within, as_outline, bool(selection))
    except LostBlobError:
        from recall_tui.store.settings import load_settings  # most pointers are found without it

        text = original_text(blob_store(load_settings()), blob, within, as_outline, bool(selection))
    return selection.shown(text, within or blob)


def original_text(
    blobs: Blobs, blob: str, within: str = "", as_outline: bool = False, by_lines: bool = False
) -> str:
    """`by_lines` asks for the text whose lines an excerpt counts."""
    header = blob_format.load(blobs, blob)
    if (within or as_outline) and header.kind != "block":
        raise RecallError(f"{blob} is no block", f"`recall-tui show {blob}` prints it")
    operation = header.operation or {}
    if header.kind == "quote":
        return str(operation["text"])
    bodies = blob_format.bodies(blobs, blob)
    if header.kind in ("chunk", "edit"):
        return b"\n".join(bodies).decode(errors="replace")
    format = hosts.named(header.format).format()
    entries = [format.read(decode(body)[0] or {}) for body in bodies]
    if header.kind == "part":
        content = readable(format, entries[0].contents[operation["part"]])
        return plain([unpacked(format, content) if by_lines else content])
    numbered = enumerate((entry for entry in entries if entry.role), header.number)
    messages = {n: (f"m{n}", entry.role or "", entry.contents) for n, entry in numbered}
    shown = [messages[number] for number in _numbers(within, list(messages))]
    if as_outline:
        return outline(shown, blob)
    texts = (headed(id, role, (readable(format, c) for c in held)) for id, role, held in shown)
    return "\n\n".join(texts)


def _numbers(within: str, held: list[int]) -> list[int]:
    if not within:
        return held
    found = _MESSAGES.fullmatch(within)
    first, last = (int(found[1]), int(found[2] or found[1])) if found else (0, 0)
    if not (wanted := [number for number in held if first <= number <= last]):
        raise RecallError(f"the block holds m{held[0]}..m{held[-1]}, and not {within[:40]!r}")
    return wanted
