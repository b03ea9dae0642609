"""The Session: every door reads and changes a session through this class."""

import shlex
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from recall_tui.core import pointers, usage
from recall_tui.core.history import History, Problem
from recall_tui.core.operations import Actor, Pin, Repair
from recall_tui.core.protection import Rules
from recall_tui.core.tokens import Scale, Tally, estimate
from recall_tui.core.view import View
from recall_tui.errors import RecallError
from recall_tui.plan import targets
from recall_tui.plan.draft import Draft, Tools
from recall_tui.plan.pins import pin_names
from recall_tui.plan.plan import Plan, plan_name
from recall_tui.reports import Change, Row, Staged, Status, Tokens, Written
from recall_tui.settings import Settings, with_project
from recall_tui.store import atomic
from recall_tui.store.home import Home
from recall_tui.store.ledger import Step
from recall_tui.timeline import rows
from recall_tui.transcript import damage, writer
from recall_tui.transcript.blob_writer import BlobWriter
from recall_tui.transcript.bodies import Bodies, plain
from recall_tui.transcript.originals import blob_store, original_text
from recall_tui.transcript.reader import Progress, Reader
from recall_tui.transcript.token_counter import Counter

if TYPE_CHECKING:
    from recall_tui.discovery.liveness import Owner
    from recall_tui.search.documents import Layer
    from recall_tui.search.searcher import Scope, SearchResult

GROWTH_IS_LIVE_SECONDS = 10.0


