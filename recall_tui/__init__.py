"""See what fills a coding agent's context, steer it, and lose nothing.

The names below, as `docs/api.md` describes them, are the public API. They load on first use, so
that a command pays only for what it needs.

`docs/architecture.md` maps the packages. Beside them are:

reports       the values that a session returns;  errors  the error that every door reports
statusline    a host's status line;  status_cache  the saved status of a large session
samples       the made-up sessions
terminal      makes session text safe to print;  posix  the calls that only POSIX systems have
"""

from importlib import import_module
from typing import TYPE_CHECKING

from recall_tui.errors import ProtectedError, RecallError

if TYPE_CHECKING:
    from recall_tui.core.history import Problem
    from recall_tui.reports import Change, Row, Staged, Status, Tokens, Written
    from recall_tui.search.results import Event, Hit, SearchResult
    from recall_tui.session import Session, open_session

__all__ = [
    "Change", "Event", "Hit", "Problem", "ProtectedError", "RecallError", "Row", "SearchResult",
    "Session", "Staged", "Status", "Tokens", "Written", "open_session",
]  # fmt: skip

_MODULES = {
    "open_session": "session",
    "Session": "session",
    "Problem": "core.history",
    **dict.fromkeys(("Event", "Hit", "SearchResult"), "search.results"),
}


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES.get(name, 'reports')}"), name)
