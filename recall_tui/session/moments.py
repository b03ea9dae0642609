"""A session as it was when one of its messages was the newest."""

from contextlib import AbstractContextManager
from typing import NoReturn

from recall_tui.core.errors import RecallError
from recall_tui.core.messages import Message
from recall_tui.core.operations import Pin
from recall_tui.core.reports import Delivery
from recall_tui.pruning.plan.plan import Plan
from recall_tui.session.loader import is_quick_to_count
from recall_tui.session.session import Session
from recall_tui.session.state import SessionState
from recall_tui.transcript.reader import Progress, Reader
from recall_tui.transcript.repairs import repaired_context
from recall_tui.transcript.sent import SentContext


def session_at(session: Session, target: str, progress: Progress | None = None) -> "Moment":
    """The session as it was at the target's last message. The caller closes it."""
    moment = Moment(session, session.resolve(target).last, progress)
    if is_quick_to_count(moment.history):
        moment.count_tokens()
    return moment


class Moment(Session):
    """It is read from the file anew, because later records change how earlier ones count.

    It follows neither the host nor the plan, and cannot be changed.
    """

    def __init__(self, present: Session, newest: Message, progress: Progress | None) -> None:
        self.newest = newest  # in the present's history
        self._adopt(_EarlierState(present._state, newest, progress))

    def delivery(self, live: bool | None = None) -> Delivery:
        return Delivery("none", (), self.tokens().current)

    def sent(self) -> SentContext:
        return repaired_context(self._state.reader, self.view, self._state.plan.ledger.hashes)


class _EarlierState(SessionState):
    def __init__(self, present: SessionState, newest: Message, progress: Progress | None) -> None:
        self._present, self._newest = present, newest
        super().__init__(present.path, present.given_settings, progress)

    def owner(self) -> None:
        return None

    def refresh(self) -> bool:
        return False

    def exclusive(self) -> AbstractContextManager[NoReturn]:  # type: ignore[override]
        raise RecallError(f"this is the session as it was at {self._newest.id}, and cannot change")

    def _new_reader(self) -> Reader:
        return Reader(self.path, self.blobs, messages=self._newest.number)

    def _new_plan(self, reader: Reader, pins: list[Pin]) -> Plan:
        if [message.key for message in reader.history.messages[-1:]] != [self._newest.key]:
            raise RecallError(f"{self.path} was rewritten meanwhile", "try again")
        return Plan(self.home, reader, pins, self._present.plan)
