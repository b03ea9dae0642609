"""What we add to a host's compaction, or put in its place."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import groupby

from recall_tui.core import pointers
from recall_tui.core.content import Content
from recall_tui.core.errors import RecallError
from recall_tui.core.fencing import requoted
from recall_tui.core.messages import Message
from recall_tui.core.operations import Quote
from recall_tui.core.titles import title_only
from recall_tui.core.tokens import estimate
from recall_tui.core.view import Block, View
from recall_tui.pruning.summary.reading import Reading
from recall_tui.pruning.summary.standing import Standing
from recall_tui.pruning.summary.statement import HALVES, RECAP_CLOSING, RECAP_OPENING, Half, recap
from recall_tui.session.pinned import pinned_text
from recall_tui.session.session import Session
from recall_tui.store.masking import masked
from recall_tui.transcript.bodies import attributed

COMPACT = "compact"  # the verb of a step whose blocks stand for a host's compaction
_HEADING = "recall-tui has put blocks in the place of the earlier messages. Each can be read again."
_BLOCK_TOKENS = 20_000  # raw; a block ends at the next prompt after this, or at twice this
_EARLIER_SHARE = 0.08  # of the window, for what earlier compactions left
_BLOCK = re.compile(r"^(\[RCL:b:\w+\] .*)((?:\n(?!\[RCL:b:).*)+)", re.MULTILINE)


def recap_of(session: Session, halves: Collection[Half] = HALVES, known: str = "") -> str:
    """Pins that the text `known` holds are not given again."""
    state = session._state
    pinned = partial(pinned_text, state, known=known)
    return masked(recap(standing_of(session), state.address, halves, pinned))


def standing_of(session: Session) -> Standing:
    """As of the newest message, with what a fork has inherited."""
    inherited = tuple(
        (prefix, Standing(Reading(state.view, state.bodies.contents), last))
        for prefix, state, last in reversed(session._state.ancestors())
    )
    reading = Reading(session.view, session.bodies.contents)
    return Standing(reading, len(session.history.messages), inherited)


def has_recap(session: Session) -> bool:
    """Whether one stands in the latest compaction's summary, or has been added since."""
    if not (summary := session.history.summary):
        return False
    text = session.bodies.text
    since = session.history.messages[summary.number :]
    notes = (m for m in since if m.place == "context" and m.role in ("note", "system"))
    return text(summary).rstrip().endswith(RECAP_CLOSING) or any(
        RECAP_OPENING in text(m) for m in notes
    )


def supply_compaction(
    session: Session, first_kept: str = "", compacted: Collection[str] = ()
) -> str:
    """Make blocks of what the host is about to drop, and give the text that it should keep.

    The host names either the id of the first record that stays, or the keys of all that go.
    """
    with session.change(COMPACT, by="policy") as draft:
        draft.force = True  # the host has chosen the range, and drops it whatever we protect
        dropped = _dropped(session, first_kept, set(compacted))
        for piece in list(_pieces(draft.view, dropped)):
            with suppress(RecallError):  # too small to be worth a block, or pinned
                draft.compress(f"{piece[0].id}..{piece[-1].id}")
        if not any(map(draft.view.compressed, dropped)):
            raise RecallError("nothing in the range can be compressed")
    texts = list(_texts(session, session.view, dropped))  # only now have the blocks their hashes
    earlier = _earlier(session)
    # The user's words are in the new blocks, but those from before may have been shortened.
    closing = recap_of(session, HALVES if earlier else ["standing"], "\n".join((earlier, *texts)))
    return "\n\n".join(filter(None, (_HEADING, earlier, *texts, closing)))


def _dropped(session: Session, first_kept: str, compacted: set[str]) -> list[Message]:
    history = session.history
    sent = [message for message in history.context if not message.anchored]
    if compacted:
        return [message for message in sent if message.key in compacted]
    # A written block has the id of its last record, and stays whole.
    if (kept := history.by_id.get(first_kept)) is None:
        raise RecallError("the session's file lacks the record from which the host goes on")
    block = kept.message and session.written_view.block_around(kept.message)
    end = block.first.record if block else kept
    return [message for message in sent if message.record.index < end.index]


def _texts(session: Session, view: View, dropped: list[Message]) -> Iterator[str]:
    gone, quoted = set(dropped), {quote: anchor for anchor, quote in view.quotes}
    for item in view.items():
        if isinstance(item, Block):
            if gone.intersection(view.history.between(item.first.number, item.last.number)):
                yield pointers.block_text(replace(item.op, summary=requoted(item.op.summary)))
        elif isinstance(item, Quote):
            if quoted[item] in gone and not item.is_statement:
                yield pointers.quote_text(replace(item, text=requoted(item.text)))
        elif item in gone and (text := _as_seen(session, view, item)):
            yield f"{item.id} ({item.role}), in full:\n{text}"


def _as_seen(session: Session, view: View, message: Message) -> str:
    contents = [
        Content("text", pointers.hide_text(view.hidden[part]), said="")
        if part in view.hidden
        else content
        for part, content in zip(message.parts, session.bodies.contents(message), strict=True)
        if part.kind != "thinking"
    ]
    is_recap = message.role == "note" and any(RECAP_OPENING in content.text for content in contents)
    return "" if is_recap else attributed(message, contents)


def _earlier(session: Session) -> str:
    """The last compaction's text. While it is too long, its oldest blocks keep only a title."""
    if not (summary := session.history.summary):
        return ""
    text = session.bodies.text(summary).removeprefix(_HEADING)
    text = text.rpartition(f"\n{RECAP_OPENING}\n")[0] or text
    room = _EARLIER_SHARE * session.tokens().window
    for count in range(1, len(_BLOCK.findall(text)) + 1):
        if estimate(text) > room:
            text = _BLOCK.sub(
                lambda block: f"{block[1]}\n{title_only(block[2][1:])}\n", text, count
            )
    return text.strip()


def _pieces(view: View, dropped: list[Message]) -> Iterator[list[Message]]:
    """Runs of whole exchanges that no block holds yet, and that no compaction divides."""
    leading = view.history.context[: view.history.leading]
    divide = leading[-1].number if leading else 0
    for (in_block, _), run in groupby(
        dropped, lambda m: (view.block_around(m) is not None, m.number > divide)
    ):
        piece: list[Message] = []
        size = 0
        for message in () if in_block else run:
            full = size >= _BLOCK_TOKENS * (1 if message.role == "user" else 2)
            if full and message.exchange != piece[-1].exchange:
                yield piece
                piece, size = [], 0
            piece.append(message)
            size += sum(part.tokens for part in message.parts)
        if piece:
            yield piece
