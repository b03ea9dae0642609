"""One section for each row of the timeline, with its text made safe for a terminal."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Literal

import orjson

from recall_tui.core import pointers
from recall_tui.core.content import Json
from recall_tui.core.history import Part
from recall_tui.core.operations import Quote
from recall_tui.core.tokens import short
from recall_tui.core.view import Block
from recall_tui.reports import Row
from recall_tui.session import Session, rows
from recall_tui.terminal import printable

_SPEAKERS = {"user": "User", "summary": "The host's summary", "quote": "Restored"}


@dataclass(frozen=True, slots=True)
class Fragment:
    kind: Literal["text", "thinking", "input", "output", "image", "pointer"]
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
        return rows.one_line(row.tool) or _SPEAKERS.get(row.kind, row.kind.capitalize())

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
    described = session.rows
    view = described.view
    for slot in rows.slots(view.history.messages if whole_history else view.items()):
        if isinstance(slot, Block):
            pieces = [Fragment("text", slot.op.summary)]
        elif isinstance(slot, Quote):
            pieces = [Fragment("output", slot.text)]
        else:
            pieces = [_piece(described, part, whole_history) for part in rows.parts_of(slot)]
        safe = [Fragment(piece.kind, printable(piece.text)) for piece in pieces if piece.text]
        yield ExportSection(described.row(slot), safe)


def facts(session: Session, whole_history: bool) -> list[str]:
    history, tokens = session.history, session.tokens()
    used = f"{'~' * tokens.estimated}{short(tokens.current + tokens.overhead)}"
    return [
        "The whole history" if whole_history else "The context, as the model is sent it",
        *filter(None, (session.format, rows.one_line(history.about.model))),
        f"{len(history.messages):,} messages",
        f"{used} of {'~' * tokens.window_guessed}{short(tokens.window)} tokens",
    ]


def _piece(described: rows.Rows, part: Part, original: bool) -> Fragment:
    content = described.bodies.content(part)
    if not original and (hide := described.view.hidden.get(part)):
        stand_in = pointers.stand_in(hide, content)
        return Fragment("pointer", stand_in if isinstance(stand_in, str) else _arguments(stand_in))
    if content.kind == "input" and content.arguments:
        return Fragment("input", _arguments(content.arguments))
    has_image = content.fixed_tokens and content.kind != "thinking"
    return Fragment(content.kind, content.text or ("[image]" if has_image else ""))


def _arguments(arguments: Json) -> str:
    """A file's content reads better as its lines than as a JSON string."""
    lines = []
    for name, value in arguments.items():
        text = value if isinstance(value, str) else orjson.dumps(value).decode()
        lines.append(f"{name}:\n{text}" if "\n" in text else f"{name}: {text}")
    return "\n".join(lines)
