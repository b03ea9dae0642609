"""Which messages the host would send: the active branch, less what the host has compacted.

Records with ids form a tree, and records without are a list.
"""

from collections.abc import Callable

from recall_tui.core import compactions
from recall_tui.core.history import History
from recall_tui.core.messages import Message, Record

_NEAR = 200  # how many links are followed in a search for a near relative
_LONGEST_LOOP = 1000  # links


def follow(history: History, repaired_at: int = 0) -> None:
    """Place the records added since the last call, retracing only if they are no plain append."""
    for record in history.records[history.followed :]:
        if not _extend(history, record):
            retrace(history, repaired_at)
            break
    history.followed = len(history.records)


def retrace(history: History, repaired_at: int = 0) -> None:
    """Place every record anew. Broken links among the first `repaired_at` messages are bridged."""
    for record in history.records:
        record.on_path = False
    path = _path(history, repaired_at)
    for record in path:
        record.on_path = True
    thread, omitted = _with_siblings(history), _apply_edits(history)
    opening, rest = (_sent(run, omitted) for run in compactions.split(history, thread))
    context = opening + rest
    for message in history.messages:
        message.place = "abandoned"
    for message in _sent(thread, omitted):
        message.place = "compacted"
    for message in context:
        message.place = "context"
    history.context, history.leading = context, len(opening)
    history.leaf = path[0] if path else None
    history.epoch += 1


def bridge(history: History, record: Record) -> Record | None:
    """The parent that a record with a broken link most likely had: the one written before it."""
    earlier = (history.records[index] for index in range(record.index - 1, -1, -1))
    return next((r for r in earlier if r.id and not r.repeats and r.aside == record.aside), None)


def within(history: History, record: Record, messages: int) -> bool:
    """Whether the record had been written by the time the history had this many messages."""
    if not messages:
        return False
    return (
        messages >= len(history.messages) or record.index < history.messages[messages].record.index
    )


def _extend(history: History, record: Record) -> bool:
    """Place a record without looking at the rest, if that can be done."""
    message, leaf = record.message, history.leaf
    if record.repeats:
        return True
    if record.cut or record in history.rewinds or record in history.chosen_leaves:
        return False
    if history.edits and any(record in edits for edits in history.edits.values()):
        return False
    if (message and message.role == "summary") or record.id in history.early_children:
        return False
    if record.id is None and history.by_id:
        return True
    if leaf and record.aside != leaf.aside:
        return record.aside and not message
    hangs_from_leaf = record.id is None or record.parent == (leaf.id if leaf else None)
    if not hangs_from_leaf and not _switch_sides(history, record):
        return False
    history.leaf = record
    record.on_path = True
    if message and message.sent:
        message.place = "context"
        history.context.append(message)
    return True


def _switch_sides(history: History, record: Record) -> bool:
    """If the record hangs from the side branch of a parallel call, move the path there.

    Both branches are sent, so the context stays as it is. False for any other kind of branch.
    """
    message = record.message
    if message is None:
        return False
    joining, fork = _climb(history, history.by_id.get(record.parent or ""), lambda r: r.on_path)
    leaving, reached = _climb(history, history.leaf, lambda r: r is fork)
    moved = [r.message for r in (*joining, *leaving) if r.message]
    calls = [part.call for part in message.parts if part.call]
    parallel = all(
        m.exchange == message.exchange and m.place == "context" and (m.reply or m.role == "tool")
        for m in moved
    )
    answered_again = any(part.call in calls for m in moved if m.role == "tool" for part in m.parts)
    if not (fork and reached and parallel) or answered_again:
        return False
    at_fork = fork.message
    if moved and not (at_fork and at_fork.reply and at_fork.exchange == message.exchange):
        return False
    for other in leaving:
        other.on_path = False
    for other in joining:
        other.on_path = True
    return True


def _climb(
    history: History, record: Record | None, stop: Callable[[Record], bool]
) -> tuple[list[Record], Record | None]:
    """The records on the way up to the first at which to `stop`, and that one if it is near."""
    passed: list[Record] = []
    while record and len(passed) < _NEAR and not record.cut:
        if stop(record):
            return passed, record
        passed.append(record)
        record = history.by_id.get(record.parent or "")
    return passed, None


