"""Drives the real app through Textual's pilot, as a person would."""

import asyncio
import threading
import time
from contextlib import asynccontextmanager

from recall_tui.tui.app import RecallApp
from recall_tui.tui.background import FLOWS, JOB
from recall_tui.tui.screens.opening import Opening
from recall_tui.tui.screens.session import SessionScreen

PATIENCE = 30


class Person:
    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    @property
    def desk(self):
        return next(s for s in reversed(self.app.screen_stack) if isinstance(s, SessionScreen)).desk

    @property
    def session(self):
        return self.desk.session

    @property
    def screen(self):
        """All the text in sight."""
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    async def press(self, *keys):
        for key in keys:
            await self._send(key)
            await self.settle()

    async def type(self, text):
        await self._send(*text)
        await self.settle()

    async def answer(self, key, text):
        """Open a prompt, type into it and accept."""
        await self.press(key)
        await self.type(text)
        await self.press("enter")

    async def go_to(self, target):
        await self.desk.go_to(target)
        await self.settle()

    async def sees(self, text):
        await self.until(lambda: text in self.screen)

    async def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < deadline, self.screen
            await asyncio.sleep(0.01)

    async def settle(self):
        """Wait until nothing is at work but what waits for a key."""
        while self.app.is_running and not self.app._exit:
            await self.until(self._is_idle)
            await self.pilot.pause(0.005)
            await self.pilot.pause(0)
            if self._is_idle():
                return

    async def _send(self, *keys):
        await self.pilot.press(*keys)

    def _is_idle(self):
        if self.app._exit:
            return True
        working = any(w.group != FLOWS and not w.is_finished for w in self.app.workers)
        reading = isinstance(self.app.screen, Opening) or len(self.app.screen_stack) < 2
        return not (working or reading or any(t.name == JOB for t in threading.enumerate()))


@asynccontextmanager
async def opened(path=None, size=(80, 24), theme=None):
    async with RecallApp(path and str(path), theme).run_test(size=size) as pilot:
        person = Person(pilot)
        await person.settle()
        if path and not person.app._exit:
            await person.until(lambda: person.desk.pulse.revision >= 0)
            await person.settle()
        yield person
