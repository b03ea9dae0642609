"""Which messages the host would send: the active branch, less what the host has compacted.

Records with ids form a tree, and records without are a list.
"""

from recall_tui.core.history import History, Message, Record

_SUMMARY_WITHIN = 50  # records after the start of a compaction


def follow(history: History, mended: int = 0) -> None:
    """Place the records added since the last call, retracing only if they are no plain append."""
    for record in history.records[history.followed :]:
        if not _extend(history, record):
            retrace(history, mended)
            break
    history.followed = len(history.records)


def retrace(history: History, mended: int = 0) -> None:
    """Place every record anew. Broken links among the first `mended` messages are bridged."""
    for record in history.records:
        record.on_path = False
    path = _path(history, mended)
    for record in path:
        record.on_path = True
    thread = _with_siblings(history)
    opening, rest = map(_sent, _after_compaction(history, thread))
    context = opening + rest
    for message in history.messages:
        message.place = "abandoned"
    for record in thread:
        if record.message and record.message.sent:
            record.message.place = "compacted"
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
    """Whether the record was there when the history had so many messages."""
    if not messages:
        return False
    return (
        messages >= len(history.messages) or record.index < history.messages[messages].record.index
    )


def _extend(history: History, record: Record) -> bool:
    if record.repeats:
        return True
    leaf = history.leaf
    if record.cut or record in history.rewinds or record in history.chosen_leaves:
        return False
    if record.message and record.message.role == "summary":
        return False
    if record.id is not None or not history.by_id:
        if record.id is not None and record.parent != (leaf.id if leaf else None):
            return False
        if record.aside and leaf and not leaf.aside:
            return False
        history.leaf = record
        record.on_path = True
        if record.message and record.message.sent:
            record.message.place = "context"
            history.context.append(record.message)
    return True


def _path(history: History, mended: int) -> list[Record]:
    """The records from the newest leaf back to the root."""
    history.breaks = []
    if not history.by_id:
        return _list_path(history)
    linked = history.by_id.values()
    leaf = next((r for r in reversed(linked) if not r.aside), None) or next(reversed(linked))
    for chooser, id in reversed(history.chosen_leaves.items()):
        if chooser.index > leaf.index and id in history.by_id:
            leaf = history.by_id[id]
            break
    path, seen = [], set()
    record: Record | None = leaf
    while record:
        path.append(record)
        seen.add(record)
        parent = history.by_id.get(record.parent) if record.parent else None
        if record.cut and not parent:
            parent = bridge(history, record)  # the host starts a new root; history goes on
        elif record.parent and (not parent or parent in seen or parent.index > record.index):
            if parent and parent not in seen and not _loops(history, parent, seen):
                record = parent
                continue
            history.breaks.append(record)
            parent = bridge(history, record) if within(history, record, mended) else None
        record = None if parent in seen else parent
    return path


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
    for _ in range(1000):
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


def _after_compaction(history: History, thread: list[Record]) -> tuple[list[Record], list[Record]]:
    """The latest compaction through its summary, and then the run that it kept and all since."""
    at = next((at for at in reversed(range(len(thread))) if thread[at].cut), None)
    if at is None:
        return [], thread
    cut, after = thread[at], thread[at:]
    kept = cut.cut.keeps_from if cut.cut else None
    first = history.by_id.get(kept) if isinstance(kept, str) else None
    start = kept if isinstance(kept, int) else first.index if first else cut.index
    roles = [record.message and record.message.role for record in after[:_SUMMARY_WITHIN]]
    end = roles.index("summary") + 1 if "summary" in roles else 1
    return after[:end], [r for r in thread[:at] if r.index >= start and not r.cut] + after[end:]


def _sent(records: list[Record]) -> list[Message]:
    return [record.message for record in records if record.message and record.message.sent]
