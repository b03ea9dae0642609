"""Pins as a person types and reads them: a path glob, `tool:NAME` or a target."""

import os
from itertools import chain, groupby
from typing import TYPE_CHECKING

from recall_tui.core.operations import Pin, Unpin
from recall_tui.core.pins import Pins
from recall_tui.core.view import View
from recall_tui.errors import RecallError
from recall_tui.plan import targets

if TYPE_CHECKING:
    from recall_tui.plan.draft import Draft


def pin(draft: "Draft", wanted: list[str]) -> None:
    for text in wanted:
        if new := [one for one in _meant(draft, text) if one not in draft.view.steering.pins]:
            draft.add(text, *new)
    patterns = [op for op in draft.operations if isinstance(op, Pin) and op.kind != "message"]
    counts = {pin_name(draft.view, one): _calls_held(draft.view, one) for one in patterns}
    if idle := [name for name, held in counts.items() if not held]:
        draft.remark = f" ({', '.join(idle)} matches no call in the context)"
    elif total := sum(counts.values()):
        draft.remark = f" (holds {total} call{'s' * (total != 1)})"


def unpin(draft: "Draft", wanted: list[str]) -> None:
    view = draft.view
    for text in wanted:
        pins = _meant(draft, text)
        if held := [Unpin(p.kind, p.value) for p in pins if p in view.steering.pins]:
            draft.add(text, *held)
        elif any(one in view.pins.all for one in pins):
            raise RecallError(
                f"{text} is pinned by protectedFilePatterns; change it in the settings"
            )
        else:
            names = ", ".join(pin_names(view))
            draft.skipped.append(f"{text} is no pin; the pins are: {names or 'none'}")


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


def _meant(draft: "Draft", text: str) -> list[Pin]:
    if not text.removeprefix("tool:"):
        raise RecallError("a pin is a path glob, tool:NAME or a target; this one is empty")
    if text.startswith("tool:"):
        return [Pin("tool", text.removeprefix("tool:").lower())]
    if not targets.looks_like_target(draft.view, text):
        return [Pin("path", os.path.expanduser(text))]  # noqa: PTH111
    return [Pin("message", message.key) for message in draft.resolve(text).messages(draft.view)]


def _calls_held(view: View, pin: Pin) -> int:
    alone = Pins([pin], view.history.about.cwd)
    inputs = (call.input for call in chain(*view.history.calls.values()))
    return sum(1 for part in inputs if part.message.place == "context" and alone.on_part(part))