def _path(history: History, repaired_at: int) -> list[Record]:
    """The records from the newest leaf back to the root."""
    history.breaks, history.starts_midway = [], False
    if not history.by_id:
        return _list_path(history)
    cuts = [r for r in history.records if r.cut and compactions.preserved(history, r)]
    path, seen = [], set()
    cut: Record | None = None  # the latest compaction on the path, once it is reached
    record: Record | None = _leaf(history)
    while record:
        path.append(record)
        seen.add(record)
        cut = cut or (record if record.cut else None)
        parent = _parent(history, record)
        while cuts and cuts[-1].index >= record.index:
            cuts.pop()
        if cuts and (anchor := compactions.rejoin(history, cuts[-1], record, parent)):
            parent = anchor
        elif record.cut and not parent:
            parent = bridge(history, record)  # a compaction starts a new root in the file
        elif record.parent and (
            not parent
            or parent in seen
            or (parent.index > record.index and _loops(history, parent, seen))
        ):
            parent = _past_break(history, record, cut, repaired_at)
        record = None if parent in seen else parent
    return path


def _parent(history: History, record: Record) -> Record | None:
    """A compaction may copy a call and its result, and link the result to the original call."""
    parent = history.by_id.get(record.parent) if record.parent else None
    message, asker = record.message, parent and parent.message
    if message and asker and message.role == "tool" and asker.exchange < message.exchange:
        asked = {part.call.id for part in asker.parts if part.call}
        if any(part.call and part.call.id in asked for part in message.parts):
            return bridge(history, record)
    return parent


def _leaf(history: History) -> Record:
    linked = history.by_id.values()
    leaf = next((r for r in reversed(linked) if not r.aside), None) or next(reversed(linked))
    for chooser, id in reversed(history.chosen_leaves.items()):
        if chooser.index > leaf.index and id in history.by_id:
            return history.by_id[id]
    for _ in range(_NEAR):  # the last record to be written may have a child that came before it
        child = history.early_children.get(leaf.id)
        if child is None or child.aside:
            break
        leaf = child
    return leaf


def _past_break(
    history: History, record: Record, cut: Record | None, repaired_at: int
) -> Record | None:
    """Where the path goes on from a broken link, which is noted if it costs the host a message."""
    if not history.messages or history.messages[0].record.index >= record.index:
        history.starts_midway = True
        return None
    if cut and not compactions.reaches_before(history, cut, record):
        return bridge(history, record)
    history.breaks.append(record)
    return bridge(history, record) if within(history, record, repaired_at) else None


def _list_path(history: History) -> list[Record]:
    path: list[Record] = []
    for record in history.records:
        turns = history.rewinds.get(record, 0)
        while turns and path:
            dropped = path.pop().message
            turns -= dropped is not None and dropped.role == "user"
        path.append(record)
    return path[::-1]


def _loops(history: History, start: Record, seen: set[Record]) -> bool:
    """Whether a parent that was written after its child leads back to that child."""
    record: Record | None = start
    for _ in range(_LONGEST_LOOP):
        if record is None:
            return False
        if record in seen:
            return True
        record = history.by_id.get(record.parent) if record.parent else None
    return False


def _with_siblings(history: History) -> list[Record]:
    """The path in file order, with the parallel calls and results kept on side branches."""
    replies = {m.reply for m in history.messages if m.reply and m.record.on_path}
    answered = {
        part.call
        for message in history.messages
        if message.role == "tool" and message.record.on_path
        for part in message.parts
    }
    thread = []
    for record in history.records:
        message = record.message
        if record.on_path or (message and message.reply in replies):
            thread.append(record)
        elif message and message.role == "tool":
            calls = [part.call for part in message.parts if part.call]
            if any(c not in answered and c.input.message.reply in replies for c in calls):
                thread.append(record)
                answered.update(calls)
    return thread


def _apply_edits(history: History) -> set[Message]:
    """Gives the messages that the host leaves out. The latest edit on the active branch decides."""
    omitted = set()
    for message, edits in history.edits.items():
        active = [contents for record, contents in edits.items() if record.on_path]
        history.replace_content(message, active[-1] if active else None)
        if active and active[-1] is None:
            omitted.add(message)
    return omitted


def _sent(records: list[Record], omitted: set[Message]) -> list[Message]:
    messages = (record.message for record in records if record.message)
    return [message for message in messages if message.sent and message not in omitted]
