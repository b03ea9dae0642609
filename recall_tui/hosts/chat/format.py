"""Plain chat logs: the messages of OpenAI Chat, OpenAI Responses or Anthropic's Messages API.

Each record says by its shape which it is. Programs send these logs to a provider as they stand,
so no field is ever added to a message.
"""

from collections.abc import Collection, Iterable
from typing import Any

from msgspec.structs import replace

from recall_tui.core.actions import Action, Read
from recall_tui.core.content import Content, Entry, Json, Role
from recall_tui.core.json_values import dumps, object_of, objects_of, text_of
from recall_tui.hosts.base import Renames, Repairs, Replies, ShadowedMarks, Thinking
from recall_tui.hosts.calls import tools
from recall_tui.hosts.calls.shell import Result, script_in, shell_actions
from recall_tui.hosts.calls.toolset import ToolCall, ToolReader, Toolset, resolve
from recall_tui.hosts.providers import limits
from recall_tui.hosts.providers.anthropic_blocks import read_blocks, replace_block, without_blocks
from recall_tui.hosts.providers.calls import rename_block, rename_item
from recall_tui.hosts.providers.images import image_tokens
from recall_tui.hosts.providers.limits import Limits
from recall_tui.hosts.providers.responses_items import as_text, read_item, replace_in_item
from recall_tui.hosts.unknown import hold_unknown, long_texts, may_hold_content, unknown_part
from recall_tui.hosts.user_words import find_words

_ROLES: dict[str, Role] = {
    "system": "system", "developer": "system", "user": "user", "assistant": "assistant",
    "tool": "tool", "function": "tool", "human": "user", "ai": "assistant", "model": "assistant",
}  # fmt: skip
_BODIES = ("content", "tool_calls", "function_call")
_OTHER_BODIES = (
    "toolCalls", "toolInvocations", "toolResults", "tool_results", "tool_uses", "toolUses",
    "function_calls", "tool_responses",
)  # fmt: skip
# Beside `content`, these are copies of it.
_OTHER_TEXTS = ("parts", "message", "text", "blocks", "refusal")
_OTHER_IDS = ("toolCallId", "tool_use_id", "toolUseId", "call_id", "callId")
# The fields that we read, and those in which programs keep what they do not send.
_ACCOUNTED_FOR = frozenset({*_BODIES, "reasoning_content", "reasoning", "extra", "metadata"})
_COMPARED = 40  # characters at its start, by which a text is known as a copy
_RESPONSES_BLOCKS = ("input_text", "output_text", "input_image", "input_file")
_MEDIA_BLOCKS = ("image_url", "input_audio", "file")
_ANTHROPIC_BLOCKS = ("tool_use", "tool_result", "server_tool_use", "thinking", "image", "document")


def _command(call: ToolCall) -> list[Action]:
    """A log need not record exit codes, so the lack of an error proves nothing."""
    script = script_in(call.arguments.get("command") or call.arguments.get("cmd"))
    result = Result("failed" if call.is_error else "unknown", call.output)
    return shell_actions(script, resolve(call.cwd, call.text("workdir", "cwd")), result)


def _window(call: ToolCall) -> list[Read]:
    """SWE-agent's viewer shows a page of the file, not all of it."""
    return [replace(read, first=None, complete=False) for read in tools.read_file(call)]


_USUAL_NAMES: dict[ToolReader, str] = {
    _command: "bash shell shell_command exec_command execute_bash run_command run_shell_command",
    tools.read_file: "read read_file view view_file cat",
    _window: "open open_file",
    tools.write_file: "write write_file write_to_file create create_file",
    tools.edit_file: "edit edit_file multi_edit str_replace replace insert",
    tools.text_editor: "str_replace_editor str_replace_based_edit_tool",
    tools.apply_patch: "apply_patch",
    tools.search: "grep glob web_search",
    tools.todo_list: "todo_write update_plan",
    tools.delegate: "task agent subagent",
}


def _spellings(name: str) -> tuple[str, ...]:
    capitalised = name.title().replace("_", "")
    return name, capitalised, capitalised.lower(), name[0] + capitalised[1:]


