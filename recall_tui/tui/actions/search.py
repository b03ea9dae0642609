"""Finding things: in the history, in the timeline, and in one text."""

from dataclasses import replace

from recall_tui.errors import RecallError
from recall_tui.timeline.outline import Arrangement
from recall_tui.timeline.selections import Order
from recall_tui.tui.actions.operations import carry_out
from recall_tui.tui.actions.registry import action, press
from recall_tui.tui.controller import Desk
from recall_tui.tui.text_layout import Section


@action("Find", "slash", "Search")
async def search(desk: Desk) -> None:
    """Search the whole history, hidden text too."""
    if desk.pane is desk.detail:
        await find(desk)
        return
    from recall_tui.tui.dialogs.search import Searching, matched

    dialog = Searching(desk.session, desk.query, lambda: desk.warming)
    chosen = await desk.ask(dialog)
    desk.query = dialog.field.value
    if chosen is None:
        return
    hit, restore = chosen
    if not dialog.is_here(hit):
        await desk.app.visit(hit.session, hit.target, nested=True)
        return
    await desk.go_to(hit.target, matched(hit))
    if restore and await carry_out(desk, Order("restore", (hit.target,)), ask=hit.role == "block"):
        desk.go_to_quote_of(hit.id, matched(hit))


@action("Find", "ctrl+f", "Find within")
async def find(desk: Desk) -> None:
    """Find text in this row's output or block."""
    from recall_tui.tui.dialogs.questions import Prompt

    advice = "Case matters only if you type a capital."
    wanted = await desk.ask(Prompt("Find within", advice, "find", desk.detail.wanted))
    if wanted is not None:
        desk.detail.find(wanted)


@action("Find", "n", "Next match")
async def next_match(desk: Desk) -> None:
    """The next match in the detail."""
    _step(desk, 1)


@action("Find", "N", "Previous match")
async def previous_match(desk: Desk) -> None:
    """The previous match in the detail."""
    _step(desk, -1)


@action("Find", "number_sign", "Go to")
async def go_to(desk: Desk) -> None:
    """Jump to a message, block, call id or pointer."""
    from recall_tui.tui.dialogs.questions import Prompt

    def meant(typed: str) -> str:
        return f"m{typed}" if typed.isdecimal() and len(typed) < 12 else typed

    advice = "A message (m12), a block (b3), a call's id or a pointer."
    prompt = Prompt("Go to", advice, "go", check=lambda text: desk.session.resolve(meant(text)))
    if typed := await desk.ask(prompt):
        await desk.go_to(meant(typed))


@action("Find", "s", "Sort by size")
async def sort(desk: Desk) -> None:
    """Largest rows first, or back in order."""
    by_size = not desk.arrangement.by_size
    await desk.arrange(replace(desk.arrangement, by_size=by_size))
    desk.timeline.move_to(0 if by_size else desk.timeline.cursor, centre=True)


@action("Find", "f", "Filter")
async def filter_(desk: Desk) -> None:
    """List only the rows with some words."""
    from recall_tui.tui.dialogs.questions import Prompt

    now = desk.arrangement
    advice = "Words of a row's title, tool or file; or you, agent, block, hidden, pinned, failed."
    words = await desk.ask(Prompt("Filter", advice, "filter", now.words))
    if words is not None:
        await desk.arrange(Arrangement(now.opened, now.by_size, words))


@action("Find", "x", "Explore")
async def explore(desk: Desk) -> None:
    """Ask about a row without restoring it."""
    from recall_tui.tui.dialogs.questions import Prompt
    from recall_tui.tui.dialogs.reports import Reading

    target = desk.target
    advice = "The answer comes from the original text. The context does not change."
    if not (question := await desk.ask(Prompt(f"Ask about {target}", advice, "ask"))):
        return
    from recall_tui.search import explorer

    found = await desk.wait_for(
        f"Exploring {target}",
        lambda errand: explorer.explore(
            desk.session, target, question, progress=errand.tell, cancel=errand.cancelled
        ),
    )
    sections = [
        Section(question, "prose", "bold"),
        *([Section(found.warning, "prose", "yellow")] if found.warning else []),
        Section("the model's answer" if found.by_model else "the best passages", "heading"),
        Section(found.answer, "markdown" if found.by_model else "prose"),
    ]
    await desk.ask(Reading(f"Explore {target}", lambda: sections))


def _step(desk: Desk, step: int) -> None:
    if not desk.detail.next_match(step):
        raise RecallError(f"no match here; press {press(desk, 'find')} to find text in this row")
