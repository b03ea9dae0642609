"""What the agent's tools do, and what they tell the model. It is never told the window's size."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from recall_tui.core import pointers
from recall_tui.core.content import Content
from recall_tui.core.errors import RecallError
from recall_tui.core.fencing import escaped, fenced, requoted
from recall_tui.core.messages import Part
from recall_tui.core.origins import described, origin
from recall_tui.core.reports import Change
from recall_tui.core.tokens import Tally, estimate, short
from recall_tui.core.view import Block
from recall_tui.core.wording import one_line
from recall_tui.live.tools import reading
from recall_tui.live.tools.reach import HOW_TO_ALLOW, Reach
from recall_tui.pruning.policy.batches import worth_compressing
from recall_tui.pruning.policy.proposals import policy_context
from recall_tui.pruning.writers import objection_to
from recall_tui.search.results import (
    BRIEF_HITS,
    BRIEF_TOKENS,
    Hit,
    Scope,
    SearchResult,
    as_text,
    short_path,
)
from recall_tui.session.histories import Subject
from recall_tui.session.log import log_across, log_lines, log_of
from recall_tui.session.search import SearchOptions
from recall_tui.session.session import Session
from recall_tui.transcript.bodies import HEADING, headed
from recall_tui.transcript.targets import PARENT

_LISTED = 10
_DIFF_LINES = 8
_LARGE_OUTPUT = 200  # tokens
_TITLE_CHARS = 70


def discard(session: Session, targets: Sequence[str]) -> str:
    with session.change("discard", by="agent") as draft:
        draft.discard(*targets)
    return _confirmation(session, session.outcome(draft, "discard"))


def extract(session: Session, targets: Sequence[str], note: str | None = None) -> str:
    with session.change("extract", by="agent") as draft:
        draft.extract(*targets, note=note)
    return _confirmation(session, session.outcome(draft, "extract"))


def compress(session: Session, range: str, summary: str) -> str:
    if objection := objection_to(session.draft(), range, summary):
        raise RecallError(f"{objection}; correct the summary and call again")
    with session.change("compress", by="agent") as draft:
        draft.compress(range, summary)
    return _confirmation(session, session.outcome(draft, "compress"))


def decompress(session: Session, block: str, deep: bool = False) -> str:
    """Like `restore`, this changes nothing above, and so costs neither cache nor reasoning."""
    found = session.resolve(block).block
    if found is None:
        raise RecallError(f"{block} is no block; use rcl_restore for it")
    text = _fenced_messages(session.show(block)) if deep else _one_level(session, found)
    return _if_it_fits(session, _dated(session, block) + text, block)


def restore(
    session: Session, target: str, force: bool = False, lines: str | None = None,
    grep: str | None = None,
) -> str:  # fmt: skip
    limit = session.settings.tools.settings.restore_max_bytes
    text = within_limit(session.show(target, lines=lines, grep=grep), target, limit, force)
    answer = _dated(session, target) + fenced_original(session, target, text)
    return _if_it_fits(session, answer, target)


def _dated(session: Session, target: str) -> str:
    """A line on where and when the target is from, or an old failure would read as new."""
    try:
        found = session.resolve(target)
    except RecallError:  # `show` also takes a pointer that the session no longer holds
        return "This is from earlier, and not new:\n"
    first, last = found.first, found.last
    what = described(first) if first is last else f"{first.id}–{last.id}"
    return f"{what}, {origin(session.view, first)}:\n"


def within_limit(text: str, target: str, limit: int, force: bool) -> str:
    if not force and (size := len(text.encode())) > limit:
        raise RecallError(
            f"{target} has {size} bytes, more than restoreMaxBytes ({limit}); "
            "ask rcl_explore a question about it, or call rcl_restore with lines, grep or force"
        )
    return text


def explore(session: Session, target: str, question: str) -> str:
    found = session.explore(target, question)
    answer = fenced(found.answer)
    return f"{escaped(found.warning)}:\n{answer}" if found.warning else answer


def recall(
    session: Session, query: str = "", target: str = "", page: int | None = None,
    scope: Scope = "session", file_history: str = "", command_history: str = "",
    match: str = "", sort: Literal["best", "time"] = "best", *, reach: Reach, mask: reading.Mask,
) -> str:  # fmt: skip
    """With a query alone, short hits. With a target, the text around its hit, or a page of it."""
    if file_history and command_history:
        raise RecallError("give file_history or command_history, not both")
    if file_history or command_history:
        subject = Subject("file" if file_history else "command", file_history or command_history)
        return _history(session, subject, scope, int(page or 1), reach, mask)
    is_own = target and not target.startswith(PARENT)
    if is_own and query and page is None and not session.resolve(target).is_range:
        text = reading.hit_in_context(session, target, query, mask=mask)
        return requoted(text) if session.resolve(target).block else _fenced_messages(text)
    if target:
        shown = reading.page(mask(session.show(target)), target, int(page or 1))
        text = fenced_original(session, target, shown.text)
        return text + (f"\n[page {shown.page} of {shown.pages}]" if shown.pages > 1 else "")
    if not query.strip():
        raise RecallError("give a query to search, or a target to read")
    session.start_indexing()  # so that later searches go by meaning too
    options = SearchOptions(
        brief=True, tokens=BRIEF_TOKENS, exact=match == "exact", regex=match == "regex", sort=sort
    )
    here = SearchOptions(**options, folders=reach.has_folder)
    found = session.search(query, scope=scope, limit=BRIEF_HITS, **here)
    hits, unread = found.hits, found.unread
    for earlier in reach.handed_over():
        more = earlier.search(query, limit=BRIEF_HITS, **options)
        listed = {(hit.session, hit.target) for hit in hits}
        hits += tuple(hit for hit in more.hits if (hit.session, hit.target) not in listed)
        unread += tuple(reason for reason in more.unread if reason not in unread)
    text = _listed(replace(found, hits=hits, unread=unread), session)
    text += f"\n[{found.note}]" if found.note else ""
    if scope == "all":
        return f"{text}\nThis covers this project and those that are allowed; {HOW_TO_ALLOW}."
    return text


def _history(
    session: Session, subject: Subject, scope: Scope, page: int, reach: Reach, mask: reading.Mask
) -> str:
    unread: list[str] = []
    if scope == "session":
        entries = log_of(session, subject)
    else:
        folder = Path(cwd) if (cwd := session.history.about.cwd) else None
        found = session.settings, subject, scope == "all", folder, unread, reach.has_folder
        entries = log_across(*found)
    lines = log_lines(subject, entries, scope != "session", _DIFF_LINES)
    shown = reading.page(mask("\n".join(lines)), "this history", page)
    notes = [f"[page {shown.page} of {shown.pages}]"] if shown.pages > 1 else []
    notes += ["[some sessions could not be read]"] if unread else []
    return "\n".join([fenced(shown.text), *notes])


def fenced_original(session: Session, target: str, text: str) -> str:
    """All or a page of what `show` gives for the target."""
    try:
        found = session.resolve(target)
    except RecallError:  # `show` also takes a pointer that the session no longer holds
        return fenced(text)
    if found.block or found.is_range:
        return _fenced_messages(text)
    return escaped(text) if found.first.role == "user" else fenced(text)


def _fenced_messages(transcript: str) -> str:
    """Each message under its heading, and fenced unless it is the user's."""
    start, *split = HEADING.split(transcript)
    sections = [fenced(start.strip("\n"))]
    for id, role, text in zip(split[::3], split[1::3], split[2::3], strict=True):
        quote = escaped if role == "user" else fenced
        sections.append(f"## {id} {role}\n" + quote(text.strip("\n")))
    return "\n\n".join(filter(None, sections))


