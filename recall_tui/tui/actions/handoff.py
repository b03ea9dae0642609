"""Handing the work over to a fresh agent."""

import sys

from rich.text import Text

from recall_tui.tui.actions.registry import action
from recall_tui.tui.background import in_thread
from recall_tui.tui.controller import SessionController
from recall_tui.tui.dialogs.table import Column, Table, TableSpec
from recall_tui.tui.exit_message import ExitMessage
from recall_tui.tui.text import MUTED

_COPY = "copy"


@action("Session", "greater_than_sign", "Hand over")
async def hand_over(controller: SessionController) -> None:
    """Carry on in a new session of any host."""
    session = controller.session
    choices = {name: f"Start {label} from it" for name, label in session.handoff.hosts().items()}
    choices[_COPY] = "Copy it to the clipboard"
    about = (
        "A handover has the user's words, summaries, and where things stand. This session stays."
    )
    spec = TableSpec[str](
        "Hand over", lambda: list(choices), [Column("", choices.__getitem__)], "", "choose",
        summary=lambda _: Text(about, MUTED), height=len(choices),
    )  # fmt: skip
    chosen = await controller.ask(Table(spec))
    if chosen == _COPY:
        handover = await controller.run_exclusive(session.handoff.write, "Summarising")
        controller.app.copy_to_clipboard(handover.text)
        controller.status.say("✓ copied the handover", "green")
    elif chosen:
        await in_thread(lambda: session.handoff.check(chosen))
        ours = (sys.executable, "-P", "-m", "recall_tui")
        command = (*ours, "handoff", str(session.path.absolute()), "--to", chosen)
        controller.app.exit(ExitMessage("Handing over…", command=command))
