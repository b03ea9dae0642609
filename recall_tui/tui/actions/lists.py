"""Lists about the session: its files, tools, pins, blobs and steps."""

from collections.abc import Callable, Sequence
from functools import partial

from rich.text import Text

from recall_tui.core.operations import Actor
from recall_tui.core.reports import Row
from recall_tui.core.tokens import short
from recall_tui.session.orders import Order
from recall_tui.session.rows import Slot
from recall_tui.session.session import Session
from recall_tui.transcript.discovery import listings
from recall_tui.transcript.targets import PARENT
from recall_tui.tui import sections
from recall_tui.tui.actions.operations import stage_order, toggle_pin
from recall_tui.tui.actions.registry import action, press
from recall_tui.tui.controller import SessionController, describe_change
from recall_tui.tui.dialogs.reports import TextDialog
from recall_tui.tui.dialogs.table import Column, RowAction, Table, TableSpec
from recall_tui.tui.text import MUTED, bar, count, difference
from recall_tui.tui.text_layout import Section
from recall_tui.tui.timeline import insights, selections
from recall_tui.tui.timeline.insights import CallGroup, PinCoverage, StepEntry
from recall_tui.tui.widgets.rows import size, who


async def choose_file(controller: SessionController) -> str | None:
    group = await _call_groups(controller, "file", insights.by_file, "")
    return group.name if group else None


@action("Look", "T", "Tools")
async def tools(controller: SessionController) -> None:
    """Tokens, repeats and pins by tool."""
    if group := await _call_groups(controller, "tool", insights.by_tool, "tool:"):
        await controller.arrange(controller.arrangement.filtered(tool=group.name))


@action("Look", "P", "Pins")
async def pins(controller: SessionController) -> None:
    """Every pin, with what it protects."""

    async def unpin(coverage: PinCoverage) -> Text:
        return describe_change(
            await controller.change(lambda: controller.session.unpin(coverage.name))
        )

    def protected(coverage: PinCoverage) -> list[Section]:
        return [
            Section(" ".join(coverage.rows), "prose", MUTED),
            Section("\n".join(coverage.files)),
            Section(f"For the recap: {' '.join(coverage.gone)}" if coverage.gone else "", "prose"),
        ]

    spec = TableSpec[PinCoverage](
        "Pins",
        partial(insights.pin_coverages, controller.session),
        [
            Column("pin", lambda one: Text(f"◆ {one.name}", "blue")),
            Column("rows", lambda one: f"{len(one.rows) + len(one.gone):,}", 6, True),
            Column("files", lambda one: f"{len(one.files):,}", 6, True),
            Column("tokens", lambda one: short(one.tokens), 7, True),
        ],
        f"Nothing is pinned. Press {press(controller, 'pin')} on a row to pin it, "
        "its file or its tool.",
        "go there",
        [RowAction("p", "unpin", unpin)],
        preview=lambda one: partial(protected, one),
    )
    coverage = await controller.ask(Table(spec))
    first = next(iter(coverage.rows or coverage.gone), "") if coverage else ""
    if first.startswith(PARENT):  # it has no row here
        await controller.ask(TextDialog(first, lambda: [Section(controller.session.show(first))]))
    elif first:
        await controller.go_to(first)


