"""Turns the faults that `doctor` finds into operations."""

import hashlib
import re

from recall_tui.core.content import Content
from recall_tui.core.errors import RecallError
from recall_tui.core.json_values import dumps
from recall_tui.core.messages import Call, Message, Part
from recall_tui.core.operations import Hide, Omission, OmitReasoning, Rename, Repair
from recall_tui.hosts.providers.calls import server_result_id
from recall_tui.pruning.plan import pins
from recall_tui.pruning.plan.draft import Draft
from recall_tui.pruning.plan.spans import Range
from recall_tui.transcript.damage.fault import REFUSED, Fault

_LONGEST_NOTE = 20_000  # characters
_SAFE_NAME_LENGTH = 64  # every provider takes this
_SAFE_ID_LENGTH = 9  # every provider takes this, and Mistral takes no other length


def repair(draft: Draft, faults: list[Fault]) -> None:
    """Recent messages are not protected here, since the session cannot go on with them."""
    hides: dict[Part, Hide] = {}
    renames: dict[Call, Rename] = {}
    omits: list[Omission] = []
    retold: list[Message] = []
    lines = set()
    for fault in faults:
        if fault.remedy in ("hide", "discard"):
            free = [part for part in fault.parts if not _must_stay(draft, part)]
            hides |= {part: _hidden(draft, part, fault) for part in free}
            if not free:
                continue
        elif fault.remedy == "rename":
            for call in filter(None, (part.call for part in fault.parts)):
                renames[call] = _renamed(draft, call, fault.problem.kind, renames.get(call))
        elif fault.remedy == "strip":
            omits += [(part.message.key, fault.field) for part in fault.parts]
        elif fault.remedy == "retell":
            retold += filter(None, [fault.record.message, *(p.message for p in fault.parts)])
            continue
        elif fault.remedy == "omit" and fault.parts:
            omits += [(part.message.key, part.index) for part in fault.parts]
        elif fault.remedy != "edit":
            continue
        lines.add(fault.problem.line)
    needs_repair = renames or omits or any(fault.remedy == "edit" for fault in faults)
    repairs = (
        [Repair(max(1, draft.now), tuple(renames.values()), tuple(omits))] if needs_repair else []
    )
    if lines:
        listed = ", ".join(map(str, sorted(lines)[:5])) + (" and more" if len(lines) > 5 else "")
        draft.add(f"line {listed}", *repairs, *hides.values())
    if any(fault.remedy == "omit" and not fault.parts for fault in faults):
        draft.add("reasoning", OmitReasoning(draft.now))
    for run in _runs(draft, retold):
        try:
            draft.retell(run)
        except RecallError as error:
            draft.skipped.append(str(error))


def _runs(draft: Draft, messages: list[Message]) -> list[Range]:
    """The ranges of these messages' exchanges, with adjacent ones merged."""
    runs: list[Range] = []
    for message in sorted(messages, key=lambda message: message.number):
        first, *_, last = 2 * draft.view.history.exchange(message)
        joins = runs and first.number <= runs[-1].last + 1
        runs.append(Range(runs.pop().first if joins else first.number, last.number))
    return runs


def _must_stay(draft: Draft, part: Part) -> bool:
    """If so, the reason is added to the draft's `skipped`."""
    if pin := draft.view.pins.on_part(part):
        name = pins.pin_name(draft.view, pin)
        draft.skipped.append(f"{part.id} is pinned by {name}; unpin that first")
    elif needed := draft.view.history.referrers(part):
        draft.skipped.append(f"{needed[0].id} depends on {part.id}; compress their range instead")
    else:
        return False
    return True


def _hidden(draft: Draft, part: Part, fault: Fault) -> Hide:
    """The text of a result stays as the note, unless it is too long."""
    content, kind = draft.tools.bodies.content(part), fault.problem.kind
    what = f"{part.call.tool[:40]} {part.kind}" if part.call else "content"
    label = " ".join(f"{what} {REFUSED} ({kind})".split())
    note = "" if fault.remedy == "discard" else _result_text(content).strip()
    if len(note) > _LONGEST_NOTE:
        note = f"{note[:_LONGEST_NOTE]} […]"
    return draft.counted(Hide(part.message.key, part.index, label, note, 0, draft.now), content)


def _result_text(content: Content) -> str:
    if server_result_id(content.blocks):
        return dumps(content.blocks.get("content")).decode()
    return content.text if content.kind == "output" else ""


def _renamed(draft: Draft, call: Call, kind: str, so_far: Rename | None) -> Rename:
    occurrence = draft.view.history.calls[call.id].index(call)
    earlier = draft.view.steering.renames.get((call.id, occurrence), (call.id, call.tool))
    id, tool = so_far[2:] if so_far else earlier
    if kind == "bad-tool-name":
        tool = re.sub(r"[^a-zA-Z0-9_-]", "_", tool)[:_SAFE_NAME_LENGTH] or "unnamed"
    else:
        id = hashlib.sha256(f"{occurrence} {call.id}".encode()).hexdigest()[:_SAFE_ID_LENGTH]
    return call.id, occurrence, id, tool
