"""The timeline as a person has arranged it: blocks opened in place, sorted, filtered."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from recall_tui.core.history import Call, Message, Part, Place, tally
from recall_tui.core.operations import Quote
from recall_tui.core.view import Block, View
from recall_tui.plan.targets import Target
from recall_tui.reports import Row
from recall_tui.session.rows import Rows, Slot, inside, parts_of, slot_of, slots

_HEAVY_BYTES = 1 << 18


@dataclass(frozen=True, slots=True, eq=False)
class NotSent:
    """The messages that the host no longer sends, under one line."""

    place: Place
    messages: list[Message]
    tokens: int


Line = Slot | NotSent


@dataclass(frozen=True, slots=True)
class Arrangement:
    opened: frozenset[str] = frozenset()
    by_size: bool = False
    words: str = ""  # each has to occur in a row's kind, tool, file, state or title
    tool: str = ""
    path: str = ""

    @property
    def filter(self) -> str:
        return self.words or self.tool or self.path


@dataclass(frozen=True, slots=True)
class Outline:
    """The lines at one revision. `key_of` a line finds it again in a later outline."""

    rows: Rows
    arrangement: Arrangement
    lines: list[Line]
    depths: dict[str, int]
    largest: int  # the tokens of the biggest part
    _positions: dict[str, int]
    _shape: object
    _sent: int

    def find(self, key: str) -> int | None:
        at = self._positions.get(key)
        known = at is not None and at < len(self.lines) and key_of(self.lines[at]) == key
        return at if known else None

    def nearest(self, line: Line) -> int | None:
        """Where a line of an earlier outline is now or else what took its place."""
        view, message = self.rows.view, message_of(line)
        keys = [key_of(line)]
        if message := message and view.history.by_key.get(message.key):
            keys += [key_of(slot_of(message)), *reversed(folds_around(view, message))]
        return next((at for key in keys if (at := self.find(key)) is not None), None)

    def row(self, line: Line) -> Row:
        if not isinstance(line, NotSent):
            return self.rows.row(line)
        count = len(line.messages)
        fate = (
            "compacted by the host" if line.place == "compacted" else "rewound, failed or cut off"
        )
        title = f"{count:,} message{'s' * (count != 1)} {fate}"
        return Row("", "past", line.place, False, line.tokens, line.tokens, title)


def arrange(rows: Rows, arrangement: Arrangement, earlier: Outline | None = None) -> Outline:
    """Reuses the `earlier` outline's lines after a discard, and extends them after an append."""
    view, history = rows.view, rows.view.history
    sent = len(history.context)
    shape = (history, history.epoch, len(history.messages) - sent, view.blocks, view.quotes)
    if earlier and earlier.arrangement == arrangement and earlier._shape == shape:
        if sent == earlier._sent:
            return replace(earlier, rows=rows)
        if grown := _grown(replace(earlier, rows=rows), sent):
            return grown
    top: list[Line] = [*_matching(rows, arrangement, slots(view.items()))]
    if arrangement.by_size:
        top.sort(key=lambda line: 0 if isinstance(line, NotSent) else -rows.tokens(line)[0])
    elif not arrangement.filter:
        top[:0] = _not_sent(rows)
    depths: dict[str, int] = {}
    lines = list(_unfolded(view, top, arrangement.opened, depths)) if arrangement.opened else top
    positions = {key_of(line): at for at, line in enumerate(lines)}
    largest = _largest(rows, history.context)
    return Outline(rows, arrangement, lines, depths, largest, positions, shape, sent)


def key_of(line: Line) -> str:
    if isinstance(line, Part):
        return (line.call.input if line.call else line).id  # the same before and after its result
    if isinstance(line, Quote):
        return f"quote {line.key}"
    return line.place if isinstance(line, NotSent) else line.id


def message_of(line: Line) -> Message | None:
    """The message at which a line starts."""
    if isinstance(line, Part):
        return line.message
    if isinstance(line, Block):
        return line.first
    return line if isinstance(line, Message) else None


def line_of(target: Target) -> Slot:
    """The line that shows a target, or the start of it."""
    call = target.part.call if target.part else None
    return (call.output or call.input) if call else target.block or slot_of(target.first)