@action("Look", "b", "Hidden")
async def blobs(controller: SessionController) -> None:
    """Browse the blobs of all that is hidden."""

    async def restore(item: tuple[Slot, Row]) -> Text | None:
        change = await stage_order(controller, Order("restore", (item[1].id,)))
        return describe_change(change) if change else None

    def hider(item: tuple[Slot, Row]) -> Text:
        by = insights.hidden_by(controller.session, item[0])
        return _actor(by) if by else Text()

    spec = TableSpec[tuple[Slot, Row]](
        "Hidden",
        partial(insights.hidden, controller.session),
        [
            Column("id", lambda one: Text(one[1].id, MUTED), 7),
            Column(
                "what",
                lambda one: Text(f"tier {one[1].tier}", "magenta") if one[1].tier else who(one[1]),
                7,
            ),
            Column("tokens", lambda one: size(one[1]), 11, True),
            Column("title", lambda one: one[1].title),
            Column("by", hider, 6),
            Column("blob", lambda one: Text(one[1].pointer[7:-1], MUTED), 12),
        ],
        f"Nothing is hidden. Press {press(controller, 'prune')} in the timeline "
        "to see what can go.",
        "go there",
        [RowAction("r", "restore", restore)],
        preview=lambda one: partial(sections.original, controller.session.rows, one[0]),
    )
    if item := await controller.ask(Table(spec)):
        await controller.go_to(item[1].id)


@action("Look", "H", "History")
async def history(controller: SessionController) -> None:
    """Who changed what; go back to any point."""

    async def undo_or_redo(entry: StepEntry) -> Text:
        return describe_change(
            await controller.change(lambda: insights.undo_or_redo(controller.session, entry))
        )

    def done(entry: StepEntry) -> Text:
        label = entry.step.label
        return Text(f"{label} (undone)", MUTED) if entry.undone else Text(label)

    spec = TableSpec[StepEntry](
        "History",
        partial(insights.step_entries, controller.session),
        [
            Column("when", lambda one: Text(listings.age(one.step.time), MUTED), 5),
            Column("who", lambda one: _actor(one.step.by), 6),
            Column("change", done),
            Column("context", lambda one: difference(one.step.saved), 8, True),
        ],
        "Nothing has been changed. Each change will be listed here, to undo at any time.",
        row_actions=[RowAction("enter", "undo or redo", undo_or_redo)],
        summary=lambda _: Text("Undoing a step also undoes all above it.", MUTED),
    )
    await controller.ask(Table(spec))


def _actor(by: Actor) -> Text:
    return Text("you", "green") if by == "person" else Text(by, "magenta")


async def _call_groups(
    controller: SessionController,
    noun: str,
    load: Callable[[Session], list[CallGroup]],
    prefix: str,
) -> CallGroup | None:
    session = controller.session

    async def pin(group: CallGroup) -> Text:
        return describe_change(
            await toggle_pin(controller, prefix + group.name.lower() if prefix else group.name)
        )

    async def discard(group: CallGroup) -> Text | None:
        in_sight = [call for call in group.calls if session.view.is_in_sight(call.message)]
        change = await stage_order(
            controller, selections.order_for(session.view, "discard", in_sight)
        )
        return describe_change(change) if change and change.targets else None

    def summary(groups: Sequence[CallGroup]) -> Text:
        rows, calls = session.rows, {call for group in groups for call in group.calls}
        total = insights.tokens_sent(rows, calls)
        part = total / max(1, controller.view_model.tokens.current)
        said = f"{count(len(groups), noun)}: {short(total)} tokens, {part:.0%} of the conversation"
        return Text(said, "bold")

    def largest() -> int:
        return max(1, table.items[0].tokens)

    spec = TableSpec[CallGroup](
        f"By {noun}",
        partial(load, session),
        [
            Column(noun, lambda one: one.name, path=True),
            Column("", lambda one: Text("◆ pinned" if one.pinned else "", "bold blue"), 8),
            Column("calls", lambda one: f"{len(one.calls):,}", 5, True),
            Column("repeats", lambda one: Text(f"{one.repeats or ''}", "yellow"), 7, True),
            Column("tokens", lambda one: short(one.tokens), 7, True),
            Column("", lambda one: Text(bar(one.tokens / largest(), 10), "yellow"), 10),
        ],
        f"No call names a {noun}.",
        "show its rows",
        [RowAction("p", "pin or unpin", pin), RowAction("d", "discard its outputs", discard)],
        summary,
    )
    table: Table[CallGroup] = Table(spec)
    return await controller.ask(table)
