"""Which session has called a tool. Several agents, and their subagents, may work in one folder."""

import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from cachetools import LRUCache

from recall_tui import hosts
from recall_tui.core.content import Json
from recall_tui.core.errors import RecallError
from recall_tui.core.json_values import text_of
from recall_tui.live import session_lookup
from recall_tui.session.loader import open_at
from recall_tui.session.session import Session
from recall_tui.store.settings import Settings

_LAG_SECONDS = 1.5  # a host may call a tool before it has written the call into its file
_POLL_SECONDS = 0.1
_MOST_OPEN = 8
_RECENT_MESSAGES = 20


class Caller(NamedTuple):
    session: Session
    is_guess: bool = False  # it is only the newest of several in the folder


class Callers:
    def __init__(self, settings: Settings, fixed: Session | None = None) -> None:
        self._settings, self._fixed = settings, fixed
        self._open = LRUCache[Path, Session](_MOST_OPEN)
        self._lock = threading.Lock()

    def find(self, tool: str, arguments: Json, meta: Json, may_guess: bool) -> Caller:
        """The session that the host names, or else the one that waits for this very call."""
        if self._fixed:
            self._fixed.refresh()
            return Caller(self._fixed)
        if file := text_of(meta.get("recall/session")):
            return Caller(self.opened(Path(file)))
        for host, launcher in hosts.launchers().items():
            id = text_of(meta.get(launcher.session_meta_key))
            if id and (path := session_lookup.by_id(host, id)):
                return Caller(self.opened(path))
        deadline = time.monotonic() + _LAG_SECONDS
        while True:
            late = time.monotonic() > deadline
            steered = session_lookup.steered_for_my_host()
            for candidate in steered or session_lookup.in_this_folder(recent=True):
                with suppress(RecallError):
                    if _waits_for(session := self.opened(candidate), tool, arguments, meta):
                        return Caller(session)
            if late:
                break
            time.sleep(_POLL_SECONDS)
        guesses = steered or session_lookup.in_this_folder(recent=False)
        if guesses and (may_guess or len(guesses) == 1):
            return Caller(self.opened(guesses[0]), is_guess=len(guesses) > 1)
        raise RecallError(
            "cannot tell which session is calling; the user can name it with `mcp --session`"
        )

    def opened(self, path: Path) -> Session:
        with self._lock:
            if (session := self._open.get(path)) is None:
                session = open_at(path, self._settings)
                if len(self._open) == _MOST_OPEN:
                    self._open.popitem()[1].close()
                self._open[path] = session
        session.refresh()
        return session


def _waits_for(session: Session, tool: str, arguments: Json, meta: Json) -> bool:
    """Whether the session's file has this call: by its id, or as one that has no result yet."""
    history = session.history
    for launcher in hosts.launchers().values():
        if call_id := text_of(meta.get(launcher.call_meta_key)):
            return call_id in history.calls
    recent = (part for message in history.context[-_RECENT_MESSAGES:] for part in message.parts)
    return any(
        part.call
        and part.call.output is None
        and part.call.tool.endswith(tool)
        and session.bodies.content(part).arguments == arguments
        for part in recent
    )
