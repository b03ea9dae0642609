"""Writes the host's file: blobs first, then the plan's intent, then the swap."""

import time
from collections.abc import Mapping
from pathlib import Path

from recall_tui.core.errors import ProtectedError, RecallError
from recall_tui.core.operations import OmitReasoning
from recall_tui.core.view import View
from recall_tui.session.state import SessionState
from recall_tui.store import atomic
from recall_tui.store.blobs import Batch, DryBatch
from recall_tui.store.ledger import Step
from recall_tui.store.live_state import LiveState
from recall_tui.transcript.discovery import liveness
from recall_tui.transcript.reader import fingerprint
from recall_tui.transcript.renderer import FileRenderer
from recall_tui.transcript.repairs import repaired_context
from recall_tui.transcript.sent import SentContext

_SETTLE_SECONDS = 0.6


def write(state: SessionState, copy: Path | None, force: bool) -> int:
    """Gives the number of changes written. The caller is inside `state.exclusive()`."""
    state.reload_if_appended()
    if not copy and state.view.steering.is_fully_restored and _would_be_refused(state, state.view):
        step = Step("leave out invalid reasoning", "person", 0, (_omission(state),))
        _refuse_if_live(state, force)
        state.plan.ledger.add(step)
        state.update()
    changes = len(state.plan.staged(state.scale, writing=True))
    if copy and not force:
        _refuse_to_overwrite(state, copy)
    if copy is None and changes:
        _refuse_if_live(state, force)
    if copy or changes:
        _write(state, state.view, copy)
        state.update()
    if changes and not copy:
        LiveState(state.path).note_written()
    return changes


def keep_resumable(state: SessionState) -> bool:
    """Leave out only the reasoning that is bound to steered requests. The plan stays staged.

    False if a plain resume needs no such thing. The caller is inside `state.exclusive()`.
    """
    state.reload_if_appended()
    if not _would_be_refused(state, state.plan.written):
        return False
    _refuse_if_live(state, force=False)
    view = View(state.history, state.plan.written.steering.copy(), as_written=True)
    view.apply([_omission(state)])
    _write(state, view, None)
    state.update()
    return True


def _would_be_refused(state: SessionState, view: View) -> bool:
    """Whether the host would resume from this file, and send reasoning that is invalid in it.

    An installed extension leaves out what it has seen being made, so the file can then keep that.
    """
    host, reasoning = state.reader.host, state.plan.reasoning
    is_resumed = host.would_resume(state.path.resolve(), state.history.about.session_id)
    if not is_resumed or state.plan.ledger.read_only or not (invalid := reasoning.invalid(view)):
        return False
    log = reasoning.log
    was_seen = all(log.periods[log.period_of(one).bit_length() - 1].live for one in invalid)
    return not (was_seen and host.installer and host.installer.steers())


def _omission(state: SessionState) -> OmitReasoning:
    return OmitReasoning(len(state.history.messages))


def _refuse_if_live(state: SessionState, force: bool) -> None:
    if not force:
        # A recent mtime does not prove that a host runs, so wait briefly to see if the file grows.
        age = time.time() - state.path.stat().st_mtime
        time.sleep(_SETTLE_SECONDS - age if 0 <= age < _SETTLE_SECONDS else 0)
        state.refresh()
    _refuse_owner(state, force)
    if not force and (
        idle := liveness.possible_owner(state.path, state.format, state.history.about)
    ):
        raise ProtectedError(
            f"the session may be live: {idle.reason}",
            "quit the host first, or use --force if it is on another session",
        )


def _refuse_owner(state: SessionState, force: bool) -> None:
    owner = state.owner()
    if owner and (owner.holds_open or not force):
        if owner.is_leaving:
            raise RecallError(
                f"the host's background server is still on the session: {owner.reason}",
                "it lets go a minute after its work is done; try then, or write a copy with -o",
            )
        refusal = RecallError if owner.holds_open else ProtectedError
        raise refusal(
            f"the session is live: {owner.reason}",
            "quit the host first, write a copy with -o, or steer it with `recall-tui run -- HOST`",
        )


def _refuse_to_overwrite(state: SessionState, copy: Path) -> None:
    """A copy replaces only our own last one, if that is untouched."""
    if not copy.is_file():
        if copy.exists():
            raise RecallError(f"{copy} is no plain file; name a new file to write")
        return
    ours = state.plan.ledger.copies.get(copy.resolve()) == _signature(copy)
    if copy.stat().st_size and not ours:
        raise ProtectedError(f"{copy} exists", "name a new file, or use --force to replace it")


def _write(state: SessionState, view: View, copy: Path | None) -> None:
    reader, plan = state.reader, state.plan
    with state.blobs.batch() as batch:
        rendering = rendered(state, batch, view)
    pruned = fingerprint(rendering.pointers)
    plan.ledger.leave_pins(pruned, plan.view.steering.pins)
    if copy:
        plan.ledger.note_copy(copy.resolve(), batch.names)
        with atomic.explained(f"write {copy}", "choose another place"):
            reader.file.copy_to(copy, rendering.chunks())
            plan.ledger.note_copy(copy.resolve(), set(), _signature(copy))
        return

    _refuse_to_break_forks(state, rendering)

    def before_swap() -> None:
        _refuse_owner(state, force=True)  # a host may have opened the file meanwhile
        plan.ledger.begin_write(pruned, batch.names)

    with atomic.explained(f"write {state.path}", "the plan is kept, so write a copy with -o"):
        reader.file.replace(rendering.chunks(), before_swap)
    plan.note_written(rendering.view, pruned, rendering.rehashed)
    reader.host.note_rewritten(state.path)


def _refuse_to_break_forks(state: SessionState, rendering: FileRenderer) -> None:
    """A fork that reads this file up to a byte offset needs a line to go on ending there."""
    if lost := rendering.lost_line_ends():
        for fork, end in state.reader.host.forks_reading(state.path):
            if end in lost:
                raise RecallError(
                    f"this write would move records that the fork {fork} reads from the file, "
                    "and the fork could not be resumed",
                    "write a copy with -o, take the change back with `undo`, or delete the fork",
                )


def sent_context(state: SessionState, steered: bool) -> SentContext:
    """The next request, as it is steered live or as the file holds it once written."""
    if steered:
        return repaired_context(state.reader, state.view, {})
    if not state.plan.staged(state.scale, writing=True):
        return repaired_context(state.reader, state.view, state.plan.ledger.hashes)
    rendering = rendered(state, DryBatch(state.blobs))  # which stores nothing
    return repaired_context(state.reader, rendering.view, rendering.rehashed)


def rendered(state: SessionState, batch: Batch, view: View | None = None) -> FileRenderer:
    """The file as a write would make it. Its blobs go into the batch."""
    view, hashes = view or state.view, state.plan.ledger.hashes
    rendering = _rendered(state, view, batch, hashes)
    if state.history.has_signed and rendering.rehashed != hashes:
        # A changed pointer also invalidates later reasoning.
        return _rendered(state, view, batch, rendering.rehashed)
    return rendering


def _rendered(
    state: SessionState, view: View, batch: Batch, hashes: Mapping[str, str]
) -> FileRenderer:
    reasoning = state.plan.reasoning
    view = reasoning.for_file(view, hashes)
    rendering = FileRenderer(
        state.reader, view, batch, state.scale, state.tokens().window,
        reasoning.bound_to_original(view), corrects_usage=not state.plan.ledger.read_only,
    )  # fmt: skip
    rendering.prepare()
    return rendering


def _signature(path: Path) -> str:
    status = path.stat()
    return f"{status.st_size}:{status.st_mtime_ns}"
