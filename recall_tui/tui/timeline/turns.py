"""The timeline's rows, grouped by the request that they answer."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from recall_tui.core.history import History
from recall_tui.core.messages import Message, Part
from recall_tui.core.view import Block, View
from recall_tui.session.rows import Slot, message_in
from recall_tui.transcript.events import request_of

_LONG_PAUSE_SECONDS = 30 * 60
_FEWEST_WITHOUT_REQUEST = 3  # folding fewer rows would save no line


@dataclass(frozen=True, slots=True, eq=False)
class Turn:
    """A request and what followed it. A block or a compaction in its middle makes two of it."""

    slots: list[Message | Part]
    first: Message
    request: Message | None  # before `first` if the turn goes on from there

    @property
    def last(self) -> Message:
        return max(map(message_in, self.slots), key=lambda message: message.number)

    @property
    def seconds(self) -> float:
        """Until the agent's last step; 0 if the host records no times."""
        messages = map(message_in, reversed(self.slots))
        ended = next((m.time for m in messages if m.role in ("assistant", "tool")), 0.0)
        return max(0.0, ended - self.first.time) if self.first.time else 0.0

    @property
    def id(self) -> str:
        first, last = self.first, self.last
        return first.id if first is last else f"{first.id}..{last.id}"

    @property
    def is_continued(self) -> bool:
        return self.request is not self.first


@dataclass(frozen=True, slots=True, eq=False)
class Pause:
    """A long time in which nothing was recorded."""

    before: Message
    turn: Turn

    @property
    def seconds(self) -> float:
        return self.turn.first.time - self.before.time


def by_turn(view: View, slots: Iterable[Slot], within: Block | None = None) -> list[Slot | Turn]:
    """Blocks, quotes and the host's summaries stay between the turns, as does what a block kept."""
    lines: list[Slot | Turn] = []
    run: list[Message | Part] = []
    blocks = within.children if within else view.blocks
    kept = {message for block in blocks for message in block.kept}
    for slot in slots:
        if not isinstance(slot, Message | Part) or _stands_apart(message_in(slot), kept):
            lines += [*_grouped(view.history, run), slot]
            run = []
        elif isinstance(slot, Message) and slot.role == "user":
            lines += _grouped(view.history, run)
            run = [slot]
        else:
            run.append(slot)
    return [*lines, *_grouped(view.history, run)]


def goes_on(history: History, turn: Turn) -> bool:
    """Whether the agent did more for the same request after the turn's last row."""
    last = turn.last.number
    later = map(history.message, range(last + 1, len(history.messages) + 1))
    talk = (m for m in later if m.role in ("user", "assistant") and m.place != "abandoned")
    following = next(talk, None)
    return following is not None and following.role == "assistant"


def pause_before(history: History, turn: Turn) -> Pause | None:
    """What the host adds to a request is stamped with the request's time, so notes do not count."""
    if turn.is_continued:
        return None
    earlier = map(history.message, range(turn.first.number - 1, 0, -1))
    before = next((m for m in earlier if m.role not in ("note", "system")), None)
    if before and (ended := before.time) and turn.first.time - ended >= _LONG_PAUSE_SECONDS:
        return Pause(before, turn)
    return None


def _stands_apart(message: Message, kept: set[Message]) -> bool:
    return message.role == "summary" or message in kept


def _grouped(history: History, run: list[Message | Part]) -> Iterator[Slot | Turn]:
    if not run:
        return
    first = message_in(run[0])
    if run[0] is first and first.role == "user":
        yield Turn(run, first, first)
    elif len(run) >= _FEWEST_WITHOUT_REQUEST:
        yield Turn(run, first, request_of(history, first))
    else:
        yield from run
