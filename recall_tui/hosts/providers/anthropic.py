"""Requests to Anthropic's Messages API."""

from collections.abc import Iterator
from typing import Any

from recall_tui.core.content import Content, Json
from recall_tui.core.json_values import loads, object_of, text_of
from recall_tui.hosts.providers import base, validity
from recall_tui.hosts.providers.base import Addition, Piece, Wire

_TEXTS = ("text",)
_PICTURES = ("image", "document")


class AnthropicWire(Wire):
    def split(self, index: int, message: Json) -> list[Piece]:
        side, pieces = base.side_of(message), []
        for value in base.blocks_of(message.get("content")):
            block = object_of(value)
            kind = block.get("type")
            if kind == "tool_use":
                piece = Piece(index, side, "input", block, "", text_of(block.get("id")))
            elif kind == "tool_result":
                text, id = base.text_in(block.get("content")), text_of(block.get("tool_use_id"))
                piece = Piece(index, side, "output", block, text, id)
            else:
                piece = base.block_piece(index, side, value, _TEXTS, _PICTURES)
            pieces.append(piece)
        return pieces

    def arguments(self, piece: Piece) -> Any:
        return piece.value.get("input")

    def rewrite(self, piece: Piece, text: str) -> Json:
        block = piece.value
        if piece.kind == "input":
            return {**block, "input": loads(text)}
        if piece.kind == "output":
            return {**block, "content": base.result_content(block.get("content"), text)}
        return base.text_block(text, base.marker_in(block))

    def join(self, message: Json, pieces: list[Piece]) -> Json:
        return {**message, "content": [piece.value for piece in pieces]}

    def compose(self, addition: Addition, others: list[Any]) -> list[Json]:
        # Reasoning cannot be sent without its signature, which the history does not hold.
        reply = [_block(content) for content in addition.reply if content.kind != "thinking"]
        texts = [base.text_block(text, addition.marker) for text in addition.texts]
        sides = {"assistant": reply, "user": [*map(_block, addition.results), *texts]}
        return [{"role": role, "content": blocks} for role, blocks in sides.items() if blocks]

    def faults(self, messages: list[Any]) -> Iterator[str]:
        return validity.anthropic(messages)

    def arranged(self, messages: list[Any]) -> list[Any]:
        """System messages come after all that the user's side says, directly before the reply."""
        system = [message for message in messages if object_of(message).get("role") == "system"]
        if not system:
            return messages
        others: list[Any] = []
        for message in messages:
            if object_of(message).get("role") != "system":
                self.append(others, message)
        return others + super().arranged(system)

    def append(self, messages: list[Any], message: Any) -> None:
        """Anthropic joins neighbours of one role by itself, but not every gateway does."""
        before, after = object_of(messages[-1] if messages else None), object_of(message)
        alike = before.get("role") == after.get("role") and base.side_of(after) != "host"
        if alike and all(one.keys() == {"role", "content"} for one in (before, after)):
            blocks = base.blocks_of(before["content"]) + base.blocks_of(after["content"])
            messages[-1] = {**before, "content": blocks}
        else:
            messages.append(message)


def _block(content: Content) -> Json:
    id = content.call_id
    if content.kind == "input":
        return {
            "type": "tool_use",
            "id": id,
            "name": content.tool,
            "input": content.arguments or {},
        }
    if content.kind == "output":
        result = {"tool_use_id": id, "content": content.text, "is_error": content.is_error}
        return {"type": "tool_result", **result}
    return base.text_block(content.text)
