"""Measures a session for the status line, which starts this in the background."""

import json
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from recall_tui.core.alerts import Quota, needs_prune_figure
from recall_tui.core.errors import RecallError
from recall_tui.hosts.hook_io import HookInput
from recall_tui.live import statusline
from recall_tui.live.install.hooks import opened
from recall_tui.live.statusline import Figures
from recall_tui.pruning.policy.proposals import waste_by_kind
from recall_tui.session.files import steering_files
from recall_tui.session.outlook import after_prune, outlook_of, turn_of
from recall_tui.session.session import Session
from recall_tui.store import index
from recall_tui.store.home import Home
from recall_tui.store.index import Basis, Entry, key_of
from recall_tui.store.live_state import LiveState, Shown
from recall_tui.transcript import index_upkeep

_PAUSE_FACTOR = 15  # times its own CPU time, so that it never takes much of a core
_LEAST_WASTE = 1000


def measure(given: HookInput) -> Iterator[tuple[Figures, Basis]]:
    """The figures, and then again with what a prune would save, if an alert will show that."""
    status = Path(given.path).stat() if given.path else None  # first, so that a change is noticed
    with opened(given) as session:
        basis = Basis.of(steering_files(session))
        session.refresh()
        _note_shown(session, given)
        tokens, turn = session.tokens(), turn_of(session)
        outlook = outlook_of(session, turn, turn.state)
        sent = outlook.used - tokens.overhead
        largest = waste_by_kind(session.draft("policy")).most_common(1)
        name, waste = next((one for one in largest if one[1] >= _LEAST_WASTE), ("", 0))
        figures = Figures(
            used=outlook.used,
            window=0 if tokens.window_guessed and not given.window else tokens.window,
            hidden=tokens.original - sent,
            staged=sent - tokens.current,
            waste=waste,
            waste_name=name,
            last_message=len(session.history.messages),
            host_used=given.used,
            host_size=given.window,
            is_after_compaction=bool(session.history.summary) and not tokens.reported,
            outlook=list(outlook),
            inode=status.st_ino if status else 0,
            size=status.st_size if status else 0,
        )
        yield figures, basis
        if needs_prune_figure(outlook, time.time(), session.settings.alerts.muted):
            priced = outlook._replace(pruned=after_prune(session))
            yield figures._replace(outlook=list(priced)), basis


def _note_shown(session: Session, given: HookInput) -> None:
    """Save the window and quotas that the host reports, for the TUI and the CLI."""
    live, model = LiveState(session.path), session.history.about.model
    before = live.shown()
    # After a compaction the host gives no percentage, and the last one still shows its window.
    keeps = not given.used and (before.model, before.fill[1]) == (model, given.window)
    quotas = [Quota(*one) for one in given.quotas]
    with suppress(RecallError):  # the store may be read-only
        live.save_shown(Shown(model, before.fill if keeps else given.fill, quotas))


def main() -> None:
    given = HookInput(*json.load(sys.stdin))
    session, value = key_of(given.path), ""
    for figures, basis in measure(given):
        value = json.dumps(figures)
        if given.path:
            index.keep(Home.locate(), statusline.KIND, {session: Entry(basis, value.encode())})
    print(value)
    if given.path:
        statusline.postpone(session, _PAUSE_FACTOR * time.process_time())
    index_upkeep.forget_deleted(Home.locate())


if __name__ == "__main__":
    main()
