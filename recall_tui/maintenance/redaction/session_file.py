"""Destroys secrets in one session's file and plan. `maintenance.redaction` does all the rest.

The file is replaced by its redacted original, and then pruned again as it was. A journal, written
first, has what a second run could no longer work out after a kill. It holds no secret.
"""

import os
import time
from pathlib import Path

import msgspec

from recall_tui.core.content import Json
from recall_tui.core.errors import RecallError
from recall_tui.core.operations import Compress, Hide, Operation, Quote, Reset
from recall_tui.core.reasoning import Period
from recall_tui.core.usage import Saving
from recall_tui.maintenance.redaction import erasure, portable
from recall_tui.maintenance.redaction.records import RedactedFile, redacted
from recall_tui.session import writer
from recall_tui.session.state import SessionState
from recall_tui.store import atomic
from recall_tui.store.home import VERSION, Home, name_for, refuse_newer
from recall_tui.store.ledger import Step, quoted_hashes
from recall_tui.store.live_state import LiveState
from recall_tui.store.masking.texts import SecretTexts
from recall_tui.transcript.blob_writer import BlobWriter


class Journal(msgspec.Struct):
    time: float
    messages: int
    written: list[Json]
    planned: list[Json]
    periods: list[Period]
    savings: list[Saving]
    copies: list[str]  # paths, in hex
    blobs: set[str]  # all that the session had
    gone: set[str]  # digests of the reasoning that is destroyed
    unreadable: list[str]
    version: int = VERSION


def journal_file(home: Home, session: Path) -> Path:
    return home.plans / f"{name_for(session)}.redacting"


def read_journal(home: Home, session: Path) -> Journal | None:
    if not (file := journal_file(home, session)).exists():
        return None
    try:
        journal = msgspec.json.decode(file.read_bytes(), type=Journal)
    except msgspec.MsgspecError:
        raise RecallError(f"{file} is damaged", "delete it") from None
    refuse_newer(journal.version, str(file))
    return journal


class SessionRedaction:
    def __init__(self, state: SessionState, secrets: SecretTexts) -> None:
        self._state, self._secrets = state, secrets
        self.journal_file = journal_file(state.home, state.path)

    @property
    def plan_file(self) -> Path:
        return self._state.plan.ledger.path

    def blobs(self) -> set[str]:
        """Those that the file or the plan names, or did before a run that was cut short."""
        earlier = self.journal()
        return self.blobs_in_use() | (earlier.blobs if earlier else set())

    def blobs_in_use(self) -> set[str]:
        plan, reader = self.plan_file, self._state.reader
        planned = quoted_hashes(plan.read_bytes()) if plan.exists() else set()
        return {*planned, *reader.restorer.pointers, *reader.file.blobs}

    def journal(self) -> Journal | None:
        return read_journal(self._state.home, self._state.path)

    def preview(self) -> RedactedFile:
        return redacted(self._state.reader, self._secrets, self._told_at())

    def in_plan(self) -> bool:
        """Whether a summary, note or pin holds a secret, be it written, staged or undone."""
        files = (file for file in (self.plan_file, self._state.path) if file.exists())
        return any(erasure.holds(file, self._secrets) for file in files)

    def refuse_if_live(self) -> None:
        owner, steered = self._state.owner(), LiveState(self._state.path).presence()
        if owner or steered:
            reason = owner.reason if owner else "`recall-tui run` steers it"
            raise RecallError(f"{self._state.path.name} is live: {reason}", "quit the host first")

    def apply(self) -> None:
        state = self._state
        with state.exclusive():
            state.check_writable()
            state.reload_if_appended()
            self.refuse_if_live()
            clean = self.preview()
            journal = self._new_journal(clean)
            with atomic.explained(f"redact {state.path}", "run this again"):
                atomic.write_file(self.journal_file, [msgspec.json.encode(journal)])
                state.reader.file.overwrite(clean.content, self.refuse_if_live)
                atomic.write_file(self.plan_file, [])
        with state.exclusive():
            self._prune_again(journal)
        state.refresh()

    def _told_at(self) -> int | None:
        """The message from which the model knew a secret through a fork's parent or a summary.

        Its reasoning may repeat the secret from then on, although no earlier record has it.
        """
        state, secrets = self._state, self._secrets
        base = state.history.about.base
        parent = state.reader.host.base_file(state.path, base) if base else None
        if base and parent:
            with parent.open("rb") as file:
                if secrets.found_in(file.read(base.end)):
                    return 0
        steps = (*state.plan.steps, *state.plan.ledger.undone)
        made = (op for step in steps for op in step.operations)
        told = (op for op in made if isinstance(op, Hide | Compress | Quote))
        return min(
            (op.at for op in told if secrets.found_in(msgspec.json.encode(op))), default=None
        )

    def _new_journal(self, clean: RedactedFile) -> Journal:
        state, plan, earlier = self._state, self._state.plan, self.journal()

        def erased(text: str) -> str:
            return self._secrets.erased(text.encode()).decode()

        journal = Journal(
            time.time(), len(state.history.messages),
            portable.by_numbers(plan.written, erased), portable.by_numbers(plan.view, erased),
            plan.reasoning.log.periods[1:], plan.savings,
            [os.fsencode(copy).hex() for copy in plan.ledger.copies],
            self.blobs(), clean.gone, clean.unreadable,
        )  # fmt: skip
        if earlier is None:
            return journal
        steered_since = any(step.saved and step.time > earlier.time for step in plan.ledger.done)
        kept = journal if steered_since or journal.messages < earlier.messages else earlier
        kept.blobs, kept.gone = journal.blobs, earlier.gone | clean.gone
        kept.copies, kept.unreadable = earlier.copies, [*earlier.unreadable, *clean.unreadable]
        # This run may have been given other texts than that one.
        content = self._secrets.erased(msgspec.json.encode(kept))
        return msgspec.json.decode(content, type=Journal)

    def _prune_again(self, journal: Journal) -> None:
        state, plan = self._state, self._state.plan
        for copy in journal.copies:
            plan.ledger.note_copy(Path(os.fsdecode(bytes.fromhex(copy))), set())
        for saving in journal.savings:
            plan.ledger.note_saving(saving)
        if journal.periods:
            plan.ledger.start_log([*journal.periods, Period(journal.messages, known=False)], False)
            state.update()
            if period := plan.reasoning.from_file(plan.written, {}):
                plan.ledger.add_period(period)
        if journal.written:
            self._stage("the pruning from before the redaction", journal.written)
            writer.write(state, None, force=True)
        if journal.planned != journal.written:
            self._stage("what was staged before the redaction", journal.planned)

    def _stage(self, label: str, listed: list[Json]) -> None:
        state = self._state
        operations: list[Operation] = [Reset(), *portable.by_keys(listed, state.history)]
        view = state.view.copy()
        view.apply(operations)
        with state.blobs.batch() as batch:
            operations = BlobWriter(state.reader.format, view.history, batch).all(operations, view)
        state.plan.ledger.add(Step(label, "person", 0, tuple(operations)))
        state.update()
