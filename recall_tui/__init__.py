"""See what fills a coding agent's context, steer it, and lose nothing.

The names below, as `docs/api.md` describes them, are the public API. They load on first use, so
that a command pays only for what it needs.

`docs/architecture.md` maps the packages.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from recall_tui.core.errors import ProtectedError, RecallError

if TYPE_CHECKING:
    from recall_tui.core.history import Problem
    from recall_tui.core.reports import Change, Delivery, Row, Staged, Status, Tokens, Written
    from recall_tui.search.results import Event, Hit, SearchResult
    from recall_tui.session.loader import open_session
    from recall_tui.session.session import Session

__all__ = [
    "Change", "Delivery", "Event", "Hit", "Problem", "ProtectedError", "RecallError", "Row",
    "SearchResult", "Session", "Staged", "Status", "Tokens", "Written", "open_session",
]  # fmt: skip

_MODULES = {
    "open_session": "session.loader",
    "Session": "session.session",
    "Problem": "core.history",
    **dict.fromkeys(("Event", "Hit", "SearchResult"), "search.results"),
}


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES.get(name, 'core.reports')}"), name)
