"""The cursor, folds and selection."""

from dataclasses import replace

from recall_tui.core.history import Message
from recall_tui.core.view import Block
from recall_tui.timeline.outline import Arrangement, Past, key_of
from recall_tui.tui.actions.registry import action
from recall_tui.tui.controller import Desk
from recall_tui.tui.dialogs.base import FAR


@action("Move", "down,j", "Down")
async def down(desk: Desk) -> None:
    """One row down."""
    desk.pane.move_by(1)


@action("Move", "up,k", "Up")
async def up(desk: Desk) -> None:
    """One row up."""
    desk.pane.move_by(-1)


@action("Move", "pagedown,ctrl+d", "Page down")
async def page_down(desk: Desk) -> None:
    """One page down."""
    desk.pane.move_by(desk.pane.page)


@action("Move", "pageup,ctrl+u", "Page up")
async def page_up(desk: Desk) -> None:
    """One page up."""
    desk.pane.move_by(-desk.pane.page)


@action("Move", "g,home", "Top")
async def top(desk: Desk) -> None:
    """The first row."""
    desk.pane.move_to(0)


@action("Move", "G,end", "Bottom")
async def bottom(desk: Desk) -> None:
    """The last row, which follows a live session."""
    if desk.arrangement.by_size and desk.pulse.live and desk.pane is desk.timeline:
        await desk.arrange(replace(desk.arrangement, by_size=False))
    desk.pane.move_to(FAR)


@action("Move", "right_curly_bracket", "Next turn")
async def next_turn(desk: Desk) -> None:
    """Your next message."""
    _to_turn(desk, range(desk.timeline.cursor + 1, desk.timeline.length))


@action("Move", "left_curly_bracket", "Previous turn")
async def previous_turn(desk: Desk) -> None:
    """Your previous message."""
    _to_turn(desk, range(desk.timeline.cursor - 1, -1, -1))


@action("Move", "enter", "Open")
async def enter(desk: Desk) -> None:
    """Open or close a block in place, or read a row."""
    if desk.pane is desk.timeline and isinstance(line := desk.line, Block | Past):
        await desk.fold(line, key_of(line) not in desk.arrangement.opened)
    else:
        await switch_pane(desk)


@action("Move", "right,l", "Unfold")
async def unfold(desk: Desk) -> None:
    """Open a block in place. This restores nothing."""
    if isinstance(line := desk.line, Block | Past):
        await desk.fold(line, True)


@action("Move", "left,h", "Fold")
async def fold(desk: Desk) -> None:
    """Close this block, or the one around this row."""
    outline, at = desk.picture.outline, desk.timeline.cursor
    if desk.pane is desk.detail:
        await switch_pane(desk)
        return
    depth = outline.depths.get(key_of(desk.line), 0)
    if depth and key_of(desk.line) not in desk.arrangement.opened:
        while outline.depths.get(key_of(outline.lines[at]), 0) >= depth:
            at -= 1
        desk.timeline.move_to(at)
    await desk.fold(desk.line, False)


@action("Move", "tab,shift+tab", "Other pane")
async def switch_pane(desk: Desk) -> None:
    """Move between the timeline and the detail."""
    leaving = desk.pane
    entering = desk.timeline if leaving is desk.detail else desk.detail
    leaving.set_class(entering.has_class("away"), "away")
    entering.remove_class("away")
    entering.screen.set_focus(entering)


@action("Move", "escape", "Back")
async def back(desk: Desk) -> None:
    """Leave the detail, selection, filter or subagent."""
    now = desk.arrangement
    if desk.pane is desk.detail:
        await switch_pane(desk)
    elif desk.timeline.selecting:
        desk.timeline.select([])
    elif now.filter:
        await desk.arrange(Arrangement(now.opened, now.by_size))
    elif now.by_size:
        await desk.arrange(replace(now, by_size=False))
    elif desk.nested:
        desk.app.pop_screen()


@action("Select", "space", "Select")
async def select(desk: Desk) -> None:
    """Add this row to the selection, or take it out."""
    desk.timeline.toggle_mark()
    desk.timeline.move_by(1)


@action("Select", "v", "Select a range")
async def select_range(desk: Desk) -> None:
    """Start a range here, or end it."""
    if desk.timeline.anchor_key is None:
        desk.timeline.begin_range()
    else:
        desk.timeline.end_range()


@action("Select", "shift+down,J", "Extend down")
async def extend_down(desk: Desk) -> None:
    """Grow the range downwards."""
    desk.timeline.begin_range()
    desk.timeline.move_by(1)


@action("Select", "shift+up,K", "Extend up")
async def extend_up(desk: Desk) -> None:
    """Grow the range upwards."""
    desk.timeline.begin_range()
    desk.timeline.move_by(-1)


@action("Select", "ctrl+a", "Select all")
async def select_all(desk: Desk) -> None:
    """Every row that is listed, as filtered."""
    desk.timeline.select(desk.picture.outline.lines)


def _to_turn(desk: Desk, rows: range) -> None:
    lines = desk.picture.outline.lines
    asks = (at for at in rows if isinstance(ask := lines[at], Message) and ask.role == "user")
    desk.timeline.move_to(next(asks, desk.timeline.cursor))
