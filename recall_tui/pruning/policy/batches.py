"""The automatic policy at work on a live session's draft. `tiers` chooses what a batch takes."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from recall_tui.core.errors import RecallError
from recall_tui.core.operations import Compress, Hide
from recall_tui.core.terminal import printable
from recall_tui.pruning.plan.draft import Draft
from recall_tui.pruning.policy import stretches, tiers, timing
from recall_tui.pruning.policy.context import PolicyContext, Suggestion
from recall_tui.pruning.policy.costs import CacheState
from recall_tui.pruning.policy.proposals import VERB, ProposedChange, applied_rows, policy_context
from recall_tui.pruning.summary.clipping import clip
from recall_tui.store.ledger import Step
from recall_tui.store.settings import Settings


@dataclass(frozen=True, slots=True)
class FinishedRange:
    target: str
    tokens: int
    title: str


def batch_is_due(
    context: PolicyContext, cache: Callable[[], CacheState], undone: Sequence[Step], by_model: bool
) -> bool:
    """`by_model` says that a model writes the summaries, which costs money and time."""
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
    with suppress(RecallError), draft.must_save("the batch"):
        apply_tiers(draft, settings, window)
        for block, line in tiers.last_resort(policy_context(draft, settings, window)):
            with suppress(RecallError):
                draft.reword([(block, line)])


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
        rows += applied_rows(draft, context, rewrite(changes))
    return rows


def _opening(context: PolicyContext, piece: stretches.Stretch) -> str:
    spoken = (
        p.text for p in context.passages(i for u in piece for i in u.items) if p.kind == "text"
    )
    return printable(clip(next(filter(str.strip, spoken), "tool calls"), 70))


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
