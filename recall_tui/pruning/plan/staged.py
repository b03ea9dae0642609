"""The staged changes: how the plan's view differs from the one that the host's file holds."""

from collections.abc import Hashable, Iterable
from dataclasses import replace

from recall_tui.core.history import History
from recall_tui.core.operations import Compress
from recall_tui.core.reports import Staged
from recall_tui.core.tokens import Scale
from recall_tui.core.view import View


def content_changes(
    view: View, written: View, written_blocks: Iterable[Compress], scale: Scale
) -> list[Staged]:
    """`written_blocks` have a record in the file, even if `written` no longer shows them."""
    planned, in_file = _effects(view, scale), _effects(written, scale)
    intact = {block.op.number for block in written.blocks}
    for block in written_blocks:
        if block.number not in intact:  # the host has since compacted or rewound into it
            in_file[block] = Staged("compress", f"b{block.number}", block.label, 0)
    new = [effect for key, effect in planned.items() if key not in in_file]
    accounted_for = {effect.id for effect in new} | (_covered(view) if view.blocks else set())
    gone = (effect for key, effect in in_file.items() if key not in planned)
    return new + [_taken_back(effect) for effect in gone if effect.id not in accounted_for]


def _taken_back(effect: Staged) -> Staged:
    action = "discard" if effect.action == "quote" else "restore"
    return replace(effect, action=action, saved=-effect.saved)


def _covered(view: View) -> set[str]:
    """The ids of what now lies inside a block. Its pointer leaves the file, but is not restored."""
    inner = {block.id for outer in view.blocks for block in outer.family()}
    return inner | {part.id for part in view.hidden if view.compressed(part.message)}


def _effects(view: View, scale: Scale) -> dict[Hashable, Staged]:
    """Each change that a view makes to a file. Two keys are equal only if the texts written are."""
    effects: dict[Hashable, Staged] = {}
    for part, hide in view.hidden.items():
        if not view.compressed(part.message):
            saved = scale(part.tally) - scale(view.part_tally(part))
            action = "extract" if hide.note else "discard"
            effects[part, hide.label, hide.note] = Staged(action, part.id, hide.label, saved)
    for block in view.blocks:
        saved = scale(block.before) - scale(block.tally)
        title = f"{block.first.id}–{block.last.id} {block.op.summary.partition(chr(10))[0]}"
        inner = tuple(one.op.number for one in block.family())
        effects[inner, block.op.summary, block.kept] = Staged("compress", block.id, title, saved)
    for _, quote in view.quotes:
        if quote.is_statement:  # it comes and goes with the blocks
            continue
        id = _id_of(view.history, quote.key)
        size = scale(quote.tally)
        effects["quote", quote.key, quote.text] = Staged("quote", id, quote.label, -size)
    if repaired_at := view.steering.repaired_at:
        effects["repair", repaired_at] = Staged("repair", "file", "repair the damage", 0)
    for call, names in view.renamed().items():
        effects[call, names] = Staged("repair", call.input.id, "rename the call", 0)
    for part in sorted(view.refused, key=lambda part: (part.message.number, part.index)):
        if not view.compressed(part.message):
            effects["omit", part] = Staged(
                "repair", part.id, "leave out the thinking", scale(part.tally)
            )
    return effects


def _id_of(history: History, key: str) -> str:
    message = history.by_key.get(key)
    return f"q{message.number}" if message else "q"
