"""Fills: sizes of the whole context, which is what the header and `status` show.

A budget counts only the conversation. A fill also counts the system prompt and tools.
"""

from recall_tui.core.errors import RecallError
from recall_tui.core.reports import Tokens
from recall_tui.core.tokens import short
from recall_tui.pruning.policy.proposals import parse_budget

_UNDER_A_THIRD = 0.32  # of the window: the most that is still under a third when it is rounded
_USUAL_SHARES = (0.5, 0.25, 0.1)  # of the conversation
_LEAST_SHARE = 0.05  # of the conversation; less leaves the summaries no room
_ALIKE = 0.06  # of the conversation; fills closer than this are not both offered


def parse_fill(text: str, tokens: Tokens) -> int:
    """From `60k`, or from `30%` of the window."""
    start = tokens.baseline if "%" in text else 0
    if (fill := start + parse_budget(text, tokens.window - start)) <= tokens.overhead:
        taken = f"{short(tokens.overhead)} ({tokens.fill(tokens.overhead):.0%})"
        raise RecallError(f"the system prompt and tools alone take {taken}", "allow more than that")
    return fill


def budget_for(fill: int | None, tokens: Tokens) -> int | None:
    return None if fill is None else max(0, fill - tokens.overhead)


def share_of_window(conversation: int, tokens: Tokens) -> float:
    return tokens.fill(conversation + tokens.overhead)


def usual_fills(tokens: Tokens) -> list[int]:
    """Mildest first. One of them is just under a third of the window, if that is within reach."""
    fills = {tokens.overhead + int(tokens.current * share) for share in _USUAL_SHARES}
    if third := _under_a_third(tokens):
        fills = {fill for fill in fills if abs(fill - third) > tokens.current * _ALIKE} | {third}
    return sorted(fills, reverse=True)


def first_fill(tokens: Tokens) -> int | None:
    """A context over half full is brought under a third, or as near to that as is usual."""
    if share_of_window(tokens.current, tokens) < 0.5:
        return None
    return _under_a_third(tokens) or usual_fills(tokens)[-1]


def _under_a_third(tokens: Tokens) -> int | None:
    fill = tokens.baseline + int((tokens.window - tokens.baseline) * _UNDER_A_THIRD)
    return (
        fill if tokens.current * _LEAST_SHARE <= fill - tokens.overhead < tokens.current else None
    )