_READERS = {
    spelling: reader
    for reader, names in _USUAL_NAMES.items()
    for name in names.split()
    for spelling in _spellings(name)
}
TOOLS = Toolset(
    _READERS, shells=frozenset(name for name, reader in _READERS.items() if reader is _command)
)


class ChatFormat(Thinking, Repairs, Renames, Replies):
    name = "chat"
    tools = TOOLS
    marks = ShadowedMarks()
    plain_log = True
    skips_debris = False

    def owns(self, record: Json) -> bool:
        if "role" in record:
            return isinstance(record["role"], str) and any(name in record for name in _BODIES)
        return "type" in record and ("call_id" in record or record["type"] == "reasoning")

    def read(self, record: Json) -> Entry:
        role, contents = read_item(record) if _is_item(record) else _read_message(record)
        entry = Entry(role=role, contents=contents, sticky=role is None)
        if role is None and may_hold_content(record):
            hold_unknown(entry, record.get("type"), record)
        elif role in ("note", "tool") and record.get("role") == "user":
            find_words(entry, str.strip)  # no host is known to have added anything
        elif role and "role" in record and _role(record) == "note":
            # It may be a misspelt reply or result, so it is reported and nothing near it repaired.
            entry.contents = [*contents, unknown_part(f"role {record['role']}", record["role"])]
        return entry

    def replace(self, record: Json, part: int, stand_in: str | Json) -> Json:
        if _is_item(record):
            return replace_in_item(record, part, stand_in)
        if _role(record) == "tool":
            return {**record, "content": stand_in}
        part -= len(_read_reasoning(record))
        blocks = len(_read_content(record))  # its calls come after these
        if part < blocks:
            content = record["content"]
            new = replace_block(content, part, stand_in) if isinstance(content, list) else stand_in
            return {**record, "content": new}
        text, at = as_text(stand_in), part - blocks
        if not (calls := objects_of(record.get("tool_calls"))):
            return {**record, "function_call": record["function_call"] | {"arguments": text}}
        field = "input" if "custom" in calls[at] else "arguments"
        calls[at] = _with_function_field(calls[at], field, text)
        return {**record, "tool_calls": calls}

    def omit(self, record: Json, parts: Collection[int]) -> Json:
        first = len(_read_reasoning(record))
        content = without_blocks(record["content"], [part - first for part in parts])
        return {**record, "content": content or "(reasoning left out)"}  # empty is refused

    def rename(self, record: Json, part: int, call_id: str, tool: str) -> Json:
        if _is_item(record):
            return rename_item(record, call_id, tool)
        if _role(record) == "tool":
            return {**record, "tool_call_id": call_id}
        part -= len(_read_reasoning(record))
        if part < (blocks := len(_read_content(record))):
            return {**record, "content": rename_block(record["content"], part, call_id, tool)}
        if not (calls := objects_of(record.get("tool_calls"))):
            return record  # the oldest form has no id
        at = part - blocks
        calls[at] = _with_function_field(calls[at] | {"id": call_id}, "name", tool)
        return {**record, "tool_calls": calls}

    def limits(self, model: str, sample: Iterable[Json]) -> Limits:
        """A log names no model. Many providers speak OpenAI Chat, so that shape tells nothing."""
        for record in sample:
            if _is_item(record):
                return limits.OPENAI
            if any(b.get("type") in _ANTHROPIC_BLOCKS for b in objects_of(record.get("content"))):
                return limits.ANTHROPIC
        return Limits()

    def note(self, text: str, like: Json) -> Json:
        """This one shape is valid in all three protocols."""
        return {"role": "user", "content": text}

    def reply(self, text: str, like: Json, earlier: Json) -> Json:
        return {"role": "assistant", "content": text}

    def answer(self, call_id: str, tool: str, text: str, like: Json) -> Json:
        if _is_item(like):
            return {"type": f"{like.get('type')}_output", "call_id": call_id, "output": text}
        if like.get("tool_calls"):
            return {"role": "tool", "tool_call_id": call_id, "content": text}
        if like.get("function_call"):
            return {"role": "function", "name": tool, "content": text}
        result = {"type": "tool_result", "tool_use_id": call_id, "content": text, "is_error": True}
        return {"role": "user", "content": [result]}


