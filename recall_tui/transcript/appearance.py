"""The edits that keep a written session right on its host's screen: its title and checkpoints."""

from recall_tui.core.titles import session_title
from recall_tui.hosts.base import fresh_id
from recall_tui.transcript.bodies import parsed
from recall_tui.transcript.layout import Layout, OutputRecord

_TITLE_CHARS = 200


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
    text = " ".join(session_title(passage.said.strip() for passage in said).split())
    header, id = history.records[0], fresh_id(reader.format, "title")
    if text and (data := reader.host.appearance.title(text[:_TITLE_CHARS], parsed(header), id)):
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
