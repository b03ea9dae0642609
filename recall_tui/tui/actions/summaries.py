"""Who writes summaries. The person is asked once, when they first make a block."""

from collections.abc import Callable
from functools import partial

from rich.text import Text

from recall_tui.core.errors import RecallError
from recall_tui.core.terminal import printable
from recall_tui.pruning.writers import WritingCost, choose_writer, obstacle_to, recipient_of
from recall_tui.session.session import Session
from recall_tui.store.settings import Writer, remember
from recall_tui.tui.actions.registry import action, press
from recall_tui.tui.background import in_thread
from recall_tui.tui.controller import SessionController
from recall_tui.tui.dialogs.proposal import Writers
from recall_tui.tui.dialogs.questions import Choice
from recall_tui.tui.text import MUTED

# Neither Enter nor a key that leads to the offer answers it, so a double press agrees to nothing.
_ANSWERS: dict[str, Writer] = {"y": "agent", "m": "model", "n": "digest"}


@action("Session", "A", "Writer")
async def writer(controller: SessionController) -> None:
    """Choose who writes summaries: rules, or a model."""
    if chosen := await _change(controller, None):
        who = (
            "the digest"
            if chosen == "digest"
            else recipient_of(controller.session.settings, controller.session.host, chosen)
        )
        controller.status.say(Text.assemble(("✓ ", "bold green"), f"{who} writes summaries"))


async def writer_for(
    controller: SessionController, cost: Callable[[], WritingCost], by_hand: bool
) -> tuple[Writer, str]:
    """The writer, and why it is not the chosen one, if it is not."""
    app = controller.app
    undecided = not (app.writer or app.writer_offered)
    if (
        undecided
        and choose_writer(controller.session.settings, controller.session.host, by_hand=by_hand)[0]
        == "digest"
    ):
        needed = await in_thread(cost) if _usable(controller.session) else None
        if needed and needed.blocks:
            await _offer(controller, needed)
    return choose_writer(
        controller.session.settings, controller.session.host, by_hand=by_hand, setting=app.writer
    )


def writers_for_prune(controller: SessionController) -> Writers:
    return Writers(
        lambda: choose_writer(
            controller.session.settings, controller.session.host, setting=controller.app.writer
        ),
        partial(writer_for, controller, by_hand=False),
        partial(_change, controller),
    )


async def _change(controller: SessionController, cost: WritingCost | None) -> Writer | None:
    if (
        obstacle := obstacle_to(controller.session.settings, controller.session.host, "agent")
    ) and obstacle_to(controller.session.settings, controller.session.host, "model"):
        raise RecallError(
            obstacle.cause, "`model.command` in the settings can name another program"
        )
    return await _offer(controller, cost)


def _usable(session: Session) -> list[Writer]:
    writers: tuple[Writer, ...] = ("agent", "model")
    return [one for one in writers if not obstacle_to(session.settings, session.host, one)]


async def _offer(controller: SessionController, cost: WritingCost | None) -> Writer | None:
    session, app = controller.session, controller.app
    agent, model = (
        recipient_of(session.settings, session.host, "agent"),
        recipient_of(session.settings, session.host, "model"),
    )
    says = [Text("The digest is made by rule. A model keeps more of what matters."), Text()]
    answers = {}
    if "agent" in _usable(session):
        answers["y"] = f"use {agent}"
        sent = f"{agent} would send the text being compressed to its provider, with your log-in."
        says.append(Text(f"{sent} It gets no tools, and saves no session.", "yellow"))
    if "model" in _usable(session):
        answers["m"] = "use your model"
        says.append(Text(printable(f"With your model, the text goes to {model}."), "yellow"))
    if cost:
        says += [Text(), Text(f"This time: {cost}, at your usual rates.")]
    kept = "Your answer is saved, and holds for commands and auto mode too."
    says += [Text(), Text(f"{kept} To change it, press {press(controller, 'writer')}.", MUTED)]
    app.writer_offered = True
    dialog = Choice("Who writes summaries?", says, answers | {"n": "keep the digest"}, "not now")
    if not (answer := await controller.ask(dialog)):
        return None
    app.writer = chosen = _ANSWERS[answer]
    await in_thread(lambda: remember("writer", chosen))
    return chosen
