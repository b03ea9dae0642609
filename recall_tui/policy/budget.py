"""Meeting a budget with the gentlest means that can: strategies, then extracts, then blocks."""

from collections.abc import Iterator, Sequence
from itertools import accumulate

from recall_tui.core.history import Message
from recall_tui.core.tokens import Tally
from recall_tui.policy import stretches
from recall_tui.policy.context import (
    POINTER_TOKENS,
    CompressProposal,
    HideProposal,
    PolicyContext,
    Suggestion,
)
from recall_tui.policy.strategies import suggestions
from recall_tui.policy.stretches import Stretch, Unit
from recall_tui.policy.tiers import growth_step
from recall_tui.summary.digest import essential_tokens, write
from recall_tui.summary.findings import findings_in
from recall_tui.summary.sentences import names

REASON = "to meet the budget"
LARGE_OUTPUT = 400
ROOMY_SHARE = 1 / 12  # of its range, what a digest gets when the budget allows
USUAL_SHARE = 1 / 20
# When a budget cannot be met anyway, the digests still get this share of it.
_MISSED_SHARE = 0.5
_LEAST_DIGEST = 250
_ROOM_PER_BLOCK = 4000
_MOST_BLOCKS = 100
_MESSAGES_IN_SIGHT = 50
# Of a huge session, only the newest tokens are read in full, so that pruning takes seconds.
READ_CLOSELY = 500_000


