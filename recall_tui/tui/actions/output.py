"""Writing the host's file, a copy or an export; setting the mode; leaving the session."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from rich.text import Text

from recall_tui.core.errors import ProtectedError, RecallError
from recall_tui.core.reports import Delivery, Staged, Written
from recall_tui.search.results import address_of
from recall_tui.session.before_write import host_is_leaving, wait_for_host, write_caveat
from recall_tui.session.export import export as export_session
from recall_tui.session.secrets import find_secrets
from recall_tui.store import live_state
from recall_tui.store.home import write_output
from recall_tui.store.live_state import LiveState
from recall_tui.store.settings import Mode
from recall_tui.tui.actions.registry import action, press
from recall_tui.tui.background import in_thread
from recall_tui.tui.base_app import ExitMessage
from recall_tui.tui.controller import SessionController
from recall_tui.tui.dialogs.questions import Choice, TextQuestion
from recall_tui.tui.dialogs.table import Column, Table, TableSpec
from recall_tui.tui.text import MUTED, count, difference, dotted
from recall_tui.tui.widgets.gauge import STATE_STYLES, fullness

_MODES = {
    "manual": "Only you change the context.",
    "auto": "The policy prunes in batches, with no model.",
    "agent": "The agent is nudged to compress; at the limit, the policy acts.",
}


@action("Session", "w", "Write")
async def write(controller: SessionController) -> None:
    """Review the changes, then write the host's file."""

    def summary(staged: Sequence[Staged]) -> Text:
        tokens = controller.view_model.tokens
        before = controller.session.scale(controller.session.written_view.tally)
        said = dotted([count(len(staged), "change"), fullness(tokens, before, tokens.current)])
        if caveat := write_caveat(controller.session):
            said += Text(f"\n{caveat}", "yellow")
        if delivery:
            return said + Text(
                "\n" + _on_its_way(delivery), "yellow" if delivery.advice else "green"
            )
        return said + Text("\nThe originals are kept, and undo works after a write too.", MUTED)

    async with controller.changing:
        live = controller.activity.live
        delivery = await in_thread(partial(controller.session.delivery, live)) if live else None
        changes = len(delivery.changes) if delivery else controller.view_model.staged
    if not changes:
        raise RecallError(
            f"nothing is staged; press {press(controller, 'prune')} to see what can go"
        )
    spec = TableSpec[Staged](
        f"Write {controller.session.path.name}",
        (lambda: delivery.changes) if delivery else controller.session.staged,
        [
            Column("change", lambda one: Text(one.action, "cyan"), 8),
            Column("id", lambda one: Text(one.id, MUTED), 8),
            Column("what", lambda one: one.title),
            Column("context", lambda one: difference(one.saved), 8, True),
            *([Column("state", _state, 7)] if delivery else []),
        ],
        "Nothing is staged.",
        "write",
        summary=summary,
        height=min(12, changes),
    )
    if not await controller.ask(Table(spec)):
        return
    try:
        await _write(controller, None)
    except RecallError as refusal:
        answers = {"c": "write a copy"}
        says = [Text(f"Not written: {refusal.cause}.", "yellow"), Text()]
        if isinstance(refusal, ProtectedError):
            answers["y"] = "write anyway"
        if delivery or "y" in answers:
            advice = _on_its_way(delivery) if delivery else "Quit it first."
            says.append(Text(f"A running host keeps its own history in memory. {advice}"))
        says.append(Text("Your changes are kept.", MUTED))
        answer = await controller.ask(Choice("Write", says, answers))
        if answer:
            await (
                write_copy(controller) if answer == "c" else _write(controller, None, force=True)
            )


def _state(change: Staged) -> Text:
    return Text(change.state, STATE_STYLES[change.state])


def _on_its_way(delivery: Delivery) -> str:
    return f"{delivery}; {delivery.advice or 'that needs no write'}."


@action("Session", "W", "Write a copy")
async def write_copy(controller: SessionController) -> None:
    """Write the result to another file."""
    path = controller.session.path
    advice = "The host's own file is left as it is."
    if to := await _new_file(
        controller, "Write a copy", advice, f"{path.stem}.pruned{path.suffix}"
    ):
        await _write(controller, to)


