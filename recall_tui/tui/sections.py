"""What the detail pane says of a row: the original, or what the model sees in its place."""

import difflib
import re
from collections.abc import Iterator

import orjson

from recall_tui.core import pointers
from recall_tui.core.actions import Read
from recall_tui.core.content import PATH_ARGUMENTS, Content, Json
from recall_tui.core.history import Message, Part
from recall_tui.core.operations import Quote
from recall_tui.core.view import Block
from recall_tui.session.rows import Rows, Slot, parts_of
from recall_tui.timeline.lines import NotSent
from recall_tui.timeline.outline import is_omitted
from recall_tui.tui.text import MUTED
from recall_tui.tui.text_layout import Section

_COMMANDS = ("command", "cmd")
_EDITS = (("old_string", "new_string"), ("oldText", "newText"), ("oldString", "newString"))
_IS_DIFF = re.compile(r"(?m)^(?:diff --git |@@ -\d|\*\*\* Begin Patch)")
# With no blank line after a list, Markdown joins a digest's next line to the last item.
_AFTER_A_LIST = re.compile(r"(?m)^- .*\n(?=[^-\s])")
_LONGEST_COMPARED = 400  # lines; difflib is quadratic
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
        yield Section(line.text)
    elif isinstance(line, Block):
        yield Section(_AFTER_A_LIST.sub("\\g<0>\n", line.op.summary), "markdown")
        for message in rows.view.history.between(line.first.number, line.last.number):
            yield Section("", "prose")
            yield Section(f"{message.id} {message.role}", "heading")
            yield from _parts(rows, message.parts)
    else:
        for part in parts_of(line):
            if (hide := rows.view.hidden.get(part)) and hide.note:
                yield Section("kept", "heading", "bold green")
                yield Section(hide.note, style="green")
                yield Section("original", "heading")
        yield from _parts(rows, parts_of(line))


def as_sent(rows: Rows, line: Slot | NotSent) -> Iterator[Section]:
    view = rows.view
    if isinstance(line, NotSent):
        yield Section(f"Nothing. {_NOT_SENT_REASONS[line.place]}", "prose", MUTED)
        return
    if isinstance(line, Quote):
        yield Section(pointers.quote_text(line))
        return
    message = line.first if isinstance(line, Block) else _message(line)
    around = view.block_around(message)
    if message.place != "context":
        yield Section(f"Nothing. {_NOT_SENT_REASONS[message.place]}", "prose", MUTED)
    elif around and (isinstance(line, Block) or view.compressed(message)):
        if around is not line:
            yield Section(f"{around.id} stands for it", "heading")
        yield Section(pointers.block_text(around.op), "prose")
    elif not isinstance(line, Block):
        for part in parts_of(line):
            if is_omitted(view, part):
                yield from (Section(part.kind, "heading"), Section(_OMITTED, "prose", MUTED))
                continue
            hide = view.hidden.get(part)
            content = rows.bodies.content(part) if part.kind == "input" or not hide else None
            sent = pointers.stand_in(hide, content or Content(part.kind)) if hide else None
            text = orjson.dumps(sent).decode() if isinstance(sent, dict) else sent
            yield Section(part.kind, "heading")
            yield Section(text or (content.text if content else ""), style="green" if hide else "")


def _message(line: Message | Part) -> Message:
    return line if isinstance(line, Message) else line.message


def _parts(rows: Rows, parts: list[Part]) -> Iterator[Section]:
    for at, part in enumerate(parts):
        if at and part.kind != "thinking":
            yield Section("failed" if part.is_error else "", "heading", "bold red")
        content = rows.bodies.content(part)
        if part.kind == "input":
            yield from _arguments(content, part.call.path if part.call else "")
        elif part.kind == "output":
            yield _output(part, content)
        elif part.kind == "thinking":
            if is_omitted(rows.view, part):
                yield Section(_OMITTED, "prose", "yellow")
            yield Section(content.text or "(encrypted reasoning)", "prose", f"italic {MUTED}")
        elif part.kind == "image":
            yield Section("(an image)", "prose", MUTED)
        else:
            written = part.message.role in ("assistant", "summary")
            yield Section(content.text, "markdown" if written else "prose")


def _output(part: Part, content: Content) -> Section:
    if not content.text.strip():
        return Section("(an image)" if content.fixed_tokens else "(no output)", "prose", MUTED)
    call = part.call
    if call and call.meaning.only(Read) and len(call.paths) == 1 and not part.is_error:
        return Section(content.text, "code", file=call.paths[0])
    return Section(content.text, "diff" if _IS_DIFF.search(content.text, 0, 2000) else "log")


def _arguments(call: Content, path: str) -> Iterator[Section]:
    arguments = dict(call.arguments or {})
    if not arguments:
        yield Section(call.text, "diff" if _IS_DIFF.search(call.text, 0, 2000) else "log")
    listed = arguments.get("edits")
    edits = [e for e in listed if isinstance(e, dict)] if isinstance(listed, list) else []
    diffs = list(filter(None, map(_diff, [arguments, *edits])))
    shown = {"edits", *(name for pair in _EDITS for name in pair)} if diffs else set()
    long = []
    for name, value in arguments.items():
        text = value if isinstance(value, str) else orjson.dumps(value).decode()
        if name in _COMMANDS:
            words = " ".join(map(str, value)) if isinstance(value, list) else text
            yield Section(f"$ {words}", "code", "bold", "command.sh")
        elif name in PATH_ARGUMENTS:
            yield Section(text, style="bold")
        elif name in shown:
            continue
        elif "\n" not in text:
            yield Section(f"{name}: {text}", style=MUTED)
        else:
            kind = "diff" if _IS_DIFF.search(text, 0, 2000) else "code" if path else "prose"
            long += [Section(name, "heading"), Section(text, kind, file=path)]  # type: ignore[arg-type]
    yield from long
    yield from diffs


def _diff(edit: Json) -> Section | None:
    for old_name, new_name in _EDITS:
        if isinstance(old := edit.get(old_name), str) and isinstance(
            new := edit.get(new_name), str
        ):
            before, after = old.split("\n"), new.split("\n")
            lines = [*(f"-{line}" for line in before), *(f"+{line}" for line in after)]
            if len(lines) <= _LONGEST_COMPARED:
                lines = list(difflib.unified_diff(before, after, n=len(lines), lineterm=""))[3:]
            return Section("\n".join(lines), "diff")
    return None
