"""Auto mode's batches. A model writes one ahead, in a thread, and a later request takes it in."""

import threading
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial

from recall_tui.core.reports import Change
from recall_tui.core.tokens import short
from recall_tui.core.view import View
from recall_tui.pruning.policy import batches, tiers
from recall_tui.pruning.policy.proposals import VERB, ProposedChange, policy_context
from recall_tui.pruning.policy.summaries import written_batch
from recall_tui.pruning.summary.summariser import Watch
from recall_tui.pruning.writers import choose_writer
from recall_tui.session.costs import cache_state
from recall_tui.session.session import Session
from recall_tui.store.live_state import LiveState
from recall_tui.store.settings import Writer


@dataclass(frozen=True, slots=True)
class _Pending:
    basis: list[tuple[int, object]]  # what the context showed when the writing began
    result: Future[tuple[list[ProposedChange], str]]
    cancel: threading.Event


class Batches:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._pending: _Pending | None = None
        self._notice = ""
        self.needs_writer = False  # a batch is due, which only a process with the keys can write

    def advance(self, only_if_full: bool, has_keys: bool = True) -> str:
        """Call it before each request: it never waits for a model. Gives the latest notice."""
        session, self.needs_writer = self._session, False
        writer, notice = choose_writer(session.settings, session.host)
        if writer == "digest" or only_if_full:
            self.cancel()
            if steer(session, only_if_full=only_if_full):
                self._notice = notice
            return self._notice
        self._accept_if_written()
        if _is_full(session):  # this request has to fit, and only the digest is ready now
            self.cancel()
            if steer(session):
                self._notice = f"used the digest, not the {writer}: the context was full"
        elif not self._pending and batch_is_due(session, by_model=True):
            self.needs_writer = not has_keys
            if has_keys:
                self._start(writer)
        return self._notice

    def write_now(self) -> str:
        """Stage the batch that is due, however long its model takes. Returns the notice."""
        self.advance(only_if_full=False)
        if self._pending:
            self._pending.result.exception()  # waits for the model, without raising its error
            self._session.refresh()
            self._accept_if_written()
        return self._notice

    def cancel(self) -> None:
        if self._pending:
            self._pending.cancel.set()
            self._pending = None

    def _start(self, writer: Writer) -> None:
        result: Future[tuple[list[ProposedChange], str]] = Future()
        session, cancel = self._session, threading.Event()
        watch = Watch(cancel=cancel)

        def write() -> None:
            try:
                summariser = session.summariser(writer, watch)
                result.set_result(written_batch(session.draft("policy"), summariser))
            except Exception as error:
                result.set_exception(error)

        self._pending = _Pending(_shown(self._session.view), result, cancel)
        threading.Thread(target=write, name="batch").start()

    def _accept_if_written(self) -> None:
        pending, session = self._pending, self._session
        if not (pending and pending.result.done()):
            return
        self._pending = None
        if pending.result.exception():
            steer(session)  # the digest steps in, and the next line raises the error
        rows, notice = pending.result.result()
        ends = (row.messages.last for row in rows if row.action == "compress")
        last_summarised = max(ends, default=0)
        then, now = (
            [(number, what) for number, what in shown if number <= last_summarised]
            for shown in (pending.basis, _shown(session.view))
        )
        # Otherwise the summaries may speak of what has since been discarded, or rewound.
        if then == now:
            self._notice = notice
            _announce(session, session.accept(rows, by="policy"))


def _shown(view: View) -> list[tuple[int, object]]:
    """What a summary is written from, each with its message's number."""
    return [
        *((message.number, message.key) for message in view.history.context),
        *((block.first.number, block.op.summary) for block in view.blocks),
        *sorted((part.message.number, (part.index, op.note)) for part, op in view.hidden.items()),
    ]


def steer(session: Session, *, only_if_full: bool = False) -> Change | None:
    """Stage a batch if one is due. Call it before each request: it is cheap when none is."""
    if not (_is_full(session) if only_if_full else batch_is_due(session)):
        return None
    with session.change(VERB, by="policy") as draft:
        batches.apply_batch(draft)
    if not draft.operations:
        return None
    _announce(session, change := session.outcome(draft, VERB))
    return change


def _announce(session: Session, batch: Change) -> None:
    """The person may be looking only at the host, where nothing else shows that this happened."""
    if batch.targets and session.settings.prune_notification != "off":
        name = session.history.about.session_id or "latest"
        LiveState(session.path).leave_announcement(
            f"recall-tui hid {short(batch.saved)} tokens of finished work, which leaves "
            f"{short(batch.after)}. `recall-tui undo {name}` takes that back."
        )


def batch_is_due(session: Session, by_model: bool = False) -> bool:
    context, cache = policy_context(session.draft("policy")), partial(cache_state, session, True)
    return batches.batch_is_due(context, cache, session.undone_steps, by_model)


def _is_full(session: Session) -> bool:
    return tiers.is_full(policy_context(session.draft("policy")))
