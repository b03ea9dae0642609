"""Pins as a person types and reads them: a path glob, `tool:NAME`, a target or a rule."""

import os
from collections import Counter
from contextlib import suppress
from itertools import groupby

from recall_tui.core.errors import RecallError
from recall_tui.core.fencing import users_own
from recall_tui.core.operations import Pin
from recall_tui.core.pins import Pins
from recall_tui.core.view import View
from recall_tui.core.wording import counted
from recall_tui.store.blobs import Blobs
from recall_tui.store.masking import masked
from recall_tui.transcript import targets

_SENTENCE_WORDS = 3
_LONGEST_RULE = 1000  # characters; every recap has to hold it


def parse(view: View, blobs: Blobs, text: str) -> list[Pin]:
    if not text.removeprefix("tool:").removeprefix("rule:").strip():
        raise RecallError(
            "a pin is a path glob, tool:NAME, rule:SENTENCE or a target; this one is empty"
        )
    if text.startswith("rule:") or _is_sentence(view, text):
        return [_rule(text.removeprefix("rule:"))]
    if text.startswith("tool:"):
        return [Pin("tool", text.removeprefix("tool:").lower())]
    if not targets.looks_like_target(view, text):
        return [Pin("path", os.path.expanduser(text))]  # noqa: PTH111
    if text.startswith(targets.PARENT):  # it has no key here, so it goes by its id
        return [Pin("message", text)]
    for _, quote in view.quotes:  # one that the host has compacted since is no target any more
        if quote.partial and text in (targets.quote_id(view, quote), quote.blob):
            return [Pin("rule", quote.text) if quote.is_rule else Pin("quote", quote.key)]
    return _on_target(view, targets.resolve(view, blobs, text))


def inherited(fork: View, prefix: str, parent: View, blobs: Blobs) -> Pins:
    """What is pinned in a fork's ancestor, whose ids have this prefix: there, or in the fork."""
    found = [*parent.pins.all, *(pin for pin in fork.pins.all if pin.kind in ("path", "tool"))]
    for pin in fork.pins.all:
        if is_inherited(pin) and pin.value.startswith(prefix):
            with suppress(RecallError):  # it is in an earlier ancestor, or has gone
                target = targets.resolve(parent, blobs, pin.value.removeprefix(prefix))
                found += _on_target(parent, target)
    return Pins(found, parent.history.about.cwd)


def is_inherited(pin: Pin) -> bool:
    return pin.kind == "message" and pin.value.startswith(targets.PARENT)


def _on_target(view: View, target: targets.Target) -> list[Pin]:
    call = target.part.call if target.part else None
    if call and any(part.call is not call for part in target.first.parts):
        return [Pin("message", target.first.key, call.id)]
    return [Pin("message", message.key) for message in target.messages(view)]


def _is_sentence(view: View, text: str) -> bool:
    """Several words are a rule even without `rule:`, unless they name a file that we know of."""
    words, as_path = text.split(), Pin("path", text)
    if len(words) < _SENTENCE_WORDS or not {"/", "\\", "*"}.isdisjoint(words[0]):
        return False
    if text.startswith("tool:") or as_path in view.pins.all:
        return False
    alone = Pins([as_path], view.history.about.cwd)
    return not any(alone.on_part(call.input) for call in view.history.all_calls())


def _rule(words: str) -> Pin:
    rule = masked(users_own(words))
    if not rule or len(rule) > _LONGEST_RULE:
        raise RecallError(
            f"a rule has 1 to {_LONGEST_RULE} characters, and this has {len(rule)}",
            "put a longer text into a file that the agent reads, and pin that",
        )
    return Pin("rule", rule)


def coverage(view: View, pins: list[Pin]) -> str:
    """A remark on how many calls these pins hold, so that a mistyped glob is noticed."""
    on_calls = (pin for pin in pins if pin.kind in ("path", "tool"))
    counts = {pin_name(view, pin): _calls_held(view, pin) for pin in on_calls}
    if idle := [name for name, held in counts.items() if not held]:
        return f" ({', '.join(idle)} matches no call in the context)"
    places = sum(counts.values(), Counter())
    nouns = {"context": "call", "compacted": "compacted call"}
    held = [counted(places[place], noun) for place, noun in nouns.items() if places[place]]
    return f" (holds {' and '.join(held)})" if held else ""


def pin_name(view: View, pin: Pin) -> str:
    """A pin as `unpin` takes it."""
    if pin.kind == "quote":
        quote = view.steering.quotes.get(pin.value)
        return targets.quote_id(view, quote) if quote else ""
    if pin.kind == "message":
        message = view.history.by_key.get(pin.value)
        if message is None:
            return pin.value
        ids = [part.id for part in message.parts if part.call and part.call.id == pin.call]
        return ids[-1] if pin.call and ids else message.id
    return pin.value if pin.kind == "path" else f"{pin.kind}:{pin.value}"


def pin_names(view: View) -> tuple[str, ...]:
    """All pins, with runs of messages as ranges."""
    pins, by_key = view.pins.all, view.history.by_key
    names = [pin_name(view, pin) for pin in pins if pin.kind != "message" or pin.call]
    names += (pin.value for pin in pins if is_inherited(pin))
    keys = (pin.value for pin in pins if pin.kind == "message" and not pin.call)
    numbers = sorted(by_key[key].number for key in keys if key in by_key)
    for _, run in groupby(enumerate(numbers), key=lambda pair: pair[1] - pair[0]):
        first, *more = (number for _, number in run)
        names.append(f"m{first}..m{more[-1]}" if more else f"m{first}")
    return tuple(filter(None, names))


def _calls_held(view: View, pin: Pin) -> Counter[str]:
    """By their place. A recap brings the compacted ones."""
    alone = Pins([pin], view.history.about.cwd)
    inputs = (call.input for call in view.history.all_calls())
    places = (part.message.place for part in inputs if alone.on_part(part))
    return Counter(place for place in places if place != "abandoned")
