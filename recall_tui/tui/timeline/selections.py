"""Operations on lines of the timeline: which targets they mean, and what they would save."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from recall_tui.core.errors import ProtectedError, RecallError
from recall_tui.core.history import Message, Part
from recall_tui.core.operations import Quote
from recall_tui.core.reports import Change
from recall_tui.core.view import Block, View
from recall_tui.pruning.plan.draft import Draft
from recall_tui.pruning.plan.reasoning import reasoning_given_up
from recall_tui.pruning.summary.findings import findings_in
from recall_tui.session.rows import parts_of
from recall_tui.session.session import Session
from recall_tui.tui.timeline.lines import Line, message_of

Verb = Literal["discard", "discard input", "extract", "compress", "restore", "restore deep"]

_LONG_INPUT = 120  # tokens; a shorter one keeps its arguments anyway


@dataclass(frozen=True, slots=True)
class Order:
    """An operation with its targets. It can be tried, and then staged."""

    verb: Verb
    targets: tuple[str, ...]
    text: str | None = None  # the note or the summary
    by_hand: bool = False  # the person has written or changed that text


@dataclass(frozen=True, slots=True)
class Forecast:
    saved: int  # if the protected targets are included
    done: int  # how many targets it would change
    protected: tuple[str, ...]
    refused: tuple[str, ...]
    reasoning: int  # the tokens of later reasoning that it makes invalid; `saved` includes them


def order_for(view: View, verb: Verb, lines: Sequence[Line]) -> Order:
    if verb == "discard" and len(lines) == 1 and _is_mostly_input(view, lines[0]):
        verb = "discard input"
    if verb == "compress":
        targets = _range(view, lines)
    elif verb.startswith("restore"):
        named = [line for line in lines if isinstance(line, Message | Part | Block)]
        targets = [line.id for line in named if is_restorable(view, line)]
    else:
        alone = len(lines) == 1
        targets = [target for line in lines for target in _hideable(view, line, verb, alone)]
    return Order(verb, tuple(dict.fromkeys(targets)))


def is_restorable(view: View, line: Line) -> bool:
    if not isinstance(line, Message | Part):
        return isinstance(line, Block)
    message = line if isinstance(line, Message) else line.message
    away = message.place != "context" or view.compressed(message)
    return away or any(p in view.hidden or p in view.history.lost for p in parts_of(line))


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
                    draft.restore(target, deep=order.verb == "restore deep")
        except RecallError as refusal:
            refusals.append(refusal)
    return refusals


def _is_mostly_input(view: View, line: Line) -> bool:
    """Whether the call's input is its bulk, as when it writes a file. Discard then hides that."""
    if not isinstance(line, Part) or not line.call or line.call.input in view.hidden:
        return False
    return line.call.input.tokens > max(_LONG_INPUT, 2 * line.tokens) and line.kind == "output"


def _is_block(view: View, id: str) -> bool:
    """Whether the block still exists: restoring an earlier target may have opened it."""
    return int(id[1:]) in view.steering.blocks


def _hideable(view: View, line: Line, verb: Verb, alone: bool) -> list[str]:
    """A message's own text is a target only if that message `alone` is selected."""
    if isinstance(line, Part):
        return [line.id] if line.kind == "output" or verb == "discard input" else []
    if isinstance(line, Quote) and verb == "discard":
        source = view.history.by_key.get(line.key)
        return [f"q{source.number}"] if source else []
    if isinstance(line, Message) and verb != "discard input":
        parts = parts_of(line)
        bulky = [part.id for part in parts if part.kind in ("output", "image")]
        return bulky or [part.id for part in parts if alone and part.kind == "text"]
    return []


def _range(view: View, lines: Sequence[Line]) -> list[str]:
    """From the first line to the last. A user's message alone stands for its whole turn."""
    numbers = [message.number for message in map(message_of, lines) if message]
    numbers += [line.last.number for line in lines if isinstance(line, Block)]
    if len(lines) == 1 and isinstance(ask := lines[0], Message) and ask.role == "user":
        later = (number - 1 for number in view.history.turns if number > ask.number)
        numbers.append(next(later, len(view.history.messages)))
    return [f"m{min(numbers)}..m{max(numbers)}"] if numbers else []