class Session:
    """Changes are staged in a plan that other processes share. Only `write` touches the file.

    Any thread may call any method. The public ones are listed in `docs/api.md`; the rest, such as
    `view`, `draft` and `change`, serve the doors. `view` is a snapshot that changes replace.
    """

    def __init__(self, path: Path, settings: Settings, progress: Progress | None = None) -> None:
        self.path, self.settings = path, settings
        self.home = Home.locate()
        self.blobs = blob_store(settings.store)
        self.revision = 0  # moves whenever anything that is shown may have changed
        self._counter = Counter(self.home)
        self._lock = threading.RLock()
        self._grew_at: float | None = None
        self._exact = False
        self._load(progress)

    # What is there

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

    @property
    def rows(self) -> rows.Rows:
        return rows.Rows(self.view, self.bodies, self.scale)

    @property
    def title(self) -> str:
        history = self.history
        asked = self.rows.row(history.message(history.turns[0])).title if history.turns else ""
        return rows.one_line(history.about.title) or asked or rows.one_line(self.path.name)

    def tokens(self) -> Tokens:
        scale, view = self.scale, self.view
        total = view.tally
        current = scale(total)
        kinds = ("outputs", "inputs", "text", "thinking", "images", "blocks")
        sizes = {kind: scale(Tally(**{kind: getattr(total, kind)})) for kind in kinds}
        share = current / (sum(sizes.values()) or 1)
        by_kind = {kind: round(size * share) for kind, size in sizes.items()}
        window = self.settings.window or usage.window(view.history)
        return Tokens(
            scale(view.history.total), current, scale.overhead, not self._exact, window, by_kind
        )

    def status(self) -> Status:
        view, live = self.view, self.owner() is not None
        return Status(
            self.format, self.title, len(view.history.messages), sum(1 for _ in view.all_blocks()),
            len(self.staged()), live, self.tokens(),
            pin_names(view), tuple(self.problems(live)),
        )  # fmt: skip

    def timeline(self, whole_history: bool = False) -> list[Row]:
        """The context as it would be sent or, with `whole_history`, every message."""
        described = self.rows
        items = described.view.history.messages if whole_history else described.view.items()
        return [described.row(slot) for slot in rows.slots(items)]

    def show(self, target: str) -> str:
        """The original text, hidden or not."""
        if (blob := pointers.hash_in(target)) and target not in self.history.calls:
            return original_text(self.blobs, blob)
        found = self.resolve(target)
        if not found.is_range:
            for blob in filter(None, map(self.history.lost.get, found.parts(self.view))):
                return original_text(self.blobs, blob)
        if found.part:
            return plain([self.bodies.content(found.part)])
        if found.is_range or found.block:
            return self.bodies.transcript(found.messages(self.view))
        return self.bodies.text(found.first)

    def resolve(self, target: str) -> targets.Target:
        return targets.resolve(self.view, self.blobs, target)

    def staged(self) -> list[Staged]:
        """What `write` would change."""
        return self.plan.staged(self.scale)

    def problems(self, live: bool = False) -> list[Problem]:
        return [f.problem for f in damage.open_faults(self.reader, self.view.steering.mended, live)]

    def owner(self) -> "Owner | None":
        """Evidence that a host is running on this session."""
        from recall_tui.discovery import liveness

        if found := liveness.owner(self.path, self.format, self.history.about):
            return found
        if self._grew_at is not None and time.monotonic() - self._grew_at < GROWTH_IS_LIVE_SECONDS:
            return liveness.Owner("it grew a moment ago")
        return None

    def search(
        self,
        query: str,
        *,
        limit: int = 10,
        scope: "Scope" = "session",
        layers: "Collection[Layer] | None" = None,
    ) -> "SearchResult":
        """Search the whole history, hidden text included; by default with every layer at hand."""
        from recall_tui.search.documents import LAYERS
        from recall_tui.search.searcher import search

        wanted = LAYERS if layers is None else layers
        return search(self, query, limit=limit, scope=scope, layers=wanted)

    # Changing the plan

    def pin(self, *what: str) -> Change:
        """Keep files (by glob), tools (`tool:NAME`) or targets in the context, whatever happens."""
        with self.change("pin") as draft:
            draft.pin(*what)
        return self.outcome(draft, "pin")

    def unpin(self, *what: str) -> Change:
        with self.change("unpin") as draft:
            draft.unpin(*what)
        return self.outcome(draft, "unpin")

    def discard(self, *targets: str, inputs: bool = False, force: bool = False) -> Change:
        """Put pointers in the place of outputs or, with `inputs`, of the calls' long arguments."""
        with self.change("discard", force=force) as draft:
            draft.discard(*targets, inputs=inputs)
        return self.outcome(draft, "discard")

    def extract(self, *targets: str, note: str | None = None, force: bool = False) -> Change:
        """Discard, and keep the note or else the lines that matter."""
        with self.change("extract", force=force) as draft:
            draft.extract(*targets, note=note)
        return self.outcome(draft, "extract")

    def compress(self, target: str, *, summary: str | None = None, force: bool = False) -> Change:
        """Make a block of a range. With no summary it gets a digest, which needs no model."""
        with self.change("compress", force=force) as draft:
            draft.compress(target, summary)
        return self.outcome(draft, "compress")

    def prune(self, budget: int | str | None = None) -> Change:
        """Run the strategies and, with a budget such as "40k" or "10%", compress down to it."""
        from recall_tui.policy import proposals

        if isinstance(budget, str):
            budget = proposals.parse_budget(budget, self.tokens().current)
        return proposals.accept(self, proposals.propose(self, budget).rows)

    def restore(self, *targets: str, deep: bool = False) -> Change:
        with self.change("restore") as draft:
            draft.restore(*targets, deep=deep)
        return self.outcome(draft, "restore")

    def restore_all(self) -> Change:
        with self.change("restore") as draft:
            draft.restore_all()
        return self.outcome(draft, "restore")

    def repair(self) -> Change:
        """Stage the mending of every problem that can be mended."""
        with self.change("repair") as draft:
            faults = damage.open_faults(
                self.reader, self.view.steering.mended, self.owner() is not None
            )
            if lines := sorted({fault.problem.line for fault in faults if fault.mendable}):
                draft.add(f"line {', '.join(map(str, lines[:5]))}", Repair(max(1, draft.now)))
        return self.outcome(draft, "repair")

    def undo(self) -> Change:
        return self._travel(backwards=True)

    def redo(self) -> Change:
        return self._travel(backwards=False)

    def draft(self, by: Actor = "person", force: bool = False) -> Draft:
        """A scratch plan, for seeing what operations would do."""
        settings = self.settings
        turns = settings.turn_protection
        rules = Rules(
            settings.tools.settings.restore_protection_turns,
            turns.turns if turns.enabled else 0,
            frozenset(
                map(str.lower, settings.tools.settings.protected_tools if by != "person" else ())
            ),
        )
        count = self._counter.count if self._exact else estimate
        tools = Tools(self.bodies, self.blobs, self.scale, rules, count)
        return Draft(self.view, tools, self.plan.last_block, by, force)

    @contextmanager
    def change(self, verb: str, by: Actor = "person", force: bool = False) -> Iterator[Draft]:
        """A draft that becomes one step of the plan when the block ends without an error."""
        with self._exclusive():
            draft = self.draft(by, force)
            yield draft
            if draft.operations:
                with self.blobs.batch() as batch:
                    blob_writer = BlobWriter(self.reader.format, draft.view.history, batch)
                    draft.operations = blob_writer.all(draft.operations, draft.view)
                step = Step(_label(verb, draft.touched), by, draft.saved, tuple(draft.operations))
                self.plan.ledger.add(step)
                self._update()

    def outcome(self, draft: Draft, verb: str) -> Change:
        if draft.lost and not draft.operations:
            raise RecallError(draft.lost[0])
        before, after = draft.tools.scale(draft.base.tally), self.scale(self.view.tally)
        made = filter(None, (pointers.of(op, draft.view.history) for op in draft.operations))
        return Change(
            _label(verb, draft.touched) + draft.remark, tuple(draft.touched),
            before, after, before - after,
            tuple(made), tuple(draft.skipped), tuple(draft.lost),
        )  # fmt: skip

    # The file

    def write(self, to: str | PathLike[str] | None = None, *, force: bool = False) -> Written:
        """Write the view into the host's file, or into a copy.

        `force` overrules evidence of a running host, unless that host holds the file open, and lets
        a copy replace another file.
        """
        copy = Path(to) if to is not None and Path(to).resolve() != self.path.resolve() else None
        with self._exclusive():
            if self._appended:  # an append cannot show that nothing before it has changed
                self._load(None)
                self.plan.settle()
            changes = len(self.staged())
            if copy and not force:
                writer.refuse_to_overwrite(self, copy)
            if copy is None and changes:
                writer.refuse_if_live(self, force)
            if copy or changes:
                writer.write(self, copy)
                self.revision += 1
            return Written(
                copy or self.path, changes, self.scale(self.view.tally), self.resume_command(copy)
            )

    def resume_command(self, copy: Path | None = None) -> str:
        about = self.history.about
        words = self.reader.host.resume_command((copy or self.path).absolute(), about)
        if copy and str(copy.absolute()) not in words:
            return ""  # the host finds sessions by id, so it would resume the original
        there = about.cwd and Path(about.cwd).is_dir() and Path(about.cwd) != Path.cwd()
        return (f"cd {shlex.quote(about.cwd)} && " if words and there else "") + shlex.join(words)

    def refresh(self) -> bool:
        """Take in what the host and other processes have done. True if there was anything."""
        with self._lock:
            planned = self.plan.ledger.refresh()
            movement = self.reader.file.movement()
            if movement == "replaced":
                self._load(None)
            elif movement == "grown":
                self._read_more()
            elif planned:
                self._update()
            return planned or movement != "same"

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
                self._update()
            return self._exact

    def note_sent(self) -> None:
        """Record that the view went out in a request, which later usage figures will reflect."""
        with self._exclusive():
            saved, savings = self.view.saved, self.plan.savings
            if saved != (savings[-1][1] if savings else Tally()):
                self.plan.ledger.note_saving((len(self.history.messages), saved))

    def _load(self, progress: Progress | None) -> None:
        reader = Reader(self.path, self.blobs)
        with atomic.explained(f"read {self.path}", "check the file and try again"):
            reader.read(progress=progress)
        settings = with_project(self.settings, reader.history.about.cwd)
        other_store, self.settings = settings.store != self.settings.store, settings
        if other_store:
            self.blobs = blob_store(settings.store)
            self._load(progress)
            return
        standing = [Pin("path", glob) for glob in self.settings.protected_file_patterns]
        self.reader, self.plan = reader, Plan(self.home, reader, standing)
        self._meter = usage.Meter(reader.history)
        self._appended, recount, self._exact = False, self._exact, False
        self._update()
        if recount:
            self.count_tokens()

    def _read_more(self) -> None:
        reader, known = self.reader, len(self.history.messages)
        pruned = reader.fingerprint
        reader.read(self.view.steering.mended)
        self._appended, self._grew_at = True, time.monotonic()
        if reader.fingerprint != pruned or (not known and plan_name(reader) != self.plan.name):
            self._load(None)
            return
        if self._exact:
            added = reader.history.messages[known:]
            self._set_counts(known, self._counter.count_messages(added, reader.bodies, None))
        self._update()

    def _set_counts(self, start: int, counts: list[list[int]]) -> None:
        for message, tokens in zip(self.reader.history.messages[start:], counts, strict=True):
            for part, count in zip(message.parts, tokens, strict=True):
                part.count(count)

    def _update(self) -> None:
        self.plan.fold()
        self.scale: Scale = self._meter.scale(self.plan.savings)
        self.revision += 1

    @contextmanager
    def _exclusive(self) -> Iterator[None]:
        with self._lock, self.plan.ledger.locked():
            self.refresh()
            self.plan.settle()
            yield

    def _travel(self, backwards: bool) -> Change:
        verb = "undo" if backwards else "redo"
        with self._exclusive():
            ledger, before = self.plan.ledger, self.scale(self.view.tally)
            steps = (ledger.done if backwards else ledger.undone)[-1:]
            if steps:
                (ledger.undo if backwards else ledger.redo)()
                self._update()
            after, labels = self.scale(self.view.tally), [step.label for step in steps]
            return Change(_label(verb, labels), tuple(labels), before, after, before - after)


def _label(verb: str, ids: list[str]) -> str:
    more = f" and {len(ids) - 3} more" if len(ids) > 3 else ""
    return f"{verb} {', '.join(ids[:3])}{more}".strip()
