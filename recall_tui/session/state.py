"""A session's file and plan, kept in step with the host and other processes under one lock."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple
from weakref import WeakSet

from recall_tui.core import branches, pointers, usage
from recall_tui.core.errors import RecallError
from recall_tui.core.history import History
from recall_tui.core.operations import Actor, Compress, Hide, Operation, Pin, Quote
from recall_tui.core.protection import Rules
from recall_tui.core.reports import Change, Tokens
from recall_tui.core.tokens import Scale, estimate
from recall_tui.core.view import View
from recall_tui.core.wording import first_few
from recall_tui.pruning.plan.plan import Plan, plan_name
from recall_tui.pruning.plan.reasoning import reasoning_given_up
from recall_tui.pruning.plan.resources import Resources
from recall_tui.session.window import window_of
from recall_tui.store import atomic, extensions
from recall_tui.store.blob_stores import blob_store
from recall_tui.store.home import Home
from recall_tui.store.ledger import Step
from recall_tui.store.live_state import LiveState
from recall_tui.store.settings import Settings, with_project
from recall_tui.transcript import damage, targets
from recall_tui.transcript.blob_writer import BlobWriter
from recall_tui.transcript.bodies import Bodies, plain
from recall_tui.transcript.damage.fault import Fault
from recall_tui.transcript.discovery import liveness, lookup
from recall_tui.transcript.discovery.liveness import Owner
from recall_tui.transcript.line_selection import WHOLE, LineSelection
from recall_tui.transcript.originals import original_text
from recall_tui.transcript.partial_reads import inheritance
from recall_tui.transcript.reader import Progress, Reader
from recall_tui.transcript.source import SessionFile
from recall_tui.transcript.targets import PARENT
from recall_tui.transcript.token_counter import TokenCounter

if TYPE_CHECKING:
    from recall_tui.core.charges import Charge
    from recall_tui.pruning.plan.draft import Draft
    from recall_tui.usage.charges import ChargeReader

GROWTH_IS_LIVE_SECONDS = 10.0
_MOST_ANCESTORS = 20
_LARGEST_HELD = 32 << 20  # bytes of a file whose texts are held in memory


class Ancestor(NamedTuple):
    """A session from which a fork inherits, where the host leaves the earlier messages in it."""

    prefix: str
    state: "SessionState"
    last: int  # the number of the last message that is inherited


class SessionState:
    """What lies behind a `Session`. Any thread may call any method."""

    def __init__(self, path: Path, settings: Settings, progress: Progress | None = None) -> None:
        self.path, self.given_settings = path, settings
        self.settings = settings  # with those of the session's own project, once it is read
        self.home = Home.locate()
        self.blobs = blob_store(settings)
        self.revision = 0
        self._counter = TokenCounter(self.home)
        self._lock = threading.RLock()
        self._charges: ChargeReader | None = None
        self._charges_lock = threading.Lock()
        self._grew_at: float | None = None
        self._exact = self._closed = False
        self._ancestors: list[Ancestor] | None = None
        # A file that was replaced stays open for as long as an earlier view still reads from it.
        self._files: WeakSet[SessionFile] = WeakSet()
        try:
            self._load(progress)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        """Waits for a change or a write that is under way."""
        with self._lock:
            self._closed = True
            for file in list(self._files):
                file.close()
            for ancestor in self._ancestors or ():
                ancestor.state.close()

    def check_open(self) -> None:
        if self._closed:
            raise RecallError("the session is closed", "open it again")

    def check_writable(self) -> None:
        if self.plan.ledger.read_only:
            raise RecallError(
                f"the store at {self.home.root} is read-only, so nothing can be staged",
                "`restore --write` and `write -o` still work",
            )

    @property
    def format(self) -> str:
        return self.reader.format.name

    @property
    def view(self) -> View:
        return self.plan.view

    @property
    def history(self) -> History:
        return self.plan.view.history

    @property
    def bodies(self) -> Bodies:
        return self.reader.bodies

    @cached_property
    def address(self) -> str:
        """What names the session on a command line: its id if that finds it, or else its path."""
        id = self.history.about.session_id
        found = lookup.by_id(id, self.reader.host) if id else None
        return id if found and found.resolve() == self.path.resolve() else str(self.path.absolute())

    def tokens(self) -> Tokens:
        scale, view, fitter = self.scale, self.view, self._fitter
        about, host = view.history.about, self.reader.host
        window = window_of(about, host, self.home, self.path, self.settings.window)
        return Tokens(
            scale(view.history.total), scale(view.tally), scale.overhead, not self._exact,
            window.tokens, fitter.by_kind(view.tally), window.guessed,
            fitter.reading.reported, fitter.reading.unexplained, window.compacts_at,
            window.baseline,
        )  # fmt: skip

    def charges(self) -> "list[Charge]":
        """Each call that the file records, once, whether or not its messages are hidden now."""
        from recall_tui.usage.charges import ChargeReader  # slow to load

        with self._charges_lock:
            if not self._charges or self._charges.history is not self.history:
                self._charges = ChargeReader(self.history, self.reader.format.meter())
            return self._charges.charges()

    def show(self, target: str, selection: LineSelection = WHOLE) -> str:
        """The original text, hidden or not."""
        if target.startswith(PARENT):
            holder, found = _inherited_target(self.ancestors(), target)
            return holder.state.show(found.text, selection)
        return selection.shown(self._original(target, bool(selection)), target)

    def ancestors(self) -> list[Ancestor]:
        """Of a fork, the sessions that hold its earlier messages, the nearest first."""
        with self._lock:
            if self._ancestors is None:
                self._ancestors = _open_ancestors(self)
            return self._ancestors

    def _inherited(self, target: str) -> tuple[str, View, Bodies, targets.Target]:
        holder, found = _inherited_target(self.ancestors(), target)
        return holder.prefix, holder.state.view, holder.state.bodies, found

    def _original(self, target: str, by_lines: bool) -> str:
        if (blob := pointers.hash_in(target)) and target not in self.history.calls:
            return self.bodies.with_spill(original_text(self.blobs, blob, by_lines=by_lines))
        found = self.resolve(target)
        if found.is_range:
            return self.bodies.transcript(found.messages(self.view))
        for blob in filter(None, map(self.history.lost.get, found.parts(self.view))):
            return original_text(self.blobs, blob, by_lines=by_lines)
        if found.block:
            return self.bodies.transcript(found.messages(self.view))
        if by_lines:
            return self.bodies.by_lines(found.first, found.part)
        contents = self.bodies.whole_contents(found.first)
        return plain([contents[found.part.index]] if found.part else contents)

    def resolve(self, target: str) -> targets.Target:
        return targets.resolve(self.view, self.blobs, target)

    def owner(self) -> Owner | None:
        """Evidence that a host is running on this session."""
        if found := liveness.owner(self.path, self.format, self.history.about):
            return found
        if self._grew_at is not None and time.monotonic() - self._grew_at < GROWTH_IS_LIVE_SECONDS:
            return Owner("it grew a moment ago")
        return None

    def faults(self, view: View, live: bool) -> list[Fault]:
        reasoning = self.plan.reasoning.problem(view)
        known = [Fault(reasoning, view.history.records[0], "omit")] if reasoning else []
        used = self.scale(view.tally) + self.scale.overhead
        return damage.open_faults(self.reader, view, self.tokens().window, used, live, known)

    def faults_to_repair(self, live: bool) -> list[Fault]:
        """With those of the messages that a repair of broken links brings back. Needs the lock."""
        view = self.plan.view
        history = view.history
        if not history.breaks:
            return self.faults(view, live)
        branches.retrace(history, len(history.messages))
        try:
            return self.faults(View(history, view.steering, view.pins.all), live)
        finally:
            branches.retrace(history, view.steering.repaired_at)

    def forget_growth(self) -> None:
        """The host has closed the file, so what it appended last is no sign that it runs."""
        self.refresh()
        self._grew_at = None

    def draft(self, by: Actor = "person", force: bool = False) -> "Draft":
        """A scratch plan, for seeing what operations would do."""
        # Slow to load, and looking at a session makes no draft.
        from recall_tui.pruning.plan.draft import Draft

        turns, limits = self.settings.turn_protection, self.settings.tools.settings
        protected_tools = () if by == "person" else limits.protected_tools
        rules = Rules(
            limits.restore_protection_turns,
            turns.turns if turns.enabled else 0,
            frozenset(map(str.lower, protected_tools)),
        )
        count = self._counter.count if self._exact else estimate
        tokens = self.tokens()
        tools = Resources(
            self.bodies, self.blobs, self.scale, rules, self.settings, tokens.window,
            count, lambda: self.address, self._inherited,
            self.plan.reasoning.previewed, tokens.compacts_at,
        )  # fmt: skip
        return Draft(self.view, tools, self.plan.last_block, by, force)

    @contextmanager
    def change(
        self, verb: str, by: Actor = "person", force: bool = False, credit: Actor | None = None
    ) -> Iterator["Draft"]:
        """A draft that becomes one step of the plan when the block ends without an error.

        It keeps to the rules for `by`, even if the step is put down to another, the `credit`.
        """
        with self.exclusive():
            if verb != "restore":  # a restore can be written even if the store is read-only
                self.check_writable()
            draft = self.draft(by, force)
            yield draft
            if draft.operations:
                draft.restate()
                with self.blobs.batch() as batch:
                    blob_writer = BlobWriter(self.reader.format, draft.view.history, batch)
                    draft.operations = blob_writer.all(draft.operations, draft.view)
                saved = self.scale(draft.base.tally) - self.scale(draft.result().tally)
                label, operations = _label(verb, draft.touched), tuple(draft.operations)
                step = Step(label, credit or by, saved, operations)
                self.plan.ledger.add(step)
                self._note_step()

    def _note_step(self) -> None:
        """Show it in the view, and have the host's hooks ask what there is to append."""
        self.update()
        installer, steering = self.reader.host.installer, self.view.steering
        if installer and installer.append_bytes and (steering.quotes or steering.restored):
            LiveState(self.path).set_due("now")

    def outcome(self, draft: "Draft", verb: str) -> Change:
        if draft.lost and not draft.operations:
            raise RecallError(draft.lost[0])
        before, after = draft.tools.scale(draft.base.tally), self.scale(self.view.tally)
        asked = (op for op in draft.operations if not (isinstance(op, Quote) and op.is_statement))
        made = filter(None, (_pointer_of(op, draft.view.history) for op in asked))
        return Change(
            _label(verb, draft.touched) + draft.remark, tuple(draft.touched),
            before, after, before - after,
            tuple(made), tuple(draft.skipped), tuple(draft.lost),
            reasoning_given_up(draft.base, self.view, self.scale),
        )  # fmt: skip

    def refresh(self) -> bool:
        """Take in what the host and other processes have done. True if there was anything."""
        with self._lock:
            self.check_open()
            planned = self.plan.ledger.refresh()
            movement = self.reader.file.movement()
            if movement == "replaced":
                self._load(None)
            elif movement == "grown":
                self._read_more()
            elif planned:
                self.update()
            return planned or movement != "same"

    def is_current(self) -> bool:
        """Whether `refresh` would find nothing."""
        with suppress(RecallError, OSError):
            return self.reader.file.movement() == "same" and not self.plan.ledger.is_behind()
        return False

    def is_replaced(self) -> bool:
        """Whether the file that was read is no longer at its path."""
        with suppress(RecallError, OSError):
            return self.reader.file.movement() == "replaced"
        return True

    def count_tokens(self, progress: Progress | None = None) -> bool:
        """Replace the estimates with tiktoken's counts. False while its vocabulary is not here."""
        if not self._counter.ready:
            self._counter.fetch_in_background()
            return False
        reader = self.reader
        messages = list(reader.history.messages)
        counts = self._counter.count_messages(messages, reader.bodies, self.plan.name, progress)
        with self._lock:
            if reader is self.reader:
                later = reader.history.messages[len(messages) :]
                counts += self._counter.count_messages(later, reader.bodies, None)
                self._set_counts(0, counts)
                reader.history.epoch += 1
                self._exact = True
                self.update()
            return self._exact

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        """Keep other threads and processes out, with all that they did taken in."""
        with self._lock, self.plan.ledger.locked():
            self.refresh()
            self.plan.settle()
            if not self.plan.ledger.read_only and extensions.take_missed(self.path.stem):
                self.plan.note_missed()
                self.update()
            yield
            self._mark_planned()

    def _mark_planned(self) -> None:
        """Tell the host's extension to bring us the requests of this session, and of its forks."""
        ledger, written = self.plan.ledger, self.plan.written
        if self.reader.host.launcher and (ledger.done or ledger.has_log) and not ledger.read_only:
            sent = (message for message in self.history.context if not written.compressed(message))
            calls = (part.call.id for message in sent for part in message.parts if part.call)
            with atomic.explained(f"use the store at {self.home.root}", "check RECALL_HOME"):
                extensions.mark_planned([self.path.stem, next(calls, extensions.NO_CALLS)])

    def undo_or_redo(self, verb: Literal["undo", "redo"]) -> Change:
        with self.exclusive():
            self.check_writable()
            ledger, base = self.plan.ledger, self.view
            before = self.scale(base.tally)
            steps = (ledger.done if verb == "undo" else ledger.undone)[-1:]
            if steps:
                (ledger.undo if verb == "undo" else ledger.redo)()
                self._note_step()
            after, labels = self.scale(self.view.tally), [step.label for step in steps]
            given_up = reasoning_given_up(base, self.view, self.scale)
            return Change(
                _label(verb, labels),
                tuple(labels),
                before,
                after,
                before - after,
                reasoning=given_up,
            )

    def reload_if_appended(self) -> None:
        """Reading an append cannot show that nothing before it has changed, which a write needs."""
        if self._appended:
            self._load(None)
            self.plan.settle()

    def _load(self, progress: Progress | None) -> None:
        self.check_open()
        reader = self._new_reader()
        self._files.add(reader.file)
        with atomic.explained(f"read {self.path}", "check the file and try again"):
            reader.read(progress=progress)
        settings = with_project(self.given_settings, reader.history.about.cwd)
        other_store = settings.project_stores != self.settings.project_stores
        self.settings = settings
        if other_store:
            self.blobs = blob_store(settings)
            self._load(progress)
            return
        configured_pins = [Pin("path", glob) for glob in self.settings.protected_file_patterns]
        self.reader, self.plan = reader, self._new_plan(reader, configured_pins)
        base = reader.history.about.base
        parent = inheritance(reader.host, self.path, base) if base else None
        self._fitter = usage.ScaleFitter(reader.history, parent)
        recount = self._exact
        self._appended = self._exact = False
        self.update()
        if recount:
            self.count_tokens()

    def _new_reader(self) -> Reader:
        return Reader(self.path, self.blobs)

    def _new_plan(self, reader: Reader, pins: list[Pin]) -> Plan:
        return Plan(self.home, reader, pins)

    def _read_more(self) -> None:
        reader, known = self.reader, len(self.history.messages)
        pruned = reader.fingerprint
        reader.read(self.view.steering.repaired_at)
        self._appended, self._grew_at = True, time.monotonic()
        if reader.fingerprint != pruned or (not known and plan_name(reader) != self.plan.name):
            self._load(None)
            return
        if self._exact:
            added = reader.history.messages[known:]
            self._set_counts(known, self._counter.count_messages(added, reader.bodies, None))
        self.update()

    def _set_counts(self, start: int, counts: list[list[int]]) -> None:
        for message, tokens in zip(self.reader.history.messages[start:], counts, strict=True):
            for part, count in zip(message.parts, tokens, strict=True):
                part.count(count)

    def update(self) -> None:
        """Fold the view anew, after a change to the history or the plan."""
        self.plan.fold()
        self.scale: Scale = self._fitter.scale(self.plan.savings)
        self.revision += 1


