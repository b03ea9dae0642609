"""Lists about the session: its files, tools, pins, blobs, steps and problems."""

from collections.abc import Callable, Sequence
from functools import partial

from rich.text import Text

from recall_tui.core.history import Problem
from recall_tui.core.tokens import short
from recall_tui.errors import RecallError
from recall_tui.reports import Row
from recall_tui.session import Session
from recall_tui.timeline import insights, selections
from recall_tui.timeline.insights import Holding, Moment, Share
from recall_tui.timeline.outline import Arrangement
from recall_tui.timeline.rows import Slot
from recall_tui.timeline.selections import Order
from recall_tui.tui import sections
from recall_tui.tui.actions.operations import carry_out, toggle_pin
from recall_tui.tui.actions.registry import action, press
from recall_tui.tui.controller import Desk, account
from recall_tui.tui.dialogs.table import Column, Deed, Listing, Table
from recall_tui.tui.text import MUTED, bar, count, difference
from recall_tui.tui.text_layout import Section
from recall_tui.tui.widgets.rows import size, who


@action("Look", "F", "Files")
async def files(desk: Desk) -> None:
    """Tokens, repeats and pins by file."""
    if share := await _shares(desk, "file", insights.by_file, ""):
        await desk.arrange(Arrangement(desk.arrangement.opened, path=share.name))


@action("Look", "T", "Tools")
async def tools(desk: Desk) -> None:
    """Tokens, repeats and pins by tool."""
    if share := await _shares(desk, "tool", insights.by_tool, "tool:"):
        await desk.arrange(Arrangement(desk.arrangement.opened, tool=share.name))


@action("Look", "P", "Pins")
async def pins(desk: Desk) -> None:
    """Every pin, with what it protects."""

    async def unpin(holding: Holding) -> Text:
        return account(await desk.change(lambda: desk.session.unpin(holding.name)))

    def protected(holding: Holding) -> list[Section]:
        return [Section(" ".join(holding.rows), "prose", MUTED), Section("\n".join(holding.files))]

    listing = Listing[Holding](
        "Pins",
        partial(insights.holdings, desk.session),
        [
            Column("pin", lambda one: Text(f"◆ {one.name}", "blue")),
            Column("rows", lambda one: f"{len(one.rows):,}", 6, True),
            Column("files", lambda one: f"{len(one.files):,}", 6, True),
            Column("tokens", lambda one: short(one.tokens), 7, True),
        ],
        f"Nothing is pinned. Press {press(desk, 'pin')} on a row to pin it, its file or its tool.",
        "go there",
        [Deed("p", "unpin", unpin)],
        preview=lambda one: partial(protected, one),
    )
    if (holding := await desk.ask(Table(listing))) and holding.rows:
        await desk.go_to(holding.rows[0])


@action("Look", "b", "Hidden")
async def blobs(desk: Desk) -> None:
    """Browse the blobs of all that is hidden."""

    async def restore(item: tuple[Slot, Row]) -> Text | None:
        change = await carry_out(desk, Order("restore", (item[1].id,)))
        return account(change) if change else None

    listing = Listing[tuple[Slot, Row]](
        "Hidden",
        partial(insights.hidden, desk.session),
        [
            Column("id", lambda one: Text(one[1].id, MUTED), 7),
            Column(
                "what",
                lambda one: Text(f"tier {one[1].tier}", "magenta") if one[1].tier else who(one[1]),
                7,
            ),
            Column("tokens", lambda one: size(one[1]), 11, True),
            Column("title", lambda one: one[1].title),
            Column("blob", lambda one: Text(one[1].pointer[7:-1], MUTED), 12),
        ],
        f"Nothing is hidden. Press {press(desk, 'prune')} in the timeline to see what can go.",
        "go there",
        [Deed("r", "restore", restore)],
        preview=lambda one: partial(sections.original, desk.session.rows, one[0]),
    )
    if item := await desk.ask(Table(listing)):
        await desk.go_to(item[1].id)


@action("Look", "H", "History")
async def history(desk: Desk) -> None:
    """Who changed what; go back to any point."""
    from recall_tui.discovery.listings import age

    async def travel(moment: Moment) -> Text:
        return account(await desk.change(lambda: insights.travel(desk.session, moment)))

    def done(moment: Moment) -> Text:
        label = moment.step.label
        return Text(f"{label} (undone)", MUTED) if moment.undone else Text(label)

    def actor(moment: Moment) -> Text:
        return (
            Text("you", "green") if moment.step.by == "person" else Text(moment.step.by, "magenta")
        )

    listing = Listing[Moment](
        "History",
        partial(insights.moments, desk.session),
        [
            Column("when", lambda one: Text(age(one.step.time), MUTED), 5),
            Column("who", actor, 6),
            Column("change", done),
            Column("context", lambda one: difference(one.step.saved), 8, True),
        ],
        "Nothing has been changed. Each change will be listed here, to undo at any time.",
        deeds=[Deed("enter", "undo or redo", travel)],
        summary=lambda _: Text("Undoing a step also undoes all above it.", MUTED),
    )
    await desk.ask(Table(listing))


@action("Look", "exclamation_mark", "Problems")
async def problems(desk: Desk) -> None:
    """Damage in the file, and its repair."""

    async def mend(_: Problem) -> Text:
        change = await desk.change(desk.session.repair)
        if not change.targets:
            raise RecallError("this cannot be mended here")
        return Text.assemble(account(change), " · staged until you write")

    listing = Listing[Problem](
        "Problems",
        partial(desk.session.problems, desk.pulse.live),
        [
            Column("line", lambda one: f"{one.line:,}", 7, True),
            Column("kind", lambda one: Text(one.kind, "red"), 20),
            Column("what it means", lambda one: one.message),
        ],
        "No problems: the host can resume this session.",
        deeds=[Deed("enter", "mend all that can be (undo takes it back)", mend)],
        preview=lambda one: lambda: [Section(one.message, "prose")],
    )
    await desk.ask(Table(listing))


async def _shares(
    desk: Desk, noun: str, load: Callable[[Session], list[Share]], prefix: str
) -> Share | None:
    session = desk.session

    def name(share: Share) -> str:
        return insights.relative(session, share.name)

    async def pin(share: Share) -> Text:
        return account(
            await toggle_pin(desk, prefix + name(share).lower() if prefix else name(share))
        )

    async def discard(share: Share) -> Text | None:
        change = await carry_out(desk, selections.order_for(session.view, "discard", share.calls))
        return account(change) if change and change.targets else None

    def summary(shares: Sequence[Share]) -> Text:
        total = sum(share.tokens for share in shares)
        part = total / max(1, desk.picture.tokens.current)
        said = f"{count(len(shares), noun)}: {short(total)} tokens, {part:.0%} of the conversation"
        return Text(said, "bold")

    listing = Listing[Share](
        f"By {noun}",
        partial(load, session),
        [
            Column(noun, name, path=True),
            Column("", lambda one: Text("◆ pinned" * one.pinned, "bold blue"), 8),
            Column("calls", lambda one: f"{len(one.calls):,}", 5, True),
            Column("repeats", lambda one: Text(f"{one.repeats or ''}", "yellow"), 7, True),
            Column("tokens", lambda one: short(one.tokens), 7, True),
            Column("", lambda one: Text(bar(one.tokens / table.items[0].tokens, 10), "yellow"), 10),
        ],
        f"No call in the context names a {noun}.",
        "show its rows",
        [Deed("p", "pin or unpin", pin), Deed("d", "discard its outputs", discard)],
        summary,
    )
    table: Table[Share] = Table(listing)
    return await desk.ask(table)
