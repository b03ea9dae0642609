"""What a provider would refuse. Written apart from the product, so that it can judge it."""

import json
from collections import Counter

from tests.hosts.protocols import sign


def faults_of(protocol, body, trusted=frozenset()):
    """Each reason to reject a request. `trusted` holds (thinking, signature) signed elsewhere."""

    def is_signed(thinking, signature):
        return signature == sign(thinking) or (thinking, signature) in trusted

    messages = body["input" if protocol == "responses" else "messages"]
    if not messages:
        return ["no messages"]
    rules = {"anthropic": _anthropic, "chat": _chat, "responses": _responses}[protocol]
    return [] if isinstance(messages, str) else list(rules(messages, is_signed))


def _blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def _empty_text(content):
    if not content:
        yield "empty content"
    elif any("text" in block and not block["text"].strip() for block in _blocks(content)):
        yield "empty text"


def _unpaired(calls, results):
    yield from (f"call {id} has no result" for id in Counter(calls) - Counter(results))
    yield from (f"result {id} has no call" for id in Counter(results) - Counter(calls))


def _bad_arguments(arguments):
    try:
        if isinstance(json.loads(arguments), dict):
            return
    except ValueError:
        pass
    yield "a call's arguments are not a JSON object"


def _anthropic(messages, is_signed):
    turns = []  # the API joins neighbours of one role
    for message in messages:
        yield from _empty_text(message["content"])
        if turns and turns[-1][0] == message["role"]:
            turns[-1][1].extend(_blocks(message["content"]))
        else:
            turns.append((message["role"], list(_blocks(message["content"]))))
    waiting, seen = [], set()
    for _, blocks in turns:
        results = [block for block in blocks if block["type"] == "tool_result"]
        yield from _unpaired(waiting, [result["tool_use_id"] for result in results])
        if blocks[: len(results)] != results:
            yield "results must come first in their message"
        waiting = [block["id"] for block in blocks if block["type"] == "tool_use"]
        yield from (f"call id {id} is used twice" for id in seen.intersection(waiting))
        seen.update(waiting)
        for block in blocks:
            match block:
                case {"type": "thinking"} if not is_signed(block["thinking"], block["signature"]):
                    yield "signed thinking was altered"
                case {"type": "tool_use"} if not isinstance(block["input"], dict):
                    yield "a call's arguments are not a JSON object"
                case {"type": "tool_result", "content": [_, *_] as content}:
                    yield from _empty_text(content)
    yield from _unpaired(waiting, [])


def _chat(messages, _):
    calls, results = [], []
    for message in messages:
        if message["role"] == "tool":
            results.append(message["tool_call_id"])
            continue
        yield from _unpaired(calls, results)
        made = message.get("tool_calls") or []
        calls, results = [call["id"] for call in made], []
        if not made:
            yield from _empty_text(message.get("content"))
        for call in made:
            yield from _bad_arguments(call["function"]["arguments"])
    yield from _unpaired(calls, results)


def _responses(items, is_signed):
    waiting = []
    for item, following in zip(items, [*items[1:], {}], strict=True):
        kind = item.get("type", "message")
        if kind == "message":
            yield from _empty_text(item["content"])
        elif kind == "reasoning":
            summary = "".join(part["text"] for part in item["summary"])
            if item.get("encrypted_content") and not is_signed(summary, item["encrypted_content"]):
                yield "signed thinking was altered"
            follows = following.get("type", "").endswith(("_call", "reasoning"))
            if not follows and following.get("role") != "assistant":
                yield "reasoning lacks the item that followed it"
        elif kind in ("function_call", "custom_tool_call", "local_shell_call"):
            waiting.append(item["call_id"])
            yield from _bad_arguments(item.get("arguments", "{}"))
        elif kind.endswith("_call_output") and item["call_id"] in waiting:
            waiting.remove(item["call_id"])
        elif kind.endswith("_call_output"):
            yield from _unpaired([], [item["call_id"]])
    yield from _unpaired(waiting, [])
