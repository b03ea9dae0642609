"""What comes before a write: telling what the host would lose, and waiting for it to leave."""

import time

from recall_tui.core.wording import counted
from recall_tui.session import writer
from recall_tui.session.session import Session
from recall_tui.transcript.reader import Progress

_LEAVING_SECONDS = 90


def write_caveat(session: Session) -> str:
    """A host lists the prompts that it would send, so those inside a block cannot stay listed."""
    host, view, written = session.host, session.view, session.written_view
    prompts = map(view.history.message, view.history.turns if view.blocks else ())
    going = sum(
        prompt.place == "context" and view.compressed(prompt) and not written.compressed(prompt)
        for prompt in prompts
    )
    if not going or not host.appearance.rewind_note:
        return ""
    lost = f"{host.label} cannot go back to {counted(going, 'prompt')} in blocks until you restore."
    return f"{lost} {host.appearance.rewind_note}"


def keep_resumable(session: Session) -> bool:
    """After a run whose plan is not written: True if the file had to lose reasoning."""
    with session._state.exclusive():
        return writer.keep_resumable(session._state)


def host_is_leaving(session: Session) -> bool:
    """The person has quit the host, but its server still has the file open."""
    return bool((owner := session.owner()) and owner.is_leaving)


def wait_for_host(session: Session, progress: Progress | None = None) -> bool:
    """True once it has left. `progress` is told seconds, and may raise to cancel."""
    for waited in range(_LEAVING_SECONDS):
        if not host_is_leaving(session):
            break
        if progress:
            progress(waited, _LEAVING_SECONDS)
        time.sleep(1)
    session._state.forget_growth()
    return not host_is_leaving(session)
