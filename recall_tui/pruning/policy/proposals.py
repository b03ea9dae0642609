"""A prune that is proposed to a person, as rows that can each be accepted or left out."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Literal

from recall_tui.core.errors import RecallError
from recall_tui.core.messages import Part
from recall_tui.core.reports import Change
from recall_tui.core.titles import summary_title
from recall_tui.core.tokens import short
from recall_tui.pruning.plan.draft import Draft
from recall_tui.pruning.plan.spans import Range
from recall_tui.pruning.policy import stretches
from recall_tui.pruning.policy.budget import changes_for
from recall_tui.pruning.policy.context import (
    CompressProposal,
    HideProposal,
    PolicyContext,
    Suggestion,
)
from recall_tui.pruning.policy.strategies import suggestions
from recall_tui.pruning.summary.facts import READ_CLOSELY
from recall_tui.pruning.summary.verbatim import verbatim_texts
from recall_tui.store.masking import masked_line
from recall_tui.transcript.call_titles import call_title

VERB = "prune"  # how the label of its step begins
_LARGE_OUTPUT = 2000  # raw tokens
_SECOND_MARGIN = 0.04  # of the budget
_BUDGET = re.compile(r"([0-9]{1,12}(?:\.[0-9]{1,6})?) ?([km%]?)")


@dataclass(frozen=True, slots=True)
class ProposedChange:
    """One proposed change. It stands by itself, so any row can be left out."""

    messages: Range
    part: int | None  # of its one message; None for a block
    target: str  # the two as they are shown
    action: Literal["discard", "extract", "compress"]
    reason: str
    title: str
    saving: int
    text: str  # the note or the summary
    protected: bool = False  # accepting it overrules the protection
    by_hand: bool = False  # the person wrote the summary


@dataclass(frozen=True, slots=True)
class KeptWhole:
    target: str
    reason: str
    tokens: int
    in_statement: bool  # a block has taken its message


@dataclass(frozen=True, slots=True)
class Proposal:
    rows: tuple[ProposedChange, ...]
    before: int
    after: int
    budget: int | None
    obstacle: str  # why the budget is not met, if it is not
    reasoning: int = 0  # tokens of later reasoning that the rows make invalid
    notice: str = ""  # why a model's summaries were not used, if any was not
    kept: tuple[KeptWhole, ...] = ()  # in its place, or in the statement after the blocks


@dataclass(frozen=True, slots=True, kw_only=True)
class Pruned(Change):
    proposal: Proposal  # its rows, and why the budget was missed if it was

    @classmethod
    def of(cls, proposal: Proposal, staged: Change | None) -> "Pruned":
        """With nothing staged, the figures are those that the proposal expects."""
        before, after = proposal.before, proposal.after
        targets = tuple(row.target for row in proposal.rows)
        change = staged or Change(
            VERB, targets, before, after, before - after, reasoning=proposal.reasoning
        )
        return cls(**asdict(replace(change, notice=proposal.notice)), proposal=proposal)


def parse_budget(text: str, current: int) -> int:
    """Tokens, from `40000`, `40k`, `1.5m`, or `10%` of the `current` conversation."""
    match = _BUDGET.fullmatch(text.strip().lower())
    if not match or (match[2] == "%" and float(match[1]) > 100):
        raise RecallError(
            f"{text[:40]!r} is no budget; give tokens (40k) or a share up to 100% (10%)"
        )
    return int(float(match[1]) * {"": 1, "k": 1e3, "m": 1e6, "%": current / 100}[match[2]])


def propose(draft: Draft, budget: int | None = None) -> Proposal:
    """What the strategies would hide and, with a budget, what else it takes. Changes nothing."""
    proposal = _proposal(draft.fork(), budget, budget)
    if budget is None:
        return proposal
    # The policy only estimates what a change saves, so a near miss is worth another try or two.
    for margin in (0, _SECOND_MARGIN):
        if budget < proposal.after < 1.1 * budget:
            aim = int(budget * (1 - margin)) - 2 * (proposal.after - budget)
            lower = _proposal(draft.fork(), budget, aim)
            if (proposal := min(proposal, lower, key=lambda one: one.after)).after <= budget:
                return proposal
    if proposal.after > max(budget, proposal.before / 2):
        # Blocks over little but the plan or the instructions save less than their statement adds.
        hides = _proposal(draft.fork(), budget, None)
        return hides if hides.after <= proposal.after else proposal
    # Room may be left over too, which the digests can use.
    digests = any(row.action == "compress" for row in proposal.rows)
    if digests and proposal.after < 0.98 * budget and proposal.before < READ_CLOSELY:
        aim = budget + int(0.8 * (budget - proposal.after))
        second = _proposal(draft.fork(), budget, aim)
        return second if proposal.after < second.after <= budget else proposal
    return proposal


def _net_of_statement(rows: list[ProposedChange], draft: Draft) -> tuple[ProposedChange, ...]:
    """The rows with the statement's tokens taken off the last block's, so that they add up."""
    draft.restate()
    cost = sum(row.saving for row in rows) - draft.saved
    last = next((row for row in reversed(rows) if row.action == "compress"), None)
    return tuple(replace(row, saving=row.saving - cost) if row is last else row for row in rows)


def _kept_in(context: PolicyContext) -> tuple[KeptWhole, ...]:
    """What the context has whole: in its place or, if a block has taken it, in the statement."""
    view, per_token = context.view, context.scale.per_token
    return tuple(
        KeptWhole(
            whole.message.id,
            whole.reason,
            round(context.count(whole.text) * per_token),
            view.compressed(whole.message),
        )
        for whole in verbatim_texts(context.reading)
        if whole.message.place == "context"
        and (view.compressed(whole.message) or whole.parts[-1] not in view.hidden)
    )


def held_back(draft: Draft, forced: Draft, proposal: Proposal) -> list[ProposedChange]:
    """Protected outputs that are much of what the proposal leaves. Only a person may take them.

    `draft` is the policy's, and `forced` is a person's that overrules protection.
    """
    context = policy_context(draft)
    least = max(_LARGE_OUTPUT, proposal.after / 10)
    large = (
        HideProposal(part, f"protected: it {reason}")
        for message in context.view.history.context
        for part in message.parts
        if part.kind == "output" and part.tokens >= least and part not in context.view.hidden
        if (reason := context.guard.on_part(part))
    )
    return [replace(row, protected=True) for row in applied_rows(forced, context, large)]


def accept(draft: Draft, rows: Sequence[ProposedChange]) -> None:
    """Add these rows to the draft. Any that has become protected or pinned is passed over."""
    try:
        with draft.must_save("the prune"):
            for row in rows:
                _add_row(draft, row)
    except RecallError as refusal:
        draft.skipped.append(str(refusal))


def _add_row(draft: Draft, row: ProposedChange) -> None:
    draft.force = row.protected
    try:
        if row.part is None:
            draft.compress(row.messages, row.text, row.by_hand)
        else:
            draft.hide(draft.ends(row.messages)[0].parts[row.part], row.text)
    except RecallError as refusal:
        draft.skipped.append(str(refusal))


def reworded(row: ProposedChange, summary: str, by_hand: bool = False) -> ProposedChange:
    """Its saving is still that of the old summary."""
    return replace(row, text=summary, title=_title_of(summary), by_hand=by_hand)


def _title_of(summary: str) -> str:
    return _printable(summary_title(summary))


def policy_context(draft: Draft) -> PolicyContext:
    tools = draft.tools
    return PolicyContext(
        draft.view, draft.guard, tools.scale, tools.settings, tools.window,
        tools.bodies.contents, tools.count, tools.compacts_at,
    )  # fmt: skip


def applied_rows(
    draft: Draft, context: PolicyContext, changes: Iterable[Suggestion]
) -> list[ProposedChange]:
    """Add the changes to the draft, and give a row for each that it does not refuse."""
    rows, saved = [], draft.saved
    for change in changes:
        try:
            if isinstance(change, HideProposal):
                draft.hide(change.part, change.note)
            else:
                draft.compress(change.messages, change.summary)
        except RecallError:
            continue
        rows.append(_row(context, change, draft.saved - saved))
        saved += rows[-1].saving
    return rows


def _proposal(draft: Draft, budget: int | None, aim: int | None) -> Proposal:
    context = policy_context(draft)
    before = context.tokens
    changes = sorted(changes_for(context, aim), key=_position)
    rows = applied_rows(draft, context, changes)
    after = draft.tools.scale(draft.result().tally)
    kept = _kept_in(context)
    obstacle = _obstacle_in(context, kept) if budget is not None and after > budget else ""
    given_up = draft.reasoning_given_up()
    return Proposal(
        _net_of_statement(rows, draft), before, after, budget, obstacle, given_up, kept=kept
    )


def _position(change: Suggestion) -> tuple[int, int]:
    if isinstance(change, CompressProposal):
        return change.first.number, 0
    return change.part.message.number, change.part.index


def _row(context: PolicyContext, change: Suggestion, saving: int) -> ProposedChange:
    if isinstance(change, CompressProposal):
        title = _title_of(change.summary)
        return ProposedChange(
            change.messages,
            None,
            str(change.messages),
            "compress",
            change.reason,
            title,
            saving,
            change.summary,
        )
    title = _printable(_describe(context, change.part))
    action: Literal["extract", "discard"] = "extract" if change.note else "discard"
    part, number = change.part, change.part.message.number
    return ProposedChange(
        Range(number, number),
        part.index,
        part.id,
        action,
        change.reason,
        title,
        saving,
        change.note,
    )


def _describe(context: PolicyContext, part: Part) -> str:
    if not (call := part.call):  # a pasted image, or a command that the person ran
        said = (context.content(one).text for one in part.message.parts if one.kind == "text")
        return masked_line(f"{part.kind} of {next(said, part.message.id)}", 80)
    what = call_title(call, context.content(call.input), context.view.history.about.cwd)
    tool = call.tool.rpartition("__")[2]  # without the name of its server
    if part is call.input:
        return masked_line(f"{tool} input {what}", 80)
    return masked_line(what if what.startswith(f"{tool} ") else f"{tool} {what}", 80)


def _printable(text: str) -> str:
    return "".join(filter(str.isprintable, text))


def _obstacle_in(context: PolicyContext, kept: Sequence[KeptWhole]) -> str:
    """What the context still holds, in words that say why a budget is missed."""
    units, view = stretches.units(context), context.view
    messages = [m for m in view.history.context if not view.compressed(m)]
    pinned = {m.exchange for m in messages if view.pins.on_message(m)}
    guarded = {unit.first.exchange for unit in units if unit.protected and not unit.tier} - pinned
    sizes = {
        "pinned": view.tally_of([m for m in messages if m.exchange in pinned]),
        "protected": view.tally_of(
            [
                m
                for m in messages
                if m.exchange in guarded or (m.anchored and m.exchange not in pinned)
            ]
        ),
    }
    shares = {name: context.scale(tally) for name, tally in sizes.items()}
    taken = [one for one in kept if one.in_statement]
    named = ", ".join(f"{one.reason} at {one.target}" for one in taken)
    shares[f"kept whole ({named})"] = sum(one.tokens for one in taken)
    shares["outside this file's messages"] = view.tally.unlisted
    shares["in summaries and in pieces too small to hide"] = context.tokens - sum(shares.values())
    return ", ".join(
        f"{short(size)} tokens are {name}" for name, size in shares.items() if size > 0
    )


@dataclass(frozen=True, slots=True)
class Preview:
    rows: tuple[ProposedChange, ...]  # each with what it saves when these are accepted together
    before: int
    after: int
    reasoning: int  # tokens of later reasoning that the rows make invalid; `after` is without them
    kept: tuple[KeptWhole, ...]
    obstacle: str  # why the budget is not met, if it is not
    skipped: tuple[str, ...]  # why any row would be passed over


def preview(draft: Draft, rows: Sequence[ProposedChange], budget: int | None = None) -> Preview:
    """What `accept` would do with just these rows. Changes nothing."""
    trial, priced, saved = draft.fork(), [], 0
    for row in rows:
        _add_row(trial, row)
        priced.append(replace(row, saving=trial.saved - saved))
        saved += priced[-1].saving
    trial.restate()
    if trial.operations and trial.saved <= 0:  # `accept` passes over all of them, and says why
        trial, priced = draft.fork(), [replace(row, saving=0) for row in rows]
        accept(trial, rows)
    scale = trial.tools.scale
    after = scale(trial.result().tally)
    context = policy_context(trial)
    kept = _kept_in(context)
    missed = budget is not None and after > budget
    return Preview(
        _net_of_statement(priced, trial), scale(trial.base.tally), after,
        trial.reasoning_given_up(), kept, _obstacle_in(context, kept) if missed else "",
        tuple(trial.skipped),
    )  # fmt: skip


def waste_by_kind(draft: Draft) -> Counter[str]:
    """The tokens that the strategies would save, by the kind of content."""
    context = policy_context(draft)
    kinds: Counter[str] = Counter()
    for hide in suggestions(context, context.visible_messages):
        kinds[hide.kind] += context.saving(hide)
    return kinds
