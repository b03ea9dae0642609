"""Measures a session for the status line, which starts this in the background."""

import json
import sys
import time
from pathlib import Path

from recall_tui.hosts.hook_io import HookInput
from recall_tui.live import statusline
from recall_tui.live.install.hooks import opened
from recall_tui.live.statusline import Figures
from recall_tui.pruning.policy.proposals import waste_by_kind
from recall_tui.session.files import plan_files
from recall_tui.store import atomic
from recall_tui.store.home import Home
from recall_tui.store.live_state import LiveState
from recall_tui.transcript import caches

_PAUSE_FACTOR = 15  # times its own CPU time, so that it never takes much of a core
_LEAST_WASTE = 1000


def measure(given: HookInput) -> Figures:
    status = Path(given.path).stat() if given.path else None  # first, so that a change is noticed
    with opened(given) as session:
        caches.register(Home.locate(), session.path, statusline.cache_file(given).with_suffix(""))
        watched = statusline.stamps(plan_files(session))
        session.refresh()
        tokens = session.tokens()
        sent = tokens.current
        if not LiveState(session.path).presence():
            sent = session.scale(session.written_view.tally)
        largest = waste_by_kind(session.draft("policy")).most_common(1)
        name, waste = next((one for one in largest if one[1] >= _LEAST_WASTE), ("", 0))
        return Figures(
            address=given.path or given.session_id,
            used=sent + tokens.overhead,
            window=0 if tokens.window_guessed else tokens.window,
            hidden=tokens.original - sent,
            staged=sent - tokens.current,
            waste=waste,
            waste_name=name,
            last_message=len(session.history.messages),
            host_used=given.used,
            inode=status.st_ino if status else 0,
            size=status.st_size if status else 0,
            watched=watched,
        )


def main() -> None:
    given = HookInput(*json.load(sys.stdin))
    file = statusline.cache_file(given)
    content = json.dumps(measure(given)._asdict()).encode()
    statusline.postpone(file, _PAUSE_FACTOR * time.process_time())
    atomic.write_cache(file, content)
    caches.forget_deleted(Home.locate())


if __name__ == "__main__":
    main()
