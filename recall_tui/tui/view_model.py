"""All that the session screen shows, worked out in a thread and then swapped in whole."""

from dataclasses import dataclass

from recall_tui.core.reports import Tokens
from recall_tui.session.outlook import Pace, pace
from recall_tui.session.session import Session
from recall_tui.tui.timeline.answers import Answer, answer_to
from recall_tui.tui.timeline.outline import Arrangement, Outline, arrange


@dataclass(frozen=True, slots=True)
class ViewModel:
    revision: int
    title: str
    host: str
    outline: Outline
    tokens: Tokens
    staged: int
    pace: Pace | None


def build_view_model(
    session: Session, arrangement: Arrangement, earlier: ViewModel | None = None,
    answer: Answer | None = None,
) -> ViewModel:  # fmt: skip
    """`answer` is one to the arrangement's question, if that has been worked out already."""
    revision, shown = session.revision, earlier.outline if earlier else None
    if question := arrangement.question:
        answer = answer_to(session, question, answer or (shown.answer if shown else None))
    outline = arrange(session.rows, arrangement, shown, answer if question else None)
    tokens = session.tokens()
    staged = len(session.staged())
    return ViewModel(
        revision, session.title, session.format, outline, tokens, staged, pace(session, tokens)
    )
