"""Other ways to look: plots, panes, other programs and themes."""

import os
import shlex
import subprocess
import tempfile
from bisect import bisect_left
from functools import partial
from pathlib import Path
from typing import Any, Literal

from rich.text import Text
from textual.app import App, SuspendNotSupported

from recall_tui.core.errors import RecallError
from recall_tui.core.messages import Part
from recall_tui.core.terminal import printable
from recall_tui.core.tokens import short
from recall_tui.core.wording import local_time
from recall_tui.session.costs import replay_policy
from recall_tui.session.files import base_file, subagent_transcript
from recall_tui.session.usage import usage_report
from recall_tui.store.settings import remember
from recall_tui.tui import themes
from recall_tui.tui.actions.evidence import open_moment
from recall_tui.tui.actions.registry import action
from recall_tui.tui.background import in_thread
from recall_tui.tui.controller import SessionController
from recall_tui.tui.dialogs.reports import Chart, ContextChart
from recall_tui.tui.dialogs.table import Column, Table, TableSpec
from recall_tui.tui.dialogs.usage import UsageDialog
from recall_tui.tui.text import MUTED, count, dotted
from recall_tui.tui.timeline import insights
from recall_tui.tui.timeline.lines import Delegated, message_of
from recall_tui.tui.widgets.plot import Curve
from recall_tui.usage.prompt_cache import Bill

_LONGEST_COPY = 1_000_000  # characters; terminals drop or choke on more
_FALLBACKS = {"PAGER": "less", "EDITOR": "vi"}


@action("Look", "m", "Flip")
async def flip(controller: SessionController) -> None:
    """Show the original, or what the model sees."""
    controller.detail.as_sent = not controller.detail.as_sent
    controller.describe()


@action("Look", "z", "Zoom")
async def zoom(controller: SessionController) -> None:
    """Show this pane alone, or both again."""
    (
        controller.timeline if controller.pane is controller.detail else controller.detail
    ).toggle_class("away")


@action("Look", "C", "Chart")
async def chart(controller: SessionController) -> None:
    """Plot the context over time, and go to any call."""
    session = controller.present.session
    if not (sizes := await in_thread(partial(insights.context_curve, session))):
        raise RecallError("the model has not been called yet, so there is nothing to plot")
    tokens, replies, curve = controller.present.view_model.tokens, [*sizes], [*sizes.values()]
    ends = [f"peak {short(max(curve))}", f"next {short(tokens.current + tokens.overhead)}"]
    says = dotted([count(len(curve), "call"), *ends, f"{short(sum(curve))} sent in all"])

    def label(at: int) -> Text:
        reply = replies[at]
        call = Text(f"call {at + 1:,}: {short(curve[at])}", "bold yellow")
        return dotted([call, reply.id, local_time(reply.time, "%a %-d %b, %H:%M")])

    here = message_of(line) if (line := controller.timeline.current) else None
    before = bisect_left(replies, here.number, key=lambda m: m.number) if here else len(curve)
    start = min(before, len(curve) - 1)
    at = await controller.ask(ContextChart(says, Curve(curve, "blue"), start, label))
    if at is not None:  # what the model had is all that came before its reply
        await open_moment(controller, f"m{max(1, replies[at].exchange - 1)}")


@action("Look", "B", "Usage")
async def usage(controller: SessionController) -> None:
    """The bill: what was spent, and why."""
    session = controller.session
    report = await controller.wait_for("Adding up", lambda _: usage_report(session))
    if expense := await controller.ask(UsageDialog(report, session.settings)):
        await controller.go_to(expense.target)


@action("Look", "dollar_sign", "Replay")
async def replay(controller: SessionController) -> None:
    """What the session would cost in auto mode."""

    found = await controller.wait_for(
        "Replaying", lambda job: replay_policy(controller.session, progress=job.progress)
    )
    whole, steered = found.baseline, found.steered
    if not whole.curve:
        raise RecallError("the model has not been called yet, so there is nothing to replay")
    names = "".join(f"{name:>9}" for name in ("input", "cost", "cached", "p50", "p95", "peak"))
    gains, usd = f"{whole.input_tokens / max(1, steered.input_tokens):.1f}× fewer tokens", found.usd
    if usd.modelled and usd.steered:
        gains += f"; modelled ${usd.modelled:,.2f} → ${usd.steered:,.2f}"
        gains += f", recorded ${usd.recorded:,.2f}"
    says = [
        Text(gains if found.batches else "Too short for auto mode to change anything", "bold"),
        Text(f"{'':16}{names}", MUTED),
        Text.assemble((f"{'░ whole history':16}", "yellow"), _figures(whole)),
        Text.assemble((f"{'█ auto mode':16}", "green"), _figures(steered)),
    ]
    await controller.ask(
        Chart("Replay", says, Curve(steered.curve, "green"), Curve(whole.curve, "yellow"))
    )


