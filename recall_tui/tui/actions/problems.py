"""The rescue of a session that its host cannot load, or its provider refuses."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from rich.text import Text

from recall_tui.core.errors import RecallError
from recall_tui.core.history import Problem
from recall_tui.core.terminal import printable
from recall_tui.session.diagnosis import NextStep, last_error, next_step, unknown_content
from recall_tui.tui.actions.operations import prune
from recall_tui.tui.actions.output import write
from recall_tui.tui.actions.registry import action, press
from recall_tui.tui.background import in_thread
from recall_tui.tui.controller import SessionController
from recall_tui.tui.dialogs.base import Dialog
from recall_tui.tui.dialogs.questions import Choice
from recall_tui.tui.dialogs.table import Column, Table, TableSpec
from recall_tui.tui.text import MUTED
from recall_tui.tui.text_layout import Section

_SHOWN_IN_FULL = 3  # more problems than this are a table


@action("Look", "exclamation_mark", "Problems")
async def problems(controller: SessionController) -> None:
    """Damage in the file, and its repair."""
    session, live = controller.session, controller.activity.live
    async with controller.changing:
        found = await in_thread(lambda: session.problems(live))
        step = await in_thread(lambda: next_step(session, live))
    if not found:
        await _say_all_is_well(controller)
    elif await controller.ask(_listing(controller, found, step)) and step:
        steps = session.steps
        await _take(controller, step)
        if session.steps != steps and controller.view_model.staged:
            await write(controller)


def _listing(
    controller: SessionController, found: Sequence[Problem], step: NextStep | None
) -> Dialog[Any]:
    enter, advice = "", "There is no repair for this."
    match step:
        case NextStep("repair"):
            enter = "repair"
            advice = step.guessing or "This can be repaired. "
            advice += "You see the change before it is written."
        case NextStep("prune"):
            enter, advice = "prune", "The context is too large for the model. A prune makes room."
        case NextStep("settings"):
            advice += " Correct the host's model, tools or options."
        case NextStep("handoff"):
            key = press(controller, "hand_over")
            advice += f" To go on in a new session, close this and press {key}."
    if len(found) <= _SHOWN_IN_FULL:
        says = [line for one in found for line in (_in_full(one), Text())]
        answers = {"enter": enter} if enter else {}
        return Choice("Problems", [*says, Text(advice, "bold")], answers, "close")
    spec = TableSpec[Problem](
        "Problems",
        lambda: found,
        [
            Column("line", lambda one: f"{one.line:,}", 7, True),
            Column("kind", lambda one: Text(one.kind, "red"), 20),
            Column("what it means", lambda one: one.message),
        ],
        "",
        enter,
        summary=lambda _: Text(advice, "bold"),
        preview=lambda one: lambda: [Section(one.message, "prose")],
    )
    return Table(spec)


def _in_full(problem: Problem) -> Text:
    where = (f" on line {problem.line:,}: ", MUTED)
    return Text.assemble((problem.kind, "red"), where, printable(problem.message))


async def _take(controller: SessionController, step: NextStep) -> None:
    if step.action == "prune":
        await prune(controller)
    elif not (change := await controller.change(controller.session.repair)).targets:
        raise RecallError(next(iter(change.skipped), "this cannot be repaired here"))


async def _say_all_is_well(controller: SessionController) -> None:
    """The plan leaves no problem. The file may yet have some, or end in a provider's error."""
    session, live = controller.session, controller.activity.live
    in_file = await in_thread(lambda: session.problems(live, written=True))
    if in_file and controller.view_model.staged and not controller.activity.presence:
        says = [Text("The repair is staged. The file has its problems until you write.", "yellow")]
        if await controller.ask(Choice("Problems", says, {"enter": "write"}, "close")):
            await write(controller)
        return
    says = [Text("No problems in the file.", "green")]
    says += [Text(f"{one}.", MUTED) for one in unknown_content(session)]
    if failure := await in_thread(partial(last_error, session)):
        says += [Text(), Text(f"Line {failure.line:,}: {failure.message}", MUTED)]
    await controller.ask(Choice("Problems", says, {}, "close"))
