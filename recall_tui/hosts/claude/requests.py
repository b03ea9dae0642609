"""Claude Code's log of its requests. Each lists its messages by hash, as a change to another.

A message that is no record of the conversation, such as a system message, is kept as a blob.
"""

from collections.abc import Iterable

from recall_tui.core.content import Json
from recall_tui.core.json_values import count_of, nested, text_of
from recall_tui.hosts.jsonl import decode


def system_positions(records: Iterable[bytes]) -> list[int]:
    """Where the request whose error follows these records had system messages.

    It tries each model again with fewer features, and reports the last model's first error.
    """
    system: set[str] = set()
    by_id: dict[str, Json] = {}
    reported: Json = {}
    for body in records:
        record = (b'"api-request' in body and decode(body)[0]) or {}
        if record.get("type") == "api-request":
            by_id[text_of(record.get("id"))] = record
            reported = reported if _attempt(reported) == _attempt(record) else record
        elif nested(record, "message", "role") == "system":
            system.add(text_of(record.get("hash")))
        elif not record and b'"message"' in body:  # the conversation has gone on
            reported = {}
    changes = [reported]
    while base := by_id.pop(text_of(changes[-1].get("base")), None):
        changes.append(base)
    hashes: list[object] = []
    for change in reversed(changes):
        tail = change.get("tail")
        hashes[count_of(change.get("keep")) :] = tail if isinstance(tail, list) else []
    return [at for at, one in enumerate(hashes) if text_of(one) in system]


def _attempt(request: Json) -> tuple[object, object]:
    return nested(request, "params", "model"), request.get("querySource")
