"""The Session: every door reads and changes a session through this class."""

import shlex
import threading
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Self, Unpack

from recall_tui.core.history import History, Problem
from recall_tui.core.operations import Actor
from recall_tui.core.reports import Change, Delivery, Row, Staged, Status, Tokens, Written
from recall_tui.core.titles import session_title
from recall_tui.core.tokens import Scale
from recall_tui.core.view import View
from recall_tui.hosts.host import Host
from recall_tui.pruning.plan.pins import pin_names
from recall_tui.session import rows, writer
from recall_tui.session.delivery import delivery_of
from recall_tui.session.state import SessionState
from recall_tui.store.ledger import Step
from recall_tui.store.live_state import LiveState
from recall_tui.store.masking import masked, masked_line
from recall_tui.store.settings import Settings, Writer, working_folder
from recall_tui.transcript import targets
from recall_tui.transcript.bodies import Bodies
from recall_tui.transcript.discovery.liveness import Owner
from recall_tui.transcript.line_selection import LineSelection
from recall_tui.transcript.outlines import outline
from recall_tui.transcript.reader import Progress
from recall_tui.transcript.sent import SentContext
from recall_tui.transcript.unknown import unknown_in

if TYPE_CHECKING:
    from recall_tui.pruning.plan.draft import Draft
    from recall_tui.pruning.policy.proposals import ProposedChange, Pruned
    from recall_tui.pruning.summary.summariser import Summariser, Watch
    from recall_tui.pruning.writers import WritingCost
    from recall_tui.search.documents import Layer, StageProgress
    from recall_tui.search.explorer import Exploration
    from recall_tui.search.results import Indexed, Scope, SearchResult
    from recall_tui.session.search import Searcher, SearchOptions


