"""The ids and tool names by which calls and results are paired."""

from typing import Any

from recall_tui.core.content import Json
from recall_tui.core.json_values import object_of, text_of


def rename_block(content: list[Any], index: int, call_id: str, tool: str) -> list[Any]:
    """For a call or a result among Anthropic's content blocks."""
    block = content[index]
    is_result = block["type"] == "tool_result"
    names = {"tool_use_id": call_id} if is_result else {"id": call_id, "name": tool}
    return [*content[:index], block | names, *content[index + 1 :]]


def rename_item(item: Json, call_id: str, tool: str) -> Json:
    """For a call or an output of the Responses API."""
    return item | {"call_id": call_id} | ({"name": tool} if "name" in item else {})


def server_call_id(block: Any) -> str:
    """The id, if the block is a call that Anthropic runs itself."""
    block = object_of(block)
    return text_of(block.get("id")) if text_of(block.get("type")).endswith("_tool_use") else ""


def server_result_id(block: Any) -> str:
    block = object_of(block)
    is_result = text_of(block.get("type")).endswith("_tool_result")
    return text_of(block.get("tool_use_id")) if is_result else ""
