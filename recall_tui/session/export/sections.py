"""One section for each row of the timeline, with its text made safe for a terminal."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Literal

from recall_tui.core.content import Content, Json
from recall_tui.core.json_values import dumps
from recall_tui.core.messages import Message, Part
from recall_tui.core.operations import Quote
from recall_tui.core.reports import Row
from recall_tui.core.terminal import printable
from recall_tui.core.tokens import short
from recall_tui.core.view import Block
from recall_tui.core.wording import counted, one_line
from recall_tui.session import rows
from recall_tui.session.moments import Moment
from recall_tui.session.session import Session
from recall_tui.store.live_state import LiveState
from recall_tui.transcript.sent import SentContext

_SPEAKERS = {"user": "User", "summary": "The host's summary", "quote": "Restored"}


@dataclass(frozen=True, slots=True)
class Fragment:
    """A "remark" is ours, about the text. All others are the session's own."""

    kind: Literal["text", "thinking", "input", "output", "image", "pointer", "remark"]
    text: str


@dataclass(frozen=True, slots=True)
class ExportSection:
    row: Row
    pieces: list[Fragment]

    def edited(self, edit: Callable[[str], str]) -> "ExportSection":
        pieces = [Fragment(piece.kind, edit(piece.text)) for piece in self.pieces]
        return ExportSection(replace(self.row, title=edit(self.row.title)), pieces)

    @property
    def speaker(self) -> str:
        row = self.row
        if row.range:
            return f"Tier {row.tier} summary of {row.range[0]}–{row.range[1]}"
        if row.kind == "quote" and not row.id.startswith("q"):  # it quotes no message
            return "Where things stand"
        return one_line(row.tool) or _SPEAKERS.get(row.kind, row.kind.capitalize())

    @property
    def marks(self) -> list[str]:
        row = self.row
        marks = {"failed": row.is_error, "pinned": row.pinned, row.state: row.state != "visible"}
        return [mark for mark, applies in marks.items() if applies]

    @property
    def size(self) -> str:
        now, original = short(self.row.tokens), short(self.row.original)
        return now if now == original else f"{original} → {now}"


def sections(session: Session, whole_history: bool) -> Iterator[ExportSection]:
    return _history(session) if whole_history else _context(session)


def facts(session: Session, whole_history: bool) -> list[str]:
    history, tokens = session.history, session.tokens()
    used = f"{'~' if tokens.estimated else ''}{short(tokens.current + tokens.overhead)}"
    staged = 0 if whole_history or LiveState(session.path).presence() else len(session.staged())
    unlisted = sum(tokens.by_kind.get(kind, 0) for kind in ("inherited", "unexplained"))
    lacking = {"of system prompt and tools": tokens.overhead, "that the file lacks": unlisted}
    not_shown = " and ".join(f"{short(size)} {what}" for what, size in lacking.items() if size)
    said = [
        "The whole history" if whole_history else "The context, as the model is sent it",
        f"as it was at {session.newest.id}" if isinstance(session, Moment) else "",
        f"with {counted(staged, 'staged change')}" if staged else "",
        session.format,
        one_line(history.about.model),
        f"{len(history.messages):,} messages" if whole_history else "",
        f"{used} of {'~' if tokens.window_guessed else ''}{short(tokens.window)} tokens",
        f"not shown: {not_shown}" if not_shown and not whole_history else "",
    ]
    return list(filter(None, said))


def _history(session: Session) -> Iterator[ExportSection]:
    described = session.rows
    for slot in rows.slots(described.view.history.messages):
        if isinstance(slot, Message | Part):
            contents = map(described.bodies.content, rows.parts_of(slot))
            yield _section(described.row(slot), (f for c in contents for f in _fragments(c)))


def _context(session: Session) -> Iterator[ExportSection]:
    sent = session.sent()
    described, shown = replace(session.rows, view=sent.view), set[Part]()
    for slot in rows.slots(sent.view.items()):
        row = described.row(slot)
        if isinstance(slot, Block | Quote):
            yield _section(row, [Fragment("text", sent.text_of(slot))])
            continue
        parts = [part for part in rows.parts_of(slot) if part not in shown]
        shown.update(parts)  # a call with several results has a row for each
        if row.state == "hidden":  # its title may quote what the model no longer has
            row = replace(row, title="")
        if isinstance(slot, Part) and slot.call:
            row = replace(row, tool=sent.tool_name(slot.call))
        yield _section(row, (piece for part in parts for piece in _sent_fragments(sent, part)))


def _section(row: Row, pieces: Iterable[Fragment]) -> ExportSection:
    return ExportSection(row, [Fragment(p.kind, printable(p.text)) for p in pieces if p.text])


def _sent_fragments(sent: SentContext, part: Part) -> Iterator[Fragment]:
    hidden = part in sent.view.hidden
    if remark := sent.remark(part):
        yield Fragment("remark", remark)
    for at, content in enumerate(sent.contents(part)):
        for piece in _fragments(content):
            yield replace(piece, kind="pointer") if hidden and not at else piece


def _fragments(content: Content) -> Iterator[Fragment]:
    if content.kind == "input" and content.raw:
        yield Fragment("input", content.raw_input)
    elif content.kind == "input" and content.arguments:
        yield Fragment("input", _arguments(content.arguments))
    else:
        yield Fragment(content.kind, content.text)
    if content.kind == "thinking" and not content.text:
        yield Fragment("remark", "Encrypted reasoning.")
    elif content.kind != "thinking" and content.fixed_tokens:
        yield Fragment("remark", "An image, or other content that is not text.")


def _arguments(arguments: Json) -> str:
    """A file's content reads better as its lines than as a JSON string."""
    lines = []
    for name, value in arguments.items():
        text = value if isinstance(value, str) else dumps(value).decode()
        lines.append(f"{name}:\n{text}" if "\n" in text else f"{name}: {text}")
    return "\n".join(lines)
