"""What the context holds and no longer needs, by kind."""

from collections import Counter

from recall_tui.pruning.policy.proposals import policy_context
from recall_tui.pruning.policy.strategies import suggestions
from recall_tui.session.state import SessionState


def waste_by_kind(state: SessionState) -> Counter[str]:
    context = policy_context(state.draft("policy"))
    kinds: Counter[str] = Counter()
    for hide in suggestions(context, context.visible_messages):
        kinds[hide.kind] += context.saving(hide)
    return kinds
