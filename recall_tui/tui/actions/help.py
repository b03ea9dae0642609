"""The two lists of all actions: help, to read, and the palette, to search."""

from functools import partial

from rich.text import Text

from recall_tui.tui.actions.registry import GROUPS, KeyAction, action, in_order, keys_of
from recall_tui.tui.controller import SessionController
from recall_tui.tui.dialogs.palette import Palette, PaletteEntry
from recall_tui.tui.dialogs.table import Column, Table, TableSpec
from recall_tui.tui.text import KEY, MUTED

_INTRODUCTION = (
    "Hide what the agent no longer needs, then write. Until then changes are only staged. "
    "Nothing is lost: you can always search, restore and undo."
)


@action("Session", "colon,ctrl+p", "Commands")
async def palette(controller: SessionController) -> None:
    """Find any action by name."""
    screen, settings = controller.timeline.screen, controller.app.settings
    commands = [
        PaletteEntry(
            one.label,
            " ".join(keys_of(settings, one.id)),
            one.tooltip,
            partial(screen.run_action, f"do('{one.id}')"),
        )
        for one in in_order()
    ]
    controller.app.push_screen(Palette(screen, commands))


@action("Session", "question_mark,f1", "Help")
async def help_(controller: SessionController) -> None:
    """List the keys."""
    rows: list[KeyAction | str] = []
    for group in GROUPS:
        rows += [group, *(one for one in in_order() if one.group == group), ""]
    spec = TableSpec[KeyAction | str](
        "Help",
        lambda: rows[:-1],
        _columns(controller),
        "",
        "do it",
        summary=lambda _: Text(_INTRODUCTION),
    )
    if isinstance(chosen := await controller.ask(Table(spec)), KeyAction):
        await chosen.run(controller)


def _columns(controller: SessionController) -> list[Column[KeyAction | str]]:
    """A string is the heading of a group."""

    def keys(one: KeyAction | str) -> Text:
        if isinstance(one, str):
            return Text(one, "bold magenta")
        return Text(" ".join(keys_of(controller.app.settings, one.id)), KEY)

    return [
        Column("", keys, 9),
        Column("", lambda one: "" if isinstance(one, str) else one.label, 14),
        Column("", lambda one: "" if isinstance(one, str) else Text(one.tooltip, MUTED)),
    ]