@action("Look", "O", "Subagent")
async def subagent(controller: SessionController) -> None:
    """Open the transcript that this call started."""
    if isinstance(line := controller.line, Delegated):
        await controller.app.open_session(line.session, line.target, nested=True)
        return
    call = line.call if isinstance(line, Part) else None
    path = await in_thread(partial(subagent_transcript, controller.session, call)) if call else None
    path = path or await in_thread(partial(base_file, controller.session))
    if path is None:
        raise RecallError("this row started no subagent whose transcript is on this machine")
    await controller.app.open_session(str(path), nested=True)


@action("Look", "y", "Copy")
async def copy(controller: SessionController) -> None:
    """Copy the original text to the clipboard."""
    text = await _original(controller)
    if len(text) > _LONGEST_COPY:
        raise RecallError("this is too long for a terminal's clipboard; open it in the editor")
    controller.app.copy_to_clipboard(printable(text))
    controller.status.say(f"✓ copied {count(len(text), 'character')}", "green")


@action("Look", "o", "Pager")
async def pager(controller: SessionController) -> None:
    """Read the original in $PAGER."""

    await open_externally(controller.app, "PAGER", await _original(controller))


@action("Look", "E", "Editor")
async def editor(controller: SessionController) -> None:
    """Open a copy of the original in $EDITOR."""

    await open_externally(controller.app, "EDITOR", await _original(controller))


@action("Session", "t", "Theme")
async def theme(controller: SessionController) -> None:
    """Choose the colours; the choice is remembered."""
    app, names = controller.app, list(themes.theme_files())
    if app.no_color:
        raise RecallError("NO_COLOR is set; unset it to use a theme")
    current = app.theme

    def preview_theme(name: str) -> None:
        try:
            app.apply_theme(name)
            table.status.say()
        except RecallError as error:
            table.status.show_error(str(error))

    spec = TableSpec[str](
        "Theme", lambda: names, [Column("", str)], "", "keep",
        moved=preview_theme, start=names.index(current) if current in names else 0,
        height=min(12, len(names)),
    )  # fmt: skip
    table: Table[str] = Table(spec)
    chosen = await controller.ask(table)
    app.apply_theme(chosen or current)
    if chosen:
        await in_thread(lambda: remember("theme", chosen))


async def _original(controller: SessionController) -> str:
    lines, outline = controller.timeline.chosen(), controller.view_model.outline
    ids = (outline.row(line).id for line in lines) if len(lines) > 1 else [controller.target]
    return await in_thread(lambda: "\n\n".join(map(controller.session.show, filter(None, ids))))


def _figures(run: Bill) -> str:
    sizes = [*map(short, (run.input_tokens, run.cost)), f"{run.cache_hit:.0%}"]
    return "".join(f"{size:>9}" for size in [*sizes, *map(short, (run.p50, run.p95, run.peak))])


async def open_externally(app: App[Any], variable: Literal["PAGER", "EDITOR"], text: str) -> None:
    """The program gets a private copy, so nothing that it does changes the session."""
    command = os.environ.get(variable) or _FALLBACKS[variable]
    with tempfile.TemporaryDirectory(prefix="recall-") as folder:
        path = Path(folder, "original.txt")
        await in_thread(lambda: path.write_text(printable(text), encoding="utf-8"))
        try:
            with app.suspend():
                failure = _run(command, path)
        except SuspendNotSupported:
            failure = "this terminal cannot be handed over"
    if failure:
        raise RecallError(f"cannot run {command}: {failure}; set ${variable} to another program")


def _run(command: str, path: Path) -> str:
    """Why it failed, if it did. An exception would leave the screen suspended."""
    try:
        subprocess.run([*shlex.split(command), path], check=False)
    except (OSError, ValueError) as error:
        return getattr(error, "strerror", None) or str(error)
    return ""
