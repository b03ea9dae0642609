"""The cursor, folds and selection."""

from dataclasses import replace

from recall_tui.core.messages import Message
from recall_tui.tui.actions.registry import action
from recall_tui.tui.controller import SessionController
from recall_tui.tui.dialogs.base import FAR
from recall_tui.tui.timeline.lines import Fold
from recall_tui.tui.timeline.turns import Turn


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
    """Open or close a turn or block, or read a row."""
    if controller.pane is controller.timeline and isinstance(line := controller.line, Fold):
        await controller.fold(line, not controller.arrangement.is_open(line))
    else:
        await switch_pane(controller)


@action("Move", "right,l", "Unfold")
async def unfold(controller: SessionController) -> None:
    """Open a turn or block. This restores nothing."""
    if isinstance(line := controller.line, Fold):
        await controller.fold(line, True)


@action("Move", "left,h", "Fold")
async def fold(controller: SessionController) -> None:
    """Close this turn or block, or the one around it."""
    if controller.pane is controller.detail:
        await switch_pane(controller)
        return
    parent = controller.view_model.outline.parent(controller.timeline.cursor)
    if parent is not None and not controller.arrangement.is_open(controller.line):
        controller.timeline.move_to(parent)
    if isinstance(line := controller.line, Fold):
        await controller.fold(line, False)


@action("Find", "L", "Flat list")
async def flat(controller: SessionController) -> None:
    """List every row, or fold them by turn again."""
    now = controller.arrangement
    await controller.arrange(replace(now.filtered(), flat=now.has_turns, by_size=False))


@action("Move", "tab,shift+tab", "Other pane")
async def switch_pane(controller: SessionController) -> None:
    """Move between the timeline and the detail."""
    controller.switch_pane()


@action("Move", "escape", "Back")
async def back(controller: SessionController) -> None:
    """Leave the detail, selection, view or subagent."""
    now = controller.arrangement
    if controller.pane is controller.detail and controller.detail.selected:
        controller.detail.clear_selection()
    elif controller.pane is controller.detail:
        await switch_pane(controller)
    elif controller.timeline.selecting:
        controller.timeline.select([])
    elif now.filter:
        await controller.arrange(replace(now, words="", tool=""))
    elif now.by_size:
        await controller.arrange(replace(now, by_size=False))
    elif now.question:
        await controller.arrange(now.filtered())
        origin = controller.origin
        if origin and (at := controller.view_model.outline.nearest(origin)) is not None:
            controller.timeline.move_to(at, centre=True)
    elif controller.nested:
        controller.app.pop_screen()


@action("Select", "space", "Select")
async def select(controller: SessionController) -> None:
    """Add this row to the selection, or take it out."""
    if controller.pane is controller.detail:
        await select_range(controller)
        return
    controller.timeline.toggle_mark()
    controller.timeline.move_by(1)


@action("Select", "v", "Select a range")
async def select_range(controller: SessionController) -> None:
    """Start or end a range; in the detail, of lines."""
    if controller.pane is controller.detail:
        controller.detail.begin_selection()
    elif controller.timeline.anchor_key is None:
        controller.timeline.begin_range()
    else:
        controller.timeline.end_range()


@action("Select", "shift+down,J", "Extend down")
async def extend_down(controller: SessionController) -> None:
    """Grow the range downwards."""
    _extend(controller, 1)


@action("Select", "shift+up,K", "Extend up")
async def extend_up(controller: SessionController) -> None:
    """Grow the range upwards."""
    _extend(controller, -1)


@action("Select", "ctrl+a", "Select all")
async def select_all(controller: SessionController) -> None:
    """Every row that is listed, as filtered."""
    controller.timeline.select(controller.view_model.outline.lines)


def _extend(controller: SessionController, rows: int) -> None:
    if controller.pane is controller.detail:
        controller.detail.extend_selection(rows)
    else:
        controller.timeline.begin_range()
        controller.timeline.move_by(rows)


def _to_turn(controller: SessionController, rows: range) -> None:
    lines = controller.view_model.outline.lines

    def starts_turn(at: int) -> bool:
        if isinstance(line := lines[at], Message):
            return line.role == "user" and not (at and isinstance(lines[at - 1], Turn))
        return isinstance(line, Turn)

    controller.timeline.move_to(next(filter(starts_turn, rows), controller.timeline.cursor))
