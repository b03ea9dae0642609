"""Changes of plan. Each is staged, says what it saves, and can be undone."""

from collections.abc import Sequence
from dataclasses import replace

from rich.text import Text

from recall_tui.core.errors import RecallError
from recall_tui.core.messages import Message, Part
from recall_tui.core.paths import relative
from recall_tui.core.reports import Change
from recall_tui.core.tokens import short
from recall_tui.pruning.writers import checked_request, writing_cost
from recall_tui.session import orders
from recall_tui.session.orders import Order, Verb
from recall_tui.tui.actions.registry import action, press
from recall_tui.tui.actions.summaries import writer_for, writers_for_prune
from recall_tui.tui.background import in_thread
from recall_tui.tui.controller import SessionController
from recall_tui.tui.dialogs.editor import Editor
from recall_tui.tui.dialogs.proposal import ProposalDialog
from recall_tui.tui.dialogs.questions import Choice, TextQuestion
from recall_tui.tui.text import MUTED, count, dotted, reasoning_lost, saving
from recall_tui.tui.timeline import insights, selections
from recall_tui.tui.timeline.line_restores import order_for_selection
from recall_tui.tui.timeline.lines import Delegated, Line, id_of, key_of, line_of
from recall_tui.tui.timeline.turns import Turn

_MOST_REASONS = 5


@action("Steer", "a", "Prune")
async def prune(controller: SessionController) -> None:
    """Propose what can go, row by row, for a budget."""

    session = controller.session
    dialog = ProposalDialog(session, controller.changing, writers_for_prune(controller))
    if rows := await controller.ask(dialog):
        await controller.change(lambda: session.accept(rows))


@action("Steer", "d,delete", "Discard")
async def discard(controller: SessionController) -> None:
    """Put a pointer in the place of a row's bulk."""
    await stage_order(controller, _order(controller, "discard"))


@action("Steer", "D", "Discard input")
async def discard_input(controller: SessionController) -> None:
    """Hide a call's long arguments, not its output."""
    await stage_order(controller, _order(controller, "discard input"))


@action("Steer", "e", "Extract")
async def extract(controller: SessionController) -> None:
    """Discard, but keep the findings or your note."""
    await _edit(controller, Editor(controller.session, _order(controller, "extract")))


@action("Steer", "c", "Compress")
async def compress(controller: SessionController) -> None:
    """Replace a range, or a turn, with a summary."""
    order = _order(controller, "compress")
    writer, notice = await writer_for(
        controller,
        lambda: writing_cost(
            controller.session.settings,
            [checked_request(controller.session.draft(force=True), order.targets[0])],
        ),
        by_hand=True,
    )
    await _edit(controller, Editor(controller.session, order, writer, notice))


@action("Steer", "p", "Pin")
async def pin(controller: SessionController) -> None:
    """Keep a file, tool or row in sight; or unpin it."""

    session, lines = controller.present.session, _chosen(controller)
    if controller.timeline.selecting:
        ids = list(filter(None, map(id_of, lines)))
        held = all(insights.pins_on(session.view, line) for line in lines)
        await controller.change(lambda: (session.unpin if held else session.pin)(*ids))
        return

    def preview(what: str) -> Text:
        if insights.is_pin(session, what):
            return Text("This is pinned now. Enter unpins it.", "yellow")
        if insights.is_rule(session, what):
            return Text("A rule: the agent is told now, and after each compaction.", "green")
        coverage = insights.would_cover(session, what)
        held = f"protects {count(len(coverage.rows), 'row')}, {short(coverage.tokens)} tokens"
        gone = f"keeps {count(len(coverage.gone), 'earlier row')} for the recap"
        said = [
            Text(one, "green") for one in (coverage.rows and held, coverage.gone and gone) if one
        ]
        return dotted([*(said or [Text(held, "yellow")]), *coverage.files[:3]], MUTED)

    advice = (
        "Nothing may hide a pinned file or glob (src/auth/**), tool (tool:bash) or row (m12). "
        "A sentence of your own becomes a rule."
    )
    prompt = TextQuestion("Pin", advice, "pin", _default_pin(controller, lines), preview)
    if what := await controller.ask(prompt):
        await toggle_pin(controller, what)


@action("Steer", "r", "Restore")
async def restore(controller: SessionController) -> None:
    """Bring back a row, or the selected lines."""
    if controller.pane is controller.detail and controller.detail.selected:
        await restore_noted(controller)
    else:
        await stage_order(controller, _order(controller, "restore"))


@action("Steer", "i", "Restore with a note")
async def restore_noted(controller: SessionController) -> None:
    """Restore, and tell the agent why it matters."""
    line, detail, target = controller.line, controller.detail, controller.target
    if controller.pane is detail and detail.selected:
        selected = detail.selected_text()
        order = await in_thread(lambda: order_for_selection(controller.session, line, *selected))
    else:
        order = Order("restore", (target,))
    await restore_with_note(controller, order)


@action("Steer", "R", "Restore deep")
async def restore_deep(controller: SessionController) -> None:
    """Open a block all the way down."""
    await stage_order(controller, _order(controller, "restore deep"))


