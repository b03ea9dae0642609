"""The screen that stands in for a session while it is read."""

import asyncio
import threading

import pytest

from recall_tui.session import loader
from recall_tui.tui.app import RecallApp
from tests.support.driver import PATIENCE, Person

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize("stage", ["preview_tail", "open_session"])
async def test_quitting_while_a_session_opens_is_no_crash(debugging, monkeypatch, stage):
    app, begun, closed = RecallApp(str(debugging)), threading.Event(), threading.Event()
    work, close_screens = getattr(loader, stage), app._close_all

    def work_once_closed(*arguments, **options):
        begun.set()
        closed.wait(PATIENCE)
        return work(*arguments, **options)

    async def close_and_let_it_end():
        await close_screens()
        closed.set()
        while not all(worker.is_finished for worker in app.workers):
            await asyncio.sleep(0.01)

    monkeypatch.setattr(loader, stage, work_once_closed)
    monkeypatch.setattr(app, "_close_all", close_and_let_it_end)
    async with app.run_test() as pilot:
        await Person(pilot).until(begun.is_set)
    assert closed.is_set() and not app.return_code
