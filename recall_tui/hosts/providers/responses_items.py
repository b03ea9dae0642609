"""The items of OpenAI's Responses API, as they stand in a request, a plain log or a rollout."""

import re
from typing import Any

import orjson

from recall_tui.core.content import Content, Json, Role
from recall_tui.core.json_values import dumps, loads, object_of, objects_of, text_of
from recall_tui.hosts.providers.anthropic_blocks import is_typed
from recall_tui.hosts.providers.images import image_tokens
from recall_tui.hosts.providers.reasoning import behind_encryption
from recall_tui.hosts.unknown import unknown_part

OUTPUTS = ("function_call_output", "custom_tool_call_output", "local_shell_call_output")
PICTURES = ("input_image", "input_file")

_CALLS = ("function_call", "custom_tool_call", "local_shell_call")
_MESSAGES = ("message", "agent_message")
_SETTINGS = ("ghost_snapshot", "additional_tools", "configuration_update", "compaction_trigger")
_ID_PREFIXES = {
    "message": "msg", "reasoning": "rs", "function_call": "fc", "function_call_output": "fc",
    "custom_tool_call": "ctc", "custom_tool_call_output": "ctc", "web_search_call": "ws",
}  # fmt: skip
_OBJECT = re.compile(r"\s*\{")
_PATCHED_FILE = re.compile(r"^\*\*\* (?:Add|Update|Delete) File: (.+)$", re.MULTILINE)
_EXIT_CODE = re.compile(r"^(?:Process exited with code|Exit code:) (-?\d+)$", re.MULTILINE)
_FAILED_AS_JSON = re.compile(r'"metadata": ?\{"exit_code": ?[-1-9]')
_STATUS_CHARS = 200  # a command's status stands at one end of its output


def read_item(item: Json) -> tuple[Role | None, list[Content]]:
    """The item's role and parts; no role if the model is not sent it."""
    kind = _kind(item)
    if kind in _MESSAGES:
        contents = _read_blocks(item.get("content"))
        if item.get("role") in ("system", "developer"):
            return "system", contents
        if item.get("role") == "assistant":
            return "assistant", contents
        return "user" if kind == "message" and is_typed(contents) else "note", contents
    if kind in _CALLS:
        return "assistant", [_read_call(item, kind)]
    if kind in OUTPUTS:
        return "tool", [_read_output(item, kind)]
    if "encrypted_content" in item or kind == "reasoning":
        return "assistant" if kind == "reasoning" else "summary", [_read_encrypted(item)]
    if kind == "image_generation_call":
        prompt, cost = text_of(item.get("revised_prompt")), image_tokens(item.get("result"))
        return "assistant", [Content("thinking", prompt, fixed_tokens=cost)]
    if kind.endswith(("_call", "_output")):
        # The provider's own tools have no place for a stand-in: like thinking, kept whole.
        shown = {name: value for name, value in item.items() if not name.startswith("internal_")}
        text = dumps(shown).decode()
        return "assistant", [Content("thinking", text, loads_tools=kind == "tool_search_output")]
    return None, []


def replace_in_item(item: Json, part: int, stand_in: str | Json) -> Json:
    kind = _kind(item)
    if kind in OUTPUTS:
        return {**item, "output": stand_in}
    if kind in _CALLS:
        arguments = as_text(stand_in)
        if kind == "local_shell_call":  # its fixed fields have no room for a pointer
            call = {"type": "function_call", "name": "shell", "call_id": item.get("call_id")}
            return {**call, "arguments": arguments}
        return {**item, "input" if kind == "custom_tool_call" else "arguments": arguments}
    if not isinstance(content := item.get("content"), list):
        return {**item, "content": stand_in}
    block = {"type": "output_text" if item.get("role") == "assistant" else "input_text"}
    return {**item, "content": [*content[:part], {**block, "text": stand_in}, *content[part + 1 :]]}


def as_text(arguments: str | Json) -> str:
    return arguments if isinstance(arguments, str) else dumps(arguments).decode()


