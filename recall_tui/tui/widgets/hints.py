"""The line of keys at the foot of a screen or dialog. Each can be clicked.

Ours changes with the row under the cursor. Textual's `Footer` mounts its keys anew on each change,
which takes 55 ms against 2 ms here, and in a narrow terminal it cuts off help and Escape.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from rich.style import Style
from rich.text import Text
from textual.keys import format_key

from recall_tui.tui.text import KEY, MUTED

_NAMES = {"enter": "enter", "pageup": "pgup", "pagedown": "pgdn"}


@dataclass(frozen=True, slots=True)
class Hint:
    key: str
    label: str
    action: str


def key_name(key: str) -> str:
    *modifiers, last = key.split("+")
    return "+".join([*modifiers, _NAMES.get(last) or format_key(last)]).replace("ctrl+", "^")


def hint_line(hints: Sequence[Hint], width: int, kept: Sequence[Hint] = ()) -> Text:
    """As many `hints` as fit, followed by those in `kept`, which are always shown."""
    shown, last = [_drawn(hint) for hint in hints], [_drawn(hint) for hint in kept]
    while shown and sum(text.cell_len + 2 for text in shown + last) - 2 > width:
        shown.pop()
    return Text("  ").join(shown + last)


def filter_chip(key: str, name: str, value: str | None, usual: str = "") -> Text:
    """A search's filter, with its key and its value. A click does what the key does."""
    said = (f"{name} {value}", "bold yellow") if value else (usual or f"any {name}", MUTED)
    chip = Text.assemble((key_name(key), KEY), " ", said)
    chip.stylize(Style(meta={"@click": f"screen.filter('{name}')"}))
    return chip


def _drawn(hint: Hint) -> Text:
    text = Text.assemble((key_name(hint.key), KEY), f" {hint.label}")
    text.stylize(Style(meta={"@click": f"screen.{hint.action}"}))
    return text
