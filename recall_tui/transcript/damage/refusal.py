"""The refusal that a session ends in, and the record that it is about."""

import re
from collections.abc import Iterator
from itertools import groupby

from recall_tui.core.history import Message, Problem, Record
from recall_tui.core.view import View
from recall_tui.transcript.damage import media
from recall_tui.transcript.damage.fault import Fault, fault_in
from recall_tui.transcript.damage.request import NextRequest

_POSITION = re.compile(r"\bmessages[.\[](\d{1,6})\b")
_WORD = re.compile(r"[\w-]{8,}")


def faults(request: NextRequest, found: list[Fault], overflows: bool) -> Iterator[Fault]:
    """Nothing once the context has been changed, since the next request is then another.

    But a context that was too long stays so for as long as it `overflows` the window.
    """
    if not request.failure:
        return
    record, too_long = request.failure.record, request.failure.error.is_overflow
    if _changed_since(request.view, record) and not (too_long and overflows):
        return
    causes = [fault for fault in found if request.refusal_is_about(fault.problem.kind)]
    if not causes:
        causes = [*_suspect_media(request), *_suspect_thinking(request)]
        yield from causes
    named = named_in(request)
    text = f"the provider refused the last request: {request.failure.quotation}"
    if causes:
        cause = next((c for c in causes if c.record.message is named), causes[0])
        text += f"; the likely cause is on line {cause.problem.line}"
    elif too_long:
        text += "; the context has to be made smaller"
    elif named:
        text += f"; it seems to mean {named.id}, on line {named.record.line}"
    yield Fault(Problem(record.line, "provider-error", text), record, None)


def _changed_since(view: View, record: Record) -> bool:
    steering = view.steering
    made = [hide.at for hide in view.hidden.values()] + [block.op.at for block in view.blocks]
    latest = max([steering.repaired_at, steering.reasoning_repaired, *made])
    messages = view.history.messages
    return latest > 0 and (latest >= len(messages) or messages[latest].record.index >= record.index)


def _suspect_thinking(request: NextRequest) -> Iterator[Fault]:
    """We cannot check a signature, so all thinking has to go."""
    if not request.refusal_is_about("refused-thinking"):
        return
    thinking = (part for part in request.parts if part.kind == "thinking")
    sent = (part for part in thinking if part.message not in request.view.omitted)
    if signed := [part for part in sent if request.reader.bodies.content(part).signed]:
        text = f"the provider does not accept some of the thinking, which begins in {signed[0].id}"
        yield fault_in(signed[0], "refused-thinking", text, "omit", *signed[1:])


def _suspect_media(request: NextRequest) -> Iterator[Fault]:
    """A file can be broken in ways that we do not see. Media never yet accepted are suspect."""
    if not re.search(r"could not process|not a valid|not valid|valid image", request.refusal, re.I):
        return
    unanswered = set(request.unanswered())
    for part, files in media.held_in(request).items():
        kind = f"bad-{files[0].noun}"
        if part.message in unanswered and request.refusal_is_about(kind):
            text = f"the {files[0].noun} in {part.id} was sent only in requests that were refused"
            yield fault_in(part, kind, text, "hide")


def named_in(request: NextRequest) -> Message | None:
    """By a call's id, or else by position. Hosts add messages, so a position is only a guide."""
    calls = request.view.history.calls
    if id := next((word for word in _WORD.findall(request.refusal) if word in calls), None):
        return calls[id][-1].input.message
    if (position := _POSITION.search(request.refusal)) and not request.view.blocks:
        spoken = (message for message in request.messages if message.role != "system")
        turns = [next(run) for _, run in groupby(spoken, lambda m: m.role == "assistant")]
        return next(iter(turns[int(position[1]) :]), None)
    return None