def user_item(text: str) -> Json:
    return {"type": "message", "role": "user", "content": [{"type": "input_text", "text": text}]}


def is_reply(item: Json) -> bool:
    """Whether the model made it."""
    kind = text_of(item.get("type"))
    return item.get("role") == "assistant" or kind.endswith(("_call", "reasoning"))


def has_foreign_id(record: Json) -> bool:
    """Whether the item, or one that the record wraps, has an id that OpenAI would not give it."""
    wrapped = [object_of(record.get("payload")), *objects_of(record.get("replacement_history"))]
    prefix, id = _ID_PREFIXES.get(text_of(record.get("type"))), record.get("id")
    if prefix and isinstance(id, str) and "message" not in record:
        return not (id.startswith(prefix) and re.fullmatch(r"[\w-]{1,64}", id))
    return any(map(has_foreign_id, filter(None, wrapped)))


def is_unknown(item: Json) -> bool:
    """For an item that `read_item` gives no role: whether the model may be sent it after all."""
    return _kind(item) not in _SETTINGS and any(
        value for name, value in item.items() if name not in ("type", "id")
    )


def _kind(item: Json) -> str:
    return text_of(item.get("type", "message" if "role" in item else ""))


def _read_blocks(content: Any) -> list[Content]:
    if isinstance(content, list):
        return [_read_block(object_of(block)) for block in content]
    if isinstance(content, dict):
        return [_read_block(content)]
    return [Content("text", content)] if isinstance(content, str) else []


def _read_block(block: Json) -> Content:
    if block.get("type") in PICTURES:
        return Content("image", fixed_tokens=image_tokens(block.get("image_url")), blocks=block)
    if "encrypted_content" in block:
        return _read_encrypted(block)
    if "text" not in block and "refusal" not in block and block.keys() - {"type"}:
        return unknown_part(block.get("type"), block)
    return Content("text", text_of(block.get("text") or block.get("refusal")))


def _read_encrypted(item: Json) -> Content:
    """The model reads what is encrypted; the summary, which we can show, is part of that cost."""
    shown = objects_of(item.get("summary")) + objects_of(item.get("content"))
    text = "\n".join([text_of(block.get("text")) for block in shown])
    size = behind_encryption(text_of(item.get("encrypted_content")), text)
    return Content("thinking", text, fixed_tokens=size)


def _read_call(item: Json, kind: str) -> Content:
    written = item.get("arguments", item.get("input", item.get("action")))
    text = written if isinstance(written, str) else dumps(written).decode()
    try:
        arguments = loads(text) if _OBJECT.match(text) else None  # a failed parse is slow
    except orjson.JSONDecodeError:
        arguments = None
    if not isinstance(arguments, dict):
        arguments = {"input": text}  # a custom tool takes free text
        if "*** " in text and (patched := _PATCHED_FILE.search(text)):
            arguments["path"] = patched[1].strip()
    tool = text_of(item.get("name")) or "shell"
    call = Content("input", text, text_of(item.get("call_id")), tool, arguments)
    call.raw, call.namespace = kind == "custom_tool_call", text_of(item.get("namespace"))
    return call


def _read_output(item: Json, kind: str) -> Content:
    given, call_id = item.get("output"), text_of(item.get("call_id"))
    output = Content("output", text_of(given), call_id)
    if not isinstance(given, str):
        blocks = _read_blocks(given)
        output.text = "\n".join([block.text for block in blocks if block.text])
        output.fixed_tokens = sum([block.fixed_tokens for block in blocks])
        output.unknown = next((block.unknown for block in blocks if block.unknown), "")
        if output.fixed_tokens:
            output.images = sum([block.kind == "image" for block in blocks])
            output.blocks = given if output.images else None
    if status := _EXIT_CODE.search(output.text, 0, _STATUS_CHARS):
        output.is_error = status[1] != "0"
    else:
        output.is_error = bool(_FAILED_AS_JSON.search(output.text[-_STATUS_CHARS:]))
    # Of the outputs of a script, only those from notify() have a name.
    output.interim = kind == "custom_tool_call_output" and bool(item.get("name"))
    return output
