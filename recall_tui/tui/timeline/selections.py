"""Which targets an operation on lines of the timeline means."""

from collections.abc import Sequence

from recall_tui.core.messages import Message, Part
from recall_tui.core.operations import Quote
from recall_tui.core.view import Block, View
from recall_tui.session.orders import Order, Verb
from recall_tui.session.rows import message_in, parts_of
from recall_tui.transcript.targets import quote_id
from recall_tui.tui.timeline.lines import Line, id_of, message_of

_LONG_INPUT = 120  # tokens; a shorter one keeps its arguments anyway


def order_for(view: View, verb: Verb, lines: Sequence[Line]) -> Order:
    if verb == "discard" and len(lines) == 1 and _is_mostly_input(view, lines[0]):
        verb = "discard input"
    if verb == "compress":
        targets = _range(view, lines)
    elif verb.startswith("restore"):
        targets = [id_of(line) for line in lines if is_restorable(view, line)]
    else:
        alone = len(lines) == 1
        targets = [target for line in lines for target in _hideable(view, line, verb, alone)]
    return Order(verb, tuple(dict.fromkeys(targets)))


def is_restorable(view: View, line: Line) -> bool:
    if not isinstance(line, Message | Part):
        return bool(id_of(line))  # a block, or what a fork inherited
    message = message_in(line)
    away = message.place != "context" or view.compressed(message)
    return away or any(p in view.hidden or p in view.history.lost for p in parts_of(line))


def _is_mostly_input(view: View, line: Line) -> bool:
    """Whether the call's input is its bulk, as when it writes a file. Discard then hides that."""
    if not isinstance(line, Part) or not line.call or line.call.input in view.hidden:
        return False
    return line.call.input.tokens > max(_LONG_INPUT, 2 * line.tokens) and line.kind == "output"


def _hideable(view: View, line: Line, verb: Verb, alone: bool) -> list[str]:
    """A message's own text is a target only if that message `alone` is selected."""
    if isinstance(line, Part):
        return [line.id] if line.kind == "output" or verb == "discard input" else []
    if isinstance(line, Quote) and verb == "discard":
        return [] if line.is_statement else [quote_id(view, line)]
    if isinstance(line, Message) and verb != "discard input":
        parts = parts_of(line)
        bulky = [part.id for part in parts if part.kind in ("output", "image")]
        return bulky or [part.id for part in parts if alone and part.kind == "text"]
    return []


def _range(view: View, lines: Sequence[Line]) -> list[str]:
    """From the first line to the last. A user's message alone stands for its whole turn."""
    numbers = [message.number for message in map(message_of, lines) if message]
    numbers += [line.last.number for line in lines if isinstance(line, Block)]
    if len(lines) == 1 and isinstance(ask := lines[0], Message) and ask.role == "user":
        later = (number - 1 for number in view.history.turns if number > ask.number)
        numbers.append(next(later, len(view.history.messages)))
    return [f"m{min(numbers)}..m{max(numbers)}"] if numbers else []
