"""Handing the work over to a fresh agent."""

import sys
from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType

from recall_tui.core.errors import RecallError
from recall_tui.core.fencing import unfenced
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
from recall_tui.tui.dialogs.base import LIST_KEYS, Dialog, key
from recall_tui.tui.text import MUTED, label
from recall_tui.tui.text_layout import Section
from recall_tui.tui.widgets.canvas import Canvas
from recall_tui.tui.widgets.hints import Hint
from recall_tui.tui.widgets.row_list import RowList
from recall_tui.tui.widgets.viewer import SectionSource, Viewer

_FOR_ANY_AGENT = {"save": "Save it to a file, for any agent", "copy": "Copy it to the clipboard"}


class HandoverDialog(Dialog[str]):
    """The result is a key of `choices`. None of them waits for the text."""

    BINDINGS: ClassVar[list[BindingType]] = [*LIST_KEYS, key("enter", "accept", "choose")]

    def __init__(self, says: list[Text], choices: Mapping[str, str], text: SectionSource) -> None:
        super().__init__("Continue in another agent", large=True)
        self._says, self._choices = says, list(choices.items())
        self._text = text
        self._list = RowList(lambda at, _: Text(self._choices[at][1]))
        self._list.styles.height = len(choices)
        self._preview = Viewer(classes="preview")
        self._preview.border_title = label("The handover", " ")

    def body(self) -> ComposeResult:
        yield from (Canvas.from_paragraphs(*self._says, Text()), self._list, self._preview)

    def hints(self) -> list[Hint]:
        return [*super().hints(), Hint("pagedown", "read on", "move(0, 1)")]

    def on_mount(self) -> None:
        self._list.fill(len(self._choices), 0)
        self.begin(self._load, "load")

    def on_row_list_clicked(self, event: RowList.Clicked) -> None:
        if event.twice:
            self.action_accept()

    def action_move(self, rows: int, pages: int) -> None:
        self._list.move_by(rows)
        self._preview.move_by(pages * self._preview.page)

    def action_accept(self) -> None:
        self.finish(self._choices[self._list.cursor][0])

    async def _load(self) -> None:
        with self.status.busy("Summarising"):
            sections = await in_thread(self._text)
        self._preview.show(lambda: sections)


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
    lines = (Section(line, "prose") for line in unfenced(handover.text).splitlines())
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