@action("Session", "X", "Export")
async def export(controller: SessionController) -> None:
    """Save the session as Markdown or HTML."""

    says = [Text("What the model would be sent next, or all that the session ever held?")]
    extent = await controller.ask(
        Choice("Export", says, {"c": "the context", "h": "the whole history"})
    )
    advice = "A name that ends in .html gives one self-contained page; any other, Markdown."
    if not (
        to := extent
        and await _new_file(controller, "Export", advice, f"{controller.session.path.stem}.md")
    ):
        return

    mask: str | None = "m"
    if found := await in_thread(partial(find_secrets, controller.session)):
        says = [Text(f"{count(len(found), 'secret')} may be in this session.", "yellow")]
        answers = {"m": "mask them", "k": "keep them"}
        if not (mask := await controller.ask(Choice("Export", says, answers))):
            return

    def save() -> None:
        html = to.suffix.lower() in (".html", ".htm")
        pieces = export_session(
            controller.session, "html" if html else "markdown", extent == "h", mask == "m"
        )
        content = (piece.encode(errors="replace") for piece in pieces)
        write_output(to, content, controller.session.path)

    await controller.run_exclusive(save, "Exporting")
    controller.status.say(f"✓ exported to {to}", "green")


@action("Session", "M", "Mode")
async def mode(controller: SessionController) -> None:
    """Who prunes live: you, the policy or the agent."""
    idle = "A mode acts only on a host started with: recall-tui run -- HOST"
    spec = TableSpec[Mode](
        "Mode",
        lambda: live_state.MODES,
        [Column("", lambda one: Text(one, "bold"), 6), Column("", _MODES.__getitem__)],
        "",
        "choose",
        summary=None if controller.activity.presence else lambda _: Text(idle, "yellow"),
        start=live_state.MODES.index(controller.activity.mode),
        height=len(_MODES),
    )
    if chosen := await controller.ask(Table(spec)):
        await in_thread(partial(LiveState(controller.session.path).set_mode, chosen))
        controller.status.say(f"✓ {chosen} mode", "green")


@action("Session", "S", "Sessions")
async def sessions(controller: SessionController) -> None:
    """Choose another session. Staged work is kept."""

    async with controller.changing:
        # Made by this worker, the picker would inherit its context, and so keep the session alive.
        controller.app.call_later(controller.app.show_picker, address_of(controller.session.path))


@action("Session", "q", "Quit")
async def quit_(controller: SessionController) -> None:
    """Leave. Staged work is kept."""
    async with controller.changing:
        staged = controller.view_model.staged
        kept = (
            f"{count(staged, 'staged change')} kept. The host's file is as it was until you write."
        )
        controller.app.exit(ExitMessage(kept) if staged else None)


async def _new_file(
    controller: SessionController, heading: str, advice: str, name: str
) -> Path | None:

    def place(typed: str) -> Path:
        path = Path(os.path.expanduser(typed))  # noqa: PTH111 (Path's raises on an unknown user)
        if path.resolve() == controller.session.path.resolve():
            raise RecallError("that is the session's own file; choose another name")
        if path.exists():
            raise RecallError(f"{path.name} exists; choose another name")
        if not path.parent.is_dir():
            raise RecallError(f"there is no folder {path.parent}")
        return path

    typed = await controller.ask(TextQuestion(heading, advice, "save", name, check=place))
    return place(typed) if typed else None


async def _write(controller: SessionController, to: Path | None, force: bool = False) -> None:
    session = controller.session
    if not to and controller.activity.live and await in_thread(partial(host_is_leaving, session)):
        heading = "Waiting for the host's background server to close the session"
        await controller.wait_for(heading, lambda job: wait_for_host(session, job.progress))
    written = await controller.run_exclusive(
        lambda: controller.session.write(to, force=force), "Writing"
    )
    controller.status.say(f"✓ wrote {count(written.changes, 'change')}", "green")
    if written.warning:
        says = [Text(f"Written, but {written.warning}.", "yellow")]
        answers = {"enter": "repair the file and write again"}
        if await controller.ask(Choice("Write", says, answers, closing="leave it")):
            await controller.change(controller.session.repair)
            await _write(controller, to, force)
            return
    await _offer_resume(controller, written)


async def _offer_resume(controller: SessionController, written: Written) -> None:
    tokens = controller.view_model.tokens
    done = Text.assemble(("✓ ", "bold green"), f"{written.path.name} is written")
    says = [done, Text("  ") + fullness(tokens, tokens.current, tokens.current)]
    answers = {"enter": "quit"}
    if command := written.resume:
        says += [Text(), Text("Resume it with:", MUTED), Text(command, "bold")]
        answers = {"r": "resume now", "enter": "quit and print it", "y": "copy it"}
    answer = await controller.ask(Choice("Written", says, answers, closing="stay"))
    if answer == "y":
        controller.app.copy_to_clipboard(command)
        controller.status.say("✓ copied the command", "green")
    elif answer:
        controller.app.exit(ExitMessage(command, run=answer == "r") if command else None)
