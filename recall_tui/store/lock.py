"""Keeps a clean-up from running between the storing of a blob and of the pointer to it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from recall_tui.store import atomic, posix
from recall_tui.store.home import Home


@contextmanager
def holding(home: Home, alone: bool = False) -> Iterator[None]:
    """Any number of processes may hold the store at once, or one `alone`."""
    with ExitStack() as held:
        with atomic.explained(f"use the store at {home.root}", "check it, or set RECALL_HOME"):
            held.enter_context(posix.folder_lock(home.prepare(home.root), exclusive=alone))
        yield
