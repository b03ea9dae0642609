"""Content blocks in the style of Anthropic's Messages API. Some hosts' differ in a few names."""

from collections.abc import Collection
from typing import Any

from recall_tui.core.content import Content, Json
from recall_tui.core.json_values import dumps, object_of, text_of
from recall_tui.hosts.providers.images import image_tokens
from recall_tui.hosts.providers.reasoning import behind_either, behind_signature
from recall_tui.hosts.unknown import holds_content, unknown_part

_ARGUMENTS_FIELD = {"tool_use": "input", "toolCall": "arguments"}
# The fields that tell a block from another program's block of the same type.
_FIELDS = {"text": "text", "tool_use": "name", "toolCall": "name", "tool_result": "tool_use_id"}
_PROVIDERS_OWN = (
    "_tool_use", "_tool_result", "tool_reference", "search_result", "container_upload",
    "compaction", "fallback",
)  # fmt: skip
_TOOL_LOADERS = ("tool_reference", "tool_search_tool_result")


def read_blocks(content: Any) -> list[Content]:
    """One part for each block, in order, so that a part's index is its block's."""
    if isinstance(content, str):
        return [Content("text", content)]
    if isinstance(content, list):
        return [_read_block(block) for block in content]
    return [unknown_part("content", content)] if content else []


def read_output(content: Any, call_id: str, is_error: bool) -> Content:
    parts = read_blocks(content)
    if len(parts) == 1 and not (parts[0].fixed_tokens or parts[0].unknown):
        only = parts[0]
        return Content(
            "output", only.text, call_id, "", None, is_error, loads_tools=only.loads_tools
        )
    text = "\n".join([part.text for part in parts if part.text])
    output = Content("output", text, call_id, is_error=is_error, blocks=content)
    output.fixed_tokens = sum([part.fixed_tokens for part in parts])
    output.images = sum([part.kind == "image" for part in parts])
    output.loads_tools = any(part.loads_tools for part in parts)
    output.unknown = next((part.unknown for part in parts if part.unknown), "")
    return output


def replace_block(content: Any, index: int, stand_in: str | Json) -> Any:
    if isinstance(content, str):
        return stand_in
    block = object_of(content[index])
    kind = text_of(block.get("type"))
    if kind in _ARGUMENTS_FIELD:
        field = _ARGUMENTS_FIELD[kind]
        new = {**block, field: as_arguments(stand_in, object_of(block.get(field)))}
    elif kind == "tool_result":
        new = {**block, "content": stand_in}
    elif kind == "text":
        new = {**block, "text": stand_in}
        new.pop("citations", None)  # they point into the text that is gone
    else:
        new = {"type": "text", "text": stand_in}
    return [*content[:index], new, *content[index + 1 :]]


def as_arguments(stand_in: str | Json, original: Json) -> Json:
    """Raw text goes into the one argument in which the host keeps a custom tool's input."""
    return {next(iter(original), "input"): stand_in} if isinstance(stand_in, str) else stand_in


def without_blocks(content: list[Any], indexes: Collection[int]) -> list[Any]:
    return [block for index, block in enumerate(content) if index not in indexes]


def is_typed(contents: list[Content]) -> bool:
    """Whether a person typed any of this. Hosts wrap what they add in tags or brackets."""
    return any(
        part.kind == "image" or (part.kind == "text" and not _is_wrapped(part.text))
        for part in contents
    )


def _is_wrapped(text: str) -> bool:
    text = text.strip()
    return not text or (text[0] + text[-1] == "<>") or text.startswith("[Request interrupted")


def _read_block(value: Any) -> Content:
    block = object_of(value)
    kind = text_of(block.get("type"))
    if kind in _FIELDS and _FIELDS[kind] not in block and len(block) > 1:
        return unknown_part(kind, block)
    if kind == "text":
        if isinstance(text := block.get("text"), dict | list) and text:
            return unknown_part(kind, block)
        return Content("text", text_of(text))
    if kind in _ARGUMENTS_FIELD:
        arguments = object_of(block.get(_ARGUMENTS_FIELD[kind]))
        text = dumps(arguments).decode()
        id, tool = text_of(block.get("id")), text_of(block.get("name"))
        return Content(
            "input", text, id, tool, arguments, namespace=text_of(block.get("namespace"))
        )
    if kind == "tool_result":
        if "content" not in block and holds_content(block):
            return unknown_part(kind, block)
        call_id = text_of(block.get("tool_use_id"))
        return read_output(block.get("content"), call_id, bool(block.get("is_error")))
    if kind == "thinking":
        signed = bool(block.get("signature"))
        text = text_of(block.get("thinking"))
        signature = text_of(block.get("signature") or block.get("thinkingSignature"))
        if not signature:
            return Content("thinking", text, blocks=block)
        return Content("thinking", text, fixed_tokens=behind_either(signature, text), signed=signed)
    if kind == "redacted_thinking":
        size = behind_signature(text_of(block.get("data")), "")
        return Content("thinking", fixed_tokens=size, signed=True)
    if kind in ("image", "document"):
        data = block.get("data") or object_of(block.get("source")).get("data")
        return Content("image", fixed_tokens=image_tokens(data), blocks=block)
    if not kind.endswith(_PROVIDERS_OWN):
        return unknown_part(kind, value)
    # The provider's own tools have no place for a stand-in: like thinking, kept whole.
    return Content(
        "thinking", dumps(block).decode(), loads_tools=kind in _TOOL_LOADERS, blocks=block
    )
