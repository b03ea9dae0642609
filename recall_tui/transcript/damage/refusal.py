"""The refusal that a session ends in: its cause or, where it names none, the likeliest ones."""

from collections.abc import Iterator
from dataclasses import replace

from recall_tui.core.history import Problem
from recall_tui.core.messages import Record
from recall_tui.core.view import View
from recall_tui.transcript.damage.causes import traced
from recall_tui.transcript.damage.fault import REFUSED, Fault, fault_in
from recall_tui.transcript.damage.request import NextRequest
from recall_tui.transcript.damage.suspects import Suspects

_LARGE = 20_000  # tokens


def faults(request: NextRequest, found: list[Fault], overflows: bool) -> Iterator[Fault]:
    """Once the context has been changed, the next request is another, and only what is sure stays.

    A context that was too long stays so for as long as it `overflows` the window.
    """
    if not request.failure:
        return
    record, error = request.failure.record, request.failure.error
    text = f"the provider refused the last request: {request.failure.quotation}"
    causes = [fault for fault in found if request.refusal_is_about(fault.problem.kind)]
    if _changed_since(request.view, record) and not (error.is_overflow and overflows):
        if causes or not (causes := _untouched(Suspects(request, error), record)):
            return
        yield from causes
    elif not causes and error.is_overflow:
        text += "; the context has to be made smaller"
        causes = list(_outsized(request))
        yield from causes
    elif not causes and error.is_about_settings:
        text += "; that is about the host's settings, not the conversation"
    elif not causes:
        suspects = Suspects(request, error)
        causes = traced(suspects)
        if not (causes or any(fault.remedy for fault in found)):
            yield from _likeliest(suspects)
        yield from causes
    if causes:
        text += f"; the likely cause is on line {causes[0].problem.line}"
    yield Fault(Problem(record.line, "provider-error", text), record, None)


def _changed_since(view: View, record: Record) -> bool:
    steering = view.steering
    made = [hide.at for hide in view.hidden.values()] + [block.op.at for block in view.blocks]
    return _is_after(view, max([steering.repaired_at, steering.reasoning_repaired, *made]), record)


def _is_after(view: View, step_at: int, record: Record) -> bool:
    messages = view.history.messages
    return step_at > 0 and (
        step_at >= len(messages) or messages[step_at].record.index > record.index
    )


def _untouched(of: Suspects, failure: Record) -> list[Fault]:
    """The causes, if the error names a part that later steps, such as a prune, left as it was."""
    view, steering = of.request.view, of.request.view.steering
    repairs = [hide.at for hide in view.hidden.values() if REFUSED in hide.label]
    if _is_after(view, max(steering.repaired_at, steering.reasoning_repaired, *repairs), failure):
        return []
    has_moved = view.omitted or any(_is_after(view, b.op.at, failure) for b in view.blocks)
    named = of.named or ([] if has_moved else of.exact)
    results = [result for part in named if part.call for result in part.call.results]
    if not (meant := {*named, *results}) or not meant.isdisjoint(view.hidden):
        return []
    causes = traced(of)
    return causes if any(meant.intersection(fault.parts) for fault in causes) else []


def _outsized(request: NextRequest) -> Iterator[Fault]:
    """A prune spares what is new, so it cannot help if that is most of the context."""
    tally = request.view.tally
    most = max(_LARGE, (tally.text + tally.inputs + tally.outputs) / 2)
    for part in request.unanswered():
        if part.kind == "output" and part.tokens > most:
            text = f"the output {part.id} is most of the context"
            yield fault_in(part, "long-output", text, "discard")


def _likeliest(of: Suspects) -> Iterator[Fault]:
    """The faults of the first guess, with the names of all. Each refusal gets the next one."""
    new, media = of.request.unanswered(), of.media
    new_media = [part for part in media if part in new]
    reasoning = [part for part in of.reasoning if part.message.role == "assistant"]
    foreign = [part for part in reasoning if part in of.foreign]
    results = [part for part in new if part.kind == "output" and part not in media]
    guesses = {
        "reasoning from another provider": foreign,
        "media that no accepted request has held": new_media,
        "results that no accepted request has held": results,
        "the provider's own tool calls, and unknown content": list(of.types),
        "the other reasoning" if foreign else "reasoning": [
            p for p in reasoning if p not in foreign
        ],
        "earlier media": [part for part in media if part not in new_media],
    }
    names = tuple(name for name, parts in guesses.items() if parts)
    for name in names[:1]:
        for fault in of.without(guesses[name], keep_text=guesses[name] is not results):
            said = f"perhaps {fault.problem.message}"
            yield replace(fault, problem=replace(fault.problem, message=said), guesses=names)
