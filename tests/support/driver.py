"""Drives the real app through Textual's pilot, as a person would."""

import asyncio
import threading
import time
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from recall_tui.tui import figures
from recall_tui.tui.app import RecallApp
from recall_tui.tui.background import INTERACTIVE, THREAD_NAME
from recall_tui.tui.dialogs import editor, questions, search
from recall_tui.tui.screens.loader import LoadingScreen
from recall_tui.tui.screens.session import SessionScreen
from recall_tui.tui.timeline import watcher
from recall_tui.tui.widgets import detail, status

ROOT = Path(__file__).parents[2]
PATIENCE = 30


class Person:
    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    @property
    def controller(self):
        return next(
            s for s in reversed(self.app.screen_stack) if isinstance(s, SessionScreen)
        ).controller

    @property
    def session(self):
        return self.controller.session

    @property
    def screen(self):
        """All the text in sight."""
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    async def press(self, *keys):
        for key in keys:
            self.app.simulate_key(key)
            await self.settle()

    async def type(self, text):
        """All at once, as a fast typist or a paste would."""
        for key in text:
            self.app.simulate_key(key)
        await self.settle()

    async def answer(self, key, text):
        """Open a prompt, type into it and accept."""
        await self.press(key)
        await self.type(text)
        await self.press("enter")

    async def click(self, text):
        """Click where this text last stands on the screen."""
        y, line = [one for one in enumerate(self.screen.splitlines()) if text in one[1]][-1]
        await self.pilot.click(offset=(line.index(text), y))
        await self.settle()

    async def go_to(self, target):
        await self.controller.go_to(target)
        await self.settle()

    async def sees(self, text):
        await self.until(lambda: text in self.screen)

    async def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < deadline and not self.app._exception, self.screen
            await asyncio.sleep(0.01)

    async def settle(self):
        """Wait until nothing is at work but what waits for a key."""
        while self.app.is_running and not self.app._exit:
            await self.until(self._is_idle)
            for _ in range(3):
                await self.pilot.pause(0.002)
                if not self._is_idle():
                    break
            else:
                return

    def _is_idle(self):
        if self.app._exit:
            return True
        if self.app.message_queue_size:
            return False
        working = any(w.group != INTERACTIVE and not w.is_finished for w in self.app.workers)
        reading = isinstance(self.app.screen, LoadingScreen) or len(self.app.screen_stack) < 2
        reading |= (
            isinstance(self.app.screen, SessionScreen) and self.controller.activity.revision < 0
        )
        return not (working or reading or any(t.name == THREAD_NAME for t in threading.enumerate()))


@asynccontextmanager
async def opened(path=None, size=(80, 24), theme=None):
    async with RecallApp(path and str(path), theme).run_test(size=size) as pilot:
        person = Person(pilot)
        await person.settle()
        yield person


@pytest.fixture(autouse=True)
def no_delays(monkeypatch):
    """The TUI waits for a held key or for typing to pause. A test's keys come one at a time."""
    for module in (editor, questions, search):
        monkeypatch.setattr(module, "TYPING_SECONDS", 0)
    for module in (detail, status):
        monkeypatch.setattr(module, "_DELAY_SECONDS", 0)
    monkeypatch.setattr(figures, "_REST", 0)
    monkeypatch.setattr(watcher, "POLL_SECONDS", 0.05)
