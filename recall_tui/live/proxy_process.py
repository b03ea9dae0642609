"""The proxy's process during a run. The host is its parent, and it ends when the host does."""

import asyncio
import gc
import logging
import os
import socket
import sys
from logging.handlers import RotatingFileHandler

import orjson

from recall_tui.live.failures import log
from recall_tui.live.proxy import Proxy
from recall_tui.live.requests import Conversations
from recall_tui.settings import load_settings
from recall_tui.store.home import Home

_POLL_SECONDS = 0.2
_LOG_BYTES = 1 << 20


def main() -> None:
    """Its orders come on standard input, since any user can read a command line."""
    gc.set_threshold(100_000)  # as `cli.main` does, and for the same reason
    orders = orjson.loads(sys.stdin.buffer.read())
    settings = load_settings(overrides=orders["overrides"])
    if settings.debug:
        home = Home.locate()
        file = home.prepare(home.cache) / "live.log"
        handler = RotatingFileHandler(file, maxBytes=_LOG_BYTES, backupCount=1)
        handler.setFormatter(logging.Formatter("%(asctime)s %(process)d %(message)s"))
        log.addHandler(handler)
        log.setLevel(logging.DEBUG)

    async def host_ends() -> None:
        while os.getppid() == orders["host"]:
            await asyncio.sleep(_POLL_SECONDS)

    proxy = Proxy(Conversations(settings), orders["upstream"], orders["hook"])
    proxy.serve(socket.socket(fileno=orders["listener"]), host_ends)


if __name__ == "__main__":
    main()
