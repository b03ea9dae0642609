"""What only the model sees: a nudge to compress, and an anchor after the host has compacted."""

from collections.abc import Callable, Iterator
from itertools import islice

from recall_tui.core.history import History, Message
from recall_tui.core.tokens import short
from recall_tui.policy.proposals import FinishedRange
from recall_tui.session import Session
from recall_tui.summary.findings import error_lines
from recall_tui.summary.sentences import clip

ANCHOR_TURNS = 3
_FRAGMENT_CHARS = 400
_FAILURES_READ = 5
_STRETCHES_NAMED = 3
_OPENING = "<recall-note>\nFrom recall-tui, which manages your context. The user does not see this."


class Nudges:
    """A nudge stays where it was put until the plan changes, so that it never costs the cache."""

    def __init__(self) -> None:
        self.standing: dict[str, str] = {}  # by the key of the message that each follows
        self._plan: object = None
        self._since = 0  # the number of the newest message at the last nudge or change of plan

    def consider(self, session: Session, newest: Callable[[], Message | None]) -> None:
        """`newest` gives the last result in the request, if a nudge may follow it."""
        history, steps = session.history, session.steps
        if (plan := (len(steps), steps[-1:])) != self._plan:
            self._since = len(history.messages) if self._plan else self._since
            self._plan, self.standing = plan, {}
        if not self._is_due(session, history.messages[self._since :]):
            return
        if (stretches := session.policy.worth_compressing()) and (result := newest()):
            self.standing[result.key], self._since = _nudge(stretches), len(history.messages)

    def _is_due(self, session: Session, since: list[Message]) -> bool:
        sent = [message for message in since if message.place == "context"]
        results = sum(part.kind == "output" for message in sent for part in message.parts)
        if results >= session.settings.tools.settings.nudge_frequency:
            return True
        return session.scale(session.view.tally_of(sent)) >= session.policy.growth_step()


def fresh_summary(history: History) -> Message | None:
    """The host's own summary, for the first turns after it was made."""
    summary = next((m for m in history.context if m.role == "summary"), None)
    return summary if summary and history.turns_since(summary.number) <= ANCHOR_TURNS else None


def anchor(session: Session) -> str:
    """It is made from compacted messages alone, so it stays the same for as long as it is sent."""
    gone = [message for message in session.history.messages if message.place == "compacted"]
    if not gone:
        return ""
    return "\n".join(
        [
            _OPENING,
            "Earlier messages were replaced by a summary, but none is lost. In their own words:",
            *_fragments(session, gone),
            "For any other detail, search with the `recall` tool before you guess or redo work.",
            "</recall-note>",
        ]
    )


def _fragments(session: Session, gone: list[Message]) -> Iterator[str]:
    def quoted(what: str, id: str, text: str) -> str:
        return f"- {what} ({id}): {clip(' '.join(text.split()), _FRAGMENT_CHARS)}"

    asks = [message for message in gone if message.role == "user"]
    for what, message in zip(
        ("The first request", "The latest request"), asks[:1] + asks[1:][-1:], strict=False
    ):
        yield quoted(what, message.id, session.bodies.text(message))
    failures = (part for message in reversed(gone) for part in message.parts if part.is_error)
    for part in islice(failures, _FAILURES_READ):
        if lines := error_lines(session.bodies.content(part).text, 2):
            yield quoted("The latest failure", part.id, " ".join(lines))
            return


def _nudge(stretches: list[FinishedRange]) -> str:
    named = (
        f"- {s.target} ({short(s.tokens)} tokens): {s.title}" for s in stretches[:_STRETCHES_NAMED]
    )
    return "\n".join(
        [
            _OPENING,
            "This work looks finished. If you no longer need its detail, call `compress` on it:",
            *named,
            "It can be brought back. If you still need it, carry on and do not answer this note.",
            "</recall-note>",
        ]
    )
