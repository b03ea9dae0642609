"""Meeting a budget with the gentlest means that can: strategies, then extracts, then blocks."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, chain

from recall_tui.core.history import History
from recall_tui.core.messages import Message
from recall_tui.core.tokens import Tally, estimate
from recall_tui.core.view import Block
from recall_tui.core.wording import counted
from recall_tui.pruning.plan.statements import LEAST_HIDDEN, statement_tokens
from recall_tui.pruning.policy import stretches
from recall_tui.pruning.policy.context import (
    POINTER_TOKENS,
    CompressProposal,
    HideProposal,
    PolicyContext,
    Suggestion,
)
from recall_tui.pruning.policy.strategies import suggestions
from recall_tui.pruning.policy.stretches import Stretch, Unit
from recall_tui.pruning.policy.tiers import growth_step
from recall_tui.pruning.summary.account import Account
from recall_tui.pruning.summary.digest import essential_tokens, ranked, write
from recall_tui.pruning.summary.excerpts import ESSENTIAL, FINDING
from recall_tui.pruning.summary.facts import READ_CLOSELY
from recall_tui.pruning.summary.findings import findings_in
from recall_tui.pruning.summary.standing import Standing
from recall_tui.pruning.summary.statement import statement
from recall_tui.usage.prompt_cache import SMALLEST_TOKENS

LARGE_OUTPUT = 400
ROOMY_SHARE = 1 / 12  # of its range, what a digest gets when the budget allows
USUAL_SHARE = 1 / 20
# When a budget cannot be met anyway, the digests still get this share of it.
_OVER_BUDGET_SHARE = 0.5
_ROOM_FOR_CONCLUSIONS = 1.5  # times that, where the answers, findings and results need it
_LEAST_DIGEST = 250
_ROOM_PER_BLOCK = 4000
_MOST_BLOCKS = 100
_HUGE_TOKENS = 2_000_000  # tokens; no window holds this, so speed counts for more than detail
_AIM = 0.96  # of the budget, since what a change saves is estimated
_NEAR_ENOUGH = 0.91  # of the budget; blocks that leave less are chosen again
_MOST_TRIES = 4
_STATEMENT_FRAME = 100  # raw tokens of its heading, and of the session's name in its commands
# The user's words are kept even if the budget is then missed. They are cut only if they exceed both
# the budget and this many tokens, since a session that is mostly talk could otherwise meet none.
_USER_WORDS_ALWAYS_KEPT = 4000


class _Accounts:
    """The facts of the blocks to be. A second try at a budget reads only the blocks that differ."""

    def __init__(self, context: PolicyContext, first_try: list[Stretch]) -> None:
        self._context = context
        # The same in every try, so that the older blocks end where they did.
        self.least_size = max(growth_step(context), _tokens_in(first_try) / _MOST_BLOCKS)
        self._read: dict[tuple[Message, Message, float], Account] = {}

    def of(self, pieces: list[Stretch]) -> list[Account]:
        closely = READ_CLOSELY if self._context.tokens < _HUGE_TOKENS else READ_CLOSELY / 4
        after = list(accumulate(map(stretches.size, reversed(pieces)), initial=0))[-2::-1]
        return [
            self._account(piece, max(0, closely - later))
            for piece, later in zip(pieces, after, strict=True)
        ]

    def _account(self, piece: Stretch, closely: float) -> Account:
        if (key := (piece[0].first, piece[-1].last, closely)) not in self._read:
            self._read[key] = stretches.facts(self._context, piece, closely)
        return self._read[key]


def changes_for(context: PolicyContext, budget: int | None) -> Sequence[Suggestion]:
    messages = context.visible_messages
    if budget is None or budget >= context.tokens:
        return suggestions(context, messages)
    excess = context.tokens - budget
    if _most_that_hiding_saves(context, messages) >= excess:
        offered = suggestions(context, messages)
        older = messages[: len(messages) * 3 // 4]
        hides = _enough(context, chain(offered, _extracts(context, offered, older)), excess)
        if sum(map(context.saving, hides)) >= excess:
            return hides
    return _with_blocks(context, budget, messages)


def _enough(
    context: PolicyContext, hides: Iterable[HideProposal], excess: float
) -> list[HideProposal]:
    """The first hides that together save `excess`, less any that a larger one makes needless."""
    taken = []
    for hide in hides:
        if excess <= 0:
            break
        taken.append(hide)
        excess -= context.saving(hide)
    for hide in reversed(taken.copy()):
        if excess + context.saving(hide) <= 0:
            taken.remove(hide)
            excess += context.saving(hide)
    return taken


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
            reason = f"a large output, {_age(context.view.history, part.message)}"
            yield HideProposal(part, reason, findings_in(part, context.content(part).text))


def _with_blocks(context: PolicyContext, budget: int, messages: list[Message]) -> list[Suggestion]:
    """What the strategies and the digests leave is known only afterwards, so this may try again."""
    everything, excess = stretches.units(context), context.tokens - budget
    # The statement's size depends on where the blocks end, so they are chosen twice.
    stated, _ = _statement_cost(context, _chosen(everything, excess, budget))
    aim = excess + stated
    chosen = _chosen(everything, aim, budget)
    accounts = _Accounts(context, chosen)
    best, best_left = _changes_with(context, chosen, budget, messages, accounts)
    left = best_left
    for _ in range(_MOST_TRIES):
        if best_left >= budget * _NEAR_ENOUGH or not chosen:
            break
        covered = _tokens_in(chosen) * (1 - ROOMY_SHARE)
        aim = min(aim, covered) - (budget * _AIM - left)
        if (other := _chosen(everything, aim, budget)) == chosen:
            continue
        changes, left = _changes_with(context, chosen := other, budget, messages, accounts)
        if best_left < left <= budget:
            best, best_left = changes, left
    return best


def _changes_with(
    context: PolicyContext,
    chosen: list[Stretch],
    budget: int,
    messages: list[Message],
    accounts: _Accounts,
) -> tuple[list[Suggestion], float]:
    """Blocks for the `chosen` runs and hides for the rest, with the tokens that would be left."""
    excess = context.tokens - budget
    stated, whole = _statement_cost(context, chosen)
    end = chosen[-1][-1].last.number if chosen else 0
    rest = [message for message in messages if message.number > end]
    hides, covered = suggestions(context, rest), _tokens_in(chosen)
    # `room` is the tokens that the digests may take together.
    room: float = covered - excess - stated + sum(map(context.saving, hides))
    if room < covered * USUAL_SHARE:
        # An exchange with one protected message cannot go in a block, but its other outputs can go.
        extracts = list(_extracts(context, hides, rest))
        hides, room = hides + extracts, room + sum(map(context.saving, extracts))
    fallback, most = _room_if_over_budget(chosen, budget), 0.0
    if room < _least_room(chosen) or room < fallback / 2 < room + whole:
        room, most = fallback, fallback * _ROOM_FOR_CONCLUSIONS
    piece = max(accounts.least_size, covered * _ROOM_PER_BLOCK / max(room, 1))
    pieces = [part for run in chosen for part in stretches.cut(run, piece)]
    blocks = _compressions(context, pieces, accounts.of(pieces), room, most, budget)
    texts = sum(context.count(block.summary) + POINTER_TOKENS for block in blocks)
    written = context.scale(Tally(blocks=texts, messages=len(blocks)))
    left = context.tokens - covered + written + stated
    hides = _enough(context, hides, left - budget * _AIM)
    return [*blocks, *hides], left - sum(map(context.saving, hides))


def _chosen(everything: list[Unit], excess: float, budget: int) -> list[Stretch]:
    """The runs that become blocks: with existing blocks only if messages are not enough."""
    chosen = _oldest(stretches.runs(everything), excess, budget)
    if _tokens_in(chosen) * (1 - USUAL_SHARE) < excess:
        with_blocks = _oldest(stretches.runs(everything, highest_tier=3), excess, budget)
        reachable = _tokens_in(with_blocks) - excess >= _least_room(with_blocks)
        summaries = stretches.size(unit for run in with_blocks for unit in run if unit.tier)
        if reachable or summaries > 2 * _room_if_over_budget(with_blocks, budget):
            return with_blocks
    return chosen


def _statement_cost(context: PolicyContext, chosen: list[Stretch]) -> tuple[float, float]:
    """What the statement after these blocks adds, and how much of it is what stays whole."""
    view, per_token = context.view, context.scale.per_token
    if not chosen:
        return 0, 0
    end = max([chosen[-1][-1].last.number, *(block.last.number for block in view.blocks[-1:])])
    standing = Standing(context.reading, end)
    whole = sum(context.count(w.text) for w in standing.verbatim if w.message.place == "context")
    if not (whole or view.blocks) and _tokens_in(chosen) < LEAST_HIDDEN / 2:
        return 0, 0
    brief = context.count(statement(standing, "", lambda _: False)) + _STATEMENT_FRAME
    return (brief + whole - statement_tokens(view)) * per_token, whole * per_token


def _tokens_in(runs: list[Stretch]) -> int:
    return sum(map(stretches.size, runs))


def _least_room(runs: list[Stretch]) -> float:
    return sum(min(_LEAST_DIGEST, stretches.size(run) / 4) for run in runs)


def _room_if_over_budget(runs: list[Stretch], budget: int) -> float:
    usual = sum(u.tokens * (1 / 3 if u.tier else USUAL_SHARE) for run in runs for u in run)
    return max(_least_room(runs), min(usual, budget * _OVER_BUDGET_SHARE))


def _oldest(runs: list[Stretch], excess: float, budget: int) -> list[Stretch]:
    """The fewest of the oldest units that save this much with digests of full size."""
    chosen, needed = [], excess / (1 - ROOMY_SHARE)
    for run in runs:
        if needed > 0:
            tokens, leeway = max(needed, SMALLEST_TOKENS), budget * (1 - _NEAR_ENOUGH)
            chosen.append(run[: stretches.boundary(run, tokens, min(leeway, 0.3 * tokens))])
            needed -= stretches.size(chosen[-1])
    return chosen


def _compressions(
    context: PolicyContext,
    pieces: list[Stretch],
    accounts: list[Account],
    room: float,
    most_room: float,
    budget: int,
) -> list[CompressProposal]:
    """Write them newest first, so that older ones get the room that newer ones leave.

    They take more than `room`, up to `most_room`, only for conclusions.
    """
    scale = context.scale
    headings = len(pieces) * scale(Tally(blocks=POINTER_TOKENS, messages=1))
    room, most_room = ((tokens - headings) / scale.per_token for tokens in (room, most_room))
    needs = [essential_tokens(account) for account in accounts]
    if sum(needs) <= max(budget, _USER_WORDS_ALWAYS_KEPT):
        room = max(room, sum(needs))
    if most_room > room:
        offers = (offer for account in accounts for offer in ranked(account))
        conclusions = sum(cost for _, cost, piece, _ in offers if piece.weight >= FINDING)
        room = max(room, min(conclusions, most_room))
    shares = _token_shares(accounts, needs, room)
    compressions = []
    left = sum(shares)
    density = 1.0  # real tokens per token that the digest estimates
    for piece, account, need, share in reversed(
        list(zip(pieces, accounts, needs, shares, strict=True))
    ):
        size = stretches.size(piece) / scale.per_token
        most = size * 0.7 if any(u.tier for u in piece) else min(size * 0.25 + need, size * 0.7)
        allowed = min(room * share / left, most)
        least = min(need if share >= need else 0, int(most))
        for _ in range(3):
            summary = write(account, max(int(allowed / density), least))
            used = context.count(summary)
            density = 1.01 * used / max(estimate(summary), 1)
            if used <= allowed:
                break
        reason = _block_reason(context.view.history, piece)
        compressions.append(CompressProposal(piece[0].first, piece[-1].last, reason, summary))
        room, left = room - used, left - share
    return compressions[::-1]


def _token_shares(accounts: list[Account], needs: list[int], room: float) -> list[float]:
    """The user's words first. The rest goes to the best facts, in whichever block they are."""
    if (spare := room - sum(needs)) <= 0:
        return [need * max(room, 1) / sum(needs) for need in needs]
    shares = [float(need) for need in needs]
    # Newer work is likelier to be wanted again.
    offers = [
        (worth * (1 + 0.3 * at / max(1, len(accounts) - 1)), cost, at)
        for at, account in enumerate(accounts)
        for worth, cost, piece, _ in ranked(account)
        if piece.weight < ESSENTIAL
    ]
    for _, cost, at in sorted(offers, reverse=True):
        if (spare := spare - cost) < 0:
            break
        shares[at] += cost
    return shares


def _block_reason(history: History, piece: Stretch) -> str:
    """Such as "old work: 41 calls, 9 turns ago". The age is that of its first message."""
    items = [item for unit in piece for item in unit.items]
    messages = [item for item in items if isinstance(item, Message)]
    blocks = sum(isinstance(item, Block) for item in items)
    calls = sum(part.kind == "input" for message in messages for part in message.parts)
    if blocks or calls:
        sizes = (counted(n, noun) for n, noun in ((blocks, "block"), (calls, "call")) if n)
        what = f"work: {' and '.join(sizes)}"
    elif all(message.role == "note" for message in messages):
        what = f"notes from the host: {len(messages):,}"
    else:
        what = f"talk: {counted(len(messages), 'message')}"
    return f"old {what}, {_age(history, piece[0].first)}"


def _age(history: History, message: Message) -> str:
    if turns := history.turns_since(message.number):
        return f"{counted(turns, 'turn')} ago"
    context = history.context
    later = len(context) - bisect_right(context, message.number, key=lambda one: one.number)
    return f"{counted(later, 'message')} ago"
