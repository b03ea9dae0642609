"""The one step that touches the host's file: blobs first, then the plan's intent, then the swap."""

import time
from pathlib import Path
from typing import TYPE_CHECKING

from recall_tui.engine.reading import fingerprint
from recall_tui.engine.rendering import Rendering
from recall_tui.errors import ProtectedError, RecallError
from recall_tui.store import atomic

if TYPE_CHECKING:
    from recall_tui.engine.session import Session

_SETTLE_SECONDS = 0.6


def refuse_if_live(session: "Session", force: bool) -> None:
    if not force:
        # A fresh time alone is no evidence, so give a host the chance to show that it is there.
        age = time.time() - session.path.stat().st_mtime
        time.sleep(_SETTLE_SECONDS - age if 0 <= age < _SETTLE_SECONDS else 0)
        session.refresh()
    owner = session.owner()
    if owner and (owner.holds_open or not force):
        refusal = RecallError if owner.holds_open else ProtectedError
        raise refusal(
            f"the session is live: {owner.reason}; quit the host first, "
            "write a copy with -o, or steer it live with `recall-tui run`"
        )


def write(session: "Session", copy: Path | None) -> None:
    """The caller holds the plan's lock."""
    reader, plan = session.reader, session.plan
    with session.blobs.batch() as batch:
        rendering = Rendering(reader, plan.view, batch, session.scale, session.tokens().window)
        rendering.prepare()
    if copy:
        plan.ledger.note_copy(copy.resolve(), batch.names)
        with atomic.explained(f"write {copy}", "choose another place"):
            reader.file.copy_to(copy, rendering.chunks())
        return
    pruned = fingerprint(rendering.pointers)
    with atomic.explained(f"write {session.path}", "the plan is kept, so write a copy with -o"):
        reader.file.replace(
            rendering.chunks(), lambda: plan.ledger.begin_write(pruned, batch.names)
        )
    plan.note_written(pruned)
