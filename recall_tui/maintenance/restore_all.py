"""Restores every known session, so that a person can stop using the program and lose nothing."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from recall_tui.core.errors import RecallError
from recall_tui.maintenance import references
from recall_tui.store.home import Home


@dataclass(frozen=True, slots=True)
class Restored:
    path: Path
    state: Literal["written", "staged", "missing", "failed"]
    tokens: int = 0  # how many came back
    error: str = ""


def restore_every_session(home: Home, write: bool) -> Iterator[Restored]:
    """One that fails does not stop the rest. Those with nothing hidden are passed over."""
    plans = references.plan_files(home)
    planned = {plan.sessions[0] for plan in plans if plan.sessions}
    for path in references.known_sessions(home, plans):
        try:
            may_be_pruned = path in planned or references.pointers_in(path)
            if may_be_pruned and (done := _restore(path, write)):
                yield done
        except RecallError as error:
            yield Restored(path, "failed", error=str(error))
    for path in dict.fromkeys(path for plan in plans for path in plan.sessions):
        if not (references.exists(path) or references.is_archived(path)):
            yield Restored(path, "missing")


def _restore(path: Path, write: bool) -> Restored | None:
    with references.reopen(path) as session:
        change = session.restore_all()
        if not (staged := session.staged()) and not change.targets:
            return None
        if write:
            session.write()
        else:
            session.check_writable()
    if change.lost:
        raise RecallError(f"the rest was restored, but {change.lost[0]}")
    return Restored(path, "written" if write else "staged", -sum(one.saved for one in staged))
