"""One scripted reply in each wire protocol. Each function gives (whole response, stream events)."""

import base64
import hashlib
import json
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field


def new_id(prefix):
    return f"{prefix}_{uuid.uuid4().hex[:24]}"


@dataclass(frozen=True)
class Call:
    name: str
    input: dict | str  # a string makes a custom tool call, which only Responses has
    id: str = field(default_factory=lambda: new_id("call"))
    namespace: str = ""  # Responses only


@dataclass(frozen=True)
class Reply:
    text: str = ""
    calls: Sequence[Call] = ()
    thinking: str = ""
    input_tokens: int | None = None  # by default, in proportion to the request

    @property
    def output_tokens(self):
        inputs = "".join(json.dumps(call.input) for call in self.calls)
        return len(self.thinking + self.text + inputs) // 4 + 1


def sign(thinking):
    return base64.b64encode(hashlib.sha512(thinking.encode()).digest()).decode()


def anthropic(reply, model):
    blocks = []  # (whole, as it opens, deltas)
    if reply.thinking:
        thinking, signature = {"thinking": reply.thinking}, {"signature": sign(reply.thinking)}
        deltas = [{"type": "thinking_delta"} | thinking, {"type": "signature_delta"} | signature]
        blocks.append(({"type": "thinking"} | thinking | signature, {"thinking": ""}, deltas))
    if reply.text:
        text = {"text": reply.text}
        blocks.append(({"type": "text"} | text, {"text": ""}, [{"type": "text_delta"} | text]))
    for call in reply.calls:
        block = {"type": "tool_use", "id": call.id, "name": call.name, "input": call.input}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call.input)}
        blocks.append((block, block | {"input": {}}, [delta]))
    usage = {"input_tokens": reply.input_tokens, "output_tokens": reply.output_tokens}
    usage |= {"cache_creation_input_tokens": 0, "cache_read_input_tokens": 0}
    stop = {"stop_reason": "tool_use" if reply.calls else "end_turn", "stop_sequence": None}
    message = {"id": new_id("msg"), "type": "message", "role": "assistant", "model": model}
    message |= {"content": [], "usage": usage, "stop_reason": None, "stop_sequence": None}

    events = [{"type": "message_start", "message": message}]
    for index, (block, opening, deltas) in enumerate(blocks):
        opening = {"type": block["type"]} | opening
        events.append({"type": "content_block_start", "index": index, "content_block": opening})
        events += [{"type": "content_block_delta", "index": index, "delta": d} for d in deltas]
        events.append({"type": "content_block_stop", "index": index})
    events += [{"type": "message_delta", "delta": stop, "usage": usage}, {"type": "message_stop"}]
    return message | stop | {"content": [block for block, _, _ in blocks]}, events


def chat(reply, model):
    calls = [
        {
            "id": call.id,
            "type": "function",
            "function": {"name": call.name, "arguments": json.dumps(call.input)},
        }
        for call in reply.calls
    ]
    message = {"role": "assistant", "content": reply.text or None}
    deltas = [{"role": "assistant"}]
    if reply.thinking:
        message["reasoning_content"] = reply.thinking
        deltas.append({"reasoning_content": reply.thinking})
    if reply.text:
        deltas.append({"content": reply.text})
    if calls:
        message["tool_calls"] = calls
        deltas += [{"tool_calls": [call | {"index": index}]} for index, call in enumerate(calls)]
    stop = {"index": 0, "finish_reason": "tool_calls" if calls else "stop"}
    usage = {"prompt_tokens": reply.input_tokens, "completion_tokens": reply.output_tokens}
    usage["total_tokens"] = reply.input_tokens + reply.output_tokens
    whole = {"id": new_id("chatcmpl"), "object": "chat.completion", "created": 1, "model": model}

    chunk = whole | {"object": "chat.completion.chunk"}
    events = [
        chunk | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
        for delta in deltas
    ]
    events.append(chunk | {"choices": [stop | {"delta": {}}]})
    events += [chunk | {"choices": [], "usage": usage}, "[DONE]"]
    return whole | {"choices": [stop | {"message": message}], "usage": usage}, events


def responses(reply, model):
    items = []  # (whole, as it opens, events in between)
    if reply.thinking:
        item = {"type": "reasoning", "id": new_id("rs"), "encrypted_content": sign(reply.thinking)}
        item["summary"] = [{"type": "summary_text", "text": reply.thinking}]
        items.append((item, {"summary": []}, []))
    if reply.text:
        part = {"type": "output_text", "text": reply.text, "annotations": []}
        item = {"type": "message", "id": new_id("msg"), "role": "assistant", "content": [part]}
        steps = [
            {"type": "response.content_part.added", "part": part | {"text": ""}},
            {"type": "response.output_text.delta", "delta": reply.text},
        ]
        steps = [step | {"content_index": 0} for step in steps]
        items.append((item | {"status": "completed"}, {"content": []}, steps))
    for call in reply.calls:
        item = {"call_id": call.id, "name": call.name, "status": "completed"}
        item |= {"namespace": call.namespace} if call.namespace else {}
        if isinstance(call.input, str):
            item |= {"type": "custom_tool_call", "id": new_id("ctc"), "input": call.input}
            items.append((item, {"input": ""}, []))
        else:
            arguments = json.dumps(call.input)
            item |= {"type": "function_call", "id": new_id("fc"), "arguments": arguments}
            step = {"type": "response.function_call_arguments.delta", "delta": arguments}
            items.append((item, {"arguments": ""}, [step]))
    usage = {"input_tokens": reply.input_tokens, "input_tokens_details": {"cached_tokens": 0}}
    usage |= {"output_tokens": reply.output_tokens}
    usage |= {"output_tokens_details": {"reasoning_tokens": 0}}
    usage |= {"total_tokens": reply.input_tokens + reply.output_tokens}
    opened = {"id": new_id("resp"), "object": "response", "created_at": 1, "model": model}
    opened |= {"status": "in_progress", "output": []}
    whole = opened | {"status": "completed", "output": [item for item, _, _ in items]}
    whole["usage"] = usage

    events = [{"type": "response.created", "response": opened}]
    for index, (item, opening, steps) in enumerate(items):
        place = {"output_index": index}
        events.append({"type": "response.output_item.added", "item": item | opening} | place)
        events += [step | place | {"item_id": item["id"]} for step in steps]
        events.append({"type": "response.output_item.done", "item": item} | place)
    events.append({"type": "response.completed", "response": whole})
    return whole, [event | {"sequence_number": n} for n, event in enumerate(events)]
