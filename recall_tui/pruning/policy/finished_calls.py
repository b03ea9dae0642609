"""The calls that the strategies look at."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from recall_tui.core.actions import Meaning
from recall_tui.core.history import Call, Message, Part


@dataclass(frozen=True, slots=True)
class FinishedCall:
    """A call whose result is in the context."""

    call: Call
    input: Part
    output: Part
    meaning: Meaning

    def is_among(self, tools: Sequence[str]) -> bool:
        return any(tool.lower() == self.call.tool.lower() for tool in tools)


def finished_calls(messages: Sequence[Message]) -> Iterator[FinishedCall]:
    """Newest first."""
    for message in reversed(messages):
        for part in reversed(message.parts):
            call = part.call if part.kind == "input" else None
            if call and call.output and call.output.message.place == "context":
                yield FinishedCall(call, part, call.output, call.meaning)
