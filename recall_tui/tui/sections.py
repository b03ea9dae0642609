"""What the detail pane says of a row: the original, or what the model sees in its place."""

import re
from collections.abc import Iterator

from recall_tui.core.fencing import unfenced
from recall_tui.core.messages import Part
from recall_tui.core.operations import Quote
from recall_tui.core.view import Block
from recall_tui.session.failure_lines import failure_lines
from recall_tui.session.rows import Rows, Slot, message_in, parts_of
from recall_tui.transcript.sent import SentContext
from recall_tui.tui.call_sections import input_sections, output_section, result_heading
from recall_tui.tui.text import MUTED
from recall_tui.tui.text_layout import Section
from recall_tui.tui.timeline.lines import NotSent

# With no blank line after a list, Markdown joins a digest's next line to the last item.
_AFTER_A_LIST = re.compile(r"(?m)^- .*\n(?=[^-\s])")
_NOT_SENT_REASONS = {
    "compacted": "The host replaced these messages with its own summary, and no longer sends them.",
    "abandoned": "The host skips these: they were rewound, failed, or lie behind a broken link.",
}
_OMITTED = "This reasoning is left out: a change before it made its signature invalid."
_STILL_HERE = "They are all still here. Open this row to read them, and restore any that you need."


def original(rows: Rows, line: Slot | NotSent) -> Iterator[Section]:
    if isinstance(line, NotSent):
        yield Section(f"{_NOT_SENT_REASONS[line.place]}\n\n{_STILL_HERE}", "prose")
    elif isinstance(line, Quote):
        yield from (Section(line.label, "prose", MUTED), Section(unfenced(line.text)))
    elif isinstance(line, Block):
        yield Section(_AFTER_A_LIST.sub("\\g<0>\n", unfenced(line.op.summary)), "markdown")
        for message in rows.view.history.between(line.first.number, line.last.number):
            yield Section("", "prose")
            yield Section(f"{message.id} {message.role}", "heading")
            yield from _parts(rows, message.parts)
    else:
        if isinstance(line, Part) and (errors := failure_lines(rows.bodies, line)):
            yield from (Section("\n".join(errors), "prose", "bold red"), Section("", "heading"))
        for part in parts_of(line):
            if (hide := rows.view.hidden.get(part)) and hide.note:
                yield Section("kept", "heading", "bold green")
                yield Section(hide.note, style="green")
                yield Section("original", "heading")
        yield from _parts(rows, parts_of(line))


def as_sent(sent: SentContext, line: Slot | NotSent) -> Iterator[Section]:
    view = sent.view
    if isinstance(line, NotSent):
        yield Section(f"Nothing. {_NOT_SENT_REASONS[line.place]}", "prose", MUTED)
        return
    if isinstance(line, Quote):
        yield Section(sent.text_of(line))
        return
    message = line.first if isinstance(line, Block) else message_in(line)
    around = view.block_around(message)
    if message.place != "context":
        yield Section(f"Nothing. {_NOT_SENT_REASONS[message.place]}", "prose", MUTED)
    elif around and (isinstance(line, Block) or view.compressed(message)):
        if not (isinstance(line, Block) and line.id == around.id):
            yield Section(f"{around.id} stands for it", "heading")
        yield Section(sent.text_of(around), "prose")
    elif not isinstance(line, Block):
        for part in parts_of(line):
            if remark := sent.remark(part):
                yield from (Section(part.kind, "heading"), Section(remark, "prose", MUTED))
            for at, content in enumerate(sent.contents(part)):
                is_pointer = part in view.hidden and not at
                yield Section(content.kind, "heading")
                text = content.raw_input if content.raw else content.text
                yield Section(text, style="green" if is_pointer else "")


def _parts(rows: Rows, parts: list[Part]) -> Iterator[Section]:
    for at, part in enumerate(parts):
        if at and part.kind != "thinking":
            yield result_heading(part)
        content = rows.bodies.content(part)
        if part.kind == "input":
            yield from input_sections(part.call, content, rows.view.history.about.cwd)
        elif part.kind == "output":
            yield output_section(part, content)
        elif part.kind == "thinking":
            if part.signed and part.message in rows.view.omitted:
                yield Section(_OMITTED, "prose", "yellow")
            yield Section(content.text or "(encrypted reasoning)", "prose", f"italic {MUTED}")
        elif part.kind == "image":
            yield Section("(an image)", "prose", MUTED)
        else:
            written = part.message.role in ("assistant", "summary")
            yield Section(content.text, "markdown" if written else "prose")
