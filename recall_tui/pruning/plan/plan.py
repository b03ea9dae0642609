"""A session's plan: its ledger, reconciled with what the host's file really holds."""

import hashlib
import math
import os
from bisect import bisect_left
from collections.abc import Collection, Hashable, Iterable, Mapping
from dataclasses import replace

from recall_tui.core import branches
from recall_tui.core.history import History
from recall_tui.core.operations import (
    Compress,
    Hide,
    OmitReasoning,
    Operation,
    Pin,
    Quote,
    Reset,
    Steering,
)
from recall_tui.core.reasoning import START, Period
from recall_tui.core.reports import Staged
from recall_tui.core.titles import summary_title
from recall_tui.core.tokens import Scale, Tally
from recall_tui.core.usage import Saving
from recall_tui.core.view import View
from recall_tui.pruning.plan.reasoning import Reasoning
from recall_tui.store.home import Home
from recall_tui.store.ledger import Ledger, Step
from recall_tui.transcript.reader import Reader
from recall_tui.transcript.targets import quote_id

_FOUND = "the pruning found in the file"


def plan_name(reader: Reader) -> str:
    """Made of the path and the first message, so neither a copy nor a namesake shares the plan."""
    first = reader.history.messages[0].key if reader.history.messages else ""
    path = os.fsencode(reader.file.path.resolve())
    return hashlib.sha256(path + b"\0" + first.encode()).hexdigest()[:20]


