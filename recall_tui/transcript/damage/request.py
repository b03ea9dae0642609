"""The next request as the host would make it, and the calls and texts that a provider refuses."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import filterfalse

from recall_tui.core.content import Json
from recall_tui.core.messages import Part, Record
from recall_tui.core.view import View
from recall_tui.core.wording import one_line
from recall_tui.hosts.base import ErrorRecords
from recall_tui.hosts.providers.calls import server_call_id, server_result_id
from recall_tui.hosts.providers.limits import UNLIMITED, Limits, for_window
from recall_tui.hosts.providers.provider_errors import ProviderError
from recall_tui.store.masking import masked_line
from recall_tui.transcript.bodies import parsed
from recall_tui.transcript.damage.fault import REJECTED, Fault, fault_in
from recall_tui.transcript.reader import Reader
from recall_tui.transcript.sent import SentContext

_OR_DROPS = f"{REJECTED}, unless the host drops the pair"

_BLANK_TOKENS = 1  # only a text this small is read to see whether it is blank

_SHOWN = 300  # characters
_ERROR_WITHIN = 200  # records from the end
# The words by which a refusal shows that it is about a kind of problem.
_TOPICS = {
    "bad-image": r"image|media.type",
    "large-image": r"image",
    "too-many-images": r"many images|much media",
    "media-in-error": r"is_error",
    "bad-document": r"pdf|document|file",
    "large-document": r"pdf|document|file",
    "too-many-pages": r"pages|much media",
    "large-request": r"\b413\b|too.large",
    "duplicate-call-id": r"unique|duplicate",
    "bad-call-id": r"tool_?use\.?id|call.id",
    "long-call-id": r"(?:call.|calls.{3,5}|use\.?)id\b.*(?:too long|length)",
    "bad-tool-name": r"\.name\b|function name",
    "split-server-tool": r"srvtoolu|_tool_use\b|\w_tool_result",
    "long-input": r"(?:arguments|input)'.*too long",
    "long-output": r"output'.*too long",
    "empty-text": r"non-empty|non-whitespace",
    "unsigned-thinking": r"signature",
    "invalid-reasoning": r"signature|thinking",
    "call-without-result": r"tool_result|tool output|tool_call_id",
    "result-without-call": r"tool_result|no tool call|tool_call",
    "lone-surrogate": r"surrogate|valid json",
}


@dataclass(frozen=True, slots=True)
class Failure:
    record: Record
    error: ProviderError

    @property
    def quotation(self) -> str:
        return f'"{masked_line(self.error.message, _SHOWN)}"'


class NextRequest:
    def __init__(self, reader: Reader, view: View, window: int) -> None:
        self.reader, self.view = reader, view
        self.messages = SentContext(view, reader.format, reader.bodies).messages
        self.with_hidden = [part for message in self.messages for part in message.parts]
        self.parts = list(filterfalse(view.hidden.__contains__, self.with_hidden))
        failure = last_failure(reader)
        self.failure = failure if failure and failure.error.is_refusal else None
        self.refusal = self.failure.error.message if self.failure else ""
        usual = reader.format.limits(view.history.about.model, self._sample())
        self.limits: Limits = for_window(usual, window).learning_from(self.refusal)

    def refusal_is_about(self, kind: str) -> bool:
        return kind in _TOPICS and bool(re.search(_TOPICS[kind], self.refusal, re.IGNORECASE))

    def host_handles(self, kind: str) -> bool:
        """A refusal shows that this version of the host does not."""
        return kind in self.reader.format.handled_faults and not self.refusal_is_about(kind)

    def opaque(self) -> dict[Part, Json]:
        """The blocks that are sent, and are neither text, calls, media nor signed thinking."""
        view, bodies = self.view, self.reader.bodies
        return {
            part: bodies.content(part).blocks
            for part in view.history.opaque
            if view.is_in_sight(part.message)
            and part not in view.hidden
            and part not in view.refused
        }

    def unanswered(self) -> list[Part]:
        """What was added after the last reply, and so has never been accepted."""
        last = max((m.number for m in self.messages if m.role == "assistant"), default=0)
        return [p for p in self.parts if p.message.number + (p.kind == "output") > last]

    def _sample(self) -> Iterator[Json]:
        """The first record with each kind of part."""
        first = {part.kind: part for part in reversed(self.parts)}
        return (parsed(part.message.record) for part in first.values())


def last_failure(reader: Reader) -> Failure | None:
    """The provider's error that the session ends in, if no reply has come since."""
    if not isinstance(format := reader.format, ErrorRecords):
        return None
    for record in reversed(reader.history.records[-_ERROR_WITHIN:]):
        message = record.message
        if not record.on_path:
            continue
        if record.cut or (message and message.sent and message.role == "assistant"):
            return None
        if not (message and message.sent) and (error := format.error(parsed(record))):
            return Failure(record, error)
    return None


