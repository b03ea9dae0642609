"""Handing the work over to a fresh agent."""

import sys
from collections.abc import Callable
from functools import cache, partial

from rich.text import Text

from recall_tui.core.errors import RecallError
from recall_tui.core.terminal import printable
from recall_tui.core.tokens import short
from recall_tui.pruning.summary.summariser import Watch
from recall_tui.pruning.writers import choose_writer, recipient_of
from recall_tui.session.handoff import (
    Handover,
    check_can_start,
    installed_hosts,
    save_handover,
    write_handover,
)
from recall_tui.session.session import Session
from recall_tui.store.settings import Writer
from recall_tui.tui.actions.registry import action
from recall_tui.tui.background import Job, in_thread
from recall_tui.tui.base_app import ExitMessage
from recall_tui.tui.controller import SessionController
from recall_tui.tui.dialogs.handover import HandoverDialog
from recall_tui.tui.text import MUTED
from recall_tui.tui.text_layout import Section

_FOR_ANY_AGENT = {"save": "Save it to a file, for any agent", "copy": "Copy it to the clipboard"}


@action("Session", "greater_than_sign", "Hand over")
async def hand_over(controller: SessionController) -> None:
    """Carry on in a new session of any host."""
    session = controller.session
    writer, _ = choose_writer(session.settings, session.host, setting=controller.app.writer)
    hosts, obstacle = await in_thread(lambda: _hosts(session))
    says = [Text("A new session starts from this handover. The old one is not changed.")]
    if writer != "digest":
        recipient = recipient_of(session.settings, session.host, writer)
        sent = f"Its summaries are first rewritten by {recipient}."
        says.append(Text(printable(sent), "yellow"))
    if obstacle:
        says.append(Text(printable(f"No agent can be started from here: {obstacle}."), "yellow"))
    choices = {name: f"Quit, and start {label} from it" for name, label in hosts.items()}
    by_digest = cache(partial(write_handover, session))
    dialog = HandoverDialog(says, choices | _FOR_ANY_AGENT, lambda: _preview(session, by_digest))
    chosen = await controller.ask(dialog)
    if chosen in _FOR_ANY_AGENT:
        handover = await _written(controller, writer, by_digest)
        if chosen == "copy":
            controller.app.copy_to_clipboard(handover.text)
            said = "✓ copied the handover, if your terminal allows that"
        else:
            file = await in_thread(lambda: save_handover(session, handover.text))
            said = f"✓ saved; tell the agent to take over from {file}"
        notice = (f" · {printable(handover.notice)}" if handover.notice else "", "yellow")
        controller.status.say(Text.assemble((printable(said), "green"), notice))
    elif chosen:
        ours = (sys.executable, "-P", "-m", "recall_tui", "handoff", str(session.path.absolute()))
        command = (*ours, "--to", chosen, "--writer", writer)
        controller.app.exit(ExitMessage(f"Handing over to {hosts[chosen]}…", command=command))


def _hosts(session: Session) -> tuple[dict[str, str], str]:
    """Those that can be started, or else why none can."""
    if not (hosts := installed_hosts()):
        return {}, "none is on the PATH"
    try:
        check_can_start(session, next(iter(hosts)))
    except RecallError as error:
        return {}, error.cause
    return hosts, ""


def _preview(session: Session, by_digest: Callable[[], Handover]) -> list[Section]:
    handover, now = by_digest(), session.tokens().current
    size = f"About {short(handover.tokens)} tokens, in place of {short(now)} of messages."
    # Line by line, since a very long section would be broken inside its words.
    lines = (Section(line, "prose") for line in handover.text.splitlines())
    return [Section(size, "prose", MUTED), *lines]


async def _written(
    controller: SessionController, writer: Writer, by_digest: Callable[[], Handover]
) -> Handover:
    session = controller.session
    if writer == "digest":
        return await controller.run_exclusive(by_digest, "Summarising")

    def write(job: Job) -> Handover:
        watch = Watch(lambda now: job.report(f"{now.done} of {now.total} done"), job.cancelled)
        return write_handover(session, writer, watch)

    heading = f"Asking {recipient_of(session.settings, session.host, writer)} for summaries"
    return await controller.wait_for(heading, write)
