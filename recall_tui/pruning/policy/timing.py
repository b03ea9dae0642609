"""When the automatic policy acts. A live session and a replay both ask here."""

from collections.abc import Callable
from dataclasses import replace

from recall_tui.pruning.policy import stretches, tiers
from recall_tui.pruning.policy.context import PolicyContext
from recall_tui.pruning.policy.costs import CacheState, Terms, payback

# Of a step, the least work that is taken: when the cache is cold, and when payback is quick.
_COLD_SHARE, _EARLY_SHARE = 0.25, 0.5
_QUICK_CALLS = 3
# A prompt below this size and this share of the window is cheap, and keeps its warm cache.
_SMALL_TOKENS, _SMALL_SHARE = 45_000, 0.25
# A session is expected to go on for this share of the calls that it has made, up to a limit.
_REMAINING_SHARE, _MOST_CALLS = 0.2, 30
_MESSAGES_BACK = 1000  # enough to hold the calls that reach that limit
_EXPECTED_SHRINKING = 20  # a range over its digest and statement; a low guess, to be safe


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