def name_faults(request: NextRequest) -> Iterator[Fault]:
    """A hidden input keeps its id and name, so hidden parts count here too."""
    limits, view = request.limits, request.view
    renamed, name_fault = view.renamed(), cache(limits.name_fault)
    # A host that fits ids to the provider may have a bad one in every call.
    checks_ids = not all(map(request.host_handles, ("long-call-id", "bad-call-id")))
    seen: dict[str, Part] = {}
    for part in request.with_hidden:
        if part.kind != "input" or (call := part.call) is None:
            continue
        id, tool = renamed.get(call) or (call.id, call.tool)
        if checks_ids and (why := limits.id_fault(id)):
            kind = "long-call-id" if len(id) > limits.id_length else "bad-call-id"
            text = f"the call id {one_line(id)} in {part.id} {why}; {REJECTED}"
            yield fault_in(part, kind, text, "rename")
        if limits.unique_ids and (first := seen.setdefault(id, part)) is not part:
            text = f"the call in {part.id} has the id {one_line(id)}, as in {first.id}; {_OR_DROPS}"
            yield fault_in(part, "duplicate-call-id", text, "rename")
        if why := name_fault(tool):
            text = f"the tool name {one_line(tool)} in {part.id} {why}; {REJECTED}"
            yield fault_in(part, "bad-tool-name", text, "rename")


def server_faults(request: NextRequest) -> Iterator[Fault]:
    """A server tool's call may wait while the client's calls are answered, but not for a user."""
    if not (request.limits.server_tools and (blocks := request.opaque())):
        return
    waiting: dict[str, Part] = {}
    parted: dict[str, Part] = {}
    in_tool_round = False
    for message in request.messages:
        if waiting and (message.role == "user" or (message.role == "note" and not in_tool_round)):
            parted |= waiting
            waiting.clear()
        if message.role != "note":
            in_tool_round = message.role == "tool"
        for part in message.parts:
            block = blocks.get(part)
            if id := server_call_id(block):
                waiting[id] = part
            elif (id := server_result_id(block)) and not waiting.pop(id, None):
                yield _unpaired(parted.pop(id, None), part)
    for call in parted.values():
        text = f"the server tool's call in {call.id} has no result; {_OR_DROPS}"
        yield fault_in(call, "split-server-tool", text, "hide")


def _unpaired(call: Part | None, result: Part) -> Fault:
    if call is None:
        text = f"the server tool's result in {result.id} has no call; {_OR_DROPS}"
        return fault_in(result, "split-server-tool", text, "hide")
    text = f"a message parts the server tool's call in {call.id} from its result in {result.id}"
    return fault_in(call, "split-server-tool", f"{text}; {_OR_DROPS}", "hide", result)


def length_faults(request: NextRequest) -> Iterator[Fault]:
    limits = request.limits
    longest = {"input": limits.input_length, "output": limits.output_length}
    for part in request.parts if min(longest.values()) < UNLIMITED else ():
        record, limit = part.message.record, longest.get(part.kind, UNLIMITED)
        if record.end - record.start > limit and (length := len(_text(request, part))) > limit:
            text = f"the {part.kind} {part.id} has {length:,} characters; the limit is {limit:,}"
            yield fault_in(part, f"long-{part.kind}", text, "discard")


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
