"""A session's window: from the host's record, else by the host's rules, else from the model."""

from contextlib import suppress
from functools import cache

import orjson

from recall_tui.core.history import SessionInfo
from recall_tui.core.models import USUAL_SIZES, Window
from recall_tui.hosts.host import Host
from recall_tui.store import atomic
from recall_tui.store.home import Home
from recall_tui.usage.prices import listing, table_version


def window_of(about: SessionInfo, host: Host, home: Home) -> Window:
    if about.window:
        return Window(about.window)
    # A model's own limit is still a guess: hosts and subscriptions often allow less.
    window = host.window(about) or Window(_model_limit(about.model, home), guessed=True)
    return window.holding(about.peak)


@cache
def _model_limit(model: str, home: Home) -> int:
    """Answers are kept on disk, since loading the table takes as long as a whole command."""
    if not model:
        return USUAL_SIZES[0]
    key = f"{model} {table_version()}"
    path = home.cache / "windows.json"
    with suppress(OSError, ValueError, KeyError, TypeError):
        return int(orjson.loads(path.read_bytes())[key])
    listed = listing(model)
    limit = (listed and listed.context_window) or USUAL_SIZES[0]
    known = {key: limit}
    with suppress(OSError, ValueError, TypeError):
        known = orjson.loads(path.read_bytes()) | known
    with suppress(OSError):
        home.prepare(path.parent)
        atomic.write_cache(path, orjson.dumps(known))
    return limit
