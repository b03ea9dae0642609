"""Which signed reasoning is still valid in a view.

Claude binds a thinking block to all that came before it in the request that produced it. So the
plan keeps a log of periods, each with the edits that the host's requests had during it. Reasoning
is valid where the edits before it are those of its own period. Leaving reasoning out is an edit
too, which is why what remains is always an unbroken run.
"""

import zlib
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Set
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from recall_tui.core import pointers
from recall_tui.core.messages import Message
from recall_tui.core.view import View

START = ""  # the key of an edit that precedes every message, such as a change of tools
_EVERY_PERIOD = -1  # all bits set


class Difference(NamedTuple):
    """One way in which what is sent differs from the original, placed by a message's key."""

    key: str
    # "live" marks a difference that only live steering makes, and no written file can repeat.
    kind: Literal["hide", "block", "quote", "repair", "live", "omit"]
    checksum: int = 0  # of the text that it puts there


@dataclass(frozen=True, slots=True)
class Period:
    """What changed in the host's requests once the history had `at` messages."""

    at: int
    added: tuple[Difference, ...] = ()
    removed: tuple[Difference, ...] = ()
    known: bool = True  # False if we cannot tell what was sent, so its reasoning is never kept
    live: bool = False  # the requests were steered live, not made from the host's file


class SendLog:
    """The periods so far. A set of periods is an integer, with one bit for each."""

    def __init__(self, periods: Iterable[Period] = ()) -> None:
        self.periods = [Period(0)]
        self.current: set[Difference] = set()
        self.known = _EVERY_PERIOD  # the periods in which we can tell what was sent
        self._in_force: dict[str, dict[Difference, int]] = {}  # by key, the periods of each edit
        for period in periods:
            self.add(period)

    @property
    def last(self) -> Period:
        return self.periods[-1]

    def next_period(
        self, at: int, edits: Set[Difference], known: bool = True, live: bool = False
    ) -> Period | None:
        """The period in which exactly these edits are sent; None if that is the current one."""
        added, removed = sorted(edits - self.current), sorted(self.current - edits)
        if not added and not removed and (known, live) == (self.last.known, self.last.live):
            return None
        return Period(at, tuple(added), tuple(removed), known, live)

    def add(self, period: Period) -> None:
        this = 1 << len(self.periods)
        if period.at < self.last.at:  # the file has lost messages, so their numbers say nothing
            self.periods = [replace(one, at=min(one.at, period.at)) for one in self.periods]
        self.periods.append(period)
        if not period.known:
            self.known &= ~this
        for edit in period.added:
            periods = self._in_force.setdefault(edit.key, {})
            periods[edit] = periods.get(edit, 0) | ~(this - 1)  # this and all later periods
        for edit in period.removed:
            self._in_force[edit.key][edit] &= this - 1  # only the earlier ones
        self.current.difference_update(period.removed)
        self.current.update(period.added)

    def period_of(self, message: Message) -> int:
        return 1 << (bisect_left(self.periods, message.number, key=lambda one: one.at) - 1)

    def in_force(self, key: str) -> Mapping[Difference, int]:
        """The edits that a message has ever had, each with the periods in which it was sent."""
        return self._in_force.get(key, {})


class ReasoningCheck:
    """Walks the context once. As the history grows, `advance` goes on from where it stopped."""

    def __init__(
        self, view: View, edits: Iterable[Difference], log: SendLog, gone: Set[Message]
    ) -> None:
        """`gone` is reasoning that is left out whether it is valid or not."""
        self._view, self._log, self._gone = view, log, gone
        self._edits: dict[str, set[Difference]] = {}
        for edit in edits:
            self._edits.setdefault(edit.key, set()).add(edit)
        self.omitted: set[Message] = set()
        self._walked = 0
        self._matching_periods = log.known  # their requests equal the view up to here
        self._compare(START, ("live",))

    def advance(self) -> set[Message]:
        """The messages whose reasoning has to be left out."""
        context = self._view.history.context
        for message in context[self._walked :]:
            edited = message.key in self._edits or self._log.in_force(message.key)
            if edited:
                self._compare(message.key, ("hide", "block", "repair", "live"))
            if message.signed and not self._view.compressed(message):
                self._decide(message)
            if edited:
                self._compare(message.key, ("quote",))  # a quote follows its message
        self._walked = len(context)
        return self.omitted

    def _decide(self, message: Message) -> None:
        left_out = self._log.in_force(message.key).get(Difference(message.key, "omit"), 0)
        if self._matching_periods & self._log.period_of(message) and message not in self._gone:
            self._matching_periods &= ~left_out
        else:
            self.omitted.add(message)
            self._matching_periods &= left_out

    def _compare(self, key: str, kinds: tuple[str, ...]) -> None:
        """Rule out the periods whose edits of these kinds at this message differ from ours."""
        ours, logged = self._edits.get(key, set()), self._log.in_force(key)
        for edit in ours | logged.keys():
            if edit.kind in kinds:
                periods = logged.get(edit, 0)
                self._matching_periods &= periods if edit in ours else ~periods


def edits_of(view: View, hashes: Mapping[str, str]) -> Iterator[Difference]:
    """The view's pointers, blocks and quotes. `hashes` has those that a write gave new blobs."""

    def checksum(text: str, blob: str) -> int:
        return zlib.crc32((text.replace(blob, hashes[blob]) if blob in hashes else text).encode())

    for part, hide in view.hidden.items():
        if not view.compressed(part.message):
            text = f"{part.index} {pointers.hide_text(hide)}"
            yield Difference(part.message.key, "hide", checksum(text, hide.blob))
    for block in view.blocks:
        kept = " ".join(str(message.number - block.first.number) for message in block.kept)
        text = f"{kept} {pointers.block_text(block.op)}"
        yield Difference(block.first.key, "block", checksum(text, block.op.blob))
    for anchor, quote in view.quotes:
        yield Difference(anchor.key, "quote", checksum(pointers.quote_text(quote), quote.blob))


def omissions(messages: Iterable[Message]) -> set[Difference]:
    return {Difference(message.key, "omit") for message in messages}
