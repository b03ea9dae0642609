"""The policy at work on a draft: a proposal for a person, and batches for a live session."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

from recall_tui.core.calls import argument_text
from recall_tui.core.history import Part
from recall_tui.core.operations import Compress, Hide
from recall_tui.core.titles import call_title
from recall_tui.core.tokens import short
from recall_tui.errors import RecallError
from recall_tui.plan.draft import Draft
from recall_tui.policy import stretches, tiers, timing
from recall_tui.policy.budget import changes_for
from recall_tui.policy.context import CompressProposal, HideProposal, PolicyContext, Suggestion
from recall_tui.policy.costs import CacheState
from recall_tui.settings import Settings
from recall_tui.store.ledger import Step
from recall_tui.summary.facts import READ_CLOSELY
from recall_tui.summary.sentences import clip
from recall_tui.summary.whole import kept_whole

VERB = "prune"  # how the label of its step begins
_LARGE_OUTPUT = 2000  # raw tokens
_BUDGET = re.compile(r"([0-9]{1,12}(?:\.[0-9]{1,6})?) ?([km%]?)")


@dataclass(frozen=True, slots=True)
class ProposedChange:
    """One proposed change. It stands by itself, so any row can be left out."""

    target: str
    action: Literal["discard", "extract", "compress"]
    reason: str
    title: str
    saving: int
    text: str  # the note or the summary
    protected: bool = False  # accepting it overrules the protection


@dataclass(frozen=True, slots=True)
class KeptWhole:
    target: str
    reason: str
    tokens: int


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


@dataclass(frozen=True, slots=True)
class FinishedRange:
    target: str
    tokens: int
    title: str


def parse_budget(text: str, current: int) -> int:
    """Tokens, from `40000`, `40k`, `1.5m`, or `10%` of the `current` conversation."""
    match = _BUDGET.fullmatch(text.strip().lower())
    if not match or (match[2] == "%" and float(match[1]) > 100):
        raise RecallError(
            f"{text[:40]!r} is no budget; give tokens (40k) or a share up to 100% (10%)"
        )
    return int(float(match[1]) * {"": 1, "k": 1e3, "m": 1e6, "%": current / 100}[match[2]])


def propose(draft: Draft, settings: Settings, window: int, budget: int | None) -> Proposal:
    """What the strategies would hide and, with a budget, what else it takes. Changes nothing."""
    proposal = _proposal(draft.fork(), settings, window, budget, budget)
    # The policy only estimates what a pointer costs, so a near miss is worth another try.
    if budget and budget < proposal.after < 1.1 * budget:
        aim = budget - 2 * (proposal.after - budget)
        second = _proposal(draft.fork(), settings, window, budget, aim)
        return min(proposal, second, key=lambda one: one.after)
    # For the same reason room may be left over, which the digests can use.
    digests = any(row.action == "compress" for row in proposal.rows)
    if budget and digests and proposal.after < 0.98 * budget and proposal.before < READ_CLOSELY:
        aim = budget + int(0.8 * (budget - proposal.after))
        second = _proposal(draft.fork(), settings, window, budget, aim)
        return second if proposal.after < second.after <= budget else proposal
    return proposal


def net_of_statement(rows: list[ProposedChange], draft: Draft) -> tuple[ProposedChange, ...]:
    """The last block's row pays for the statement after it, so that the rows add up."""
    draft.restate()
    cost = sum(row.saving for row in rows) - draft.saved
    last = next((row for row in reversed(rows) if row.action == "compress"), None)
    return tuple(replace(row, saving=row.saving - cost) if row is last else row for row in rows)


def kept_in(context: PolicyContext) -> tuple[KeptWhole, ...]:
    """What the context has whole: in its place or, if a block has taken it, in the statement."""
    view, per_token = context.view, context.scale.per_token
    return tuple(
        KeptWhole(whole.message.id, whole.reason, round(context.count(whole.text) * per_token))
        for whole in kept_whole(context.reading)
        if whole.message.place == "context"
        and (view.compressed(whole.message) or whole.parts[-1] not in view.hidden)
    )


def held_back(draft: Draft, context: PolicyContext, proposal: Proposal) -> list[ProposedChange]:
    """Protected outputs that are much of what the proposal leaves. Only a person may take them."""
    least = max(_LARGE_OUTPUT, proposal.after / 10)
    large = (
        HideProposal(part, f"protected: it {reason}")
        for message in context.view.history.context
        for part in message.parts
        if part.kind == "output" and part.tokens >= least and part not in context.view.hidden
        if (reason := context.guard.on_part(part))
    )
    rows = (_row(context, change, saving) for change, saving in _apply(draft, large))
    return [replace(row, protected=True) for row in rows]


def accept(draft: Draft, rows: Sequence[ProposedChange]) -> None:
    """Add these rows to the draft. Any that has become protected or pinned is passed over."""
    for row in rows:
        draft.force = row.protected
        try:
            if row.action == "compress":
                draft.compress(row.target, row.text)
            else:
                draft.hide(draft.resolve(row.target).parts(draft.view)[0], row.text)
        except RecallError as refusal:
            draft.skipped.append(str(refusal))


def batch_is_due(
    context: PolicyContext, cache: Callable[[], CacheState], undone: Sequence[Step], by_model: bool
) -> bool:
    if _just_undone(context, undone):
        return tiers.is_full(context)
    return timing.is_due(context, cache, by_model)


