"""The footer: the keys that fit the moment, the most useful first."""

from collections.abc import Iterator
from itertools import islice

from rich.text import Text

from recall_tui.core.messages import Part
from recall_tui.core.reports import Row
from recall_tui.session.histories import Subject
from recall_tui.transcript.discovery.lookup import starts_subagent
from recall_tui.tui.actions.registry import keys_of, press
from recall_tui.tui.controller import SessionController
from recall_tui.tui.text import KEY, MUTED, dotted
from recall_tui.tui.timeline.lines import Delegated, Fold
from recall_tui.tui.widgets.hints import Hint, hint_line

_MOST_HINTS = 7  # however wide the terminal is; help and the palette have the rest


def footer(controller: SessionController, width: int) -> Text:
    def hints(offers: dict[str, str]) -> list[Hint]:
        found = ((id, word, keys_of(controller.app.settings, id)) for id, word in offers.items())
        return [Hint(keys[0], word, f"do('{id}')") for id, word, keys in found if keys]

    delivery = controller.activity.delivery
    needs_write = delivery.count("staged") if delivery else controller.view_model.staged
    kept = {"write": "write"} if needs_write and not controller.is_past else {}
    suggested = ((id, word) for id, word in _suggested_actions(controller) if id not in kept)
    offers = dict(islice(suggested, _MOST_HINTS))
    return hint_line(hints(offers), width, hints(kept | {"help": "help"}))


def welcome(controller: SessionController) -> Text:
    """The first thing said: where to begin."""
    ways = {"prune": "proposes what can go", "usage": "explains the bill", "sort": "sorts by size"}
    if controller.session.steps:
        ways = {"history": "lists earlier changes, to undo", "prune": ways["prune"]}
    if controller.session.history.about.base:
        ways = {"subagent": "opens the earlier turns, which another file holds"}
    return dotted(
        Text.assemble((press(controller, id), KEY), (f" {does}", MUTED))
        for id, does in ways.items()
    )


def _suggested_actions(controller: SessionController) -> Iterator[tuple[str, str]]:
    timeline, row = controller.timeline, controller.row
    if controller.pane is controller.detail and controller.detail.selected:
        yield from {"restore": "restore", "extend_down": "extend", "back": "clear"}.items()
        return
    if controller.pane is controller.detail:
        yield from {"back": "back", "find": "find", "select_range": "select lines"}.items()
        yield from {"flip": "flip", "explore": "ask"}.items()
        if controller.detail.wanted:
            yield "next_match", "next"
        yield from {"copy": "copy", "pager": "pager", "zoom": "zoom"}.items()
        return
    if controller.is_past or controller.arrangement.question:
        yield from _looking_back(controller)
        return
    if timeline.selecting:
        yield from {"discard": "discard", "extract": "extract", "compress": "compress"}.items()
        yield from {"restore": "restore", "back": "clear", "pin": "pin"}.items()
        return
    if controller.problems:
        yield "problems", "problems"
    if controller.arrangement.filter or controller.nested:
        yield "back", "show all" if controller.arrangement.filter else "back"
    yield "prune", "prune"
    if row and row.kind in ("summary", "past") and row.state != "abandoned":
        yield "dropped", "what went"
    if isinstance(line := timeline.current, Part) and line.call and starts_subagent(line.call):
        yield "subagent", "open subagent"
    if isinstance(line, Fold):
        yield "enter", "close" if controller.arrangement.is_open(line) else "open"
    if row:
        yield from _on_row(row)
        yield from _histories(row)
    if controller.session.steps:
        yield "undo", "undo"
    if controller.activity.presence:
        yield "mode", "mode"
    yield "search", "search"
    yield "flat", "flat list" if controller.arrangement.has_turns else "by turn"
    yield from {"select": "select", "usage": "bill", "palette": "commands"}.items()


def _looking_back(controller: SessionController) -> Iterator[tuple[str, str]]:
    question, row = controller.arrangement.question, controller.row
    yield "back", "back" if question else "back to now"
    if isinstance(line := controller.timeline.current, Delegated) and not line.id:
        yield from {"subagent": "open subagent", "search": "search"}.items()
        return
    if controller.is_past or (row and row.state not in ("visible", "restored")):
        yield "restore", "restore"
    if isinstance(question, Subject) and question.kind == "command":
        yield "diff", "diff"
    yield "pin", "unpin" if row and row.pinned else "pin"
    if isinstance(line, Delegated):
        yield "subagent", "open parent"
    else:
        yield ("moment", "context then") if question else ("export", "export")
    if row and not isinstance(question, Subject):
        yield from _histories(row)
    yield "search", "search"


def _histories(row: Row) -> Iterator[tuple[str, str]]:
    if row.path:
        yield "files", "file history"
    elif row.is_error:
        yield "runs", "its runs"


def _on_row(row: Row) -> Iterator[tuple[str, str]]:
    if row.kind in ("past", "overhead"):
        return
    if row.kind == "quote":
        yield ("pin", "unpin") if row.pinned else ("discard", "take out")
    elif row.kind == "block" or row.state != "visible":
        yield from {"restore": "restore", "flip": "flip"}.items()
    elif row.pinned:
        yield "pin", "unpin"
    elif row.kind == "tool":
        yield from {"discard": "discard", "extract": "extract", "pin": "pin"}.items()
    elif row.kind == "turn":
        yield from {"compress": "compress", "discard": "discard"}.items()
        if row.tokens < row.original:
            yield "restore", "restore"
    elif row.kind == "note":
        yield from {"discard": "discard", "compress": "compress", "pin": "pin"}.items()
    else:
        yield from {"compress": "compress", "pin": "pin"}.items()