class Plan:
    """If the file's pointers are not those that the ledger last wrote, the file is right.

    That is how a moved, copied or forked session, or one whose ledger is lost, gets its plan back.
    """

    def __init__(
        self, home: Home, reader: Reader, settings_pins: Iterable[Pin],
        present: "Plan | None" = None,
    ) -> None:  # fmt: skip
        """With `present`, it is that plan as it was when its history ended where `reader` does."""
        self.name = plan_name(reader)
        self.ledger = Ledger(home, self.name, reader.file.path.resolve())
        self._reader, self._settings_pins = reader, tuple(settings_pins)
        self._folded: list[Step] = []
        # What the file holds and the ledger does not know of, as a step that `settle` will store.
        self._adoption: Step | None = None
        self._fingerprint = reader.fingerprint
        self._repaired_at = 0
        self.view = View(reader.history, Steering(), self._settings_pins)
        if present:
            self._go_back(present)
            return
        self._written = View(reader.history, _steering(reader.operations), as_written=True)
        self._written = self._written.omitting(reader.omitted.keys())
        self.reasoning = Reasoning(reader, self.ledger, lambda: self.written)
        self._written_blocks = _outermost(reader.operations, reader.history)
        self.ledger.refresh()
        self.fold()

    def _go_back(self, present: "Plan") -> None:
        """The file's pointers are today's, so what it held then is taken from the ledger too."""
        history = self._reader.history
        length = len(history.messages)
        later = present.view.history.messages[length : length + 1]
        earlier = present.ledger.as_of(length, later[0].time if later else math.inf)
        self.ledger, written, found = earlier.ledger, earlier.written, earlier.adopted_next
        if present._adoption and earlier.is_last:
            found = present._adoption.operations
        made = tuple(op for op in found if getattr(op, "at", 0) <= length)
        if any(isinstance(op, Hide | Compress | Quote) for op in made) or (made and not later):
            self.ledger.done.append(Step(_FOUND, "person", 0, (*made, OmitReasoning(length))))
            written = list(self.ledger.done)
        self._fingerprint = self.ledger.written
        in_file = _steering(op for step in written for op in step.operations)
        self._written = View(history, in_file, as_written=True)
        self._written_blocks = [block.op for block in self._written.blocks]
        self.reasoning = Reasoning(self._reader, self.ledger, lambda: self.written)
        self.fold()
        if written:
            self._written = self.reasoning.for_file(self.written, self.ledger.hashes)
        if written and not self.ledger.savings:
            since = max((getattr(op, "at", 0) for op in made), default=length)
            self.ledger.savings.append((since, self.written.saved))

    @property
    def steps(self) -> list[Step]:
        return [*self.ledger.done, self._adoption] if self._adoption else self.ledger.done

    @property
    def last_block(self) -> int:
        return max(
            [
                self.ledger.last_block,
                *self._written.steering.blocks,
                *self._reader.history.lost_blocks,
            ]
        )

    @property
    def savings(self) -> list[Saving]:
        """How much smaller the requests were, from each length of the history on."""
        known, history = self.ledger.savings, self._reader.history
        if self._adoption:
            known = [*known, self._file_saving()]
        compacted = history.context[history.leading - 1].number if history.leading else 0
        at = bisect_left(known, compacted, key=lambda saving: saving[0])
        if not at:
            return known
        # What was hidden before the host compacted saves nothing once it has left the context.
        left = self.written.saved if at == len(known) else Tally()
        return [*known[:at], (compacted, left), *known[at:]]

    def fold(self) -> None:
        """Bring `view` up to date with the ledger and the history, by replacing it."""
        ledger, history = self.ledger, self._reader.history
        if self._fingerprint in (ledger.written, ledger.writing):
            self._adoption = None
        elif self._adoption is None:
            # A bare reset would ask for the reasoning that the file leaves out.
            omits = [OmitReasoning(0)] if self._reader.omitted else []
            found = (
                Reset(),
                *omits,
                *self._reader.operations,
                *ledger.pins_left(self._fingerprint),
            )
            label = _FOUND if self._fingerprint else "the file's return to its original"
            self._adoption = Step(label, "person", 0, found)
        steps, known = self.steps, len(self._folded)
        if steps[:known] == self._folded and not self.view.stale:
            if len(steps) > known:
                view = self.view.copy()
                view.apply(op for step in steps[known:] for op in step.operations)
                self.view = view
        else:
            operations = (op for step in steps for op in step.operations)
            self.view = View(history, _steering(operations), self._settings_pins)
        self._folded = list(steps)
        if self.view.steering.repaired_at != self._repaired_at:
            self._repaired_at = self.view.steering.repaired_at
            branches.retrace(history, self._repaired_at)
            self.view = View(history, self.view.steering, self._settings_pins)
        self.reasoning.infer(adopting=self._adoption is not None)
        self.view = self.reasoning.applied(self.view)

    def settle(self) -> None:
        """Under the lock, make the ledger agree with the file."""
        self.reasoning.record_inferred()
        if self._adoption:
            self.ledger.adopt(self._adoption, self._fingerprint, self._file_saving())
            self.fold()
        elif self.ledger.written != self.ledger.writing:  # a write was killed on the way
            self._end_write(self.ledger.hashes)

    def note_written(self, view: View, fingerprint: str, hashes: Mapping[str, str]) -> None:
        self._fingerprint, self._written = fingerprint, view
        self._written_blocks = [block.op for block in view.blocks]
        self._end_write(hashes)

    def note_sent(self, own: Collection[str], known: bool) -> None:
        """A steered request had the view, and extra changes at the messages with these keys."""
        messages = self.view.history.messages
        at = len(messages)
        if at and messages[-1].role == "assistant" and not messages[-1].parts:
            at -= 1  # a host may store the reply, still empty, before it asks for it
        if START in own and not self.ledger.has_log:
            # A host may make its file only after the first reply, which had our tools already.
            replies = {m.exchange for m in messages[:at] if m.role == "assistant"}
            at = at if len(replies) > 1 else 0
        if period := self.reasoning.steered_period(self.view, own, at, known):
            self.ledger.add_period(period)
            self.fold()
        self._note_saving(self.view.saved)

    def note_missed(self) -> None:
        """A request went out with neither the plan nor any reasoning, and we do not know which.

        So no reasoning up to now can be sent again.
        """
        self.ledger.add_period(Period(0, known=False, live=self.reasoning.log.last.live))

    def note_unsteered(self) -> None:
        """Live steering has ended, so the host sends its own file again."""
        if self.reasoning.log.last.live and (period := self.reasoning.from_file(self.written, {})):
            self.ledger.add_period(period)
            self._note_saving(self.written.saved)

    def _note_saving(self, saved: Tally) -> None:
        """Record how much smaller requests are from now on, since later usage figures show that."""
        savings = self.savings
        if saved != (savings[-1][1] if savings else Tally()):
            self.ledger.note_saving((len(self.view.history.messages), saved))

    def _end_write(self, hashes: Mapping[str, str]) -> None:
        saving = len(self.view.history.messages), self.written.saved
        period = self.reasoning.from_file(self.written, hashes)
        self.ledger.end_write(self._fingerprint, saving, period, hashes)

    @property
    def written(self) -> View:
        """The view that the host's file holds."""
        if self._written.stale:
            self._written = View(
                self._reader.history,
                self._written.steering,
                self._written.pins.all,
                as_written=True,
            ).omitting(self._written.omitted)
        return self._written

    def staged(self, scale: Scale, writing: bool = False) -> list[Staged]:
        """Left-out reasoning is listed only if nothing else is, being part of any other change."""
        if changes := _content_changes(self.view, self.written, self._written_blocks, scale):
            return changes
        if self.reasoning.log.last.live and not writing:
            return []
        view = self.reasoning.for_file(self.view, self.ledger.hashes) if writing else self.view
        if view.omitted == {m for m in self.written.omitted if m.place == "context"}:
            return []
        saved = scale(self.written.tally) - scale(view.tally)
        if view.omitted - self.written.omitted:
            return [Staged("repair", "reasoning", "leave out invalid reasoning", saved)]
        return [Staged("restore", "reasoning", "put the reasoning back", saved)]

    def _file_saving(self) -> Saving:
        made = (op.at for op in self._reader.operations if isinstance(op, Hide | Compress | Quote))
        return max(made, default=len(self._reader.history.messages)), self.written.saved


