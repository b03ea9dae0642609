"""When the automatic policy makes a batch, live or in a replay. `tiers` chooses what it takes."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from recall_tui.core.errors import RecallError
from recall_tui.core.operations import Compress, Hide
from recall_tui.core.terminal import printable
from recall_tui.pruning.plan.draft import Draft
from recall_tui.pruning.policy import stretches, tiers
from recall_tui.pruning.policy.context import PolicyContext, Suggestion
from recall_tui.pruning.policy.proposals import VERB, ProposedChange, applied_rows, policy_context
from recall_tui.store.ledger import Step
from recall_tui.store.masking import masked_line
from recall_tui.usage.prompt_cache import CacheState, Terms, payback

# Of a step, the least work that is taken: when the cache is cold, and when payback is quick.
_COLD_SHARE, _EARLY_SHARE = 0.25, 0.5
_QUICK_CALLS = 3
# A prompt below this size and this share of the window is cheap, and keeps its warm cache.
_SMALL_TOKENS, _SMALL_SHARE = 45_000, 0.25
# A session is expected to go on for this share of the calls that it has made, up to a limit.
_REMAINING_SHARE, _MOST_CALLS = 0.2, 30
_MESSAGES_BACK = 1000  # enough to hold the calls that reach that limit
_EXPECTED_SHRINKING = 20  # a range over its digest and statement; a low guess, to be safe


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
    return is_due(context, cache, by_model)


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


def apply_batch(draft: Draft) -> None:
    """Finished work becomes tier 1, full tiers are distilled, and a full window is relieved."""
    with suppress(RecallError), draft.must_save("the batch"):
        apply_tiers(draft)
        for block, line in tiers.shrink_to_titles(policy_context(draft)):
            with suppress(RecallError):
                draft.reword([(block, line)])


def apply_tiers(
    draft: Draft,
    rewrite: Callable[[Sequence[Suggestion]], Sequence[Suggestion]] = lambda changes: changes,
) -> list[ProposedChange]:
    """Each tier in turn. `rewrite` may give its blocks other summaries than their digests."""
    rows: list[ProposedChange] = []
    for tier in (1, 2, 3):
        context = policy_context(draft)
        changes = tiers.batch(context) if tier == 1 else tiers.distillation(context, tier)
        rows += applied_rows(draft, context, rewrite(changes))
    return rows


def _opening(context: PolicyContext, piece: stretches.Stretch) -> str:
    spoken = (
        p.text for p in context.passages(i for u in piece for i in u.items) if p.kind == "text"
    )
    return printable(masked_line(next(filter(str.strip, spoken), "tool calls"), 70))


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


def is_due(context: PolicyContext, cache: Callable[[], CacheState], by_model: bool) -> bool:
    """Whether the window demands a batch, or the cache is cold, or a batch will pay back.

    No text is read, and `cache` is asked only once there is work to take.
    """
    if tiers.is_full(context):
        return True
    step = tiers.growth_step(context)
    unsummarised = context.scale(context.view.tally._replace(blocks=0, unlisted=0))
    full_batch = step * (1 - tiers.WORKING_SHARE)
    if context.settings.tiers.step:  # whoever sets it gets a batch at each step, at any price
        return unsummarised >= step and _size(tiers.ready_work(context)) >= full_batch
    if unsummarised < step * _COLD_SHARE:
        return False
    # A model writes in the background, so by the time of its batch the cache is warm again.
    state = replace(cache(), cold=False) if by_model else cache()
    prompt = context.scale.overhead + context.tokens
    if not state.cold and prompt < min(_SMALL_TOKENS, context.window * _SMALL_SHARE):
        return False
    least = step * _COLD_SHARE if state.cold else step * _EARLY_SHARE
    work = tiers.ready_work(context) if unsummarised >= least else []
    size = _size(work)
    if not work or size < least:
        return False
    summary = size / _EXPECTED_SHRINKING
    fee = writing_cost(state.terms, size, summary) if by_model else 0
    calls = payback(context.view, context.scale, state, work[0][0].first, size - summary, fee).calls
    most_calls = (
        _calls_to_come(context)
        if size >= full_batch
        else min(_QUICK_CALLS, _calls_to_come(context))
    )
    return calls is not None and calls <= most_calls


def _size(work: list[stretches.Stretch]) -> int:
    return sum(map(stretches.size, work))


def _calls_to_come(context: PolicyContext) -> float:
    """The longer a session has run, the longer it is likely to go on."""
    latest = context.view.history.messages[-_MESSAGES_BACK:]
    made = len({message.exchange for message in latest if message.role == "assistant"})
    return min(made * _REMAINING_SHARE, _MOST_CALLS)


def writing_cost(terms: Terms, read: float, written: float) -> float:
    """Of a model's summary, in units of one uncached input token."""
    return read + written * terms.output
