"""The next request as the host would make it from a view, and the limits that it has to keep."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from recall_tui.core.content import Json
from recall_tui.core.history import Message, Part, Record
from recall_tui.core.view import View
from recall_tui.hosts.base import ErrorRecords
from recall_tui.hosts.providers.limits import Limits, for_window
from recall_tui.hosts.providers.provider_errors import ProviderError
from recall_tui.transcript.bodies import parsed
from recall_tui.transcript.damage.fault import quoted
from recall_tui.transcript.reader import Reader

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
    "bad-call-id": r"tool_use\.id|call.id",
    "long-call-id": r"[._]id'.*too long",
    "bad-tool-name": r"\.name\b",
    "split-server-tool": r"srvtoolu|_tool_use\b|\w_tool_result",
    "long-input": r"(?:arguments|input)'.*too long",
    "long-output": r"output'.*too long",
    "empty-text": r"non-empty|non-whitespace",
    "unsigned-thinking": r"signature",
    "invalid-reasoning": r"signature|thinking",
    "refused-thinking": r"invalid `signature`|`thinking` block.*(?:bound|modified)",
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
        return f'"{quoted(self.error.message, _SHOWN)}"'


class NextRequest:
    def __init__(self, reader: Reader, view: View, window: int) -> None:
        self.reader, self.view = reader, view
        context = view.history.context
        self.messages = [m for m in context if not view.compressed(m)] if view.blocks else context
        self.parts = [p for m in self.messages for p in m.parts if p not in view.hidden]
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
            if view.state(part.message) in ("visible", "hidden")
            and part not in view.hidden
            and part not in view.refused
        }

    def unanswered(self) -> list[Message]:
        """What was added after the last reply, and so has never been accepted."""
        replies = (at for at, m in enumerate(self.messages, 1) if m.role == "assistant")
        return self.messages[max(replies, default=0) :]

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