def _is_item(record: Json) -> bool:
    """Whether the record is in the form of the Responses API."""
    blocks = objects_of(record.get("content"))
    return "role" not in record or any(block.get("type") in _RESPONSES_BLOCKS for block in blocks)


def _with_function_field(call: Json, field: str, value: str) -> Json:
    holder = "custom" if "custom" in call else "function"
    return {**call, holder: {**object_of(call.get(holder)), field: value}}


def _role(message: Json) -> Role:
    """Programs make up roles of their own, and those are messages too."""
    return _ROLES.get(text_of(message.get("role")).strip().lower(), "note")


def _read_message(message: Json) -> tuple[Role, list[Content]]:
    role = _role(message)
    contents = _read_content(message)
    if role == "tool":
        text = "\n".join([content.text for content in contents if content.text])
        call_id = text_of(message.get("tool_call_id") or message.get("name"))
        images = sum([content.fixed_tokens for content in contents])
        output = Content("output", text, call_id, fixed_tokens=images, blocks=message)
        output.unknown = next((content.unknown for content in contents if content.unknown), "")
        return role, [output, *_unread(message, [output])]
    if role == "user" and any(content.kind == "output" for content in contents):
        return "tool", contents
    contents = [*_read_reasoning(message), *contents, *_read_calls(message)]
    return role, [*contents, *_unread(message, contents)]


def _unread(message: Json, read: list[Content]) -> list[Content]:
    """What another program's log has in fields that we do not read, unless it is a copy."""
    named: tuple[str, ...] = () if "tool_call_id" in message else _OTHER_IDS
    if not ("content" in message and message.get("tool_calls")):  # they would be copies of these
        named += _OTHER_BODIES if message.get("content") else (*_OTHER_BODIES, *_OTHER_TEXTS)

    def is_new(text: str) -> bool:
        start = text.strip()[:_COMPARED]
        spellings = start, dumps(start).decode()[1:-1]  # a call's text is JSON
        return not any(one in content.text for content in read for one in spellings)

    return [
        unknown_part(name, {name: value})
        for name, value in message.items()
        if value and name not in _ACCOUNTED_FOR
        if name in named or any(map(is_new, long_texts(value)))
    ]


def _read_reasoning(message: Json) -> list[Content]:
    text = text_of(message.get("reasoning_content") or message.get("reasoning"))
    return [Content("thinking", text)] if text else []


def _read_content(message: Json) -> list[Content]:
    content = message.get("content")
    if isinstance(content, list):
        return list(map(_read_block, content))
    if isinstance(content, dict):  # some programs log a tool's result as it came
        return [Content("text", dumps(content).decode())]
    return read_blocks(content) if content else []


def _read_block(value: Any) -> Content:
    block = object_of(value)
    if block.get("type") in _MEDIA_BLOCKS:
        address: Any = block.get("image_url")
        return Content(
            "image", fixed_tokens=image_tokens(object_of(address).get("url", address)), blocks=block
        )
    return read_blocks([value])[0]


def _read_calls(message: Json) -> list[Content]:
    calls = objects_of(message.get("tool_calls"))
    if not calls and (function := object_of(message.get("function_call"))):
        calls = [{"id": function.get("name"), "function": function}]  # the oldest form has no id
    contents = []
    for call in calls:
        if not (function := object_of(call.get("function") or call.get("custom"))):
            contents.append(unknown_part("tool_calls", call))
            continue
        kind = "custom_tool_call" if "custom" in call else "function_call"
        (content,) = read_item({**function, "type": kind, "call_id": call.get("id")})[1]
        google = object_of(object_of(call.get("extra_content")).get("google"))
        content.thought_signature = text_of(google.get("thought_signature"))
        contents.append(content)
    return contents
