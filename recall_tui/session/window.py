"""The one place that says how large a session's window is, and when its host will compact."""

from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from recall_tui import hosts
from recall_tui.core.history import SessionInfo
from recall_tui.core.models import USUAL_SIZES, Window
from recall_tui.core.reports import Tokens
from recall_tui.hosts.hook_io import Fill
from recall_tui.hosts.host import Host
from recall_tui.store import index
from recall_tui.store.home import Home
from recall_tui.store.index import Basis, Entry
from recall_tui.store.live_state import LiveState
from recall_tui.transcript.discovery import liveness
from recall_tui.usage.prices import listing, table_version

_USUALLY_COMPACTS_AT = 0.9


def window_of(about: SessionInfo, host: Host, home: Home, path: Path, chosen: int | None) -> Window:
    """`chosen` is the one in our own settings, which overrules the host's."""
    if chosen:
        return Window(chosen, compacts_at=int(chosen * _USUALLY_COMPACTS_AT))
    env, shown = liveness.environment(host, path.resolve()), LiveState(path).shown()
    window = host.window(about, env, Fill(*shown.fill) if shown.model == about.model else Fill())
    # A model's own limit is still a guess: hosts and subscriptions often allow less.
    window = window or Window(_model_limit(about.model, home), guessed=True).holding(about.peak)
    limit = host.compacts_at(about, env, window.tokens)
    baseline = host.fill_baseline if window.tokens > host.fill_baseline else 0
    return replace(window, compacts_at=None if limit is None else max(1, limit), baseline=baseline)


def with_window_now(
    tokens: Tokens, about: SessionInfo, host: str, path: Path, chosen: int | None
) -> Tokens:
    """For figures that were kept, since the host's settings may have changed meanwhile."""
    now = window_of(about, hosts.named(host), Home.locate(), path, chosen)
    return replace(
        tokens, window=now.tokens, window_guessed=now.guessed, compacts_at=now.compacts_at,
        baseline=now.baseline,
    )  # fmt: skip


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
