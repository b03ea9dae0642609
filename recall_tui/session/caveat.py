"""What a host's own screen loses when the staged blocks are written."""

from recall_tui.core.wording import counted
from recall_tui.session.state import SessionState


def caveat(state: SessionState) -> str:
    """A host lists the prompts that it would send, so those inside a block cannot stay listed."""
    host, view, written = state.reader.host, state.view, state.plan.written
    prompts = map(view.history.message, view.history.turns if view.blocks else ())
    going = sum(
        prompt.place == "context" and view.compressed(prompt) and not written.compressed(prompt)
        for prompt in prompts
    )
    if not going or not host.appearance.rewind_note:
        return ""
    lost = f"{host.label} cannot go back to {counted(going, 'prompt')} in blocks until you restore."
    return f"{lost} {host.appearance.rewind_note}"
