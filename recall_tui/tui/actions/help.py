"""The two lists of all actions: help, to read, and the palette, to search."""

from collections.abc import Sequence

from rich.text import Text
from textual.fuzzy import Matcher

from recall_tui.tui.actions.registry import GROUPS, Action, action, in_order, keys_of
from recall_tui.tui.controller import SessionController
from recall_tui.tui.dialogs.table import Column, Table, TableSpec
from recall_tui.tui.text import KEY, MUTED

_INTRODUCTION = (
    "Hide what the agent no longer needs, then write. Until then changes are only staged. "
    "Nothing is lost: you can always search, restore and undo."
)


@action("Session", "colon,ctrl+p", "Commands")
async def palette(controller: SessionController) -> None:
    """Find any action by name."""
    spec = TableSpec[Action | str](
        "Commands", in_order, _columns(controller), "No command matches.", "do it", narrow=_matching
    )
    await _run_chosen(controller, spec)


@action("Session", "question_mark,f1", "Help")
async def help_(controller: SessionController) -> None:
    """List the keys."""
    rows: list[Action | str] = []
    for group in GROUPS:
        rows += [group, *(one for one in in_order() if one.group == group), ""]
    spec = TableSpec[Action | str](
        "Help",
        lambda: rows[:-1],
        _columns(controller),
        "",
        "do it",
        summary=lambda _: Text(_INTRODUCTION),
    )
    await _run_chosen(controller, spec)


async def _run_chosen(controller: SessionController, spec: TableSpec[Action | str]) -> None:
    if isinstance(chosen := await controller.ask(Table(spec)), Action):
        await chosen.run(controller)


def _columns(controller: SessionController) -> list[Column[Action | str]]:
    """A string is the heading of a group."""

    def keys(one: Action | str) -> Text:
        if isinstance(one, str):
            return Text(one, "bold magenta")
        return Text(" ".join(keys_of(controller.app.settings, one.id)), KEY)

    return [
        Column("", keys, 9),
        Column("", lambda one: "" if isinstance(one, str) else one.label, 14),
        Column("", lambda one: "" if isinstance(one, str) else Text(one.tooltip, MUTED)),
    ]


def _matching(rows: Sequence[Action | str], query: str) -> list[Action]:
    """By name first, then by explanation."""
    matcher, words = Matcher(query), query.casefold().split()

    def score(one: Action) -> tuple[bool, float, bool]:
        explained = all(word in f"{one.label} {one.tooltip}".casefold() for word in words)
        return one.label.casefold() == query.casefold(), matcher.match(one.label), explained

    actions = (one for one in rows if isinstance(one, Action))
    return sorted((one for one in actions if any(score(one))), key=score, reverse=True)
