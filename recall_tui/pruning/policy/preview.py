"""What accepting some rows of a proposal would do, found by applying them as staging does."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from recall_tui.pruning.plan.draft import Draft
from recall_tui.pruning.policy import proposals
from recall_tui.pruning.policy.proposals import KeptWhole, ProposedChange
from recall_tui.store.settings import Settings


@dataclass(frozen=True, slots=True)
class Preview:
    rows: tuple[ProposedChange, ...]  # each with what it saves when these are accepted together
    before: int
    after: int
    reasoning: int  # tokens of later reasoning that the rows make invalid; `after` is without them
    kept: tuple[KeptWhole, ...]
    obstacle: str  # why the budget is not met, if it is not
    skipped: tuple[str, ...]  # why any row would be passed over


def preview(
    draft: Draft,
    settings: Settings,
    window: int,
    rows: Sequence[ProposedChange],
    budget: int | None,
) -> Preview:
    trial, priced, saved = draft.fork(), [], 0
    for row in rows:
        proposals.add_row(trial, row)
        priced.append(replace(row, saving=trial.saved - saved))
        saved += priced[-1].saving
    trial.restate()
    if trial.operations and trial.saved <= 0:  # `accept` passes over all of them, and says why
        trial, priced = draft.fork(), [replace(row, saving=0) for row in rows]
        proposals.accept(trial, rows)
    scale = trial.tools.scale
    after = scale(trial.result().tally)
    context = proposals.policy_context(trial, settings, window)
    kept = proposals.kept_in(context)
    missed = budget is not None and after > budget
    return Preview(
        proposals.net_of_statement(priced, trial), scale(trial.base.tally), after,
        trial.reasoning_given_up(), kept, proposals.obstacle_in(context, kept) if missed else "",
        tuple(trial.skipped),
    )  # fmt: skip
