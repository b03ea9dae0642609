"""The timeline as a person has arranged it: folded by turn or flat, opened, sorted, filtered."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import repeat
from typing import Self, TypeVar

from recall_tui.core.actions import Wait
from recall_tui.core.messages import Call, Message, Part, tally
from recall_tui.core.operations import Pin
from recall_tui.core.paths import relative
from recall_tui.core.pins import covers
from recall_tui.core.reports import Row
from recall_tui.core.view import Block, Item, View
from recall_tui.session.rows import Rows, Slot, inside, parts_of, slot_of, slots
from recall_tui.transcript.events import request_of
from recall_tui.tui.timeline.answers import Answer, Question, dropped_at
from recall_tui.tui.timeline.lines import (
    Caption,
    Delegated,
    Fold,
    Line,
    NotSent,
    Remark,
    SystemAndTools,
    fold_key,
    folds_around,
    key_of,
    message_of,
    takes_cursor,
)
from recall_tui.tui.timeline.turns import Pause, Turn, by_turn, pause_before

_SHORT = 40  # so many rows are read more easily as they are than folded
_MOST_POLL_TOKENS = 120  # in its call or its result; larger calls need not be read
_MOST_BLANK_TOKENS = 2
T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Arrangement:
    opened: frozenset[str] = frozenset()
    closed: frozenset[str] = frozenset()
    open_from: int = 0  # turns from this message on are open unless `closed`, so new ones are too
    flat: bool = False
    by_size: bool = False
    words: str = ""  # each has to occur in a row's kind, tool, file, state or title
    tool: str = ""
    question: Question | None = None  # its answer is listed, and not the context

    @classmethod
    def at_first(cls, view: View) -> Self:
        """A long session is folded by turn, with the newest open. A short one is flat."""
        history = view.history
        request = request_of(history, history.context[-1]) if history.context else None
        return cls(open_from=request.number if request else 0, flat=len(history.messages) <= _SHORT)

    @property
    def filter(self) -> str:
        return self.words or self.tool

    @property
    def has_turns(self) -> bool:
        return not (self.flat or self.by_size or self.filter or self.question)

    def filtered(self, words: str = "", tool: str = "") -> Self:
        """Words narrow what is listed. Anything else returns to the context."""
        return replace(self, words=words, tool=tool, question=self.question if words else None)

    def opening(self, *keys: str) -> Self:
        return replace(self, opened=self.opened.union(keys), closed=self.closed.difference(keys))

    def closing(self, key: str) -> Self:
        return replace(self, opened=self.opened - {key}, closed=self.closed | {key})

    def is_open(self, line: Line) -> bool:
        if not isinstance(line, Fold):
            return False
        is_new = isinstance(line, Turn) and line.first.number >= self.open_from
        key = fold_key(line)
        return key in self.opened or (is_new and key not in self.closed)


@dataclass(frozen=True, slots=True)
class Outline:
    """The lines at one revision. `key_of` a line finds it again in a later outline."""

    rows: Rows
    arrangement: Arrangement
    lines: list[Line]
    depths: dict[str, int]
    largest: int  # the tokens of the biggest part
    largest_turn: int
    positions: dict[str, int]
    shape: object
    sent: int
    answer: Answer | None = None
    # By summary. Each takes a reading of all that the compaction dropped.
    dropped: dict[Message, Answer] = field(default_factory=dict)
    polls: dict[Line, int] = field(default_factory=dict)  # how many a run's last line stands for

    def find(self, key: str) -> int | None:
        at = self.positions.get(key)
        known = at is not None and at < len(self.lines) and key_of(self.lines[at]) == key
        return at if known else None

    def depth(self, at: int) -> int:
        return self.depths.get(key_of(self.lines[at]), 0)

    def parent(self, at: int) -> int | None:
        """The open line that this one is listed under."""
        depth = self.depth(at)
        above = range(at - 1, -1, -1) if depth else ()
        return next((up for up in above if self.depth(up) < depth), None)

    def nearest(self, line: Line) -> int | None:
        """Where a line of an earlier outline is now or else what took its place."""
        if (at := self.find(key_of(line))) is not None:
            return at
        view, message = self.rows.view, message_of(line)
        if not (message := message and view.history.by_key.get(message.key)):
            return None
        slot = slot_of(message)
        if (at := self.find(key_of(slot))) is not None:
            return at
        for at, turn in enumerate(self.lines):
            if isinstance(turn, Turn) and slot in turn.slots:
                return at
        folds = map(self.find, reversed(folds_around(view, message)))
        return next((at for at in folds if at is not None), None)

    def row(self, line: Line) -> Row:
        rows = self.rows
        match line:
            case NotSent(place, messages, tokens):
                count = f"{len(messages):,} message{'s' if len(messages) != 1 else ''}"
                lost = "rewound, failed or cut off"
                title = f"{count} {'compacted by the host' if place == 'compacted' else lost}"
                return Row("", "past", place, False, tokens, tokens, title)
            case SystemAndTools():
                tokens = rows.scale.overhead
                return Row("", "overhead", "visible", False, tokens, tokens, "system and tools")
            case Turn():
                return _turn_row(rows, line)
            case Caption():
                return self.row(line.owner)
            case Pause():
                return _turn_row(rows, line.turn)
            case Remark():
                return Row("", "", "visible", False, 0, 0, line.text)
            case Delegated():
                return replace(line.row, pinned=bool(pins_on_inherited(rows.view, line)))
            case Message(role="summary"):  # its text opens with the host's own boilerplate
                title = self.dropped_at(line).headline or "the host's summary"
                return replace(rows.row(line), title=title)
        if polls := self.polls.get(line):
            return replace(rows.row(line), outcome=f"{polls} polls, no output")
        if not self.answer:
            return rows.row(line)
        row = self.answer.row(line, rows.row(line))
        message = message_of(line)
        return replace(row, state="restored") if message and rows.is_quoted(message) else row

    def dropped_at(self, summary: Message) -> Answer:
        earlier = self.answer if self.arrangement.question is summary else None
        answer = dropped_at(self.rows, summary, earlier or self.dropped.get(summary))
        self.dropped[summary] = answer
        return answer


def arrange(
    rows: Rows, arrangement: Arrangement, earlier: Outline | None = None,
    answer: Answer | None = None,
) -> Outline:  # fmt: skip
    """Reuses the `earlier` outline's lines after a discard, and extends them after an append."""
    view, history = rows.view, rows.view.history
    sent, has_overhead = len(history.context), rows.scale.overhead > 0
    unsent = len(history.messages) - sent
    shape = (history, history.epoch, unsent, view.blocks, view.quotes, has_overhead)
    dropped = earlier.dropped if earlier and earlier.rows.view.history is history else {}
    empty = Outline(rows, arrangement, [], {}, 1, 1, {}, shape, sent, answer, dropped)
    if answer:
        return _answered(empty, answer)
    if earlier and earlier.arrangement == arrangement and earlier.shape == shape:
        if sent == earlier.sent:
            return replace(earlier, rows=rows)
        if grown := _grown(replace(earlier, rows=rows), sent):
            return grown
    is_searching = arrangement.words and not arrangement.by_size
    found = _matching(rows, arrangement, _everything(view) if is_searching else slots(view.items()))
    top: list[Line]
    if arrangement.by_size:
        top = [*sorted(found, key=lambda slot: -rows.tokens(slot)[0])]
    elif arrangement.filter:
        top = [*_outside_open_blocks(view, arrangement, found)]
    elif arrangement.flat:
        top = [*_not_sent(rows), *found]
    else:
        top = [
            *([SystemAndTools()] if has_overhead else []),
            *_not_sent(rows),
            *by_turn(view, found),
        ]
    return _extended(empty, top, history.context)


