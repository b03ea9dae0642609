"""Why a budget takes what no strategy has found: it goes by age, so each reason gives the age."""

from bisect import bisect_right

from recall_tui.core.history import History, Message, Part
from recall_tui.core.view import Block
from recall_tui.core.wording import counted
from recall_tui.pruning.policy.stretches import Stretch


def for_block(history: History, piece: Stretch) -> str:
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


def for_extract(history: History, output: Part) -> str:
    return f"a large output, {_age(history, output.message)}"


def _age(history: History, message: Message) -> str:
    if turns := history.turns_since(message.number):
        return f"{counted(turns, 'turn')} ago"
    context = history.context
    later = len(context) - bisect_right(context, message.number, key=lambda one: one.number)
    return f"{counted(later, 'message')} ago"
