"""Textual's command palette, with each command on one line beside its keys."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar

from rich.text import Text
from textual.binding import BindingType
from textual.command import CommandList, CommandPalette, Hit, Hits, SimpleProvider
from textual.screen import Screen
from textual.widgets import Input

from recall_tui.tui.dialogs.base import finish_typing, key
from recall_tui.tui.text import KEY, MUTED, fit, label


@dataclass(frozen=True, slots=True)
class PaletteEntry:
    name: str
    keys: str
    help: str
    run: Callable[[], object]


class _EntryProvider(SimpleProvider):
    def __init__(self, screen: Screen[object], commands: Sequence[PaletteEntry]) -> None:
        super().__init__(screen, [])
        self._all = commands

    def discover(self) -> Hits:
        return self.search("")

    async def search(self, query: str) -> Hits:
        for one in self._all:
            if score := self._score(one, query.casefold()):
                line = Text.assemble(fit(one.keys, 11, KEY), fit(one.name, 16), (one.help, MUTED))
                yield Hit(score, label(line), one.run, one.name)

    def _score(self, command: PaletteEntry, query: str) -> float:
        """The exact name comes first, then similar names, then those with the words in the help."""
        if query in ("", command.name.casefold()):
            return 1.0
        similarity = self.matcher(query).match(command.name)  # from 0 up, with no limit
        about = f"{command.name} {command.help}".casefold()
        score = similarity + (0.01 if all(word in about for word in query.split()) else 0)
        return score / (score + 1)


class Palette(CommandPalette):
    BINDINGS: ClassVar[list[BindingType]] = [key("enter", "submit")]

    def __init__(self, over: Screen[object], commands: Sequence[PaletteEntry]) -> None:
        super().__init__([_EntryProvider(over, commands)], placeholder="Type to narrow the list")  # type: ignore[list-item]
        self.ready = asyncio.Event()

    def on_mount(self) -> None:
        frame = self.query_one("#--container")
        frame.border_title = "Commands"
        keys = Text.assemble(("enter", KEY), " do it  ", ("esc", KEY), " close")
        frame.border_subtitle = label(keys)
        field = self.query_one(Input)
        field.cursor_blink = False
        self.set_focus(field)
        self.ready.set()

    async def action_submit(self) -> None:
        """Wait for the matches: a fast typist's Enter would run the best one for half the word."""
        await finish_typing(self)
        searches = [worker for worker in self.workers if worker.node is self]
        await asyncio.gather(*(worker.wait() for worker in searches), return_exceptions=True)
        if self.is_active:  # an earlier Enter may have closed it meanwhile
            self.query_one(CommandList).action_select()
