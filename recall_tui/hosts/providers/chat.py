"""Requests to OpenAI's Chat Completions API, and to the many that imitate it."""

from collections.abc import Iterator
from typing import Any

from recall_tui.core.content import Content, Json
from recall_tui.core.json_values import dumps, object_of, objects_of, text_of
from recall_tui.hosts.providers import base, mistral, validity
from recall_tui.hosts.providers.base import Addition, Piece, Wire

_TEXTS = ("text",)
_PICTURES = ("image_url", "file")
_REASONING = "reasoning_content"


class ChatWire(Wire):
    def split(self, index: int, message: Json) -> list[Piece]:
        if message.get("role") == "tool":
            text, id = base.text_in(message.get("content")), text_of(message.get("tool_call_id"))
            return [Piece(index, "user", "output", message, text, id)]
        side, blocks = base.side_of(message), base.blocks_of(message.get("content"))
        pieces = [base.block_piece(index, side, block, _TEXTS, _PICTURES) for block in blocks]
        for call in objects_of(message.get("tool_calls")):
            id, raw = text_of(call.get("id")), call.get("type") == "custom"
            pieces.append(Piece(index, side, "input", call, "", id, raw))
        return pieces

    def arguments(self, piece: Piece) -> Any:
        holder, name = _arguments_field(piece.value)
        return object_of(piece.value.get(holder)).get(name)

    def rewrite(self, piece: Piece, text: str) -> Json:
        value = piece.value
        if piece.kind == "input":
            holder, name = _arguments_field(value)
            return {**value, holder: {**object_of(value.get(holder)), name: text}}
        if piece.kind == "output":
            return {**value, "content": base.result_content(value.get("content"), text)}
        return base.text_block(text, base.marker_in(value))

    def join(self, message: Json, pieces: list[Piece]) -> Json:
        if message.get("role") == "tool":
            return object_of(pieces[0].value)
        joined = dict(message)
        blocks = [piece.value for piece in pieces if piece.kind != "input"]
        if base.blocks_of(content := message.get("content")):
            is_plain = blocks and isinstance(content, str)
            joined["content"] = blocks[0]["text"] if is_plain else blocks or None
        if calls := [piece.value for piece in pieces if piece.kind == "input"]:
            return joined | {"tool_calls": calls}
        joined.pop("tool_calls", None)
        return joined

    def compose(self, addition: Addition, others: list[Any]) -> list[Json]:
        marker = addition.marker
        return [
            *_reply(addition, others),
            *(
                {"role": "tool", "tool_call_id": r.call_id, "content": r.text}
                for r in addition.results
            ),
            *(
                {"role": "user", "content": [base.text_block(text, marker)] if marker else text}
                for text in addition.texts
            ),
        ]

    def faults(self, messages: list[Any]) -> Iterator[str]:
        return validity.chat(messages)

    def for_model(self, model: str) -> Wire:
        return _MISTRAL if mistral.is_model(model) else self


class MistralWire(ChatWire):
    """Only a reply may follow a tool's result, so one is put before any text of ours."""

    def append(self, messages: list[Any], message: Any) -> None:
        before = object_of(messages[-1] if messages else None).get("role")
        if before == "tool" and object_of(message).get("role") in ("user", "system"):
            messages.append({"role": "assistant", "content": mistral.BRIDGE})
        messages.append(message)

    def faults(self, messages: list[Any]) -> Iterator[str]:
        return validity.mistral(messages)


_MISTRAL = MistralWire()


def _arguments_field(call: Json) -> tuple[str, str]:
    return ("custom", "input") if call.get("type") == "custom" else ("function", "arguments")


def _reply(addition: Addition, others: list[Any]) -> list[Json]:
    def all_of(kind: str) -> str:
        return "\n".join(content.text for content in addition.reply if content.kind == kind)

    calls = [_call(content) for content in addition.reply if content.kind == "input"]
    if not calls and not all_of("text"):
        return []
    reply: Json = {"role": "assistant", "content": all_of("text")}
    # Providers that return their reasoning want it back, and the others refuse the field.
    if any(_REASONING in object_of(other) for other in others):
        reply[_REASONING] = all_of("thinking")
    return [reply | {"tool_calls": calls} if calls else reply]


def _call(content: Content) -> Json:
    arguments = content.raw_input if content.raw else dumps(content.arguments or {}).decode()
    call: Json = {"id": content.call_id, "type": "custom" if content.raw else "function"}
    holder, name = _arguments_field(call)
    call[holder] = {"name": content.tool, name: arguments}
    if content.thought_signature:
        call["extra_content"] = {"google": {"thought_signature": content.thought_signature}}
    return call
