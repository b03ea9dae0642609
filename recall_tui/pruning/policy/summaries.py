"""A writer's summaries in the place of the digests that the policy has planned with.

The digests settle which ranges become blocks and that the budget can be met. A model then gets
each digest's room, so a block can fall back to its digest without upsetting the others.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace

from recall_tui.pruning.plan.draft import Draft
from recall_tui.pruning.policy import batches, proposals
from recall_tui.pruning.policy.context import CompressProposal, Suggestion
from recall_tui.pruning.policy.proposals import Proposal, ProposedChange, preview
from recall_tui.pruning.summary.summariser import Summariser, Summary, SummaryRequest, notice_of
from recall_tui.pruning.writers import WritingCost, writing_cost

LEAST_ROOM = 100  # tokens; in less, a model is not worth a call
_LARGEST_AIM, _LARGEST_SHARE = 6000, 0.1  # spare room beyond this, or this of the range, is left
_FILLED = 0.99  # of the budget, since a summary's cost in its block is only estimated
_ROOM_WHEN_MISSED = 700
BATCH_SHRINKS_BY = {1: 30, 2: 8, 3: 3}
_BATCH_LEEWAY = 1.3


def requests_for(
    draft: Draft, proposal: Proposal, targets: Collection[str] | None = None
) -> dict[str, SummaryRequest]:
    """By target. What the digests have left of the budget is shared out by the ranges' sizes.

    A row has the same room whichever other `targets` are written with it.
    """
    scale, rows = draft.tools.scale, [row for row in proposal.rows if row.action == "compress"]
    spare = max(0, (proposal.budget or 0) * _FILLED - proposal.after) / scale.per_token
    spans = [draft.span(row.messages) for row in rows]
    total = sum(scale.raw(span.tally) for span in spans)
    requests = {}
    for row, span in zip(rows, spans, strict=True):
        size, used = scale.raw(span.tally), draft.tools.count(row.text)
        most = max(used, min(int(used + spare * size / (total or 1)), size // 2))
        aim = min(most, max(used, int(min(size * _LARGEST_SHARE, _LARGEST_AIM))))
        if proposal.obstacle:  # the budget is missed anyway, and a few words help nobody
            aim = max(aim, min(_ROOM_WHEN_MISSED, size // 10))
            most = max(most, aim)
        if aim >= LEAST_ROOM and (targets is None or row.target in targets):
            requests[row.target] = draft.sized_request(span, row.text, aim, most)
    return requests


def rewriting_cost(
    draft: Draft, proposal: Proposal, targets: Collection[str] | None = None
) -> WritingCost:
    return writing_cost(draft.tools.settings, list(requests_for(draft, proposal, targets).values()))


def write_summaries(
    draft: Draft, proposal: Proposal, summariser: Summariser, targets: Collection[str] | None = None
) -> dict[str, Summary]:
    """By target, for the rows that have room enough for a model. Changes nothing."""
    requests = requests_for(draft, proposal, targets)
    return dict(zip(requests, summariser.write(list(requests.values())), strict=True))


def rewritten(draft: Draft, proposal: Proposal, summariser: Summariser) -> Proposal:
    """The proposal with this writer's summaries, and the savings that follow. Changes nothing."""
    summaries = write_summaries(draft, proposal, summariser)
    rows = [
        proposals.reworded(row, summaries[row.target].text) if row.target in summaries else row
        for row in proposal.rows
    ]
    tried = preview(draft, rows, proposal.budget)
    notice = notice_of(list(summaries.values()))
    return replace(
        proposal, rows=tried.rows, after=tried.after, obstacle=tried.obstacle, notice=notice
    )


def written_batch(draft: Draft, summariser: Summariser) -> tuple[list[ProposedChange], str]:
    """The automatic policy's next batch, and a notice. Each tier waits for the one below."""
    written: list[Summary] = []

    def rewrite(changes: Sequence[Suggestion]) -> list[Suggestion]:
        blocks = [change for change in changes if isinstance(change, CompressProposal)]
        summaries = summariser.write([_batch_request(draft, block) for block in blocks])
        written.extend(summaries)
        return [
            *(replace(b, summary=s.text) for b, s in zip(blocks, summaries, strict=True)),
            *(change for change in changes if not isinstance(change, CompressProposal)),
        ]

    return batches.apply_tiers(draft, rewrite), notice_of(written)


def _batch_request(draft: Draft, block: CompressProposal) -> SummaryRequest:
    span = draft.span(block.messages)
    size = draft.tools.scale.raw(span.tally)
    aim = max(draft.tools.count(block.summary), size // BATCH_SHRINKS_BY[span.tier], LEAST_ROOM)
    most = max(aim, min(int(aim * _BATCH_LEEWAY), size // 2))
    return draft.sized_request(span, block.summary, aim, most)
