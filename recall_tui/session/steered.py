"""What live steering does to a session: it notes what it sent, and follows forks and rewinds.

Most hosts copy the messages into a fork, which then gets a copy of the plan. Others leave them in
the parent's file, its *base*, whose own plan then goes on to apply to them.
"""

import time
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import astuple
from itertools import islice
from pathlib import Path

from recall_tui.core.content import Json
from recall_tui.core.errors import RecallError
from recall_tui.core.history import History
from recall_tui.core.messages import Message
from recall_tui.core.operations import Compress, Open, Quote
from recall_tui.core.view import View
from recall_tui.hosts.providers.preamble import Preamble, of_request
from recall_tui.pruning.plan import forks
from recall_tui.pruning.plan.forks import Overlap, inherit
from recall_tui.session.compaction import COMPACT
from recall_tui.session.files import base_file
from recall_tui.session.session import Session
from recall_tui.session.state import SessionState
from recall_tui.store.ledger import planned_sessions
from recall_tui.store.live_state import Carried, LiveState
from recall_tui.transcript.reader import Reader
from recall_tui.usage import overhead

_VERB = "keep compressed"
_MOST_PLANS = 100  # the newest, among which a parent is looked for
_MOST_RELATIVES = 4
_QUIET_SECONDS = 0.15  # a fork that has not grown for this long is whole
_MOST_LOOKS = 25
_OPENING_BYTES = 1 << 19


