"""What the model is sent for each part of a view.

The screen, an export, the checks of the next request and a live request all ask here. The file's
renderer encodes the same stand-ins and repairs as records.
"""

from collections.abc import Mapping, Set
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeVar

from msgspec import structs

from recall_tui.core import pointers
from recall_tui.core.content import Content
from recall_tui.core.fencing import fenced
from recall_tui.core.json_values import dumps
from recall_tui.core.messages import Call, Message, Part, Record
from recall_tui.core.operations import Compress, Hide, Quote
from recall_tui.core.tokens import short
from recall_tui.core.view import Block, View
from recall_tui.hosts.base import Format, Thinking
from recall_tui.hosts.providers.anthropic_blocks import as_arguments
from recall_tui.transcript.bodies import Bodies, parsed

MISSING_RESULT = "This call was interrupted, and its result was never recorded."

_CLEARED_TOKENS = 50  # a host that sends less of an output than this has replaced it

Pointing = TypeVar("Pointing", Hide, Compress, Quote)


def lost_call_text(result: str) -> str:
    return f"A tool's result, whose call is lost:\n{fenced(result)}"


def shown(part: Part, hide: Hide | None, bodies: Bodies) -> Content:
    """The part itself or, if it is hidden, the pointer that takes its place."""
    if hide and part.kind != "input":
        return Content(part.kind, pointers.hide_text(hide), is_error=part.is_error)
    content = bodies.content(part)
    if not hide:
        return content
    arguments = as_arguments(pointers.stand_in(hide, content), content.arguments or {})
    return structs.replace(content, text=dumps(arguments).decode(), arguments=arguments)


@dataclass(frozen=True)
class SentContext:
    view: View
    format: Format
    bodies: Bodies
    hashes: Mapping[str, str] = field(default_factory=dict)  # new ones that a write gives pointers
    answered: Set[Call] = frozenset()  # a repair gives these calls a result
    retold: Set[Record] = frozenset()  # a repair turns these results into plain text

    @cached_property
    def messages(self) -> list[Message]:
        """Those of the context that no block stands for."""
        view, context = self.view, self.view.history.context
        return [m for m in context if not view.compressed(m)] if view.blocks else context

    def text_of(self, item: Block | Quote) -> str:
        if isinstance(item, Block):
            return pointers.block_text(self._stored(item.op))
        return pointers.quote_text(self._stored(item))

    def contents(self, part: Part) -> list[Content]:
        """What is sent for a part: nothing if it is left out, and two if a repair answers it."""
        view, hide = self.view, self.view.hidden.get(part)
        if part.message.place != "context" or view.compressed(part.message):
            return []
        if self._is_left_out(part):
            return self._in_place_of(part.message) if part.index == 0 else []
        if part.message.record in self.retold:
            return [Content("text", lost_call_text(self.bodies.text(part.message)))]
        if self._is_cut(part) and part.most_tokens < _CLEARED_TOKENS:
            return []
        content = shown(part, self._stored(hide) if hide else None, self.bodies)
        is_answered = part.kind == "input" and part.call in self.answered
        return [content, Content("output", MISSING_RESULT)] if is_answered else [content]

    def remark(self, part: Part) -> str:
        """For the person: why `contents` is not all there is to say. Usually empty."""
        if self._is_left_out(part):
            return "Reasoning is left out here."
        if not self._is_cut(part):
            return ""
        if part.most_tokens < _CLEARED_TOKENS:
            return "The host sends a short notice in the place of this output."
        return f"The host cuts this output to about {short(part.most_tokens)} tokens."

    def tool_name(self, call: Call) -> str:
        """A repair changes one that the provider refuses."""
        return self._renamed.get(call, (call.id, call.tool))[1]

    @cached_property
    def _renamed(self) -> Mapping[Call, tuple[str, str]]:
        return self.view.renamed()

    def _is_cut(self, part: Part) -> bool:
        return part not in self.view.hidden and 0 < part.most_tokens <= part.tokens

    def _is_left_out(self, part: Part) -> bool:
        """Reasoning that a change has made invalid, or that the provider has refused."""
        return part.message in self.view.omitted if part.signed else part in self.view.refused

    def _in_place_of(self, message: Message) -> list[Content]:
        """A format may need some text in a reply that had nothing but its reasoning."""
        if not (isinstance(self.format, Thinking) and all(map(self._is_left_out, message.parts))):
            return []
        emptied = self.format.omit(parsed(message.record), range(len(message.parts)))
        return list(self.format.read(emptied).contents)

    def _stored(self, operation: Pointing) -> Pointing:
        return replace(operation, blob=self.hashes.get(operation.blob, operation.blob))