def _answered(outline: Outline, answer: Answer) -> Outline:
    lines, words = answer.lines, outline.arrangement.words.casefold().split()
    if words:
        lines = [one for one in lines if takes_cursor(one) and _has_all(outline.row(one), words)]
    if outline.arrangement.by_size:
        lines = sorted(filter(takes_cursor, lines), key=lambda line: -outline.row(line).tokens)
    if lines is answer.lines:
        outline.depths.update((key_of(line), 1) for line in answer.indented)
    outline.positions.update((key_of(line), at) for at, line in enumerate(lines))
    messages = list(filter(None, map(message_of, lines)))
    return replace(outline, lines=lines, largest=max(1, _largest(outline.rows, messages)))


def _everything(view: View) -> list[Slot]:
    """The context with what its blocks hold, after what the host compacted."""
    context = list(view.items())
    listed = {item for item in context if isinstance(item, Message)}
    items: list[Item] = [m for m in view.history.messages if m.place == "compacted"]
    for item in context:
        items.append(item)
        if isinstance(item, Block):
            held = view.history.between(item.first.number, item.last.number)
            items += (m for m in held if m.place == "context" and m not in listed)
    return slots(items)


def _outside_open_blocks(view: View, arrangement: Arrangement, found: list[Slot]) -> Iterator[Slot]:
    """An open block lists its own rows."""
    opened = {slot for slot in found if isinstance(slot, Block) and arrangement.is_open(slot)}
    for slot in found:
        message = message_of(slot) if opened and not isinstance(slot, Block) else None
        if not (message and view.compressed(message) and view.block_around(message) in opened):
            yield slot