class SteeredSession:
    def __init__(self, session: Session) -> None:
        self._session, self._state = session, session._state
        self._preamble: Preamble | None = None
        self._examined: set[object] = set()
        self._earlier: dict[int, History] = {}  # by offset, for `history_as_base`
        self._earlier_of: Reader | None = None
        self._looks = 0
        self._grown = (0, 0.0)  # the number of records at the last look, and since when

    def is_being_copied(self) -> bool:
        """Whether this may be a fork that the host is still writing. Ask again after a refresh."""
        if not self._looks:
            with ExitStack() as opened:
                if self._has_plan() or base_file(self._session) or not any(self._relatives(opened)):
                    return False
        self._looks += 1
        if (records := len(self._state.history.records)) != self._grown[0]:
            self._grown = records, time.monotonic()
        return self._looks <= _MOST_LOOKS and time.monotonic() - self._grown[1] < _QUIET_SECONDS

    def note_sent(self, own: Collection[str], known: bool) -> None:
        """The view went out, with its own changes at the messages with these keys.

        `known` is False if the request may differ from that.
        """
        with self._state.exclusive():
            self._state.plan.note_sent(own, known)
            self._state.update()

    def note_carried(self, not_found: Collection[str], waiting: Collection[Quote]) -> None:
        """Keep which changes the request had: all but those with these ids, and these quotes."""
        state, labels = self._state, {quote.label for quote in waiting}
        changes = state.plan.staged(state.scale)
        missed = [one for one in changes if one.id in not_found]
        later = [one for one in changes if one.action == "quote" and one.title in labels]
        lacking = {*missed, *later}
        saved = state.scale(state.plan.written.tally) - state.scale(state.view.tally)
        sent = [one for one in changes if one not in lacking]
        carried = Carried(sent, missed, saved - sum(one.saved for one in lacking))
        LiveState(state.path).save_carried(carried)

    def note_missed(self) -> None:
        with self._state.exclusive():
            self._state.plan.note_missed()
            self._state.update()

    def note_unsteered(self) -> None:
        """The service or the proxy stops steering the session."""
        with self._state.exclusive():
            self._state.plan.note_unsteered()
            self._state.update()

    def note_request(self, body: Json) -> None:
        """Keep the names and sizes of what the request has before its conversation."""
        if (preamble := of_request(body)) != self._preamble and preamble.tools:
            self._preamble = preamble
            items = overhead.measure(preamble, self._state.reader.format.meter().server_of)
            with suppress(RecallError):  # a figure is no reason to hold a request up
                LiveState(self._state.path).save_overhead([astuple(item) for item in items])

    def inherit_plan(self) -> bool:
        """If this is a new fork with no plan of its own, give it its parent's."""
        state = self._state
        if self._has_plan():
            return False
        if base := base_file(self._session):
            self._inherit_from_base(base)
            return True
        with ExitStack() as opened:
            relatives = list(islice(self._relatives(opened), _MOST_RELATIVES))
            found = [(Overlap(one.history, state.history), one) for one in relatives]
            forked = [pair for pair in found if pair[0].is_new_fork]
            if not forked:
                return False
            overlap, parent = max(forked, key=lambda pair: len(pair[0].pairs))
            with state.exclusive():
                if any(step.saved for step in state.plan.steps):  # another process was faster
                    return False
                inherit(state.plan, parent.plan, overlap)
                state.update()
            LiveState(state.path).inherit(LiveState(parent.path), overlap.keys)
        return True

    def keep_cut_blocks(self) -> None:
        """After a rewind into a block, compress what is left of its range."""
        state = self._state
        cut = forks.cut_blocks(state.view)
        if not cut or not self._is_new((*cut, state.history.epoch)):
            return
        with state.change(_VERB, "policy") as draft:
            taken = [*state.plan.steps, *state.plan.ledger.undone]
            for block in forks.cut_blocks(draft.view):
                end = forks.last_survivor(state.reader, block)
                forks.compress_again(draft, draft.view.history.by_key[block.first], end, taken)

    def open_uncompacted(self) -> None:
        """Once the host has taken a compaction back, open the blocks that were made for it."""
        if not self._uncompacted():
            return
        with self._state.change("restore", "policy") as draft:
            for number in self._uncompacted():
                draft.add(f"b{number}", Open(number, draft.now))

    def _uncompacted(self) -> list[int]:
        """They are in the context although the host has gone on. A write or an undo keeps them."""
        plan, messages = self._state.plan, self._state.history.messages
        latest = next((m.time for m in reversed(messages) if m.role != "assistant"), 0)
        steps = (one for one in plan.steps if one.label.startswith(COMPACT) and one.time < latest)
        made = {op.number for step in steps for op in step.operations if isinstance(op, Compress)}
        if not made:
            return []
        undone = (op for step in plan.ledger.undone for op in step.operations)
        made -= {op.number for op in undone if isinstance(op, Open)}
        made -= plan.written.steering.blocks.keys()
        sent = (block for block in plan.view.blocks if block.first.place == "context")
        return [block.op.number for block in sent if block.op.number in made]

    def history_as_base(self, offset: int) -> History:
        """The history for a fork that inherits this file's bytes up to `offset`.

        A compaction after that place does not reach the fork, so the file is then read up to it.
        """
        state, end = self._state, self._state.reader.last_message_before(offset)
        latest = state.history.summary
        if not (end and (end.place == "compacted" or (latest and latest.number > end.number))):
            return state.history
        if state.reader is not self._earlier_of:  # a write has replaced the file
            self._earlier_of, self._earlier = state.reader, {}
        if offset not in self._earlier:
            reader = Reader(state.path, state.blobs, until=offset)
            reader.read()
            self._earlier[offset] = reader.history
        return self._earlier[offset]

    def views_as_base(self, offset: int) -> tuple[View, View]:
        """That fork's view, and the same as the file has it."""
        state = self._state
        end = state.reader.last_message_before(offset)
        if end and (cut := forks.straddling(state.view, end)) and self._is_new((*cut, end.key)):
            self._divide_at(end)
        view, written = state.view, state.plan.written.steering.blocks
        steering, by_key = view.steering.copy(), view.history.by_key

        def is_inherited(key: str) -> bool:
            return bool(end and key in by_key and by_key[key].number <= end.number)

        steering.hides = {at: op for at, op in steering.hides.items() if is_inherited(op.key)}
        steering.quotes = {at: op for at, op in steering.quotes.items() if is_inherited(op.after)}
        steering.blocks = {
            at: op for at, op in steering.blocks.items() if at in written or is_inherited(op.last)
        }
        history, as_written = self.history_as_base(offset), state.plan.written
        if history is not view.history:
            as_written = View(history, as_written.steering, as_written=True)
        return View(history, steering, view.pins.all), as_written

    def _inherit_from_base(self, base: Path) -> None:
        """Its mode, and its pins on files and tools, hold for this session's own turns too."""
        state = self._state
        LiveState(state.path).inherit(LiveState(base), {})
        with closing(SessionState(base, state.given_settings)) as parent:
            pins = [pin for pin in parent.view.steering.pins if pin.kind in ("path", "tool")]
        with state.change("pin") as draft:
            for pin in pins:
                draft.add(pin.value, pin)

    def _divide_at(self, end: Message) -> None:
        """Split each block around `end`, or a write would give the fork all of its summary."""
        state = self._state
        with state.change(_VERB, "policy") as draft:
            undone, history = state.plan.ledger.undone, draft.view.history
            taken = [*state.plan.steps, *undone]
            stay = {op.number for step in undone for op in step.operations if isinstance(op, Open)}
            stay |= state.plan.written.steering.blocks.keys()
            cut = [op for op in forks.straddling(draft.view, end) if op.number not in stay]
            for block in cut:
                draft.add(f"b{block.number}", Open(block.number, draft.now))
            for block in cut:
                first, last = history.by_key[block.first], history.by_key[block.last]
                forks.compress_again(draft, first, end, taken)
                forks.compress_again(draft, history.message(end.number + 1), last, taken)

    def _is_new(self, case: object) -> bool:
        """True only once for each case, so that no request repeats an attempt that has failed."""
        is_new = case not in self._examined
        self._examined.add(case)
        return is_new

    def _has_plan(self) -> bool:
        ledger = self._state.plan.ledger
        return bool(ledger.done or ledger.undone or ledger.has_log)

    def _relatives(self, opened: ExitStack) -> Iterator[SessionState]:
        """Sessions with a plan that begin as this one does, the last changed first.

        The parent that a host records is no help: some name none, and some a grandparent.
        """
        state, history = self._state, self._state.history
        own_id = history.about.session_id
        stamps = (message.stamp for message in history.messages if message.role == "user")
        if not (mark := next(stamps, "") or next(iter(history.calls), "")):
            return
        for path in islice(planned_sessions(state.home), _MOST_PLANS):
            with suppress(OSError, RecallError):
                with path.open("rb") as file:
                    start = file.read(_OPENING_BYTES)
                # A file that opens with this session's id is itself, a copy or a child.
                before, found, after = start.partition(mark.encode())
                if found and own_id.encode() not in before + after.partition(b"\n")[0]:
                    yield opened.enter_context(closing(SessionState(path, state.given_settings)))
