"""Auto mode's batches. A model writes one ahead, in a thread, and a later request takes it in."""

import threading
from concurrent.futures import Future
from dataclasses import dataclass

from recall_tui.core.view import View
from recall_tui.pruning.policy.proposals import ProposedChange
from recall_tui.pruning.summary.summariser import Watch
from recall_tui.pruning.writers import choose_writer
from recall_tui.session.session import Session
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

    def advance(self, only_if_full: bool) -> str:
        """Call it before each request: it never waits for a model. Gives the latest notice."""
        session, policy = self._session, self._session.policy
        writer, notice = choose_writer(session.settings, session.host)
        if writer == "digest" or only_if_full:
            self.cancel()
            if policy.steer(only_if_full=only_if_full):
                self._notice = notice
            return self._notice
        self._accept_if_written()
        if policy.is_full():  # this request has to fit, and only the digest is ready now
            self.cancel()
            if policy.steer():
                self._notice = f"used the digest, not the {writer}: the context was full"
        elif not self._pending and policy.batch_is_due(by_model=True):
            self._start(writer)
        return self._notice

    def cancel(self) -> None:
        if self._pending:
            self._pending.cancel.set()
            self._pending = None

    def _start(self, writer: Writer) -> None:
        result: Future[tuple[list[ProposedChange], str]] = Future()
        cancel = threading.Event()

        def write() -> None:
            try:
                result.set_result(self._session.policy.write_batch(writer, Watch(cancel=cancel)))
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
            session.policy.steer()  # the digest steps in, and the next line raises the error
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
            session.policy.accept(rows, by="policy")


def _shown(view: View) -> list[tuple[int, object]]:
    """What a summary is written from, each with its message's number."""
    return [
        *((message.number, message.key) for message in view.history.context),
        *((block.first.number, block.op.summary) for block in view.blocks),
        *sorted((part.message.number, (part.index, op.note)) for part, op in view.hidden.items()),
    ]
