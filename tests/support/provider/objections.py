"""Rules that only some providers have, in their own words, with the place that they name."""

import json
import re
from itertools import groupby

from tests.support.provider.prompts import blocks_of, messages_of
from tests.support.provider.protocols import Refusal, Reply

FOREIGN = "Zm9yZWlnbg=="  # a signature or a ciphertext that another provider has made
PREFIXES = {"message": "msg", "function_call": "fc", "reasoning": "rs"}
TYPES = "'text', 'image', 'thinking', 'redacted_thinking', 'server_tool_use', 'tool_use'"


def objections(protocol, body):
    check = {"anthropic": _anthropic, "responses": _responses, "chat": _chat, "gemini": _gemini}
    return list(check[protocol](messages_of(protocol, body)))


def strictly(request):
    """A step for `ModelServer.script`."""
    found = objections(request.protocol, request.body)
    return Refusal(found[0]) if found else Reply("Accepted.")


def _anthropic(messages):
    for at, (_, run) in enumerate(groupby(messages, lambda message: message["role"])):
        for nth, block in enumerate(b for message in run for b in blocks_of(message["content"])):
            yield from (f"messages.{at}.content.{nth}{said}" for said in _block(block))


def _block(block):
    match block:
        case {"type": "redacted_thinking", "data": data} if data == FOREIGN:
            yield ": Invalid `data` in `redacted_thinking` block"
        case {"type": "thinking", "signature": signature} if signature == FOREIGN:
            yield ": Invalid `signature` in `thinking` block"
        case {"type": "server_tool_use", "id": id} if not id.startswith("srvtoolu_"):
            yield ".server_tool_use.id: String should match pattern '^srvtoolu_[a-zA-Z0-9_]+$'"
        case {"type": "tool_use", "provider_specific_fields": _}:
            yield ".tool_use.provider_specific_fields: Extra inputs are not permitted"
        case {"type": "text", "citations": [{"encrypted_index": index}]} if index == FOREIGN:
            yield ".citations.0: Invalid `encrypted_index` in `text` block"
        case {"type": "tool_result", "content": "" | [], "is_error": True}:
            yield ".tool_result: content cannot be empty if `is_error` is true"
        case {"type": "tool_result", "content": content} if "sour milk" in json.dumps(content):
            yield ": This is something that nobody has seen before"
        case {"type": "hologram"}:
            yield f": Input tag 'hologram' does not match any of the expected tags: {TYPES}"


def _responses(items):
    for at, (item, following) in enumerate(zip(items, [*items[1:], {}], strict=True)):
        kind, id = item.get("type", "message"), item.get("id")
        if id and kind in PREFIXES and not id.startswith(prefix := PREFIXES[kind]):
            yield f"Invalid 'input[{at}].id': '{id}'. Expected an ID that begins with '{prefix}'."
        if "phase" in item and item["phase"] == "musing":
            yield f"Unknown parameter: 'input[{at}].phase'."
        if kind == "hologram_call":
            yield f"Invalid value: '{kind}'. Supported values are: 'message', 'reasoning'."
        if kind == "function_call" and not item["arguments"].endswith("}"):
            yield f"Invalid 'input[{at}].arguments': not valid JSON."
        if kind.endswith("_output") and "sour milk" in json.dumps(item):
            yield f"Invalid 'input[{at}]': nobody has seen this before."
        if id == "msg_after" and not any(one.get("id") == "rs_before" for one in items):
            yield f"Item '{id}' was provided without its required 'reasoning' item"
        if kind == "reasoning":
            yield from _reasoning(at, item, following)


def _reasoning(at, item, following):
    if item.get("content"):
        yield f"Invalid 'input[{at}].content': array too long. Expected an array with length 0."
    elif item.get("encrypted_content") == FOREIGN:
        yield f"The encrypted content {FOREIGN[:4]}...{FOREIGN[-4:]} could not be verified."
    elif not item.get("encrypted_content"):
        yield f"Item with id '{item.get('id')}' not found. Items are not persisted."
    elif following.get("role") == "user":
        yield f"Item '{item['id']}' of type 'reasoning' was provided without its following item."


def _chat(messages):
    for at, message in enumerate(messages):
        if any(block["type"] == "image_url" for block in blocks_of(message.get("content"))):
            yield f"messages[{at}]: unknown variant `image_url`, expected `text`"
        if message["role"] == "tool" and "sour milk" in json.dumps(message):
            yield f"Invalid 'messages[{at}].content': nobody has seen this before."
        for call in message.get("tool_calls") or []:
            if not re.fullmatch(r"[a-zA-Z0-9]{9}", id := call["id"]) and id.startswith("long"):
                yield f"Tool call id was {id} but must be a-z, A-Z, 0-9, with a length of 9."


def _gemini(contents):
    for at, content in enumerate(contents):
        for nth, part in enumerate(content["parts"]):
            if "sour milk" in json.dumps(part.get("functionResponse")):
                yield f"Invalid value at 'contents[{at}].parts[{nth}].function_response.response'"
