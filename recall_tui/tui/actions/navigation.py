"""The cursor, folds and selection."""

from dataclasses import replace

from recall_tui.core.history import Message
from recall_tui.core.view import Block
from recall_tui.timeline.outline import Arrangement, NotSent, key_of
from recall_tui.tui.actions.registry import action
from recall_tui.tui.controller import SessionController
from recall_tui.tui.dialogs.base import FAR


@action("Move", "down,j", "Down")
async def down(controller: SessionController) -> None:
    """One row down."""
    controller.pane.move_by(1)


@action("Move", "up,k", "Up")
async def up(controller: SessionController) -> None:
    """One row up."""
    controller.pane.move_by(-1)


@action("Move", "pagedown,ctrl+d", "Page down")
async def page_down(controller: SessionController) -> None:
    """One page down."""
    controller.pane.move_by(controller.pane.page)


@action("Move", "pageup,ctrl+u", "Page up")
async def page_up(controller: SessionController) -> None:
    """One page up."""
    controller.pane.move_by(-controller.pane.page)


@action("Move", "g,home", "Top")
async def top(controller: SessionController) -> None:
    """The first row."""
    controller.pane.move_to(0)


@action("Move", "G,end", "Bottom")
async def bottom(controller: SessionController) -> None:
    """The last row, which follows a live session."""
    if (
        controller.arrangement.by_size
        and controller.activity.live
        and controller.pane is controller.timeline
    ):
        await controller.arrange(replace(controller.arrangement, by_size=False))
    controller.pane.move_to(FAR)


@action("Move", "right_curly_bracket", "Next turn")
async def next_turn(controller: SessionController) -> None:
    """Your next message."""
    _to_turn(controller, range(controller.timeline.cursor + 1, controller.timeline.length))


@action("Move", "left_curly_bracket", "Previous turn")
async def previous_turn(controller: SessionController) -> None:
    """Your previous message."""
    _to_turn(controller, range(controller.timeline.cursor - 1, -1, -1))


@action("Move", "enter", "Open")
async def enter(controller: SessionController) -> None:
    """Open or close a block in place, or read a row."""
    if controller.pane is controller.timeline and isinstance(
        line := controller.line, Block | NotSent
    ):
        await controller.fold(line, key_of(line) not in controller.arrangement.opened)
    else:
        await switch_pane(controller)


@action("Move", "right,l", "Unfold")
async def unfold(controller: SessionController) -> None:
    """Open a block in place. This restores nothing."""
    if isinstance(line := controller.line, Block | NotSent):
        await controller.fold(line, True)


@action("Move", "left,h", "Fold")
async def fold(controller: SessionController) -> None:
    """Close this block, or the one around this row."""
    outline, at = controller.view_model.outline, controller.timeline.cursor
    if controller.pane is controller.detail:
        await switch_pane(controller)
        return
    depth = outline.depths.get(key_of(controller.line), 0)
    if depth and key_of(controller.line) not in controller.arrangement.opened:
        while outline.depths.get(key_of(outline.lines[at]), 0) >= depth:
            at -= 1
        controller.timeline.move_to(at)
    await controller.fold(controller.line, False)


@action("Move", "tab,shift+tab", "Other pane")
async def switch_pane(controller: SessionController) -> None:
    """Move between the timeline and the detail."""
    leaving = controller.pane
    entering = controller.timeline if leaving is controller.detail else controller.detail
    leaving.set_class(entering.has_class("away"), "away")
    entering.remove_class("away")
    entering.screen.set_focus(entering)


@action("Move", "escape", "Back")
async def back(controller: SessionController) -> None:
    """Leave the detail, selection, filter or subagent."""
    now = controller.arrangement
    if controller.pane is controller.detail:
        await switch_pane(controller)
    elif controller.timeline.selecting:
        controller.timeline.select([])
    elif now.filter:
        await controller.arrange(Arrangement(now.opened, now.by_size))
    elif now.by_size:
        await controller.arrange(replace(now, by_size=False))
    elif controller.nested:
        controller.app.pop_screen()


@action("Select", "space", "Select")
async def select(controller: SessionController) -> None:
    """Add this row to the selection, or take it out."""
    controller.timeline.toggle_mark()
    controller.timeline.move_by(1)


@action("Select", "v", "Select a range")
async def select_range(controller: SessionController) -> None:
    """Start a range here, or end it."""
    if controller.timeline.anchor_key is None:
        controller.timeline.begin_range()
    else:
        controller.timeline.end_range()


@action("Select", "shift+down,J", "Extend down")
async def extend_down(controller: SessionController) -> None:
    """Grow the range downwards."""
    controller.timeline.begin_range()
    controller.timeline.move_by(1)


@action("Select", "shift+up,K", "Extend up")
async def extend_up(controller: SessionController) -> None:
    """Grow the range upwards."""
    controller.timeline.begin_range()
    controller.timeline.move_by(-1)


@action("Select", "ctrl+a", "Select all")
async def select_all(controller: SessionController) -> None:
    """Every row that is listed, as filtered."""
    controller.timeline.select(controller.view_model.outline.lines)


def _to_turn(controller: SessionController, rows: range) -> None:
    lines = controller.view_model.outline.lines
    asks = (at for at in rows if isinstance(ask := lines[at], Message) and ask.role == "user")
    controller.timeline.move_to(next(asks, controller.timeline.cursor))
