"""Keeps the statement of where things stand after the last block.

It is a quote with a key of its own, so no block is rewritten when it moves. It is dated, so it
stays true wherever it is left.
"""

from dataclasses import replace

from recall_tui.core import pointers
from recall_tui.core.history import Message
from recall_tui.core.operations import STATEMENT, Operation, Quote, Unquote
from recall_tui.core.view import View
from recall_tui.pruning.plan.resources import Resources
from recall_tui.pruning.summary.reading import Reading
from recall_tui.pruning.summary.standing import Standing
from recall_tui.pruning.summary.statement import statement
from recall_tui.store.masking import masked

# Unless it keeps something whole, it is left out where the blocks hide fewer raw tokens than this.
LEAST_HIDDEN = 4000
_CHEAP_GAP = 2000  # raw tokens of cache that moving it may cost


def restated(base: View, view: View, tools: Resources, must_save: bool) -> list[Operation]:
    """The operations that update the statement for the changes from `base` to `view`.

    With `must_save`, it is shortened or dropped if it would use up all that those changes save.
    """
    start = _first_change(base, view)
    if start is None:
        return []
    old = [(anchor, quote) for anchor, quote in view.quotes if quote.is_statement]
    staying = [quote for anchor, quote in old if _stays(view, anchor, start)]
    gone = [q for q in view.steering.quotes.values() if q.is_statement and q not in staying]
    new = _statement(view, tools, full=True)
    if new and must_save:
        freed = tools.scale(base.tally) - tools.scale(view.tally)
        freed += sum(tools.scale(quote.tally) for anchor, quote in old if quote in gone)
        if 0 < freed <= tools.scale(new.tally):
            unharmed = base.steering.hides == view.steering.hides and _blocks(base) <= _blocks(view)
            if unharmed and old:
                return []
            new = _statement(view, tools, full=False)
            new = new if new and tools.scale(new.tally) < freed else None
    if same := next((quote for _, quote in old if replace(quote, blob="") == new), None):
        return [Unquote(quote.key) for quote in gone if quote is not same]
    return [*(Unquote(quote.key) for quote in gone), *filter(None, [new])]


def _statement(view: View, tools: Resources, full: bool) -> Quote | None:
    """If `full`, a plan or to-do list inside a block is given word for word, and not by its id."""
    blocks = [block for block in view.blocks if block.first.place == "context"]
    if not blocks:
        return None
    last = blocks[-1].last
    standing = Standing(Reading(view, tools.bodies.contents), last.number)
    text = statement(
        standing, tools.address(), lambda m: full and m.place == "context" and view.compressed(m)
    )
    small = sum(tools.scale.raw(block.original) for block in blocks) < LEAST_HIDDEN
    if small and text == statement(standing, tools.address(), lambda _: False):
        return None
    label = f"Where things stood at {last.id}; what follows is newer"
    # Made of nothing but the view, so that taking a change back gives the same bytes again.
    quote = Quote(f"{STATEMENT}{last.key}", last.key, label, masked(text), 0, last.number)
    return replace(quote, tokens=tools.count(pointers.quote_text(quote)))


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
