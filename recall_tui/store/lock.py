"""Keeps a clean-up from running between the storing of a blob and of the pointer to it."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager

from recall_tui.store import atomic
from recall_tui.store.home import Home


@contextmanager
def holding(home: Home, alone: bool = False) -> Iterator[None]:
    """Any number of processes may hold the store at once, or one `alone`."""
    with atomic.explained(f"use the store at {home.root}", "check it, or set RECALL_HOME"):
        descriptor = os.open(home.prepare(home.root), os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX if alone else fcntl.LOCK_SH)
        yield
    finally:
        os.close(descriptor)
