"""The table of actions, from which keys, palette, footer, help and the manual all come."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Literal, get_args

from recall_tui.core.errors import RecallError
from recall_tui.store.settings import Settings
from recall_tui.tui.controller import SessionController
from recall_tui.tui.widgets.hints import key_name

Group = Literal["Steer", "Select", "Find", "Look back", "Look", "Session", "Move"]
GROUPS: tuple[Group, ...] = get_args(Group)
Handler = Callable[[SessionController], Awaitable[None]]

# These work on the whole plan or file, which an earlier moment does not show.
_ONLY_IN_THE_PRESENT = frozenset((
    "prune", "discard", "discard_input", "extract", "compress", "restore_all", "pins", "blobs",
    "history", "problems", "secrets", "redact", "write", "write_copy", "mode", "hand_over",
))  # fmt: skip


@dataclass(frozen=True, slots=True)
class KeyAction:
    id: str
    group: Group
    keys: str
    label: str
    tooltip: str
    handler: Handler

    async def run(self, controller: SessionController) -> None:
        if controller.is_past and self.id in _ONLY_IN_THE_PRESENT:
            raise RecallError(f"this is the past; {press(controller, 'back')} returns to now")
        await self.handler(controller)


ACTIONS: dict[str, KeyAction] = {}


def action(group: Group, keys: str, label: str) -> Callable[[Handler], Handler]:
    """The function's name is the action's id, and its docstring the tooltip."""

    def register(run: Handler) -> Handler:
        id = run.__name__.rstrip("_")
        ACTIONS[id] = KeyAction(id, group, keys, label, run.__doc__ or "", run)
        return run

    return register


def in_order() -> list[KeyAction]:
    return sorted(ACTIONS.values(), key=lambda one: GROUPS.index(one.group))


def keys_of(settings: Settings, id: str) -> list[str]:
    """The keys in force, as they are shown. One that the user gave to another action is gone."""
    chosen = {
        name: list(map(key_name, keys.replace(" ", "").split(",")))
        for name, keys in settings.keys.items()
    }
    taken = {key for name, keys in chosen.items() if name in ACTIONS for key in keys}
    usual = map(key_name, ACTIONS[id].keys.split(","))
    return chosen.get(id) or [key for key in usual if key not in taken]


def press(controller: SessionController, id: str) -> str:
    """How to name an action in advice."""
    return next(iter(keys_of(controller.app.settings, id)), f"“{ACTIONS[id].label}” in the palette")
