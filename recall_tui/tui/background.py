"""Slow work runs in threads, so that the screen always answers."""

import asyncio
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from typing import Any, TypeVar

from textual.app import App
from textual.dom import DOMNode, NoScreen

from recall_tui.core.errors import RecallError

T = TypeVar("T")

# The group of workers that may be waiting for a person rather than for a thread.
INTERACTIVE = "flows"
THREAD_NAME = "recall-job"


def is_quitting(app: App[Any]) -> bool:
    """Its screens are then closing, and no new one would start."""
    return not app.is_running or app.return_code is not None


async def in_thread(work: Callable[[], T]) -> T:
    """Like `asyncio.to_thread`, but quitting does not wait for work that nobody wants any more."""
    outcome: Future[T] = Future()

    def run() -> None:
        if outcome.set_running_or_notify_cancel():
            try:
                outcome.set_result(work())
            except Exception as error:
                outcome.set_exception(error)

    threading.Thread(target=run, name=THREAD_NAME, daemon=True).start()
    return await asyncio.wrap_future(outcome)


def start(
    node: DOMNode,
    work: Callable[[], Awaitable[object]],
    show_error: Callable[[str], object],
    group: str = INTERACTIVE,
) -> None:
    """Run `work` as a worker. In any group but INTERACTIVE, it cancels the one before."""

    async def guarded() -> None:
        try:
            await work()
        except (RecallError, OSError) as error:
            show_error(str(error))
        except NoScreen:
            pass  # the screen closed meanwhile, so there is nowhere to show the result
        except Exception:
            if not is_quitting(node.app):  # else what it needed has been closed under it
                raise

    node.run_worker(guarded, group=group, exclusive=group != INTERACTIVE)  # type: ignore[arg-type]


class Job:
    """How far some long work has come. Its `progress` stops the work once it is cancelled."""

    def __init__(self) -> None:
        self.cancelled = threading.Event()
        self.share = 0.0
        self.doing = ""

    def report(self, doing: str) -> None:
        self.doing = doing

    def progress(self, done: int, total: int) -> None:
        if self.cancelled.is_set():
            raise RecallError("cancelled")
        self.share = done / total if total else 0.0
