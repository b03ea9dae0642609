"""Changes of plan. Each is staged, says what it saves, and can be undone."""

from collections.abc import Sequence

from rich.text import Text

from recall_tui.core.history import Message, Part
from recall_tui.core.tokens import short
from recall_tui.core.view import Block
from recall_tui.errors import RecallError
from recall_tui.reports import Change
from recall_tui.timeline import insights, selections
from recall_tui.timeline.outline import Line
from recall_tui.timeline.selections import Order, Verb
from recall_tui.tui.actions.registry import action, press
from recall_tui.tui.background import in_thread
from recall_tui.tui.controller import Desk
from recall_tui.tui.text import MUTED, count, dotted, saving

_MOST_REASONS = 5


@action("Steer", "a", "Prune")
async def prune(desk: Desk) -> None:
    """Propose what can go, row by row, for a budget."""
    from recall_tui.policy import proposals
    from recall_tui.tui.dialogs.proposal import Proposing

    if rows := await desk.ask(Proposing(desk.session, desk.picture.tokens, desk.changing)):
        await desk.change(lambda: proposals.accept(desk.session, rows))


@action("Steer", "d,delete", "Discard")
async def discard(desk: Desk) -> None:
    """Put a pointer in the place of a row's bulk."""
    await carry_out(desk, _order(desk, "discard"))


@action("Steer", "D", "Discard input")
async def discard_input(desk: Desk) -> None:
    """Hide a call's long arguments, not its output."""
    await carry_out(desk, _order(desk, "discard input"))


@action("Steer", "e", "Extract")
async def extract(desk: Desk) -> None:
    """Discard, but keep the findings or your note."""
    await _edit(desk, _order(desk, "extract"))


@action("Steer", "c", "Compress")
async def compress(desk: Desk) -> None:
    """Replace a range, or a turn, with a summary."""
    await _edit(desk, _order(desk, "compress"))


@action("Steer", "p", "Pin")
async def pin(desk: Desk) -> None:
    """Keep a file, tool or row in sight; or unpin it."""
    from recall_tui.tui.dialogs.questions import Prompt

    session, lines = desk.session, desk.timeline.chosen()
    if desk.timeline.selecting:
        ids = [line.id for line in lines if isinstance(line, Message | Part | Block)]
        held = all(insights.pins_on(session.view, line) for line in lines)
        await desk.change(lambda: (session.unpin if held else session.pin)(*ids))
        return

    def foresee(what: str) -> Text:
        if insights.is_pin(session.view, what):
            return Text("This is pinned now. Enter unpins it.", "yellow")
        holding = insights.would_hold(session, what)
        held = f"protects {count(len(holding.rows), 'row')}, {short(holding.tokens)} tokens"
        return dotted(
            [Text(held, "green" if holding.rows else "yellow"), *holding.files[:3]], MUTED
        )

    advice = "Nothing may hide a pinned file or glob (src/auth/**), tool (tool:bash) or row (m12)."
    prompt = Prompt("Pin", advice, "pin", _pinnable(desk, lines), foresee)
    if what := await desk.ask(prompt):
        await toggle_pin(desk, what)


@action("Steer", "r", "Restore")
async def restore(desk: Desk) -> None:
    """Bring back what is hidden or compacted."""
    await carry_out(desk, _order(desk, "restore"))


@action("Steer", "R", "Restore deep")
async def restore_deep(desk: Desk) -> None:
    """Open a block all the way down."""
    await carry_out(desk, _order(desk, "restore deep"))


@action("Steer", "Z", "Restore all")
async def restore_all(desk: Desk) -> None:
    """Bring back all that was ever hidden here."""
    from recall_tui.tui.dialogs.questions import Choice

    tokens = desk.picture.tokens
    says = Text.assemble("Restoring everything ", saving(tokens.current - tokens.original), ".")
    if await desk.ask(Choice("Restore everything", [says], {"enter": "restore"})):
        await desk.change(desk.session.restore_all, "nothing is hidden")


@action("Steer", "u,ctrl+z", "Undo")
async def undo(desk: Desk) -> None:
    """Take back the last change, even a written one."""
    await desk.change(desk.session.undo, "nothing to undo")


@action("Steer", "U,ctrl+r", "Redo")
async def redo(desk: Desk) -> None:
    """Make the undone change again."""
    await desk.change(desk.session.redo, "nothing to redo")


async def toggle_pin(desk: Desk, what: str) -> Change:
    session = desk.session
    pinned = insights.is_pin(session.view, what)
    return await desk.change(lambda: (session.unpin if pinned else session.pin)(what))


async def carry_out(desk: Desk, order: Order, ask: bool = False) -> Change | None:
    """Stage an order. The person is asked first about protected rows or, with `ask`, anyway."""
    from recall_tui.tui.dialogs.questions import Choice

    session = desk.session
    async with desk.changing:
        forecast = await in_thread(lambda: selections.forecast(session, order))
    if forecast.refused and not forecast.done:
        raise RecallError(forecast.refused[0])
    force = False
    if reasons := forecast.protected:
        says = [Text(f"{reason}.", "yellow") for reason in reasons[:_MOST_REASONS]]
        if len(reasons) > _MOST_REASONS:
            says.append(Text(f"…and {len(reasons) - _MOST_REASONS:,} more.", "yellow"))
        says += [
            Text(),
            Text.assemble("The agent may need this. Going on ", saving(forecast.saved), "."),
        ]
        answers = {"y": f"{order.verb} anyway"}
        if forecast.done > len(reasons):
            answers["s"] = "skip the protected"
        if not (answer := await desk.ask(Choice("Protected", says, answers))):
            return None
        force = answer == "y"
    elif ask:
        says = [Text.assemble(f"All of {', '.join(order.targets)} ", saving(forecast.saved), ".")]
        if not await desk.ask(Choice(order.verb.capitalize(), says, {"enter": order.verb})):
            return None
    idle = f"nothing to {order.verb}: it is done already"
    return await desk.change(lambda: selections.stage(session, order, force), idle)


async def _edit(desk: Desk, order: Order) -> None:
    from recall_tui.tui.dialogs.editor import Editor

    if edited := await desk.ask(Editor(desk.session, order)):
        await carry_out(desk, edited)


def _order(desk: Desk, verb: Verb) -> Order:
    order = selections.order_for(desk.session.view, verb, desk.timeline.chosen())
    if order.targets:
        return order
    if verb.startswith("restore"):
        raise RecallError(f"nothing here is hidden; press {press(desk, 'blobs')} to see what is")
    if verb == "compress":
        raise RecallError("the host does not send this; choose rows of the context")
    side = "input" if verb == "discard input" else "output"
    raise RecallError(
        f"there is no tool {side} here; press {press(desk, 'compress')} to compress instead"
    )


def _pinnable(desk: Desk, lines: Sequence[Line]) -> str:
    """What the person most likely means: the pin that is there, the row's file, or the row."""
    if not lines or not (row := desk.row):
        return ""
    pins = insights.pins_on(desk.session.view, lines[0])
    return pins[0] if pins else insights.relative(desk.session, row.path) or row.id