@action("Steer", "Z", "Restore all")
async def restore_all(controller: SessionController) -> None:
    """Bring back all that was ever hidden here."""

    tokens = controller.view_model.tokens
    says = Text.assemble("Restoring everything ", saving(tokens.current - tokens.original), ".")
    if await controller.ask(Choice("Restore everything", [says], {"enter": "restore"})):
        await controller.change(controller.session.restore_all, "nothing is hidden")


@action("Steer", "u,ctrl+z", "Undo")
async def undo(controller: SessionController) -> None:
    """Take back the last change, even a written one."""
    await controller.change(controller.present.session.undo, "nothing to undo")


@action("Steer", "U,ctrl+r", "Redo")
async def redo(controller: SessionController) -> None:
    """Make the undone change again."""
    await controller.change(controller.present.session.redo, "nothing to redo")


async def toggle_pin(controller: SessionController, what: str) -> Change:
    session = controller.present.session
    pinned = insights.is_pin(session, what)
    return await controller.change(lambda: (session.unpin if pinned else session.pin)(what))


async def restore_with_note(controller: SessionController, order: Order) -> None:
    """Says what it would cost, and asks for a note, which may be left empty."""
    session = controller.present.session
    noted = await in_thread(lambda: orders.forecast(session, replace(order, text="…")))
    if noted.refused and not noted.done:
        raise RecallError(noted.refused[0])
    what = f"lines of {order.targets[0]}" if order.lines else order.targets[0]
    advice = f"This {saving(noted.saved).plain} tokens. You can add a note on why it matters."
    note = await controller.ask(TextQuestion(f"Restore {what}", advice, "restore"))
    if note is not None and await stage_order(controller, replace(order, text=note)):
        controller.detail.clear_selection()


async def stage_order(
    controller: SessionController, order: Order, ask: bool = False
) -> Change | None:
    """Stage an order. The person is asked first about protected rows or, with `ask`, anyway."""

    session = controller.present.session
    async with controller.changing:
        forecast = await in_thread(lambda: orders.forecast(session, order))
    if forecast.refused and not forecast.done:
        raise RecallError(forecast.refused[0])
    force, effect = False, saving(forecast.saved)
    if forecast.reasoning:
        effect = Text.assemble(effect, " and ", reasoning_lost(forecast.reasoning))
    if reasons := forecast.protected:
        says = [Text(f"{reason}.", "yellow") for reason in reasons[:_MOST_REASONS]]
        if len(reasons) > _MOST_REASONS:
            says.append(Text(f"…and {len(reasons) - _MOST_REASONS:,} more.", "yellow"))
        says += [
            Text(),
            Text.assemble("The agent may need this. Going on ", effect, "."),
        ]
        answers = {"y": f"{order.verb} anyway"}
        if forecast.done > len(reasons):
            answers["s"] = "skip the protected"
        if not (answer := await controller.ask(Choice("Protected", says, answers))):
            return None
        force = answer == "y"
    elif ask:
        says = [Text.assemble(f"All of {', '.join(order.targets)} ", effect, ".")]
        if not await controller.ask(Choice(order.verb.capitalize(), says, {"enter": order.verb})):
            return None
    idle = f"nothing to {order.verb}: it is done already"
    return await controller.change(lambda: orders.stage(session, order, force), idle)


async def _edit(controller: SessionController, editor: Editor) -> None:
    if edited := await controller.ask(editor):
        await stage_order(controller, edited)


def _chosen(controller: SessionController) -> list[Line]:
    """The selected rows. At an earlier moment, the same rows of the present."""
    lines, present = controller.timeline.chosen(), controller.present.session
    if not controller.is_past:
        return lines
    messages = (line for line in lines if isinstance(line, Message | Part))
    blocks = (b for b in present.view.all_blocks() if b.id in map(key_of, lines))
    inherited = (line for line in lines if isinstance(line, Delegated))
    return [*inherited, *blocks, *(line_of(present.resolve(line.id)) for line in messages)]


def _order(controller: SessionController, verb: Verb) -> Order:
    order = selections.order_for(controller.present.session.view, verb, _chosen(controller))
    if order.targets:
        return order
    if isinstance(controller.timeline.current, Delegated):
        raise RecallError(f"this row is in another file; {press(controller, 'subagent')} opens it")
    if verb.startswith("restore") and controller.is_past:
        raise RecallError("this is still in the context now")
    if verb.startswith("restore"):
        raise RecallError(
            f"nothing here is hidden; press {press(controller, 'blobs')} to see what is"
        )
    if verb == "compress":
        raise RecallError("the host does not send this; choose rows of the context")
    side = "input" if verb == "discard input" else "output"
    raise RecallError(
        f"there is no tool {side} here; press {press(controller, 'compress')} to compress instead"
    )


def _default_pin(controller: SessionController, lines: Sequence[Line]) -> str:
    """What the person most likely means: the pin that is there, the row's file, or the row."""
    if not lines or not (row := controller.row):
        return ""
    if isinstance(controller.timeline.current, Turn):
        return row.id
    if row.kind == "quote":
        return row.id
    pins = insights.pins_on(controller.present.session.view, lines[0])
    cwd = controller.session.history.about.cwd
    return pins[0] if pins else relative(row.path, cwd) or row.id
