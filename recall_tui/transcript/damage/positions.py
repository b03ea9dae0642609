"""Where each part stands in a request, as each protocol numbers them.

Hosts add and merge messages, so a position is only a guide to the nearest part of the right kind.
"""

from collections.abc import Hashable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from msgspec.structs import replace

from recall_tui.core.messages import Message, Part
from recall_tui.hosts.providers.provider_errors import Place, Unit
from recall_tui.transcript.damage.request import NextRequest


class _Block(NamedTuple):
    part: Part | None  # None for a text of ours, or a system message that the host adds
    role: str
    holder: Hashable  # the same for the blocks of one message of the request


class Positions:
    def __init__(self, request: NextRequest, place: Place) -> None:
        blocks = list(_blocks(request, place.unit))
        if place.unit == "turn":
            blocks = [b._replace(holder=b.role) for b in blocks if b.role != "system" or not b.part]
            place = _without_logged_system_messages(request, place)
        self._messages = [
            [block.part for block in sorted(run, key=_is_no_result)]
            for _, run in groupby(blocks, lambda block: block.holder)
        ]
        self._place = place

    def exact(self) -> list[Part]:
        """The part at the place, or all of its message's if the place is no more exact."""
        place = self._place
        blocks: Sequence[Part | None] = next(iter(self._messages[place.index :]), [])
        if place.call is not None:
            blocks = [part for part in blocks if part and part.kind == "input"][place.call :][:1]
        elif place.block is not None and len(blocks) > 1:
            blocks = blocks[place.block :][:1] or blocks
        return list(filter(None, blocks))

    def nearest(self, wanted: Sequence[Part]) -> Part | None:
        place, exact = self._place, self.exact()
        distances = {
            part: (part not in exact, abs(at - place.index), at > place.index, abs(nth - block))
            for block in [place.block or 0]
            for at, blocks in enumerate(self._messages)
            for nth, part in enumerate(blocks)
            if part
        }
        return min(filter(distances.__contains__, wanted), key=distances.__getitem__, default=None)


def _without_logged_system_messages(request: NextRequest, place: Place) -> Place:
    before = request.view.history.records[: request.failure.record.index] if request.failure else []
    logged = request.reader.format.system_positions(record.body() for record in before)
    return replace(place, index=place.index - sum(at < place.index for at in logged))


def _blocks(request: NextRequest, unit: Unit) -> Iterator[_Block]:
    view, history = request.view, request.view.history
    items, failed = view.items(), request.failure.record.body() if request.failure else b""
    passed = history.summary.record.index + 1 if history.summary else 0
    if unit == "message" and not any(isinstance(m, Message) and m.role == "system" for m in items):
        yield _Block(None, "system", "prompt")
    for at, item in enumerate(items):
        if not isinstance(item, Message):
            yield _Block(None, "user", at)
            continue
        between = [r for r in history.records[passed : item.record.index] if not r.message]
        passed = max(passed, item.record.index + 1)
        for record in (*between, item.record):
            if record.on_path and request.reader.format.adds_system_message(record.body(), failed):
                yield _Block(None, "system", record)
        # Some hosts keep each result beside its call.
        for part in sorted(item.parts, key=lambda part: part.kind == "output"):
            if part in view.refused or (part.signed and item in view.omitted):
                continue
            is_own = item.role in ("assistant", "system") and part.kind != "output"
            role = item.role if is_own else "user"
            if part.kind == "output" or (unit == "item" and part.kind in ("input", "thinking")):
                yield _Block(part, role, part)
            elif unit == "message" and role == "assistant":
                yield _Block(part, role, (role, item.exchange))
            else:
                yield _Block(part, role, at)


def _is_no_result(block: _Block) -> bool:
    return not (block.part and block.part.kind == "output")