def folds_around(view: View, message: Message) -> list[str]:
    """The keys to open, outermost first, for a message to have a line."""
    if message.place != "context":
        return [message.place]
    keys = []
    block = view.block_around(message)
    while block and message not in block.kept:
        keys.append(block.id)
        number = message.number
        block = next((b for b in block.children if b.first.number <= number <= b.last.number), None)
    return keys


def is_omitted(view: View, part: Part) -> bool:
    """Whether this is reasoning that is left out because a change made it invalid."""
    return part.signed and part.message in view.omitted


def files_of(view: View, call: Call) -> list[str]:
    """The files that a call works on, as they read from the session's own folder."""
    cwd = view.history.about.cwd
    return list(dict.fromkeys(path.removeprefix(f"{cwd}/") if cwd else path for path in call.paths))


def is_heavy(line: Line) -> bool:
    """Whether describing this line means reading a very long record."""
    if not isinstance(line, Message | Part):
        return False
    record = (parts_of(line)[0].message if isinstance(line, Part) else line).record
    return record.end - record.start > _HEAVY_BYTES


def _grown(outline: Outline, sent: int) -> Outline | None:
    """Adds the new messages, and redoes the last exchange, whose calls may now have results."""
    view, start = outline.rows.view, outline._sent
    context = view.history.context
    if not 0 < start < sent or outline.arrangement.by_size:
        return None
    exchange = context[start - 1].exchange
    while start and context[start - 1].exchange == exchange:
        start -= 1
    ends = [block.last for block in view.blocks[-1:]] + [anchor for anchor, _ in view.quotes]
    if any(message.number >= exchange for message in ends):
        return None
    tail, lines = context[start:], outline.lines.copy()
    again = set(tail)
    while lines and message_of(lines[-1]) in again:
        lines.pop()
    for slot in _matching(outline.rows, outline.arrangement, slots(tail)):
        outline._positions[key_of(slot)] = len(lines)
        lines.append(slot)
    largest = max(outline.largest, _largest(outline.rows, tail))
    return replace(outline, lines=lines, largest=largest, _sent=sent)


def _largest(rows: Rows, messages: list[Message]) -> int:
    parts = (part for message in messages for part in message.parts)
    biggest = max(parts, key=lambda part: part.tokens + part.fixed_tokens, default=None)
    return max(1, rows.scale(biggest.tally)) if biggest else 1


def _not_sent(rows: Rows) -> Iterator[NotSent]:
    for place in ("compacted", "abandoned"):
        if messages := [m for m in rows.view.history.messages if m.place == place and m.parts]:
            yield NotSent(place, messages, rows.scale(tally(messages)))


def _unfolded(
    view: View,
    lines: Iterable[Line],
    opened: frozenset[str],
    depths: dict[str, int],
    depth: int = 0,
) -> Iterator[Line]:
    for line in lines:
        yield line
        if depth:
            depths[key_of(line)] = depth
        if isinstance(line, Block | NotSent) and key_of(line) in opened:
            below = inside(view, line) if isinstance(line, Block) else slots(line.messages)
            yield from _unfolded(view, below, opened, depths, depth + 1)


def _matching(rows: Rows, arrangement: Arrangement, found: list[Slot]) -> list[Slot]:
    if arrangement.tool or arrangement.path:
        return [
            slot
            for slot in found
            if isinstance(slot, Part)
            and slot.call
            and arrangement.tool in ("", slot.call.tool)
            and (not arrangement.path or arrangement.path in files_of(rows.view, slot.call))
        ]
    words = arrangement.words.casefold().split()
    return [slot for slot in found if _has_all(rows.row(slot), words)] if words else found


def _has_all(row: Row, words: list[str]) -> bool:
    marks = {"pinned": row.pinned, "failed error": row.is_error, "you": row.kind == "user"}
    marks |= {"agent": row.kind == "assistant", "extract": row.extracted}
    said = [row.kind, row.tool, row.path, row.state, row.title, *filter(marks.get, marks)]
    text = " ".join(said).casefold()
    return all(word in text for word in words)
