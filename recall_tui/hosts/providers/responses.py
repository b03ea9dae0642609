"""Requests to OpenAI's Responses API."""

from collections.abc import Iterator
from typing import Any

from recall_tui.core.content import Content, Json
from recall_tui.core.json_values import object_of, text_of
from recall_tui.hosts.providers import base, validity
from recall_tui.hosts.providers.base import Addition, Piece, Wire
from recall_tui.hosts.providers.responses_items import OUTPUTS, PICTURES, is_reply, user_item

_ARGUMENTS_FIELD = {
    "function_call": "arguments",
    "custom_tool_call": "input",
    "local_shell_call": "action",
}
_TEXTS = ("input_text", "output_text", "text")


class ResponsesWire(Wire):
    field = "input"

    def split(self, index: int, message: Json) -> list[Piece]:
        kind, id = text_of(message.get("type", "message")), text_of(message.get("call_id"))
        if kind in _ARGUMENTS_FIELD:
            return [Piece(index, "assistant", "input", message, "", id, kind == "custom_tool_call")]
        if kind in OUTPUTS:
            text = base.text_in(message.get("output"))
            return [Piece(index, "user", "output", message, text, id)]
        if kind == "reasoning" or kind.endswith(("_call", "_output")):
            # The provider's own tools and their results go where the rest of their reply goes.
            return [Piece(index, "assistant", "thinking", message)]
        if kind != "message":
            return []
        side = base.side_of(message)
        blocks = base.blocks_of(message.get("content"), _text_type(side))
        return [base.block_piece(index, side, block, _TEXTS, PICTURES) for block in blocks]

    def arguments(self, piece: Piece) -> Any:
        return piece.value.get(_ARGUMENTS_FIELD[piece.value["type"]])

    def rewrite(self, piece: Piece, text: str) -> Json:
        item = piece.value
        if piece.kind == "output":
            return {**item, "output": text}
        if piece.kind != "input":
            return {"type": _text_type(piece.side), "text": text}
        if item["type"] == "local_shell_call":  # its fixed fields have no room for a pointer
            return object_of(item)
        return {**item, _ARGUMENTS_FIELD[item["type"]]: text}

    def join(self, message: Json, pieces: list[Piece]) -> Json:
        if message.get("type", "message") != "message":
            return object_of(pieces[0].value)
        return {**message, "content": [piece.value for piece in pieces]}

    def compose(self, addition: Addition, others: list[Any]) -> list[Json]:
        # Reasoning is left out: the history has only its summary.
        custom = {content.call_id for content in addition.reply if content.raw}
        contents = [c for c in (*addition.reply, *addition.results) if c.kind != "thinking"]
        return [*(_item(c, c.call_id in custom) for c in contents), *map(user_item, addition.texts)]

    def faults(self, messages: list[Any]) -> Iterator[str]:
        return validity.responses(messages)

    def is_reply(self, message: Any) -> bool:
        return is_reply(object_of(message))


def _text_type(side: str) -> str:
    return "output_text" if side == "assistant" else "input_text"


def _item(content: Content, custom: bool) -> Json:
    kind = "custom_tool_call" if custom else "function_call"
    if content.kind == "input":
        call = {"type": kind, "call_id": content.call_id, "name": content.tool}
        call |= {"namespace": content.namespace} if content.namespace else {}
        return call | {_ARGUMENTS_FIELD[kind]: content.raw_input if custom else content.text}
    if content.kind == "output":
        return {"type": f"{kind}_output", "call_id": content.call_id, "output": content.text}
    text = {"type": "output_text", "text": content.text}
    return {"type": "message", "role": "assistant", "content": [text]}
