"""Destroys secrets in one session's file and plan. `redaction.py` does all the rest.

The file is replaced by its redacted original, and then pruned again as it was. A journal, written
first, has what a second run could no longer work out after a kill. It holds no secret.
"""

import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec

from recall_tui.core.content import Json
from recall_tui.core.errors import RecallError
from recall_tui.core.history import History
from recall_tui.core.messages import Message
from recall_tui.core.operations import (
    Compress,
    Hide,
    Lift,
    OmitReasoning,
    Operation,
    Quote,
    Repair,
    Reset,
    from_json,
    split_key,
    to_json,
)
from recall_tui.core.reasoning import Period
from recall_tui.core.usage import Saving
from recall_tui.core.view import View
from recall_tui.maintenance.redaction import erasure
from recall_tui.maintenance.redaction.erasure import SecretTexts
from recall_tui.maintenance.redaction.records import RedactedFile, redacted
from recall_tui.session import writer
from recall_tui.session.state import SessionState
from recall_tui.store import atomic
from recall_tui.store.home import VERSION, Home, name_for, refuse_newer
from recall_tui.store.ledger import Step, quoted_hashes
from recall_tui.store.live_state import LiveState
from recall_tui.transcript.blob_writer import BlobWriter
from recall_tui.transcript.damage.pointers import stray_blobs
from recall_tui.transcript.discovery.liveness import possible_owner

_KEYS = ("key", "first", "last", "after")
_TEXTS = ("label", "note", "summary", "text", "value")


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


def blobs_in_use(state: SessionState) -> set[str]:
    """Those that the file or the plan names."""
    plan, reader = state.plan.ledger.path, state.reader
    planned = quoted_hashes(plan.read_bytes()) if plan.exists() else set()
    return {*planned, *reader.restorer.pointers, *reader.file.blobs, *stray_blobs(reader)}


class SessionRedaction:
    """`clipped` matches the same texts as `secrets`, and what our summaries kept of them."""

    def __init__(self, state: SessionState, secrets: SecretTexts, clipped: SecretTexts) -> None:
        self._state, self._secrets, self._clipped = state, secrets, clipped
        self.journal_file = journal_file(state.home, state.path)

    @property
    def plan_file(self) -> Path:
        return self._state.plan.ledger.path

    def journal(self) -> Journal | None:
        return read_journal(self._state.home, self._state.path)

    def preview(self) -> RedactedFile:
        return redacted(self._state.reader, self._secrets, self._told_at())

    def in_plan(self) -> bool:
        """Whether a summary, note or pin holds a secret, be it written, staged or undone."""
        written = msgspec.json.encode(self._state.reader.operations)
        return (
            self._clipped.found_in(written)
            or (self.plan_file.exists() and erasure.holds(self.plan_file, self._clipped))
            or erasure.holds(self._state.path, self._secrets)
        )

    def refuse_if_live(self) -> None:
        state = self._state
        owner = state.owner() or possible_owner(state.path, state.format, state.history.about)
        if owner or LiveState(state.path).presence():
            reason = owner.reason if owner else "`recall-tui run` steers it"
            raise RecallError(f"{state.path.name} is live: {reason}", "quit the host first")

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
            (op.at for op in told if self._clipped.found_in(msgspec.json.encode(op))), default=None
        )

    def _new_journal(self, clean: RedactedFile) -> Journal:
        state, plan, earlier = self._state, self._state.plan, self.journal()

        def erased(text: str) -> str:
            return self._clipped.erased(text.encode()).decode()

        blobs = blobs_in_use(state) | (earlier.blobs if earlier else set())
        journal = Journal(
            time.time(), len(state.history.messages),
            _by_numbers(plan.written, erased), _by_numbers(plan.view, erased),
            plan.reasoning.log.periods[1:], plan.savings,
            [os.fsencode(copy).hex() for copy in plan.ledger.copies],
            blobs, clean.gone, clean.unreadable,
        )  # fmt: skip
        if earlier is None:
            return journal
        steered_since = any(step.saved and step.time > earlier.time for step in plan.ledger.done)
        kept = journal if steered_since or journal.messages < earlier.messages else earlier
        kept.blobs, kept.gone = journal.blobs, earlier.gone | clean.gone
        kept.copies, kept.unreadable = earlier.copies, [*earlier.unreadable, *clean.unreadable]
        # This run may have been given other texts than that one.
        content = self._clipped.erased(msgspec.json.encode(kept))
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
        operations: list[Operation] = [Reset(), *_by_keys(listed, state.history)]
        view = state.view.copy()
        view.apply(operations)
        with state.blobs.batch() as batch:
            operations = BlobWriter(state.reader.format, view.history, batch).all(operations, view)
        state.plan.ledger.add(Step(label, "person", 0, tuple(operations)))
        state.update()


def _by_numbers(view: View, clean: Callable[[str], str]) -> list[Json]:
    """The view's operations with their texts cleaned, in a form that outlasts the redaction.

    That changes messages' keys and parts' indexes, so messages are named by number.
    """
    by_key, listed = view.history.by_key, []
    for op in map(to_json, _operations(view)):
        named = {name: split_key(op[name])[1] for name in _key_fields(op)}
        if not all(key in by_key for key in named.values()):
            continue
        numbers = {name: by_key[key].number for name, key in named.items()}
        op |= {name: clean(op[name]) for name in _TEXTS if name in op}
        op |= {name: split_key(op[name])[0] for name in named}
        if "part" in op:
            op["part"] = _hideable(by_key[named["key"]]).index(op["part"])
        if "omits" in op:
            op["omits"] = [[by_key[key].number, part] for key, part in op["omits"] if key in by_key]
        listed.append(op | {"numbers": numbers} | ({"blob": ""} if "blob" in op else {}))
    return listed


def _by_keys(listed: list[Json], history: History) -> list[Operation]:
    """The reverse of `_by_numbers`, for the history as it is after the redaction."""
    operations = []
    for op in map(dict, listed):
        messages = {name: history.message(number) for name, number in op.pop("numbers").items()}
        op |= {name: op[name] + message.key for name, message in messages.items()}
        if "part" in op:
            op["part"] = _hideable(messages["key"])[op["part"]]
        if "omits" in op:  # the redaction may have removed some of that thinking
            op["omits"] = [
                (message.key, what)
                for message, what in ((history.message(n), what) for n, what in op["omits"])
                if isinstance(what, str)
                or any(part.kind == "thinking" for part in message.parts[what : what + 1])
            ]
        operations.append(from_json(op))
    return operations


def _operations(view: View) -> Iterator[Operation]:
    steering = view.steering
    if steering.repaired_at:
        renames = tuple((*call, *names) for call, names in steering.renames.items())
        yield Repair(steering.repaired_at, renames, tuple(sorted(steering.omits, key=str)))
    if view.omitted:
        yield OmitReasoning(steering.reasoning_repaired)
    yield from steering.hides.values()
    yield from steering.blocks.values()
    yield from (Lift(key, 0) for key in sorted(steering.lifted))
    yield from steering.quotes.values()
    yield from steering.pins


def _key_fields(op: Json) -> list[str]:
    if op.get("kind") in ("message", "quote"):
        return ["value"]
    return [name for name in _KEYS if name in op]


def _hideable(message: Message) -> list[int]:
    return [part.index for part in message.parts if part.kind != "thinking"]
