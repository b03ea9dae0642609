"""One operation on several targets: what it would save, and staging it."""

from dataclasses import dataclass
from typing import Literal

from recall_tui.core.errors import ProtectedError, RecallError
from recall_tui.core.reports import Change
from recall_tui.core.view import View
from recall_tui.pruning.plan.draft import Draft
from recall_tui.pruning.plan.reasoning import reasoning_given_up
from recall_tui.pruning.summary.findings import findings_in
from recall_tui.session.session import Session
from recall_tui.transcript.line_selection import LineSelection

Verb = Literal["discard", "discard input", "extract", "compress", "restore", "restore deep"]


@dataclass(frozen=True, slots=True)
class Order:
    """An operation with its targets. It can be tried, and then staged."""

    verb: Verb
    targets: tuple[str, ...]
    text: str | None = None  # the note or the summary
    by_hand: bool = False  # the person has written or changed that text
    lines: str | None = None  # for a restore of only some lines, as in `Session.restore`
    grep: str | None = None


@dataclass(frozen=True, slots=True)
class Forecast:
    saved: int  # if the protected targets are included
    done: int  # how many targets it would change
    protected: tuple[str, ...]
    refused: tuple[str, ...]
    reasoning: int  # the tokens of later reasoning that it makes invalid; `saved` includes them


def forecast(session: Session, order: Order) -> Forecast:
    draft = session.draft()
    refusals = _apply(draft, order)
    protected = tuple(r.cause for r in refusals if isinstance(r, ProtectedError))
    if protected:
        draft = session.draft(force=True)
        refusals = _apply(draft, order)
    result, scale = draft.result() if draft.operations else draft.base, session.scale
    return Forecast(
        scale(draft.base.tally) - scale(result.tally),
        len(draft.touched),
        protected,
        (*map(str, refusals), *draft.lost),
        reasoning_given_up(draft.base, result, scale),
    )


def stage(session: Session, order: Order, force: bool = False) -> Change:
    """One step of the plan. Targets that are refused are passed over, unless all are."""
    verb = order.verb.split()[0]
    with session.change(verb, force=force) as draft:
        refusals = _apply(draft, order)
        if refusals and not draft.operations:
            raise refusals[0]
        draft.skipped += map(str, refusals)
    return session.outcome(draft, verb)


def first_text(session: Session, order: Order) -> str:
    """The digest or the findings, for a person to edit. Several outputs each get their own."""
    if order.verb == "compress":
        draft = session.draft()
        return draft.digest(draft.span(order.targets[0]))
    if len(order.targets) > 1:
        return ""
    part = session.resolve(order.targets[0]).parts(session.view)[0]
    return findings_in(part, session.bodies.content(part).text)


def _apply(draft: Draft, order: Order) -> list[RecallError]:
    refusals = []
    for target in order.targets:
        try:
            match order.verb:
                case "discard" | "discard input":
                    draft.discard(target, inputs=order.verb == "discard input")
                case "extract":
                    draft.extract(target, note=order.text)
                case "compress":
                    draft.compress(target, order.text, order.by_hand)
                case _ if not target.startswith("b") or _is_block(draft.view, target):
                    deep = order.verb == "restore deep"
                    selection = LineSelection(order.lines, order.grep)
                    draft.restore(target, deep=deep, selection=selection, note=order.text or "")
        except RecallError as refusal:
            refusals.append(refusal)
    return refusals


def _is_block(view: View, id: str) -> bool:
    """Whether the block still exists: restoring an earlier target may have opened it."""
    return int(id[1:]) in view.steering.blocks