def worth_compressing(context: PolicyContext) -> list[FinishedRange]:
    """Finished work, oldest first, in pieces that would each make a good block."""
    step = tiers.growth_step(context)
    work = tiers.finished_work(context, stretches.units(context), step * tiers.WORKING_SHARE)
    return [
        FinishedRange(f"{piece[0].first.id}..{piece[-1].last.id}", size, _opening(context, piece))
        for run in work
        for piece in stretches.cut(run, step)
        if (size := stretches.size(piece)) >= step / 10
    ]


def apply_batch(draft: Draft, settings: Settings, window: int) -> None:
    """Finished work becomes tier 1, full tiers are distilled, and a full window is relieved."""
    apply_tiers(draft, settings, window)
    for block, line in tiers.last_resort(policy_context(draft, settings, window)):
        with suppress(RecallError):
            draft.reword([(block, line)])
    draft.restate()


def apply_tiers(
    draft: Draft,
    settings: Settings,
    window: int,
    rewrite: Callable[[Sequence[Suggestion]], Sequence[Suggestion]] = lambda changes: changes,
) -> list[ProposedChange]:
    """Each tier in turn. `rewrite` may give its blocks other summaries than their digests."""
    rows: list[ProposedChange] = []
    for tier in (1, 2, 3):
        context = policy_context(draft, settings, window)
        changes = tiers.batch(context) if tier == 1 else tiers.distillation(context, tier)
        rows += (_row(context, *taken) for taken in _apply(draft, rewrite(changes)))
    return rows


def reworded(row: ProposedChange, summary: str) -> ProposedChange:
    """Its saving is still that of the old summary."""
    return replace(row, text=summary, title=title_of(summary))


def title_of(summary: str) -> str:
    return _printable(summary.partition("\n")[0])


def policy_context(draft: Draft, settings: Settings, window: int) -> PolicyContext:
    tools = draft.tools
    return PolicyContext(
        draft.view, draft.guard, tools.scale, settings, window, tools.bodies.contents, tools.count
    )


def _proposal(
    draft: Draft, settings: Settings, window: int, budget: int | None, aim: int | None
) -> Proposal:
    context = policy_context(draft, settings, window)
    before = context.tokens
    changes = sorted(changes_for(context, aim), key=_position)
    rows = [_row(context, change, saving) for change, saving in _apply(draft, changes)]
    after = draft.tools.scale(draft.result().tally)
    kept = kept_in(context)
    obstacle = obstacle_in(context, kept) if budget is not None and after > budget else ""
    given_up = draft.reasoning_given_up()
    return Proposal(
        net_of_statement(rows, draft), before, after, budget, obstacle, given_up, kept=kept
    )


def _apply(
    draft: Draft, changes: Iterable[HideProposal | CompressProposal]
) -> list[tuple[HideProposal | CompressProposal, int]]:
    """Each change that the draft takes, with what it saves. Those that it refuses are left out."""
    taken, saved = [], draft.saved
    for change in changes:
        with suppress(RecallError):
            if isinstance(change, HideProposal):
                draft.hide(change.part, change.note)
            else:
                draft.compress(change.target, change.summary)
            taken.append((change, draft.saved - saved))
            saved += taken[-1][1]
    return taken


def _position(change: HideProposal | CompressProposal) -> tuple[int, int]:
    if isinstance(change, CompressProposal):
        return change.first.number, 0
    return change.part.message.number, change.part.index


def _row(
    context: PolicyContext, change: HideProposal | CompressProposal, saving: int
) -> ProposedChange:
    if isinstance(change, CompressProposal):
        title = title_of(change.summary)
        return ProposedChange(
            change.target, "compress", change.reason, title, saving, change.summary
        )
    title = _printable(_describe(context, change.part))
    action: Literal["extract", "discard"] = "extract" if change.note else "discard"
    return ProposedChange(change.part.id, action, change.reason, title, saving, change.note)


def _describe(context: PolicyContext, part: Part) -> str:
    if not (call := part.call):  # a pasted image, or a command that the person ran
        said = (context.content(one).text for one in part.message.parts if one.kind == "text")
        return clip(f"{part.kind} of {next(said, part.message.id)}", 80)
    what = call_title(call.meaning, context.view.history.about.cwd) or call.path
    what = what or argument_text(context.content(call.input).arguments or {})
    return clip(f"{call.tool}{' input' if part is call.input else ''} {what}", 80)


def _opening(context: PolicyContext, piece: stretches.Stretch) -> str:
    spoken = (
        p.text for p in context.passages(i for u in piece for i in u.items) if p.kind == "text"
    )
    return _printable(clip(next(filter(str.strip, spoken), "tool calls"), 70))


def _printable(text: str) -> str:
    return "".join(filter(str.isprintable, text))


def obstacle_in(context: PolicyContext, kept: Sequence[KeptWhole]) -> str:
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
    taken = [one for one in kept if view.compressed(view.history.message(int(one.target[1:])))]
    named = ", ".join(f"{one.reason} at {one.target}" for one in taken)
    shares[f"kept whole ({named})"] = sum(one.tokens for one in taken)
    shares["outside this file's messages"] = view.tally.unlisted
    shares["in summaries and in pieces too small to hide"] = context.tokens - sum(shares.values())
    return ", ".join(
        f"{short(size)} tokens are {name}" for name, size in shares.items() if size > 0
    )


def _just_undone(context: PolicyContext, undone: Sequence[Step]) -> bool:
    """A prune that the person took back is not made again until the context has grown a step."""
    made = [
        operation.at
        for step in undone
        if step.by == "policy" or step.label.startswith(VERB)
        for operation in step.operations
        if isinstance(operation, Hide | Compress)
    ]
    if not made:
        return False
    since = context.view.history.messages[max(made) :]
    return context.scale(context.view.tally_of(since)) < tiers.growth_step(context)