def files_of(view: View, call: Call) -> list[str]:
    """The files that a call works on, as they read from the session's own folder."""
    cwd = view.history.about.cwd
    return list(dict.fromkeys(relative(path, cwd) for path in call.paths))


def pins_on_inherited(view: View, line: Delegated) -> list[Pin]:
    """None for a subagent's call, which this session's pins do not reach."""
    row, cwd = line.row, view.history.about.cwd
    named = Pin("message", line.id), Pin("tool", row.tool.lower())

    def holds(pin: Pin) -> bool:
        return covers(pin.value, row.path, cwd) if pin.kind == "path" and row.path else pin in named

    return list(filter(holds, view.pins.all)) if line.id else []


def _turn_row(rows: Rows, turn: Turn) -> Row:
    view, sizes = rows.view, [rows.tokens(slot) for slot in turn.slots]
    now, whole = (sum(size[side] for size in sizes) for side in (0, 1))
    title = rows.row(turn.request).title if turn.request else ""
    if turn.is_continued:
        replied = any(isinstance(slot, Part) or slot.role == "assistant" for slot in turn.slots)
        title = f"(continued) {title}".strip() if title or replied else "(before the first request)"
    state = view.state(turn.first)
    messages = filter(None, map(message_of, turn.slots))
    pinned = bool(view.pins.all) and all(map(view.pins.on_message, messages))
    return Row(
        turn.id, "turn", "visible" if state == "hidden" else state, pinned, now, whole, title
    )


def _extended(outline: Outline, top: list[Line], messages: list[Message]) -> Outline:
    """With the `top` lines, which show these messages, and all that is open in them at its end."""
    rows, added = outline.rows, list(_unfolded(outline, top))
    outline.positions.update(
        (key_of(line), at) for at, line in enumerate(added, len(outline.lines))
    )
    turn = max((line for line in top if isinstance(line, Turn)), key=_raw_size, default=None)
    turn_tokens = sum(rows.tokens(slot)[1] for slot in turn.slots) if turn else 0
    return replace(
        outline,
        lines=outline.lines + added,
        largest=max(outline.largest, _largest(rows, messages)),
        largest_turn=max(outline.largest_turn, turn_tokens),
    )


def _grown(outline: Outline, sent: int) -> Outline | None:
    """Adds the new messages, and redoes the last exchange, whose calls may now have results."""
    view, start = outline.rows.view, outline.sent
    context = view.history.context
    if not 0 < start < sent or outline.arrangement.by_size:
        return None
    exchange = context[start - 1].exchange
    while start and context[start - 1].exchange == exchange:
        start -= 1
    ends = [block.last for block in view.blocks[-1:]] + [anchor for anchor, _ in view.quotes]
    if any(message.number >= exchange for message in ends):
        return None
    tail, lines = context[start:sent], outline.lines
    again, keep = set(tail), len(lines)
    new: list[Line]
    if outline.arrangement.has_turns:
        keep -= 1
        while keep and (outline.depth(keep) or isinstance(lines[keep], Caption)):
            keep -= 1
        if not isinstance(turn := lines[keep], Turn) or turn.first.number > exchange:
            return None
        keep -= keep > 0 and isinstance(lines[keep - 1], Pause)
        settled = (slot for slot in turn.slots if message_of(slot) not in again)
        new = [*by_turn(view, [*settled, *slots(tail)])]
    else:
        while keep and message_of(lines[keep - 1]) in again:
            keep -= 1
        new = [*_matching(outline.rows, outline.arrangement, slots(tail))]
    return _extended(replace(outline, lines=lines[:keep], sent=sent), new, tail)


def _largest(rows: Rows, messages: list[Message]) -> int:
    parts = (part for message in messages for part in message.parts)
    biggest = max(parts, key=lambda part: part.tokens + part.fixed_tokens, default=None)
    return rows.scale(biggest.tally) if biggest else 0


def _raw_size(turn: Turn) -> int:
    """Enough to tell which turn is the largest, and far quicker than scaling each row."""
    size = 0
    for slot in turn.slots:
        if isinstance(slot, Part):
            size += slot.tokens + slot.fixed_tokens + (slot.call.input.tokens if slot.call else 0)
        else:
            size += sum(part.tokens + part.fixed_tokens for part in slot.parts if not part.call)
    return size


def _not_sent(rows: Rows) -> Iterator[NotSent]:
    for place in ("compacted", "abandoned"):
        if messages := [m for m in rows.view.history.messages if m.place == place and m.parts]:
            yield NotSent(place, messages, rows.scale(tally(messages)))


