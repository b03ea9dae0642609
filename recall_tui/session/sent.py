"""The text of the next request, as a proxy would steer it or as the file holds it once written."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TypeVar

from recall_tui.core import branches, pointers
from recall_tui.core.content import Content
from recall_tui.core.history import Call, Message, Part
from recall_tui.core.json_values import dumps
from recall_tui.core.operations import Compress, Hide, Quote
from recall_tui.core.view import Block, View
from recall_tui.hosts.base import Thinking
from recall_tui.session import writer
from recall_tui.session.state import SessionState
from recall_tui.store.blobs import DryBatch
from recall_tui.transcript.bodies import parsed
from recall_tui.transcript.damage import structure
from recall_tui.transcript.repairs import LOST_CALL, MISSING_RESULT

Pointing = TypeVar("Pointing", Hide, Compress, Quote)


class SentContext:
    """Making one stores nothing."""

    def __init__(self, state: SessionState, steered: bool) -> None:
        self._format, self._bodies = state.reader.format, state.bodies
        self.view, self._hashes = _as_sent(state, steered)
        self._renamed = self.view.renamed()
        history, repaired_at = self.view.history, self.view.steering.repaired_at
        mended = [
            fault
            for fault in (structure.faults(state.reader) if repaired_at else ())
            if fault.remedy and branches.within(history, fault.record, repaired_at)
        ]
        self._answered = {fault.call for fault in mended if fault.call}
        self._retold = {f.record for f in mended if f.problem.kind == "result-without-call"}

    def text_of(self, item: Block | Quote) -> str:
        if isinstance(item, Block):
            return pointers.block_text(self._stored(item.op))
        return pointers.quote_text(self._stored(item))

    def contents(self, part: Part) -> list[Content]:
        """What is sent for a part: nothing if it is left out, and two if a repair answers it."""
        view, content = self.view, self._bodies.content(part)
        if part.message.place != "context" or view.compressed(part.message):
            return []
        if self.is_left_out(part):
            return self._in_place_of(part.message) if part.index == 0 else []
        if part.message.record in self._retold:
            return [Content("text", f"{LOST_CALL}\n{self._bodies.text(part.message)}")]
        if hide := view.hidden.get(part):
            stand_in = pointers.stand_in(self._stored(hide), content)
            arguments = None if isinstance(stand_in, str) else stand_in
            text = stand_in if isinstance(stand_in, str) else dumps(stand_in).decode()
            content = Content(part.kind, text, arguments=arguments)
        is_answered = part.kind == "input" and part.call in self._answered
        return [content, Content("output", MISSING_RESULT)] if is_answered else [content]

    def tool_name(self, call: Call) -> str:
        """A repair changes one that the provider refuses."""
        return self._renamed.get(call, (call.id, call.tool))[1]

    def is_left_out(self, part: Part) -> bool:
        """Reasoning that a change has made invalid, or that the provider has refused."""
        return part.message in self.view.omitted if part.signed else part in self.view.refused

    def _in_place_of(self, message: Message) -> list[Content]:
        """A format may need some text in a reply that had nothing but its reasoning."""
        if not (isinstance(self._format, Thinking) and all(map(self.is_left_out, message.parts))):
            return []
        emptied = self._format.omit(parsed(message.record), range(len(message.parts)))
        return list(self._format.read(emptied).contents)

    def _stored(self, operation: Pointing) -> Pointing:
        return replace(operation, blob=self._hashes.get(operation.blob, operation.blob))


def _as_sent(state: SessionState, steered: bool) -> tuple[View, Mapping[str, str]]:
    """With the new hashes that a write gives some pointers, such as a block's after a pin in it."""
    if steered:
        return state.view, {}
    if not state.plan.staged(state.scale, writing=True):
        return state.view, state.plan.ledger.hashes
    rendering = writer.rendered(state, DryBatch(state.blobs))
    return rendering.view, rendering.rehashed