def _listed(found: SearchResult, session: Session) -> str:
    def safe(hit: Hit) -> Hit:
        is_users = hit.role == "user" and not hit.tool
        text = f"{short_path(hit.path)}: {hit.snippet}" if hit.path else hit.snippet
        snippet = escaped(text) if is_users else fenced(text, inline=True)
        return replace(hit, tool=escaped(hit.tool), path="", snippet=snippet)

    return as_text(replace(found, hits=tuple(map(safe, found.hits))), session.path)


def search_context(session: Session, query: str) -> str:
    return _listed(session.search(query, role="block"), session)


def context_status(session: Session) -> str:
    tokens, rows = session.tokens(), session.rows

    def line(id: str, size: int, title: str) -> str:
        return f"- {id} ({short(size)}): {one_line(title, _TITLE_CHARS)}"

    finished = worth_compressing(policy_context(session.draft("agent")))[:_LISTED]
    outputs = [(part.id, rows.row(part)) for part in _large_outputs(session)]
    blocks = [rows.row(b) for b in session.view.blocks if b.first.place == "context"]
    sections = {
        "Finished work, for compress": [line(r.target, r.tokens, r.title) for r in finished],
        "Large outputs, for discard or extract": [
            line(id, row.tokens, f"{row.tool} {row.title}") for id, row in outputs
        ],
        "Blocks": [line(row.id, row.tokens, row.title) for row in blocks[-2 * _LISTED :]],
    }
    delivery = session.delivery(live=True)
    saved = max(0, tokens.original - delivery.context)
    lines = [f"The conversation is {short(delivery.context)} tokens, with {short(saved)} hidden."]
    lines += [f"Changes: {delivery}."] if delivery.changes else []
    for heading, entries in sections.items():
        lines += [f"{heading}:", fenced("\n".join(entries))] if entries else []
    return "\n".join(lines if finished or outputs else [*lines, "Nothing is worth hiding now."])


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


def _one_level(session: Session, block: Block) -> str:
    """What the block took the place of: its children's summaries, and messages as last shown."""
    view, texts = session.view, []
    children = {child.first: child for child in block.children}
    covered = 0
    for message in view.history.between(block.first.number, block.last.number):
        if child := children.get(message):
            texts.append(pointers.block_text(replace(child.op, summary=requoted(child.op.summary))))
            covered = child.last.number
        elif message.number > covered and message.place == block.first.place:
            shown = [
                Content("text", pointers.hide_text(view.hidden[part], part.kind == "input"))
                if part in view.hidden
                else content
                for part, content in zip(
                    message.parts, session.bodies.contents(message), strict=True
                )
                if part.kind != "thinking"
            ]
            texts += [_fenced_messages(headed(message.id, message.role, shown))] if shown else []
    return "\n\n".join(texts)


def _if_it_fits(session: Session, text: str, target: str) -> str:
    """What is restored is protected, so the policy could not make room again."""
    tokens = session.tokens()
    size = session.scale(Tally(outputs=estimate(text)))
    if tokens.current + tokens.overhead + size > tokens.window:
        raise RecallError(
            f"{target} is too large to bring back; read it with recall or rcl_explore"
        )
    return text


def _confirmation(session: Session, change: Change) -> str:
    if not change.targets:
        return "That is hidden already."
    lines = [f"Done: {change.label}, which saves {short(change.saved)} tokens."]
    lines += [f"Skipped: {escaped(reason)}" for reason in change.skipped[:3]]
    if (delivery := session.delivery(live=True)).steering == "full":
        lines.append(f"It is waiting, and holds from {delivery.when} on.")
    else:
        lines.append(
            "It is only staged, and holds once the user writes the session and resumes it."
        )
    return "\n".join(lines)
