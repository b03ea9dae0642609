"""Saying why live steering failed, without giving away any of the request."""

import json
import logging
import traceback
from logging.handlers import RotatingFileHandler

from recall_tui.core.errors import RecallError
from recall_tui.store.home import Home

log = logging.getLogger("recall_tui.live")

_LOG_BYTES = 1 << 20


def log_to_store() -> None:
    """For `debug`, in a process that has no terminal."""
    home = Home.locate()
    file = home.prepare(home.cache) / "live.log"
    handler = RotatingFileHandler(file, maxBytes=_LOG_BYTES, backupCount=1)
    handler.setFormatter(logging.Formatter("%(asctime)s %(process)d %(message)s"))
    log.addHandler(handler)
    log.setLevel(logging.DEBUG)


def explain(error: Exception) -> str:
    """The cause in a few words. With `debug`, the traceback is logged too.

    A library's message may quote the request, so only ours and the system's are passed on.
    """
    link: BaseException | None = error
    while link:
        frames = "".join(traceback.format_tb(link.__traceback__))
        log.debug("Traceback (most recent call last):\n%s%s", frames, type(link).__name__)
        link = link.__cause__
    if isinstance(error, json.JSONDecodeError):
        return "it is not valid JSON"
    if isinstance(error, RecallError | OSError):
        return str(error)
    return f"{type(error).__name__} in recall-tui"
