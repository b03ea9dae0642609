"""Finding things: in the history, in the timeline, and in one text."""

from dataclasses import replace

from recall_tui.core.errors import RecallError
from recall_tui.search.results import Hit
from recall_tui.session.orders import Order
from recall_tui.session.session import Session
from recall_tui.transcript.targets import PARENT
from recall_tui.tui.actions.operations import restore_with_note, stage_order
from recall_tui.tui.actions.registry import action, press
from recall_tui.tui.background import in_thread, start
from recall_tui.tui.controller import SessionController
from recall_tui.tui.dialogs.questions import TextQuestion
from recall_tui.tui.dialogs.reports import TextDialog
from recall_tui.tui.dialogs.search import Restoring, SearchDialog, matched
from recall_tui.tui.text_layout import Section
from recall_tui.tui.timeline.line_restores import order_for_hit


@action("Find", "slash", "Search")
async def search(controller: SessionController) -> None:
    """Search the whole history, hidden text too."""
    if controller.pane is controller.detail:
        await find(controller)
        return

    session = controller.present.session
    dialog = SearchDialog(
        session.settings, controller.query, session, lambda: controller.index_progress
    )
    chosen = await controller.ask(dialog)
    controller.query = dialog.field.value
    if chosen is None:
        return
    hit, restore = chosen
    if not dialog.is_here(hit):
        await controller.app.open_session(hit.session, hit.target, nested=True)
        return
    if controller.is_past and not _is_known(controller.session, hit.target):
        # The hit came later. Leaving this screen ends its workers, so the present's goes on.
        present = controller.present
        start(present.timeline, lambda: _take(present, hit, restore), present.status.show_error)
        controller.app.pop_screen()
    else:
        await _take(controller, hit, restore)


async def _take(controller: SessionController, hit: Hit, restore: Restoring) -> None:
    session, words = controller.present.session, matched(hit)
    if not hit.target.startswith(PARENT):
        await controller.go_to(hit.target, words)
    elif not restore:
        await controller.ask(TextDialog(hit.target, lambda: [Section(session.show(hit.target))]))
    if restore == "lines":
        order = await in_thread(lambda: order_for_hit(session, hit.target, hit.line, words))
        await restore_with_note(controller, order)
    elif restore and await stage_order(
        controller, Order("restore", (hit.target,)), ask=hit.role == "block"
    ):
        controller.go_to_quote_of(hit.id, words)


@action("Find", "ctrl+f", "Find within")
async def find(controller: SessionController) -> None:
    """Find text in this row's output or block."""

    advice = "Case matters only if you type a capital."
    wanted = await controller.ask(
        TextQuestion("Find within", advice, "find", controller.detail.wanted)
    )
    if wanted is not None:
        controller.detail.find(wanted)


@action("Find", "n", "Next match")
async def next_match(controller: SessionController) -> None:
    """The next match in the detail."""
    _step(controller, 1)


@action("Find", "N", "Previous match")
async def previous_match(controller: SessionController) -> None:
    """The previous match in the detail."""
    _step(controller, -1)


@action("Find", "number_sign", "Go to")
async def go_to(controller: SessionController) -> None:
    """Jump to a message, block, call id or pointer."""

    def meant(typed: str) -> str:
        return f"m{typed}" if typed.isdecimal() and len(typed) < 12 else typed

    advice = "A message (m12), a block (b3), a call's id or a pointer."
    prompt = TextQuestion(
        "Go to", advice, "go", check=lambda text: controller.session.resolve(meant(text))
    )
    if typed := await controller.ask(prompt):
        await controller.go_to(meant(typed))


@action("Find", "s", "Sort by size")
async def sort(controller: SessionController) -> None:
    """Largest rows first, or back in order."""
    by_size = not controller.arrangement.by_size
    await controller.arrange(replace(controller.arrangement, by_size=by_size))
    controller.timeline.move_to(0 if by_size else controller.timeline.cursor, centre=True)


@action("Find", "f", "Filter")
async def filter_(controller: SessionController) -> None:
    """List only the rows with some words."""

    now = controller.arrangement
    advice = "Words of a row's title, tool or file; or you, agent, block, hidden, pinned, failed."
    words = await controller.ask(TextQuestion("Filter", advice, "filter", now.words))
    if words is not None:
        await controller.arrange(now.filtered(words))


@action("Find", "x", "Explore")
async def explore(controller: SessionController) -> None:
    """Ask about a row without restoring it."""

    target = controller.target
    advice = "The answer comes from the original text. The context does not change."
    if not (question := await controller.ask(TextQuestion(f"Ask about {target}", advice, "ask"))):
        return

    found = await controller.wait_for(
        f"Exploring {target}",
        lambda job: controller.present.session.explore(
            target, question, progress=job.report, cancel=job.cancelled
        ),
    )
    sections = [
        Section(question, "prose", "bold"),
        *([Section(found.warning, "prose", "yellow")] if found.warning else []),
        Section("the model's answer" if found.by_model else "the best passages", "heading"),
        Section(found.answer, "markdown" if found.by_model else "prose"),
    ]
    await controller.ask(TextDialog(f"Explore {target}", lambda: sections))


def _is_known(then: Session, target: str) -> bool:
    try:
        then.resolve(target)
    except RecallError:
        return False
    return True


def _step(controller: SessionController, step: int) -> None:
    if not controller.detail.next_match(step):
        raise RecallError(
            f"no match here; press {press(controller, 'find')} to find text in this row"
        )
