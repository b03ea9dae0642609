"""Which reasoning a session's views leave out, from the ledger's log of what was sent."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from itertools import groupby, islice

from recall_tui.core import branches
from recall_tui.core.history import Problem
from recall_tui.core.messages import Message
from recall_tui.core.operations import Steering
from recall_tui.core.reasoning import (
    Difference,
    Period,
    ReasoningCheck,
    SendLog,
    edits_of,
    omissions,
)
from recall_tui.core.tokens import Scale, Tally
from recall_tui.core.view import View
from recall_tui.store.ledger import Ledger
from recall_tui.transcript.damage import structure
from recall_tui.transcript.reader import Reader

_NEVER_SENT = ("torn-line", "nul-run", "duplicate-record")


class Reasoning:
    def __init__(self, reader: Reader, ledger: Ledger, written: Callable[[], View]) -> None:
        """`written` gives the view that the host's file holds."""
        self._reader, self._ledger, self._written = reader, ledger, written
        self._inferred: SendLog | None = None
        # How the file differed from the original, if it came with invalid reasoning.
        self._inferred_flaw: frozenset[Difference] | None = None
        # The inputs of the last `applied` and its check, so that an append does not start anew.
        self._check: tuple[object, ReasoningCheck | None, Set[Message]] | None = None

    @property
    def log(self) -> SendLog:
        return self._inferred or self._ledger.send_log

    def infer(self, adopting: bool) -> None:
        """Where the ledger has no log that fits the file, work one out from the file itself."""
        if not adopting and self._ledger.has_log:
            self._inferred = None
        elif self._inferred is None:
            self._inferred = self._infer_log(adopting)
            flawed = self.invalid(self._written())
            self._inferred_flaw = frozenset(self._inferred.current) if flawed else None

    def record_inferred(self) -> None:
        """Store the inferred log. The caller holds the ledger's lock."""
        if self._inferred and (self._inferred.periods[1:] or self._ledger.has_log):
            self._ledger.start_log(self._inferred.periods[1:], self._inferred_flaw is not None)
            self._inferred = None

    def applied(self, view: View) -> View:
        """The view without the reasoning that is invalid in it. Only new messages are checked."""
        log, history = self.log, view.history
        if not history.has_signed:
            return view
        basis = view.steering, history.epoch, log, log.last, self._written()
        if not self._check or self._check[0] != basis:
            self._check = (basis, *self._start(view, self._ledger.hashes, log.last.live))
        _, check, fixed = self._check
        return view.omitting(check.advance() if check else fixed)

    def previewed(self, view: View) -> View:
        """As `applied`, for a draft's view. Nothing is cached."""
        return self._omitting(view, self._ledger.hashes, self.log.last.live)

    def for_file(self, view: View, hashes: Mapping[str, str]) -> View:
        """The view as a host can send it without live steering."""
        return self._omitting(view, hashes, live=False)

    def _omitting(self, view: View, hashes: Mapping[str, str], live: bool) -> View:
        if not view.history.has_signed:
            return view
        check, fixed = self._start(view, hashes, live)
        return view.omitting(check.advance() if check else fixed)

    def invalid(self, view: View) -> list[Message]:
        """The reasoning that a file with this view would hold, although a provider refuses it."""
        if not view.history.has_signed:
            return []
        edits = self._differences(view, self._ledger.hashes)
        found = ReasoningCheck(view, edits, self.log, view.omitted).advance() - view.omitted
        return sorted(found, key=lambda message: message.number)

    def problem(self, view: View) -> Problem | None:
        """Invalid reasoning that the plan keeps, or that the file has and no repair yet covers."""
        if self.log.last.live:  # live steering leaves it out
            return None
        found, cause = self.invalid(view), "has changed since"
        if not found and not view.steering.is_fully_restored:
            repaired = view.steering.reasoning_repaired
            found = [m for m in self.invalid(self._written()) if m.number > repaired]
            cause = "the file does not hold"
        if not found:
            return None
        more = f" and {len(found) - 1} later replies" if found[1:] else ""
        said = (
            f"the reasoning of {found[0].id}{more} is bound to a context that {cause}; "
            "current Claude models may refuse the request"
        )
        return Problem(found[0].record.line, "invalid-reasoning", said)

    def bound_to_original(self, view: View) -> set[Message]:
        """Of what the view leaves out, that which would be valid with everything restored."""
        if not view.omitted:
            return set()
        original = View(view.history, Steering())
        return set(view.omitted - ReasoningCheck(original, (), self.log, set()).advance())

    def from_file(self, view: View, hashes: Mapping[str, str]) -> Period | None:
        """The period that starts when the host sends a file with this view."""
        edits = self._differences(view, hashes) | omissions(view.omitted)
        return self.log.next_period(len(view.history.messages), edits)

    def steered_period(self, view: View, own: Iterable[str], at: int, known: bool) -> Period | None:
        """The period in which this view is sent live. `own` are the keys of extra changes."""
        edits, written = self._differences(view, {}), self._differences(self._written(), {})
        # A pointer is sent live as the file would send it. A block is so only in a plain log.
        alike = ("hide", "block", "quote") if self._reader.format.plain_log else ("hide",)
        unlike = [edit for edit in edits - written if edit.kind not in alike]
        unlike += [edit for edit in written - edits if edit.kind != "hide"]
        edits |= {Difference(key, "live") for key in (*own, *(edit.key for edit in unlike))}
        omitted = ReasoningCheck(view, edits, self.log, self._written().omitted).advance()
        return self.log.next_period(at, edits | omissions(omitted), known, live=True)

    def _start(
        self, view: View, hashes: Mapping[str, str], live: bool
    ) -> tuple[ReasoningCheck | None, Set[Message]]:
        """A check to run or, where nothing new is to be left out, what stays left out."""
        log, steering = self.log, view.steering
        if live:
            edits = self._differences(view, {}) | {e for e in log.current if e.kind == "live"}
            return ReasoningCheck(view, edits, log, self._written().omitted), set()
        if steering.is_fully_restored:
            return None, set()
        edits = self._differences(view, hashes)
        # Opening a file changes nothing in it, so a flaw that it came with waits for a repair.
        flaw = self._inferred_flaw if self._inferred else self._ledger.flawed
        if flaw and not steering.reasoning_repaired:
            left_out = {edit for edit in flaw if edit.kind == "omit"}
            if edits == flaw - left_out:
                return None, {
                    m for m in view.history.context if Difference(m.key, "omit") in left_out
                }
        return ReasoningCheck(view, edits, log, set()), set()

    def _differences(self, view: View, hashes: Mapping[str, str]) -> set[Difference]:
        repaired = [*_repaired(self._reader, view.steering.repaired_at)]
        repaired += [part.message for part in view.refused if not view.compressed(part.message)]
        repaired += [message for message in view.stripped if not view.compressed(message)]
        repaired += [call.input.message for call in view.renamed()]
        return {
            *edits_of(view, hashes),
            *(Difference(message.key, "repair") for message in repaired),
        }

    def _infer_log(self, adopting: bool) -> SendLog:
        """For a file that was moved or forked, or whose plan is of version 1."""
        written, log = self._written(), SendLog()
        in_file = self._differences(written, {}) | omissions(written.omitted)
        states = {"original": set(), "unknown": set(), "file": in_file}
        origins = self._origins(adopting)
        for origin, group in groupby(origins, key=lambda pair: pair[1]):
            at = next(group)[0].number - 1
            if period := log.next_period(at, states[origin], known=origin != "unknown"):
                log.add(period)
        if period := log.next_period(len(written.history.messages), in_file):
            log.add(period)
        return log

    def _origins(self, adopting: bool) -> Iterator[tuple[Message, str]]:
        """Each message with signed reasoning, and what the host was sending when it was made."""
        written, history = self._written(), self._written().history
        savings = [] if adopting else self._ledger.savings
        last_write = (0, Tally()) if adopting else self._ledger.written_saving
        made = _made_at(written)
        changed = 0  # the length of the history at the latest change to anything so far
        for message in history.messages if history.has_signed else ():
            changed = max(changed, made.get(message.key, 0))
            if not message.signed:
                continue
            earlier = bisect_left(savings, message.number, key=lambda saving: saving[0])
            saving = savings[earlier - 1] if earlier else (0, Tally())
            if message in written.omitted:
                yield message, "original" if self._reader.omitted[message] else "unknown"
            elif message.number > changed and saving == last_write:
                yield message, "file"
            else:
                yield message, "original" if saving[1] == Tally() else "unknown"


def _repaired(reader: Reader, repaired_at: int) -> Iterator[Message]:
    """The first message that each repair changes, as a provider sees it."""
    history = reader.history
    for fault in structure.faults(reader) if repaired_at else ():
        applies = fault.remedy and branches.within(history, fault.record, repaired_at)
        if not applies or fault.problem.kind in _NEVER_SENT:
            continue
        if fault.record in history.breaks:  # all that the break cut off comes back
            yield from history.context[:1]
        else:
            yield from islice(
                (m for m in history.context if m.record.index >= fault.record.index), 1
            )


def _made_at(view: View) -> dict[str, int]:
    """By a message's key, the length of the history when it was last edited."""
    made = [(part.message.key, hide.at) for part, hide in view.hidden.items()]
    made += [(block.first.key, block.op.at) for block in view.blocks]
    return dict(sorted(made))


def reasoning_given_up(before: View, after: View, scale: Scale) -> int:
    """The tokens of reasoning that stays outside all blocks, but is no longer valid."""
    return round(after.reasoning_in(after.omitted - before.omitted).thinking * scale.per_token)