class Session:
    """Changes are staged in a plan that other processes share. Only `write` touches the file.

    Any thread may call any method. Those listed in `docs/api.md` are the public API. The rest give
    the doors a view to read and a draft to change, on which the other packages' functions work.
    `_state` is for this package and `maintenance` alone.
    """

    def __init__(self, path: Path, settings: Settings, progress: Progress | None = None) -> None:
        self._adopt(SessionState(path, settings, progress))

    def _adopt(self, state: SessionState) -> None:
        self._state, self.path = state, state.path
        self._searcher: Searcher | None = None
        self._searcher_lock = threading.Lock()

    def _search(self) -> "Searcher":
        """Made on first use, since it is slow to import and most commands do without it."""
        from recall_tui.session.search import Searcher

        with self._searcher_lock:
            self._searcher = self._searcher or Searcher(self.settings, self._state)
            return self._searcher

    def close(self) -> None:
        """Close the files and stop work in the background. What is staged is kept."""
        self._state.close()
        if self._searcher:
            self._searcher.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    # What is there

    @property
    def settings(self) -> Settings:
        return self._state.settings

    @property
    def revision(self) -> int:
        """Moves whenever anything that is shown may have changed."""
        return self._state.revision

    @property
    def format(self) -> str:
        return self._state.format

    @property
    def host(self) -> Host:
        return self._state.reader.host

    @property
    def view(self) -> View:
        """A change replaces the view. Messages that the host appends join its history in place."""
        return self._state.view

    @property
    def history(self) -> History:
        return self._state.history

    @property
    def bodies(self) -> Bodies:
        return self._state.bodies

    @property
    def scale(self) -> Scale:
        return self._state.scale

    @property
    def rows(self) -> rows.Rows:
        return rows.Rows(self.view, self.bodies, self.scale)

    @property
    def title(self) -> str:
        history = self.history
        turns = map(history.message, history.turns)
        kept = (m for m in turns if m.place != "abandoned" or m not in history.edits)
        said = self.bodies.passages(kept)
        asked = masked_line(session_title(passage.said.strip() for passage in said))
        return masked_line(history.about.title) or asked or masked_line(self.path.name)

    def tokens(self) -> Tokens:
        return self._state.tokens()

    def status(self) -> Status:
        view, live = self.view, self.owner() is not None
        delivery = self.delivery(live)
        return Status(
            self.format, self.title, len(view.history.messages), sum(1 for _ in view.all_blocks()),
            delivery.count("staged"), live, self.tokens(),
            pin_names(view), tuple(self.problems(live)), unknown_in(view.history),
            delivery.steering, delivery.count("waiting"), delivery.count("sent"),
            delivery.changes, delivery.context, delivery.advice,
        )  # fmt: skip

    def delivery(self, live: bool | None = None) -> Delivery:
        """Whether the agent has each change. `live` spares the search for a running host."""
        return delivery_of(self._state, self.owner() is not None if live is None else live)

    def timeline(self, whole_history: bool = False) -> list[Row]:
        """The context as it would be sent or, with `whole_history`, every message."""
        described = self.rows
        items = described.view.history.messages if whole_history else described.view.items()
        return [described.row(slot) for slot in rows.slots(items)]

    def sent(self) -> SentContext:
        """The text of the next request, with what is staged."""
        return writer.sent_context(self._state, steered=LiveState(self.path).presence() is not None)

    def show(self, target: str, *, lines: str | None = None, grep: str | None = None) -> str:
        """The original text, hidden or not: all, or `lines` such as "10:20", or `grep`'s hits."""
        return self._state.show(target, LineSelection(lines, grep))

    def outline(self, target: str) -> str:
        """The target's messages at one line each, with their ids and sizes."""
        messages = self.resolve(target).messages(self.view)
        listed = [(m.id, m.role, self.bodies.contents(m)) for m in messages]
        return outline(listed, self._state.address)

    def resolve(self, target: str) -> targets.Target:
        return self._state.resolve(target)

    def staged(self, *, writing: bool = False) -> list[Staged]:
        """What `write` would change. `writing` adds reasoning that is valid only while steered."""
        return self._state.plan.staged(self.scale, writing=writing)

    def problems(self, live: bool = False, *, written: bool = False) -> list[Problem]:
        """Those that the plan leaves or, with `written`, those of the file as it stands."""
        view = self._state.plan.written if written else self.view
        return [fault.problem for fault in self._state.faults(view, live)]

    def owner(self) -> Owner | None:
        """Evidence that a host is running on this session."""
        return self._state.owner()

    @property
    def steps(self) -> list[Step]:
        """The plan's steps, oldest first."""
        return list(self._state.plan.steps)

    @property
    def undone_steps(self) -> list[Step]:
        """The steps that `redo` would take again, the next one last."""
        return list(self._state.plan.ledger.undone)

    @property
    def written_view(self) -> View:
        """The view that the host's file holds."""
        return self._state.plan.written

    def search(
        self,
        query: str,
        *,
        limit: int = 10,
        scope: "Scope" = "session",
        layers: "Collection[Layer] | None" = None,
        **options: "Unpack[SearchOptions]",
    ) -> "SearchResult":
        """Search the whole history, hidden text included; by default with every layer at hand."""
        return self._search().search(query, limit=limit, scope=scope, layers=layers, **options)

    def build_index(self, progress: "StageProgress" = lambda *_: None) -> "Indexed":
        """Index the session now, embeddings included."""
        return self._search().build(progress)

    def start_indexing(self, progress: "StageProgress | None" = None) -> None:
        """The same in the background, until it is done or the session is closed."""
        self._search().warm_up(progress)

    def explore(
        self, target: str, question: str, *, progress: Callable[[str], None] = lambda _: None,
        cancel: threading.Event | None = None,
    ) -> "Exploration":  # fmt: skip
        """Answer from a target's original text: by the configured model, or with passages."""
        from recall_tui.session.explore import explore  # slow to load

        return explore(self._state, target, question, progress, cancel or threading.Event())

    def summariser(
        self, writer: Writer, watch: "Watch | None" = None, afresh: bool = False
    ) -> "Summariser":
        """It sends a model no secret that the session shows anywhere, even outside the range."""
        from recall_tui.pruning.summary.summariser import UNWATCHED
        from recall_tui.pruning.writers import summariser_for
        from recall_tui.session.secrets import masker_for

        mask = masked if writer == "digest" else masker_for(self)
        watch = watch or UNWATCHED
        return summariser_for(self.settings, self.host, self.path, writer, watch, afresh, mask)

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

    def compress(
        self, target: str, *, summary: str | None = None, writer: Writer | None = None,
        force: bool = False,
    ) -> Change:  # fmt: skip
        """Make a block of a range. With no summary, the writer gives it one."""
        from recall_tui.pruning.writers import choose_writer, write_summary

        is_given = summary is not None
        chosen, notice = choose_writer(
            self.settings, self.host, "digest" if is_given else writer, by_hand=True
        )
        if chosen != "digest":
            self.refresh()
            made = write_summary(self.draft(force=force), target, self.summariser(chosen))
            summary, notice = made.text, made.notice
        with self.change("compress", force=force) as draft:
            draft.compress(target, summary, by_hand=is_given)
        return replace(self.outcome(draft, "compress"), notice=notice)

    def prune(
        self, budget: int | str | None = None, *, writer: Writer | None = None,
        dry_run: bool = False, announce: "Callable[[Writer, WritingCost], Watch] | None" = None,
    ) -> "Pruned":  # fmt: skip
        """Run the strategies and, with a budget such as "40k" or "10%", compress down to it.

        `announce` is told what a model will be asked for, and says how to follow its work.
        """
        from recall_tui.pruning.policy.proposals import Pruned, parse_budget, propose
        from recall_tui.pruning.policy.summaries import rewriting_cost, rewritten
        from recall_tui.pruning.writers import choose_writer

        if isinstance(budget, str):
            budget = parse_budget(budget, self.tokens().current)
        chosen, notice = choose_writer(self.settings, self.host, writer)
        proposal = replace(propose(self.draft("policy"), budget), notice=notice)
        if chosen != "digest":
            draft = self.draft("policy")
            watch = announce(chosen, rewriting_cost(draft, proposal)) if announce else None
            proposal = rewritten(draft, proposal, self.summariser(chosen, watch))
        return Pruned.of(proposal, None if dry_run else self.accept(proposal.rows))

    def accept(self, rows: "Sequence[ProposedChange]", by: Actor = "person") -> Change:
        """Stage a proposal's rows as one step. Whoever accepts, the policy's protections hold."""
        from recall_tui.pruning.policy import proposals  # slow to load

        with self._state.change(proposals.VERB, "policy", credit=by) as draft:
            proposals.accept(draft, rows)
        return self.outcome(draft, proposals.VERB)

    def restore(
        self, *targets: str, deep: bool = False, lines: str | None = None, grep: str | None = None,
        note: str | None = None,
    ) -> Change:  # fmt: skip
        """Bring back the targets or, as in `show`, some lines. The note is sent as the user's."""
        with self.change("restore") as draft:
            selection = LineSelection(lines, grep)
            draft.restore(*targets, deep=deep, selection=selection, note=note or "")
        return self.outcome(draft, "restore")

    def restore_all(self) -> Change:
        with self.change("restore") as draft:
            draft.restore_all()
        return self.outcome(draft, "restore")

    def repair(self) -> Change:
        """Stage the repair of every problem that can be repaired."""
        from recall_tui.pruning.plan import repairs  # slow to load

        with self.change("repair") as draft:
            live = self.owner() is not None
            repairs.repair(draft, self._state.faults_to_repair(live))
        return self.outcome(draft, "repair")

    def undo(self) -> Change:
        return self._state.undo_or_redo("undo")

    def redo(self) -> Change:
        return self._state.undo_or_redo("redo")

    def draft(self, by: Actor = "person", force: bool = False) -> "Draft":
        """A scratch plan, for seeing what operations would do."""
        return self._state.draft(by, force)

    def change(
        self, verb: str, by: Actor = "person", force: bool = False
    ) -> AbstractContextManager["Draft"]:
        """A draft that becomes one step of the plan when the block ends without an error."""
        return self._state.change(verb, by, force)

    def outcome(self, draft: "Draft", verb: str) -> Change:
        return self._state.outcome(draft, verb)

    # The file

    def write(self, to: str | PathLike[str] | None = None, *, force: bool = False) -> Written:
        """Write the view into the host's file, or into a copy.

        `force` overrules evidence of a running host, unless that host holds the file open, and lets
        a copy replace another file.
        """
        copy = Path(to) if to is not None and Path(to).resolve() != self.path.resolve() else None
        with self._state.exclusive():
            changes = writer.write(self._state, copy, force)
            tokens = self.scale(self.view.tally)
            flaw = (
                self._state.plan.reasoning.problem(self.view)
                if not copy or self.view.steering.is_fully_restored
                else None
            )
            warning = flaw.message if flaw else ""
            return Written(copy or self.path, changes, tokens, self.resume_command(copy), warning)

    def resume_command(self, copy: Path | None = None, wrapper: Sequence[str] = ()) -> str:
        """`wrapper` goes before the host's name."""
        about = self.history.about
        words = self._state.reader.host.resume_command((copy or self.path).absolute(), about)
        if copy and str(copy.absolute()) not in words:
            return ""  # the host finds sessions by id, so it would resume the original
        words = [*wrapper, *words] if words else []
        there = about.cwd and Path(about.cwd).is_dir() and Path(about.cwd) != working_folder()
        return (f"cd {shlex.quote(about.cwd)} && " if words and there else "") + shlex.join(words)

    def check_writable(self) -> None:
        """Raises if the store is read-only, where a restore lasts only if it is written."""
        self._state.check_writable()

    def refresh(self) -> bool:
        """Take in what the host and other processes have done. True if there was anything."""
        return self._state.refresh()

    def count_tokens(self, progress: Progress | None = None) -> bool:
        """Replace the estimates with tiktoken's counts. False while its vocabulary is not here."""
        return self._state.count_tokens(progress)