def _steering(operations: Iterable[Operation]) -> Steering:
    steering = Steering()
    for operation in operations:
        steering.apply(operation)
    return steering


def _outermost(operations: list[Operation], history: History) -> list[Compress]:
    """The blocks that have a record of their own in the file. Each is read after its children."""
    blocks: list[Compress] = []
    for block in (op for op in operations if isinstance(op, Compress)):
        start = history.by_key[block.first].number
        while blocks and history.by_key[blocks[-1].first].number >= start:
            blocks.pop()
        blocks.append(block)
    return blocks


def _content_changes(
    view: View, written: View, written_blocks: Iterable[Compress], scale: Scale
) -> list[Staged]:
    """`written_blocks` have a record in the file, even if `written` no longer shows them."""
    planned, in_file = _effects(view, scale), _effects(written, scale)
    intact = {block.op.number for block in written.blocks}
    for block in written_blocks:
        if block.number not in intact:  # the host has since compacted or rewound into it
            in_file[block] = Staged("compress", f"b{block.number}", block.label, 0)
    new = [effect for key, effect in planned.items() if key not in in_file]
    accounted_for = {effect.id for effect in new} | (_covered(view) if view.blocks else set())
    gone = (effect for key, effect in in_file.items() if key not in planned)
    return new + [_taken_back(effect) for effect in gone if effect.id not in accounted_for]


def _taken_back(effect: Staged) -> Staged:
    action = "discard" if effect.action == "quote" else "restore"
    return replace(effect, action=action, saved=-effect.saved)


def _covered(view: View) -> set[str]:
    """The ids of what now lies inside a block. Its pointer leaves the file, but is not restored."""
    inner = {block.id for outer in view.blocks for block in outer.family()}
    return inner | {part.id for part in view.hidden if view.compressed(part.message)}


def _effects(view: View, scale: Scale) -> dict[Hashable, Staged]:
    """Each change that a view makes to a file. Two keys are equal only if the texts written are."""
    effects: dict[Hashable, Staged] = {}
    for part, hide in view.hidden.items():
        if not view.compressed(part.message):
            saved = scale(part.tally) - scale(view.part_tally(part))
            action = "extract" if hide.note else "discard"
            effects[part, hide.label, hide.note] = Staged(action, part.id, hide.label, saved)
    for block in view.blocks:
        saved = scale(block.before) - scale(block.tally)
        title = f"{block.first.id}–{block.last.id} {summary_title(block.op.summary)}"
        inner = tuple(one.op.number for one in block.family())
        effects[inner, block.op.summary, block.kept] = Staged("compress", block.id, title, saved)
    for anchor, quote in view.quotes:
        if quote.is_statement:  # it comes and goes with the blocks
            continue
        id = quote_id(view, quote)
        size, is_sent = scale(quote.tally), anchor.place == "context"
        effects["quote", quote.key, quote.text, is_sent] = Staged("quote", id, quote.label, -size)
    if repaired_at := view.steering.repaired_at:
        effects["repair", repaired_at] = Staged("repair", "file", "repair the damage", 0)
    for call, names in view.renamed().items():
        effects[call, names] = Staged("repair", call.input.id, "rename the call", 0)
    for message, fields in view.stripped.items():
        for name in sorted(fields) if not view.compressed(message) else ():
            effects[message, name] = Staged("repair", message.id, f"leave out `{name}`", 0)
    for part in sorted(view.refused, key=lambda part: (part.message.number, part.index)):
        if not view.compressed(part.message):
            effects["omit", part] = Staged(
                "repair", part.id, "leave out the thinking", scale(part.tally)
            )
    return effects
