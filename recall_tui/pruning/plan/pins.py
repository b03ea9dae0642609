"""Pins as a person types and reads them: a path glob, `tool:NAME` or a target."""

import os
from itertools import chain, groupby

from recall_tui.core.errors import RecallError
from recall_tui.core.operations import Pin
from recall_tui.core.pins import Pins
from recall_tui.core.view import View
from recall_tui.core.wording import counted
from recall_tui.store.blobs import Blobs
from recall_tui.transcript import targets


def parse(view: View, blobs: Blobs, text: str) -> list[Pin]:
    if not text.removeprefix("tool:"):
        raise RecallError("a pin is a path glob, tool:NAME or a target; this one is empty")
    if text.startswith("tool:"):
        return [Pin("tool", text.removeprefix("tool:").lower())]
    if not targets.looks_like_target(view, text):
        return [Pin("path", os.path.expanduser(text))]  # noqa: PTH111
    messages = targets.resolve(view, blobs, text).messages(view)
    return [Pin("message", message.key) for message in messages]


def coverage(view: View, pins: list[Pin]) -> str:
    """A remark on how many calls these pins hold, so that a mistyped glob is noticed."""
    counts = {pin_name(view, pin): _calls_held(view, pin) for pin in pins if pin.kind != "message"}
    if idle := [name for name, held in counts.items() if not held]:
        return f" ({', '.join(idle)} matches no call in the context)"
    total = sum(counts.values())
    return f" (holds {counted(total, 'call')})" if total else ""


def pin_name(view: View, pin: Pin) -> str:
    """A pin as `unpin` takes it."""
    if pin.kind == "message":
        message = view.history.by_key.get(pin.value)
        return message.id if message else pin.value
    return f"tool:{pin.value}" if pin.kind == "tool" else pin.value


def pin_names(view: View) -> tuple[str, ...]:
    """All pins, with runs of messages as ranges."""
    pins, by_key = view.pins.all, view.history.by_key
    names = [pin_name(view, pin) for pin in pins if pin.kind != "message"]
    numbers = sorted(
        by_key[p.value].number for p in pins if p.kind == "message" and p.value in by_key
    )
    for _, run in groupby(enumerate(numbers), key=lambda pair: pair[1] - pair[0]):
        first, *more = (number for _, number in run)
        names.append(f"m{first}..m{more[-1]}" if more else f"m{first}")
    return tuple(names)


def _calls_held(view: View, pin: Pin) -> int:
    alone = Pins([pin], view.history.about.cwd)
    inputs = (call.input for call in chain(*view.history.calls.values()))
    return sum(1 for part in inputs if part.message.place == "context" and alone.on_part(part))
