"""Keeps the statement of where things stand after the last block.

It is a quote with a key of its own, so no block is rewritten when it moves. It is dated, so it
stays true wherever it is left.
"""

from dataclasses import replace
from functools import partial

from recall_tui.core import pointers
from recall_tui.core.messages import Message, Part
from recall_tui.core.operations import STATEMENT, Operation, Quote, Unquote
from recall_tui.core.view import View
from recall_tui.pruning.plan.resources import Resources
from recall_tui.pruning.summary.reading import Reading
from recall_tui.pruning.summary.standing import Standing
from recall_tui.pruning.summary.statement import statement
from recall_tui.store.masking import masked

# Blocks that hide fewer raw tokens get no statement, unless they hold a plan or the like.
LEAST_HIDDEN = 4000
_CHEAP_GAP = 2000  # raw tokens; it is not moved if that would lose more of the prompt cache


def _sent(view: View) -> list[Quote]:
    return [quote for at, quote in view.quotes if quote.is_statement and at.place == "context"]


def statement_tokens(view: View) -> int:
    """Raw. One that the host has compacted costs nothing."""
    return sum(quote.tokens for quote in _sent(view))


def restated(base: View, view: View, tools: Resources) -> list[Operation]:
    """The operations that update the statement for the changes from `base` to `view`.

    The plan, to-do list and instructions that blocks hold are always stated, whatever that costs.
    """
    start = _first_change(base, view)
    if start is None:
        return []
    old = [quote for anchor, quote in view.quotes if quote.is_statement]
    sent = _sent(view)
    staying = [q for anchor, q in view.quotes if q.is_statement and _stays(view, anchor, start)]
    gone = [q for q in view.steering.quotes.values() if q.is_statement and q not in staying]
    new, wholes = _statement(view, tools)
    if same := next((quote for quote in old if replace(quote, blob="") == new), None):
        return [Unquote(quote.key) for quote in gone if quote is not same]
    scale = tools.scale
    saved = scale(base.tally) - scale(view.tally)
    growth = scale(new.tally) if new else 0
    growth -= sum(scale(quote.tally) for quote in sent if quote in gone)
    # A new statement must not cancel what the changes save, nor what they bring back.
    if 0 < saved <= growth or growth < saved <= 0:
        if sent and _still_true(base, view) and _stated(base, tools) >= wholes:
            return []
        if saved > 0 and not wholes:
            new = None
        elif saved > 0:
            gone += [quote for quote in staying if quote in sent]
    return [*(Unquote(quote.key) for quote in gone), *filter(None, [new])]


def _statement(view: View, tools: Resources) -> tuple[Quote | None, set[Part]]:
    """With the parts that it has to give word for word, because blocks have taken them."""
    blocks = [block for block in view.blocks if block.first.place == "context"]
    if not blocks:
        return None, set()
    last = blocks[-1].last
    standing = Standing(Reading(view, tools.bodies.contents), last.number)
    wholes = _taken(view, standing)
    if not wholes and sum(tools.scale.raw(block.original) for block in blocks) < LEAST_HIDDEN:
        return None, set()
    text = masked(statement(standing, tools.address(), partial(_is_gone, view)))
    label = f"Where things stood at {last.id}; what follows is newer"
    # It depends only on the view, so that taking a change back gives the same bytes again.
    quote = Quote(f"{STATEMENT}{last.key}", last.key, label, text, 0, last.number)
    return replace(quote, tokens=tools.count(pointers.quote_text(quote))), wholes


def _is_gone(view: View, message: Message) -> bool:
    return message.place == "context" and view.compressed(message)


def _taken(view: View, standing: Standing) -> set[Part]:
    parts = (part for whole in standing.verbatim for part in whole.parts)
    return {part for part in parts if _is_gone(view, part.message)}


def _stated(view: View, tools: Resources) -> set[Part]:
    """The parts that the view's newest statement gives word for word."""
    end = max((anchor.number for anchor, quote in view.quotes if quote.is_statement), default=0)
    return _taken(view, Standing(Reading(view, tools.bodies.contents), end)) if end else set()


def _still_true(base: View, view: View) -> bool:
    """An old statement may quote a part that has since been discarded, and then has to go."""
    return all(
        hide.by_policy or base.hidden.get(part) == hide for part, hide in view.hidden.items()
    )


def _blocks(view: View) -> set[tuple[int, int, tuple[Message, ...]]]:
    return {(b.first.number, b.op.number, b.kept) for b in view.blocks}


def _first_change(base: View, view: View) -> int | None:
    """The number of the first message whose change bears on the statement."""
    numbers = [first for first, _, _ in _blocks(base) ^ _blocks(view)]
    if view.blocks:
        end, before, after = view.blocks[-1].last.number, base.hidden, view.hidden
        numbers += (
            part.message.number
            for part in before.keys() | after.keys()
            if part.message.number <= end and before.get(part) != after.get(part)
            if any(hide and not hide.by_policy for hide in (before.get(part), after.get(part)))
        )
    return min(numbers, default=None)


def _stays(view: View, anchor: Message, start: int) -> bool:
    """Whether removing an old statement would cost cache or reasoning that the change does not."""
    if anchor.place != "context":
        return True
    between = view.history.between(anchor.number + 1, max(anchor.number, start - 1))
    sent = [m for m in between if m.place == "context" and not view.compressed(m)]
    size = sum(part.tokens for message in sent for part in message.parts)
    return size > _CHEAP_GAP or any(message.signed for message in sent)