def changes_for(context: PolicyContext, budget: int | None) -> Sequence[Suggestion]:
    messages = [item for item in context.view.items() if isinstance(item, Message)]
    if budget is None or budget >= context.tokens:
        return suggestions(context, messages)
    excess = context.tokens - budget
    if _most_that_hiding_saves(context, messages) >= excess:
        hides = suggestions(context, messages)
        excess -= sum(map(context.saving, hides))
        for hide in _extracts(context, hides, messages[: len(messages) * 3 // 4]):
            if excess <= 0:
                break
            hides.append(hide)
            excess -= context.saving(hide)
        if excess <= 0:
            return hides
    return _with_blocks(context, budget, messages)


def _most_that_hiding_saves(context: PolicyContext, messages: list[Message]) -> float:
    """From sizes alone, so that a large session is not read for a plan that cannot work."""
    parts = (p for m in messages for p in m.parts if p.kind not in ("text", "thinking"))
    raw = sum(max(0, part.tokens + part.fixed_tokens - POINTER_TOKENS) for part in parts)
    return raw * max(1, context.scale.per_token)


def _extracts(
    context: PolicyContext, hides: list[HideProposal], messages: list[Message]
) -> Iterator[HideProposal]:
    taken = {hide.part for hide in hides}
    for part in (part for message in messages for part in message.parts):
        large = part.kind == "output" and part.tokens >= LARGE_OUTPUT
        if large and part not in taken and context.may_hide(part):
            yield HideProposal(part, REASON, findings_in(part, context.content(part).text))


def _with_blocks(context: PolicyContext, budget: int, messages: list[Message]) -> list[Suggestion]:
    everything, excess = stretches.units(context), context.tokens - budget
    chosen = _oldest(stretches.runs(everything), excess)
    if _covered(chosen) * (1 - USUAL_SHARE) < excess:
        with_blocks = _oldest(stretches.runs(everything, highest_tier=3), excess)
        reachable = _covered(with_blocks) - excess >= _least_room(with_blocks)
        summaries = stretches.size(unit for run in with_blocks for unit in run if unit.tier)
        if reachable or summaries > 2 * _room_when_missed(with_blocks, budget):
            chosen = with_blocks
    end = chosen[-1][-1].last.number if chosen else 0
    rest = [message for message in messages if message.number > end]
    hides, covered = suggestions(context, rest), _covered(chosen)
    room: float = covered - excess + sum(map(context.saving, hides))
    if room < covered * USUAL_SHARE:
        # An exchange with one protected message cannot go in a block, but its other outputs can go.
        extracts = list(_extracts(context, hides, rest))
        hides, room = hides + extracts, room + sum(map(context.saving, extracts))
    if room < _least_room(chosen):
        room = _room_when_missed(chosen, budget)
    piece = max(
        growth_step(context), covered / _MOST_BLOCKS, covered * _ROOM_PER_BLOCK / max(room, 1)
    )
    pieces = [part for run in chosen for part in stretches.cut(run, piece)]
    return [*_compressions(context, pieces, room, _names_in_sight(context, everything)), *hides]


def _names_in_sight(context: PolicyContext, everything: list[Unit]) -> set[str]:
    """The names in what is protected, and so stays visible."""
    protected = [item for unit in everything if unit.protected for item in unit.items]
    staying = [
        context.content(part).text
        for message in protected[:1] + protected[-_MESSAGES_IN_SIGHT:]
        if isinstance(message, Message)
        for part in message.parts
        if part not in context.view.hidden and (message.anchored or context.guard.on_part(part))
    ]
    return set(names("\n".join(staying)))


def _covered(runs: list[Stretch]) -> int:
    return sum(map(stretches.size, runs))


def _least_room(runs: list[Stretch]) -> float:
    return sum(min(_LEAST_DIGEST, stretches.size(run) / 4) for run in runs)


def _room_when_missed(runs: list[Stretch], budget: int) -> float:
    usual = sum(u.tokens * (1 / 3 if u.tier else USUAL_SHARE) for run in runs for u in run)
    return max(_least_room(runs), min(usual, budget * _MISSED_SHARE))


def _oldest(runs: list[Stretch], excess: float) -> list[Stretch]:
    """The fewest of the oldest units that save this much with digests of full size."""
    chosen, needed = [], excess / (1 - ROOMY_SHARE)
    for run in runs:
        if needed > 0:
            chosen.append(run[: stretches.boundary(run, max(needed, stretches.SMALLEST_TOKENS))])
            needed -= stretches.size(chosen[-1])
    return chosen


def _compressions(
    context: PolicyContext, pieces: list[Stretch], room: float, known: set[str]
) -> list[CompressProposal]:
    """Share the room out, newest first. A name that is known or in a newer block is left out."""
    scale = context.scale
    room = (room - len(pieces) * scale(Tally(blocks=POINTER_TOKENS, messages=1))) / scale.per_token
    after = list(accumulate(map(stretches.size, reversed(pieces)), initial=0))[-2::-1]
    handovers = [
        stretches.facts(context, piece, skim=later > READ_CLOSELY)
        for piece, later in zip(pieces, after, strict=True)
    ]
    needs = [essential_tokens(handover) for handover in handovers]
    # Newer work is likelier to be wanted again, and a summary is denser than what it sums up.
    weights = [
        sum(u.tokens / (ROOMY_SHARE if u.tier else 1) for u in piece) * (1 + at / len(pieces))
        for at, piece in enumerate(pieces)
    ]
    need_left, weight_left = sum(needs), sum(weights)
    compressions = []
    density = 1.0  # real tokens per token that the digest estimates
    for piece, handover, need, weight in reversed(
        list(zip(pieces, handovers, needs, weights, strict=True))
    ):
        spare = room - need_left
        allowed = need + spare * weight / weight_left if spare > 0 else need * room / need_left
        allowed = min(
            allowed, stretches.size(piece) * (0.7 if any(u.tier for u in piece) else 0.25)
        )
        for _ in range(3):
            asked = int(allowed / density)
            summary = write(handover, asked, known)
            if (used := context.count(summary)) <= allowed:
                break
            density = 1.02 * used / max(asked, 1)
        compressions.append(CompressProposal(piece[0].first, piece[-1].last, REASON, summary))
        known.update(names(summary))
        room, need_left, weight_left = room - used, need_left - need, weight_left - weight
    return compressions[::-1]
