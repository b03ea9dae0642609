"""A session's window: from the host's record, else by the host's rules, else from the model."""

from contextlib import suppress
from functools import cache

from recall_tui.core.history import SessionInfo
from recall_tui.core.models import USUAL_SIZES, Window
from recall_tui.hosts.host import Host
from recall_tui.store import index
from recall_tui.store.home import Home
from recall_tui.store.index import Basis, Entry
from recall_tui.usage.prices import listing, table_version


def window_of(about: SessionInfo, host: Host, home: Home) -> Window:
    if about.window:
        return Window(about.window)
    # A model's own limit is still a guess: hosts and subscriptions often allow less.
    window = host.window(about) or Window(_model_limit(about.model, home), guessed=True)
    return window.holding(about.peak)


@cache
def _model_limit(model: str, home: Home) -> int:
    """Answers are kept in the index, since loading the table takes as long as a whole command."""
    if not model:
        return USUAL_SIZES[0]
    kind, prices = f"window of {model!r}", str(table_version())
    with suppress(ValueError):
        return int(index.cached(home, kind, "", prices) or b"")
    listed = listing(model)
    limit = (listed and listed.context_window) or USUAL_SIZES[0]
    index.keep(home, kind, {"": Entry(Basis.of([], prices), b"%d" % limit)})
    return limit
