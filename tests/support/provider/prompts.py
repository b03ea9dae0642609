"""A request as its provider compares it with another: what counts, in the order it is read."""

import hashlib
import json
from dataclasses import dataclass

FIELDS = {"responses": "input", "gemini": "contents"}
THINKING = ("thinking", "redacted_thinking")
BILLING = "x-anthropic-billing-header:"  # Claude Code's first system block, which no model reads


def messages_of(protocol, body):
    messages = body.get(FIELDS.get(protocol, "messages"), [])
    return [{"role": "user", "content": messages}] if isinstance(messages, str) else messages


def blocks_of(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def nested(content):
    """The blocks, each followed by those inside it if it is a result."""
    for block in blocks_of(content):
        yield block
        if block.get("type") == "tool_result":
            yield from blocks_of(block.get("content"))


def referenced(content):
    """The names of the deferred tools that this content loads."""
    for block in nested(content):
        match block:
            case {"type": "tool_reference", "tool_name": name}:
                yield name
            case {"type": "tool_addition", "tool": {"name": name}}:
                yield name
            case {"type": "tool_search_tool_result", "content": {"tool_references": found}}:
                yield from referenced(found)


def digest(*values):
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def plain(block):
    """Without what the check ignores: cache markers, and space around a text or its wrapping."""
    block = {key: value for key, value in block.items() if key != "cache_control"}
    if block.get("type") == "text":
        block["text"] = block["text"].strip()
    if block.get("type") == "tool_result":
        block["content"] = list(map(plain, blocks_of(block.get("content"))))
        block["is_error"] = bool(block.get("is_error"))
    return block


@dataclass(frozen=True)
class Position:
    path: str
    block: dict
    value: object  # what is compared


def positions(body):
    """Anthropic's prompt: the tools, the system prompt, and each block of each message."""
    tools = {tool.get("name"): tool for tool in body.get("tools") or []}
    for index, tool in enumerate(tools.values()):
        if not tool.get("defer_loading"):
            yield Position(f"tools.{index}", tool, plain(tool))
    for index, block in enumerate(blocks_of(body.get("system"))):
        if not block["text"].startswith(BILLING):
            yield Position(f"system.{index}", block, plain(block))
    for number, message in enumerate(messages_of("anthropic", body)):
        settings = {key: value for key, value in message.items() if key != "content"}
        for index, block in enumerate(blocks_of(message["content"]) or [{}]):
            loaded = [plain(tools.get(name, {})) for name in referenced([block])]
            yield Position(
                f"messages.{number}.content.{index}", block, [settings, plain(block), loaded]
            )
