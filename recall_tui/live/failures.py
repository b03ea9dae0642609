"""Saying why live steering failed, without giving away any of the request."""

import json
import logging
import traceback

from recall_tui.core.errors import RecallError

log = logging.getLogger("recall_tui.live")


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
