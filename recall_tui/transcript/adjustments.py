"""The edits around our pointers that keep a file valid, and right on its host's screen."""

from recall_tui.core import branches, compactions
from recall_tui.core.content import Reference
from recall_tui.core.messages import Record
from recall_tui.core.titles import session_title
from recall_tui.hosts.base import Relations, Tree, fresh_id, linked
from recall_tui.store.masking import masked_line
from recall_tui.transcript.bodies import parsed
from recall_tui.transcript.layout import Layout, OutputRecord

_TITLE_CHARS = 200


def relink(layout: Layout) -> None:
    """Bridge repaired links, and hang what hung from inside a block from that block's end."""
    history, repaired_at = layout.view.history, layout.view.steering.repaired_at
    broken = {r for r in history.breaks if branches.within(history, r, repaired_at)}
    for line in layout.lines if layout.groups or broken else ():
        group = layout.groups.get(line.record)
        if line.id is None or (group and group.head is not line):
            continue
        parent = history.by_id.get(line.parent or "")
        if line.record in broken:
            parent = branches.bridge(history, line.record)
            line.parent = parent.id if parent else None
            layout.repaired.add(line)
        if parent in layout.groups and layout.groups[parent] is not group:
            line.parent = layout.groups[parent].tip.id


def set_links(layout: Layout) -> None:
    """Write each line's id and parent into its record."""
    format = layout.reader.format
    for line in layout.lines:
        if line.id is None:
            continue
        was = format.read(line.current()) if line.ours else line.record
        if (was.id, was.parent) != (line.id, line.parent):
            line.edited = linked(format, line.current(), line.id, line.parent)


def follow_leaders(layout: Layout) -> None:
    """Update the records that "follow" one which is now hidden or in a block."""
    format, leaders = layout.reader.format, layout.reader.leaders
    if not (leaders and isinstance(format, Relations)):
        return
    hidden = {line.record: line for line in layout.lines if line.data and not line.ours}
    for line in layout.lines:
        leader = None if line.ours else leaders.get(line.record)
        if leader is None:
            continue
        replacement = layout.groups[leader].head if layout.taken(leader) else hidden.get(leader)
        if replacement:
            record = line.current()
            followed = format.follow(record, replacement.current())
            line.edited = line.edited if followed == record else followed


def drop_unwanted(layout: Layout) -> None:
    """Drop unwanted lines, and the repeats of a changed record, which the host would prefer."""
    history, repaired_at = layout.view.history, layout.view.steering.repaired_at
    if not history.repeated and not layout.unwanted:
        return
    changed = {line.record for line in layout.lines if line.data or line.edited}
    kept: list[OutputRecord] = []
    waiting: list[Record] = []
    for line in layout.lines:
        first = None if line.ours else line.record.repeats
        repaired = first and branches.within(history, line.record, repaired_at)
        if repaired or first in changed or first in layout.groups or line in layout.unwanted:
            waiting.append(line.record)
            if repaired or line in layout.repaired:
                layout.repaired.add(kept[-1])
            continue
        if waiting:
            line.dropped, waiting = (waiting, []), []
        kept.append(line)
    if waiting:
        kept[-1].dropped = ((kept[-1].dropped or ([], []))[0], waiting)
    layout.lines = kept


def repoint(layout: Layout) -> None:
    """Update references, other than parent links, to records that have moved or gone."""
    format, history = layout.reader.format, layout.view.history
    referring = [line for line in layout.lines if line.record.refers and not line.ours]
    if not (referring and isinstance(format, Tree)):
        return
    positions = {line: at for at, line in enumerate(layout.lines)}
    # Each record's first line. That of a block's first record is the block.
    own = {line.record: line for line in reversed(layout.lines) if line not in layout.stubs}
    for line in referring:
        moved: dict[Reference, Reference] = {}
        for old in line.record.refers:
            if isinstance(old, str):
                target = history.by_id.get(old)
            else:
                target = history.records[old] if 0 <= old < len(history.records) else None
            if target and (target in own or target in layout.groups):
                starts = line.record.cut and line.record.cut.keeps_from == old
                now = own.get(target) or layout.groups[target].head
                if not starts and now.ours:
                    now = layout.groups[target].tip
                new = now.id or old if isinstance(old, str) else positions[now]
                # Read back, a bare reference to a block would be taken for its first record.
                if new != old or (starts and now.ours and target is not now.record):
                    moved[old] = new
        if moved:
            line.edited = format.repoint(line.current(), moved)


def relist(layout: Layout) -> None:
    """If one record that a compaction lists is gone, the host drops all the others too."""
    history, format = layout.view.history, layout.reader.format
    if not isinstance(format, Tree):
        return
    for line in layout.lines:
        cut = None if line.ours else line.record.cut
        if cut and cut.listed and (run := set(compactions.preserved(history, line.record))):
            ids = [one.id for one in layout.lines if one.id and one.record in run]
            if set(ids) != set(cut.listed) or line.edited:
                line.edited = format.relist(line.current(), ids)


def keep_title(layout: Layout) -> None:
    """Where a pointer would become the session's title."""
    view, reader, history = layout.view, layout.reader, layout.view.history
    if history.about.title or not history.turns:
        return
    first = history.message(history.turns[0])
    by_block = view.blocks and view.blocks[0].first.number <= first.number
    if not by_block and not any(part in view.hidden for part in first.parts[:1]):
        return
    said = reader.bodies.passages(map(history.message, history.turns))
    text = masked_line(session_title(passage.said.strip() for passage in said), _TITLE_CHARS)
    header, id = history.records[0], fresh_id(reader.format, "title")
    if text and (data := reader.host.appearance.title(text, parsed(header), id)):
        line = OutputRecord(header, reader.framing.separator, None, None, data, ours=True)
        line.edited, line.inserted = data, True
        layout.lines.insert(1, line)


def keep_checkpoints(layout: Layout) -> None:
    """The host lists a block as one prompt, so that gets the checkpoint of the first inside it."""
    appearance, history = layout.reader.host.appearance, layout.view.history
    by_block: dict[OutputRecord, list[OutputRecord]] = {}
    for line in layout.lines if layout.groups and history.by_id else ():
        if line.ours or line.id or line.record.message:
            continue
        prompt = history.by_id.get(appearance.checkpoint_of(line.record.body()))
        if prompt and prompt.on_path and layout.taken(prompt):
            by_block.setdefault(layout.groups[prompt].head, []).append(line)
    for block, lines in by_block.items():
        records = [line.current() for line in lines]
        if block.id and (merged := appearance.merged_checkpoint(records, block.id)):
            lines[merged[0]].edited = merged[1]