class ReadOnce(SessionState):
    """A session opened only for the index: no token figures, and each record is parsed once."""

    def _new_reader(self) -> Reader:
        reader = super()._new_reader()
        if self.path.stat().st_size <= _LARGEST_HELD:
            reader.bodies.unclaimed = {}
        return reader

    def update(self) -> None:
        self.plan.fold()


def _pointer_of(operation: Operation, history: History) -> str | None:
    """The pointer that an operation leaves, if any."""
    match operation:
        case Hide(key, part):
            kind = history.by_key[key].parts[part].kind
            return pointers.pointer("i" if kind == "input" else "o", operation.blob)
        case Compress():
            return pointers.pointer("b", operation.blob)
        case Quote():
            return pointers.pointer("q", operation.blob)
    return None


def _label(verb: str, ids: list[str]) -> str:
    return f"{verb} {first_few(ids)}".strip()


def _open_ancestors(fork: SessionState) -> list[Ancestor]:
    """A fork's ancestors, the nearest first, up to the first whose file is missing."""
    found: list[Ancestor] = []
    with suppress(RecallError, OSError):
        while (base := fork.history.about.base) and len(found) < _MOST_ANCESTORS:
            path = fork.reader.host.base_file(fork.path, base)
            if path is None or any(path == one.state.path for one in found):
                break
            fork = SessionState(path, fork.given_settings)
            last = fork.reader.last_message_before(base.end)
            found.append(Ancestor(PARENT * (len(found) + 1), fork, last.number if last else 0))
    return found


def _inherited_target(ancestors: list[Ancestor], text: str) -> tuple[Ancestor, targets.Target]:
    """What a target such as `parent:m12` or `parent:m3..m9` names."""
    holder = next((one for one in reversed(ancestors) if text.startswith(one.prefix)), None)
    if holder is None or text.removeprefix(holder.prefix).startswith(PARENT):
        raise RecallError(f"there is no {text}: no such parent of this session is on this machine")
    holder.state.refresh()
    target = holder.state.resolve(text.replace(PARENT, ""))
    if target.last.number > holder.last:
        raise RecallError(f"there is no {text}: the fork was made at {holder.prefix}m{holder.last}")
    return holder, target