def _unfolded(outline: Outline, lines: Iterable[Line], depth: int = 0) -> Iterator[Line]:
    history, arrangement = outline.rows.view.history, outline.arrangement
    # A short session is flat by default, and not because every row was asked for.
    is_whole_list = arrangement.flat and len(history.messages) > _SHORT
    shows_all = is_whole_list or arrangement.filter or arrangement.by_size
    for line, polls in zip(lines, repeat(1)) if shows_all else _without_idle(outline.rows, lines):
        if polls > 1:
            outline.polls[line] = polls
        is_open = arrangement.is_open(line)
        own: list[Line] = [line]
        if isinstance(line, Turn):
            pause = pause_before(history, line)
            own = [*filter(None, [pause]), line, *([] if is_open else [Caption(line)])]
        elif isinstance(line, Block) and arrangement.has_turns and not is_open:
            own.append(Caption(line))
        yield from own
        if depth:
            outline.depths.update((key_of(one), depth) for one in own)
        if is_open and isinstance(line, Fold):
            yield from _unfolded(outline, _contents(outline, line), depth + 1)


def _contents(outline: Outline, line: Fold) -> Iterable[Line]:
    if isinstance(line, Turn):
        return line.slots
    view, block = outline.rows.view, line if isinstance(line, Block) else None
    found = inside(view, line) if isinstance(line, Block) else slots(line.messages)
    rewound = isinstance(line, NotSent) and line.place == "abandoned"
    if rewound or len(found) <= _SHORT or not outline.arrangement.has_turns:
        return found
    return by_turn(view, found, block)


def _matching(rows: Rows, arrangement: Arrangement, found: list[Slot]) -> list[Slot]:
    if tool := arrangement.tool:
        return [s for s in found if isinstance(s, Part) and s.call and s.call.tool == tool]
    words = arrangement.words.casefold().split()
    return [slot for slot in found if _has_all(rows.row(slot), words)] if words else found


def _has_all(row: Row, words: list[str]) -> bool:
    marks = {"pinned": row.pinned, "failed error": row.is_error, "you": row.kind == "user"}
    marks |= {"agent": row.kind == "assistant", "extract": row.extracted}
    said = [row.kind, row.tool, row.path, row.state, row.title, row.outcome]
    said += filter(marks.get, marks)
    text = " ".join(said).casefold()
    return all(word in text for word in words)


def _without_idle(rows: Rows, lines: Iterable[T]) -> list[tuple[T, int]]:
    """Drops replies and reasoning with no text, and keeps only the last of a run of empty polls.

    Each line comes with the number of polls that it stands for.
    """
    kept: list[tuple[T, int]] = []
    for line in lines:
        if _is_empty_reply(rows, line):
            continue
        before, polls = kept[-1] if kept else (None, 0)
        pair = (before, line)
        if all(map(_may_poll, pair)) and all(_is_empty_poll(rows, one) for one in pair):
            kept[-1] = (line, polls + 1)
        elif (
            polls == 1
            and _may_poll(before)
            and _goes_on_waiting(before, line)
            and _is_empty_poll(rows, before)
        ):
            kept[-1] = (line, 1)  # a poll from a script can take two calls
        else:
            kept.append((line, 1))
    return kept


def _is_empty_reply(rows: Rows, line: object) -> bool:
    if not isinstance(line, Message) or line.role != "assistant" or line in rows.view.omitted:
        return False
    parts = parts_of(line)
    return bool(parts) and all(_is_blank(rows, part) for part in parts)


def _is_blank(rows: Rows, part: Part) -> bool:
    if part.kind != "text" or part.tokens > _MOST_BLANK_TOKENS:
        return part.kind == "thinking" and not part.tokens
    content = rows.bodies.content(part)
    return not (content.text.strip() or content.unknown or part.is_error)


def _may_poll(line: object) -> bool:
    return isinstance(line, Part) and all(
        part.tokens <= _MOST_POLL_TOKENS for part in parts_of(line)
    )


def _goes_on_waiting(poll: object, line: object) -> bool:
    """Whether both only wait, and for the same command."""
    runs = []
    for one in (poll, line):
        if not (isinstance(one, Part) and one.call and one.call.meaning.only(Wait)):
            return False
        runs.append([wait.run for wait in one.call.meaning.of(Wait)])
    return all(runs[0]) and runs[0] == runs[1]


def _is_empty_poll(rows: Rows, line: object) -> bool:
    if not (isinstance(line, Part) and line.kind == "output" and (call := line.call)):
        return False
    if line.is_error or not call.meaning.only(Wait) or any(w.ended for w in call.meaning.of(Wait)):
        return False
    return not call.printed(rows.bodies.content(line).text).strip()
