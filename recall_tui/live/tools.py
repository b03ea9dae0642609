"""What the agent's tools do, and what they tell the model. It is never told the window's size."""

from collections.abc import Sequence
from dataclasses import replace

from recall_tui.core.history import Part
from recall_tui.core.tokens import short
from recall_tui.errors import RecallError
from recall_tui.plan.draft import Draft
from recall_tui.reports import Change
from recall_tui.search.results import Scope, as_text
from recall_tui.session import Session

_LISTED = 10
_OWN_HITS = 4
_SEARCHING_TOOLS = ("recall", "search_context")
_LARGE_OUTPUT = 200  # tokens
_TITLE_CHARS = 70


def discard(session: Session, targets: Sequence[str]) -> str:
    with session.change("discard", by="agent") as draft:
        draft.discard(*targets)
    return _hidden(session, session.outcome(draft, "discard"))


def extract(session: Session, targets: Sequence[str], note: str | None = None) -> str:
    with session.change("extract", by="agent") as draft:
        draft.extract(*targets, note=note)
    return _hidden(session, session.outcome(draft, "extract"))


def compress(session: Session, range: str, summary: str) -> str:
    if objection := session.check_summary(range, summary):
        raise RecallError(f"{objection}; mend the summary and call again")
    with session.change("compress", by="agent") as draft:
        draft.compress(range, summary)
    return _hidden(session, session.outcome(draft, "compress"))


def decompress(session: Session, block: str, deep: bool = False) -> str:
    found = session.resolve(block).block
    if found is None:
        raise RecallError(f"{block} is no block; use rcl_restore for it")
    if session.live.presence() is None:
        return _read_back(session, block, deep, force=False)
    with session.change("restore", by="agent") as draft:
        draft.restore(block, deep=deep)
        _refuse_overflow(session, draft, block)
    return _restored(session, session.outcome(draft, "restore"), block)


def restore(session: Session, target: str, force: bool = False) -> str:
    if session.live.presence() is None:
        return _read_back(session, target, False, force)
    within_limit(
        session.show(target), target, session.settings.tools.settings.restore_max_bytes, force
    )
    with session.change("restore", by="agent") as draft:
        draft.restore(target)
        _refuse_overflow(session, draft, target)
    return _restored(session, session.outcome(draft, "restore"), target)


def within_limit(text: str, target: str, limit: int, force: bool) -> str:
    if not force and (size := len(text.encode())) > limit:
        raise RecallError(
            f"{target} has {size} bytes, more than restoreMaxBytes ({limit}); "
            "ask rcl_explore a question about it, or call rcl_restore with force"
        )
    return text


def explore(session: Session, target: str, question: str) -> str:
    found = session.index.explore(target, question)
    return f"{found.warning}:\n{found.answer}" if found.warning else found.answer


def recall(
    session: Session, query: str = "", target: str = "", page: int | None = None,
    scope: Scope = "session",
) -> str:  # fmt: skip
    """Coarse with a query alone; in detail with a target."""
    if target and query and page is None and not session.resolve(target).is_range:
        return session.index.window(target, query)
    if target:
        shown = session.index.page(target, int(page or 1))
        return shown.text + (f"\n[page {shown.page} of {shown.pages}]" if shown.pages > 1 else "")
    if not query.strip():
        raise RecallError("give a query to search, or a target to read")
    session.index.warm_up()  # so that later searches go by meaning too
    found = session.search(query, scope=scope, limit=_LISTED + _OWN_HITS)
    # This very call holds the query, and earlier answers quote the hits.
    hits = tuple(hit for hit in found.hits if not hit.tool.endswith(_SEARCHING_TOOLS))
    return as_text(replace(found, hits=hits[:_LISTED]), session.path)


def search_context(session: Session, query: str) -> str:
    return as_text(session.index.search(query, role="block"), session.path)


def context_status(session: Session) -> str:
    tokens, rows = session.tokens(), session.rows

    def line(id: str, size: int, title: str) -> str:
        return f"- {id} ({short(size)}): {title[:_TITLE_CHARS]}"

    stretches = session.policy.worth_compressing()[:_LISTED]
    outputs = [(part.id, rows.row(part)) for part in _large_outputs(session)]
    blocks = [rows.row(b) for b in session.view.blocks if b.first.place == "context"]
    sections = {
        "Finished work, for compress": [line(s.target, s.tokens, s.title) for s in stretches],
        "Large outputs, for discard or extract": [
            line(id, row.tokens, f"{row.tool} {row.title}") for id, row in outputs
        ],
        "Blocks": [line(row.id, row.tokens, row.title) for row in blocks[-2 * _LISTED :]],
    }
    saved = tokens.original - tokens.current
    lines = [
        f"The conversation is {short(tokens.current)} tokens, with {short(max(0, saved))} hidden."
    ]
    for heading, entries in sections.items():
        lines += [f"{heading}:", *entries] if entries else []
    return "\n".join(lines if stretches or outputs else [*lines, "Nothing is worth hiding now."])


def _large_outputs(session: Session) -> list[Part]:
    draft = session.draft("agent")
    view = draft.view
    large = (
        part
        for message in view.history.context
        for part in message.parts
        if part.kind == "output"
        and part not in view.hidden
        and session.scale(part.tally) >= _LARGE_OUTPUT
    )
    free = (part for part in large if draft.refusal(part) is None)
    return sorted(free, key=lambda part: -session.scale(part.tally))[:_LISTED]


def _read_back(session: Session, target: str, deep: bool, force: bool) -> str:
    """With no proxy nothing can change the host's requests, so the text itself is the answer."""
    limit = session.settings.tools.settings.restore_max_bytes
    text = within_limit(session.show(target), target, limit, force)
    if session.resolve(target).first.place == "context":
        with session.change("restore", by="agent") as draft:
            draft.restore(target, deep=deep)
    return text


def _refuse_overflow(session: Session, draft: Draft, target: str) -> None:
    """What is restored is protected, so the policy could not make room again."""
    tokens = session.tokens()
    if draft.saved < 0 and tokens.current + tokens.overhead - draft.saved > tokens.window:
        raise RecallError(
            f"{target} is too large to bring back; read it with recall or rcl_explore"
        )


def _hidden(session: Session, change: Change) -> str:
    if not change.targets:
        return "That is hidden already."
    lines = [f"Done: {change.label}, which saves {short(change.saved)} tokens."]
    lines += [f"Skipped: {reason}" for reason in change.skipped[:3]]
    if session.live.presence() is None:
        lines.append("It takes effect once the user writes the session and resumes it.")
    return "\n".join(lines)


def _restored(session: Session, change: Change, target: str) -> str:
    if not change.targets:
        return f"{target} is not hidden."
    turns = session.settings.tools.settings.restore_protection_turns
    return f"{target} is back in the conversation above, and protected for {turns} turns."
