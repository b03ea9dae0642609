"""Says where and when something that comes back is from, so that no model takes it for new."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime

from recall_tui.core.fencing import escaped
from recall_tui.core.messages import Message
from recall_tui.core.view import Block, View
from recall_tui.core.wording import counted, first_few, one_line


def described(message: Message) -> str:
    """Such as "m7 (Bash output)" or "m1 (user)"."""
    part = next((part for part in message.parts if part.call), None)
    if part is None or part.call is None:
        return f"{message.id} ({message.role})"
    side = "output" if part.kind == "output" else "call"
    return f"{message.id} ({escaped(one_line(part.call.tool, 40))} {side})"


def when(message: Message) -> str:
    """In UTC, so that the text is the same on every machine. Empty if the host recorded none."""
    with suppress(OverflowError, OSError, ValueError):
        if message.time:
            return f"{datetime.fromtimestamp(message.time, UTC):%Y-%m-%d %H:%M} UTC"
    return ""


def origin(view: View, message: Message) -> str:
    """For a quote at the end of the context."""
    turns = view.history.turns_since(message.number)
    age = f"{counted(turns, 'request')} ago" if turns else "since the last request"
    where = ""
    if message.place == "compacted":
        where = "before the host's compaction"
    elif message.place == "abandoned":
        where = "on a branch that was given up"
    elif view.compressed(message) and (block := view.block_around(message)):
        where = f"inside {block.id}"
    facts = ", ".join(filter(None, (when(message), age, where)))
    return f"from earlier in this session ({facts}), and not new"


def postscript(block: Block) -> str:
    """The closing line of a block whose range has messages that are sent after its summary."""
    kept = [m for m in block.kept if not m.anchored and m.place == "context"]
    if not kept:
        return ""
    times = dict.fromkeys(filter(None, (when(kept[0]), when(kept[-1]))))
    dated = f", from {' to '.join(times)}" if times else ""
    text = f"Next, out of this block: {_ranges(kept)}{dated}. That is from earlier, and not new."
    if kept[-1].number < block.last.number:
        text += " The summary above also covers what came after it."
    return text


def _ranges(messages: Sequence[Message]) -> str:
    runs: list[list[Message]] = []
    for message in messages:
        if runs and runs[-1][-1].number + 1 == message.number:
            runs[-1].append(message)
        else:
            runs.append([message])
    return first_few([f"{run[0].id}–{run[-1].id}" if run[1:] else run[0].id for run in runs], 6)
