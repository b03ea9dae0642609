"""The proxy's process during a run. Its parent is the supervisor, which ends it."""

import asyncio
import gc
import os
import socket
from collections.abc import Callable
from dataclasses import replace

from recall_tui.live.error_log import explain, log, log_to_store
from recall_tui.live.proxy.requests import Conversations
from recall_tui.live.proxy.server import Proxy
from recall_tui.live.run import supervisor
from recall_tui.live.run.tracker import RunTracker
from recall_tui.store import runs
from recall_tui.store.live_state import ProcessId
from recall_tui.store.settings import load_settings

_POLL_SECONDS = 0.2


def main() -> None:
    gc.set_threshold(100_000)  # as `cli.main` does, and for the same reason
    parent, config = os.getppid(), supervisor.read_config()
    settings = load_settings(overrides=config.overrides)
    if settings.debug:
        log_to_store()

    if (run := runs.read(config.run)) is None:
        return
    conversations = Conversations(settings)
    tracker = RunTracker(replace(run, proxy=ProcessId.of(os.getpid())), conversations)
    conversations.on_announced = tracker.note_request

    async def track(step: Callable[[], None]) -> None:
        try:
            if settings.enabled:
                await asyncio.to_thread(step)
        except Exception as error:  # requests matter more than what the TUI follows
            log.warning("the host's session is unknown: %s", explain(error))

    async def while_supervised() -> None:
        await track(tracker.begin)
        while os.getppid() == parent and parent != 1:
            await track(tracker.poll)
            await asyncio.sleep(_POLL_SECONDS)
        supervisor.start(config)  # which starts a proxy of its own

    proxy = Proxy(conversations, config.upstream)
    proxy.serve(socket.socket(fileno=config.listener), while_supervised)


if __name__ == "__main__":
    main()
