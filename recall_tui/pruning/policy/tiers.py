"""The automatic policy: rare batches, since each change costs the prompt cache all after it."""

from collections.abc import Sequence
from dataclasses import replace

from recall_tui.core.actions import Edit, Read
from recall_tui.core.messages import Message
from recall_tui.core.titles import title_only
from recall_tui.core.view import Block
from recall_tui.pruning.policy import stretches
from recall_tui.pruning.policy.context import CompressProposal, PolicyContext, Suggestion
from recall_tui.pruning.policy.strategies import finished_calls, suggestions
from recall_tui.pruning.policy.stretches import Stretch, Unit
from recall_tui.pruning.summary.digest import essential_tokens, write
from recall_tui.pruning.summary.facts import READ_CLOSELY

LARGEST_STEP, STEP_SHARE = 25_000, 0.15
WORKING_SHARE = 0.2  # of a step: the newest work, which is not finished and stays as it is
_LEAST_SHARE = 0.1  # of a step: less work than this makes no batch
_EDITED_FILES_SHARE = 0.4  # of a step: the most that stays visible of the files being edited
_EDITED_WITHIN = 10  # calls
_BEFORE_THE_HOST = 0.9  # of the size at which it compacts, which leaves room for one more call
SHRINKS_BY = {1: 45, 2: 10, 3: 3}  # for each tier, against what it is made from
SHORTEST_DIGEST = 120
_READ_CLOSELY_AGAIN = 50_000  # tokens, for a higher tier, which has room for little detail


def growth_step(context: PolicyContext) -> int:
    """A step: the tokens of new work that one batch takes."""
    return context.settings.tiers.step or min(LARGEST_STEP, int(context.window * STEP_SHARE))


def full_at(context: PolicyContext) -> float:
    """Whatever the settings say, this comes before the host's own compaction."""
    limit = context.window * context.settings.tiers.hard_limit
    return min(limit, context.compacts_at * _BEFORE_THE_HOST) if context.compacts_at else limit


def is_full(context: PolicyContext) -> bool:
    return context.tokens + context.scale.overhead >= full_at(context)


def finished_work(context: PolicyContext, everything: Sequence[Unit], keep: float) -> list[Stretch]:
    """The runs of messages that come before the newest `keep` tokens, or their turn's start."""
    end, kept = len(everything), 0
    for at in reversed(range(len(everything))):
        kept += everything[at].tokens
        if kept > keep:
            break
        end = at
        if kept > keep / 2 and everything[at].first.role == "user":
            break
    return stretches.runs(everything[:end])


def ready_work(context: PolicyContext) -> list[Stretch]:
    """What a batch would take now. Only a full window costs the agent its newest work."""
    step, everything = growth_step(context), stretches.units(context)
    if is_full(context):
        work = finished_work(context, everything, 0)
    else:
        needed = _showing_edited_files(context, everything, step * _EDITED_FILES_SHARE)
        everything = [
            replace(unit, protected=True) if unit.first.exchange in needed else unit
            for unit in everything
        ]
        work = finished_work(context, everything, step * WORKING_SHARE)
    return work if sum(map(stretches.size, work)) >= step * _LEAST_SHARE else []


def batch(context: PolicyContext) -> list[Suggestion]:
    """Tier-1 blocks, and the strategies on what follows them, since its cache is lost anyway."""
    pieces = [
        piece for run in ready_work(context) for piece in stretches.cut(run, growth_step(context))
    ]
    if not pieces:
        return []
    end = pieces[-1][-1].last.number
    rest = [
        item for item in context.view.items() if isinstance(item, Message) and item.number > end
    ]
    blocks = [_compression(context, piece, 1, "finished work") for piece in pieces]
    return [*blocks, *suggestions(context, rest)]


def distillation(context: PolicyContext, tier: int) -> list[Suggestion]:
    """Blocks of this tier, if the summaries of the tier below have passed their limit."""
    limits = context.settings.tiers
    limit = min(limits.tier1_limit if tier == 2 else limits.tier2_limit, context.window // 2**tier)
    below = [b for b in context.view.blocks if b.op.tier == tier - 1 and b.first.place == "context"]
    if sum(stretches.shrinkable(context, block) for block in below) <= limit:
        return []
    # The newest block stays as it is: its detail is the likeliest to be wanted.
    end = below[-2 if len(below) > 2 else -1].last.number
    older = (unit for unit in stretches.units(context) if unit.last.number <= end)
    reason = f"tier {tier - 1} has passed its limit"
    runs = stretches.runs(older, highest_tier=tier - 1)
    return [
        _compression(context, run, tier, reason)
        for run in runs
        if stretches.size(unit for unit in run if unit.tier == tier - 1) > limit / 10
    ]


def shrink_to_titles(context: PolicyContext) -> list[tuple[Block, str]]:
    """At a full window the oldest blocks become one line, until there is room for a step."""
    if not is_full(context):
        return []
    excess = context.tokens + context.scale.overhead + growth_step(context) - full_at(context)
    # When one huge output fills the window, giving up every summary would not help.
    excess = min(
        excess, context.view.tally.blocks * context.scale.per_token - context.window * 0.05
    )
    shrunk = []
    for block in context.view.blocks:
        title = title_only(block.op.summary)
        can_shrink = title != block.op.summary and not block.op.by_hand
        if excess > 0 and can_shrink and block.first.place == "context":
            shrunk.append((block, title))
            excess -= context.scale(block.tally)
    return shrunk


def _showing_edited_files(
    context: PolicyContext, everything: Sequence[Unit], room: float
) -> set[int]:
    """The exchanges that show the files being edited, each back to its latest whole copy."""
    loose = [unit for unit in everything if not unit.tier]
    sizes = {unit.first.exchange: unit.tokens for unit in loose}
    calls = list(finished_calls([m for u in loose for m in u.items if isinstance(m, Message)]))
    edits = (edit for call in calls[:_EDITED_WITHIN] for edit in call.meaning.of(Edit))
    paths = {edit.path for edit in edits if edit.kind != "delete"}
    kept: set[int] = set()
    for call in calls:
        shown = {read.path: read.whole for read in call.meaning.of(Read)}
        shown |= {edit.path: True for edit in call.meaning.of(Edit) if edit.kind == "write"}
        exchange = call.input.message.exchange
        size = 0 if exchange in kept else sizes[exchange]
        visible = call.meaning.done and call.output not in context.view.hidden
        if visible and size <= room and not paths.isdisjoint(shown):
            kept.add(exchange)
            room -= size
            paths -= {path for path, whole in shown.items() if whole}
    return kept


def _compression(context: PolicyContext, run: Stretch, tier: int, reason: str) -> CompressProposal:
    account = stretches.facts(context, run, READ_CLOSELY if tier == 1 else _READ_CLOSELY_AGAIN)
    raw = stretches.size(run) / context.scale.per_token
    # The user's own words outrank the ratio, but a block is always smaller than what it takes.
    wanted = max(raw / SHRINKS_BY[tier], SHORTEST_DIGEST)
    budget = max(wanted, min(essential_tokens(account) + wanted / 2, raw / 2))
    return CompressProposal(run[0].first, run[-1].last, reason, write(account, int(budget)))
