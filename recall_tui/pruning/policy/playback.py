"""A session's history played back call by call: as its host had it, and as the policy would."""

from collections.abc import Callable, Container, Iterator

from msgspec import structs

from recall_tui.core import branches
from recall_tui.core.content import Cut, Entry
from recall_tui.core.history import History
from recall_tui.core.messages import Message, Record
from recall_tui.transcript.bodies import Bodies


class Playback:
    def __init__(self, original: History, bodies: Bodies) -> None:
        self._original, self._bodies = original, bodies
        self.recorded = History(original.interpreter)  # with every rewind and compaction
        self.steered = History(original.interpreter)  # with only the compactions that it needs
        self.recorded.about.cwd = self.steered.about.cwd = original.about.cwd
        self._waiting: dict[Message, Entry] = {}  # recorded messages that `steered` lacks
        self._places: dict[Message, Record | None] = {}  # where the others ended up in it
        self._leaf: Record | None = None
        self._epoch = self._length = 0

    def calls(
        self, replies: Container[int], progress: Callable[[int, int], None] | None
    ) -> Iterator[Message]:
        """Each of these replies, at the moment when `recorded` holds all that came before it."""
        records = self._original.records
        for record in records:
            if record.message and record.message.number in replies:
                branches.follow(self.recorded)
                yield record.message
            if progress and record.index % 100 == 0:
                progress(record.index, len(records))
            self._record(record)

    @property
    def has_compacted(self) -> bool:
        """Whether the host has compacted since `catch_up`."""
        history = self.recorded
        return bool(history.leading) and history.context[history.leading - 1] in self._waiting

    def catch_up(self, compacts: bool) -> None:
        """Give `steered` what is new, with the host's latest compaction only if it `compacts`."""
        history, context = self.recorded, self.recorded.context
        if history.epoch == self._epoch:
            new = context[self._length :]
        else:
            known = [place for message in context if (place := self._places.get(message))]
            if self.has_compacted:
                self._compact(context[: history.leading], known[0] if known else None, compacts)
            else:
                self._leaf = max(known, key=lambda record: record.index, default=None)
            new = [message for message in context if message in self._waiting]
        for message in new:
            self._steer(message)
        branches.follow(self.steered)
        self.steered.unlisted = history.unlisted
        self._epoch, self._length = history.epoch, len(context)

    def _compact(self, opening: list[Message], kept: Record | None, compacts: bool) -> None:
        cut: Cut | None = Cut(kept.id if kept else None)
        for message in opening:
            if message in self._waiting and compacts:
                self._steer(message, cut)
                cut = None
            elif self._waiting.pop(message, None):
                self._places[message] = self._leaf

    def _record(self, old: Record) -> None:
        original, message = self._original, old.message
        entry = structs.replace(
            self._bodies.entry(old) if message else Entry(),
            id=old.id, parent=old.parent, cut=old.cut, aside=old.aside,
            rewinds=original.rewinds.get(old, 0), leaf=original.chosen_leaves.get(old),
        )  # fmt: skip
        if not message:
            self.recorded.add(entry, old.line, old.prefix, old.source, old.start, old.end)
            return
        model = entry.model or self.recorded.about.model or original.about.model
        entry = structs.replace(
            entry, role=message.role, key=message.key, sent=message.sent, model=model, usage=0
        )
        copy = _add(self.recorded, entry, message).message
        assert copy
        copy.usage, self._waiting[copy] = message.usage, entry

    def _steer(self, message: Message, cut: Cut | None = None) -> None:
        entry = structs.replace(
            self._waiting.pop(message), id=message.id, parent=self._leaf and self._leaf.id,
            cut=cut, aside=False, rewinds=0, leaf=None,
        )  # fmt: skip
        self._leaf = self._places[message] = _add(self.steered, entry, message)


def _add(history: History, entry: Entry, counted: Message) -> Record:
    """Add a copy of a message with the same token counts, so that nothing is counted again."""
    old = counted.record
    record = history.add(entry, old.line, old.prefix, old.source, old.start, old.end)
    for part, same in zip(history.messages[-1].parts, counted.parts, strict=True):
        part.tokens, part.fixed_tokens = same.tokens, same.fixed_tokens
    return record
