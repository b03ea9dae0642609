"""Text that is empty or too long for a provider, and thinking that it has not signed."""

from collections.abc import Iterator

from recall_tui.core.history import Part
from recall_tui.hosts.providers.limits import UNLIMITED
from recall_tui.transcript.damage.fault import REJECTED, Fault, fault_in
from recall_tui.transcript.damage.request import NextRequest

_BLANK_TOKENS = 1  # only a text this small is read to see whether it is blank


def length_faults(request: NextRequest) -> Iterator[Fault]:
    limits = request.limits
    longest = {"input": limits.input_length, "output": limits.output_length}
    for part in request.parts if min(longest.values()) < UNLIMITED else ():
        record, limit = part.message.record, longest.get(part.kind, UNLIMITED)
        if record.end - record.start > limit and (length := len(_text(request, part))) > limit:
            text = f"the {part.kind} {part.id} has {length:,} characters; the limit is {limit:,}"
            yield fault_in(part, f"long-{part.kind}", text, "hide")


def empty_faults(request: NextRequest) -> Iterator[Fault]:
    if request.limits.empty_text or request.host_handles("empty-text"):
        return
    for part in request.parts:
        small = part.kind == "text" and part.tokens <= _BLANK_TOKENS
        if small and part.message.role != "system" and not _text(request, part).strip():
            yield fault_in(part, "empty-text", f"the text {part.id} is empty; {REJECTED}", "hide")


def thinking_faults(request: NextRequest) -> Iterator[Fault]:
    if request.limits.unsigned_thinking or request.host_handles("unsigned-thinking"):
        return
    for part, block in request.opaque().items():
        if block.get("type") == "thinking":
            text = f"the thinking in {part.id} has no signature; {REJECTED}"
            yield fault_in(part, "unsigned-thinking", text, "omit")


def _text(request: NextRequest, part: Part) -> str:
    return request.reader.bodies.content(part).text
