"""Other ways to look: plots, panes, other programs and themes."""

from functools import partial
from typing import TYPE_CHECKING

from rich.text import Text

from recall_tui.core.history import Part
from recall_tui.core.tokens import short
from recall_tui.discovery.subagents import transcript_of
from recall_tui.errors import RecallError
from recall_tui.settings import remember
from recall_tui.terminal import printable
from recall_tui.timeline import insights
from recall_tui.tui import themes
from recall_tui.tui.actions.registry import action
from recall_tui.tui.background import in_thread
from recall_tui.tui.controller import Desk
from recall_tui.tui.dialogs.table import Column, Listing, Table
from recall_tui.tui.text import MUTED, count, dotted

if TYPE_CHECKING:
    from recall_tui.policy.replay import Bill

_LONGEST_COPY = 1_000_000  # characters; terminals drop or choke on more


@action("Look", "m", "Flip")
async def flip(desk: Desk) -> None:
    """Show the original, or what the model sees."""
    desk.detail.as_sent = not desk.detail.as_sent
    desk.describe()


@action("Look", "z", "Zoom")
async def zoom(desk: Desk) -> None:
    """Show this pane alone, or both again."""
    (desk.timeline if desk.pane is desk.detail else desk.detail).toggle_class("away")


@action("Look", "C", "Chart")
async def chart(desk: Desk) -> None:
    """Plot the context over time."""
    from recall_tui.tui.dialogs.reports import Chart
    from recall_tui.tui.widgets.plot import Curve

    if not (curve := await in_thread(partial(insights.context_curve, desk.session))):
        raise RecallError("the model has not been called yet, so there is nothing to plot")
    tokens = desk.picture.tokens
    sizes = [f"peak {short(max(curve))}", f"next {short(tokens.current + tokens.overhead)}"]
    says = dotted([count(len(curve), "call"), *sizes, f"{short(sum(curve))} sent in all"])
    await desk.ask(Chart("Context over time", [says], Curve(curve, "blue"), None))


@action("Look", "dollar_sign", "Replay")
async def replay(desk: Desk) -> None:
    """What the session would cost in auto mode."""
    from recall_tui.policy import replay
    from recall_tui.tui.dialogs.reports import Chart
    from recall_tui.tui.widgets.plot import Curve

    found = await desk.wait_for(
        "Replaying", lambda errand: replay.replay(desk.session, progress=errand.progress)
    )
    whole, steered = found.baseline, found.steered
    if not whole.curve:
        raise RecallError("the model has not been called yet, so there is nothing to replay")
    names = "".join(f"{name:>9}" for name in ("input", "cost", "cached", "p50", "p95", "peak"))
    gains = (
        f"{whole.input_tokens / max(1, steered.input_tokens):.1f}× fewer tokens, "
        f"{whole.cost / max(1, steered.cost):.1f}× lower cost"
    )
    says = [
        Text(gains if found.batches else "Too short for auto mode to change anything", "bold"),
        Text(f"{'':16}{names}", MUTED),
        Text.assemble((f"{'░ whole history':16}", "yellow"), _figures(whole)),
        Text.assemble((f"{'█ auto mode':16}", "green"), _figures(steered)),
    ]
    await desk.ask(
        Chart("Replay", says, Curve(steered.curve, "green"), Curve(whole.curve, "yellow"))
    )


@action("Look", "O", "Subagent")
async def subagent(desk: Desk) -> None:
    """Open the transcript that this call started."""
    call = line.call if isinstance(line := desk.line, Part) else None
    path = await in_thread(partial(transcript_of, desk.session, call)) if call else None
    if path is None:
        raise RecallError("this row started no subagent whose transcript is on this machine")
    await desk.app.visit(str(path), nested=True)


@action("Look", "y", "Copy")
async def copy(desk: Desk) -> None:
    """Copy the original text to the clipboard."""
    text = await _original(desk)
    if len(text) > _LONGEST_COPY:
        raise RecallError("this is too long for a terminal's clipboard; open it in the editor")
    desk.app.copy_to_clipboard(printable(text))
    desk.status.say(f"✓ copied {count(len(text), 'character')}", "green")


@action("Look", "o", "Pager")
async def pager(desk: Desk) -> None:
    """Read the original in $PAGER."""
    from recall_tui.tui.external_programs import hand_over

    await hand_over(desk.app, "PAGER", await _original(desk))


@action("Look", "E", "Editor")
async def editor(desk: Desk) -> None:
    """Open a copy of the original in $EDITOR."""
    from recall_tui.tui.external_programs import hand_over

    await hand_over(desk.app, "EDITOR", await _original(desk))


@action("Session", "t", "Theme")
async def theme(desk: Desk) -> None:
    """Choose the colours; the choice is remembered."""
    app, names = desk.app, list(themes.theme_files())
    if app.no_color:
        raise RecallError("NO_COLOR is set; unset it to use a theme")
    worn = app.theme

    def try_on(name: str) -> None:
        try:
            app.wear(name)
            table.status.say()
        except RecallError as error:
            table.status.complain(str(error))

    listing = Listing[str](
        "Theme", lambda: names, [Column("", str)], "", "keep",
        moved=try_on, start=names.index(worn) if worn in names else 0, height=min(12, len(names)),
    )  # fmt: skip
    table: Table[str] = Table(listing)
    chosen = await desk.ask(table)
    app.wear(chosen or worn)
    if chosen:
        await in_thread(lambda: remember("theme", chosen))


async def _original(desk: Desk) -> str:
    lines, outline = desk.timeline.chosen(), desk.picture.outline
    ids = (outline.row(line).id for line in lines) if len(lines) > 1 else [desk.target]
    return await in_thread(lambda: "\n\n".join(map(desk.session.show, filter(None, ids))))


def _figures(run: "Bill") -> str:
    sizes = [*map(short, (run.input_tokens, run.cost)), f"{run.cache_hit:.0%}"]
    return "".join(f"{size:>9}" for size in [*sizes, *map(short, (run.p50, run.p95, run.peak))])
