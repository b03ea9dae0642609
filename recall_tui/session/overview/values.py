"""A session at a glance. The figures are those of `status`, `usage` and `doctor`."""

from dataclasses import replace

from msgspec import Struct

from recall_tui.core.alerts import Outlook
from recall_tui.core.history import SessionInfo
from recall_tui.core.messages import Message
from recall_tui.core.reports import Tokens
from recall_tui.core.terminal import printable
from recall_tui.core.titles import request_title
from recall_tui.session.outlook import Turn, after_prune, outlook_of
from recall_tui.session.session import Session
from recall_tui.session.usage import usage_totals
from recall_tui.store.masking import masked
from recall_tui.usage.totals import Totals

_EXCERPT_CHARS = 2400


class Excerpt(Struct, frozen=True):
    text: str
    time: float  # 0 if the host did not record it


class Overview(Struct, frozen=True):
    tokens: Tokens
    spent: Totals
    pruned: bool  # in the host's file
    staged: int
    problems: int
    first_problem: str
    request: Excerpt | None
    reply: Excerpt | None  # the agent's last words since that request
    about: SessionInfo
    outlook: Outlook  # of resuming it


class Unreadable(Struct, frozen=True):
    reason: str


def overview_of(session: Session, live: bool, with_prune: bool) -> Overview:
    outlook = outlook_of(session, Turn("ended"), "ended")
    outlook = outlook._replace(quotas=[], pruned=after_prune(session) if with_prune else None)
    problems, written = session.problems(live), session.written_view
    return Overview(
        session.tokens(), usage_totals(session), bool(written.hidden or written.blocks),
        len(session.staged()), len(problems), printable(problems[0].message) if problems else "",
        *last_exchange(session), replace(session.history.about, title=""), outlook,
    )  # fmt: skip


def last_exchange(session: Session, start: int = 0) -> tuple[Excerpt | None, Excerpt | None]:
    """Among the messages from `start` on.

    A bare command such as `/exit` is no request, and what was rewound does not count.
    """
    reply = None
    for message in reversed(session.history.messages[start:]):
        if message.place == "abandoned":
            continue
        if message.role == "user":
            said = (passage.said for passage in session.bodies.passages([message]))
            if words := request_title("\n".join(said)):
                return _excerpt(words, message), reply
        elif message.role == "assistant" and not reply:
            texts = (c.text for c in session.bodies.contents(message) if c.kind == "text")
            if words := "\n".join(texts).strip():
                reply = _excerpt(words, message)
    return None, reply


def _excerpt(words: str, message: Message) -> Excerpt:
    """Cut between words, since `redact` would not find half of a secret in the cache."""
    text = printable(masked(words, 8 * _EXCERPT_CHARS))
    if len(text) > _EXCERPT_CHARS:
        text = text[:_EXCERPT_CHARS].rsplit(maxsplit=1)[0] + " …"
    return Excerpt(text, message.time)
