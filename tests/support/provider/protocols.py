"""One scripted reply in each wire protocol. Each function gives (whole response, stream events)."""

import json
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field

from tests.support.provider.signatures import sign

__all__ = ["ANSWERS", "Call", "Refusal", "Reply", "sign"]


def new_id(prefix):
    return f"{prefix}_{uuid.uuid4().hex[:24]}"


@dataclass(frozen=True)
class Call:
    name: str
    input: dict | str  # a string makes a custom tool call, which only Responses has
    id: str = field(default_factory=lambda: new_id("call"))
    namespace: str = ""  # Responses only
    signature: str = ""  # Gemini's thought signature, which the server adds


@dataclass(frozen=True)
class Reply:
    text: str = ""
    calls: Sequence[Call] = ()
    thinking: str | None = None  # by default the server makes some up; "" for none
    input_tokens: int | None = None  # by default, in proportion to the request
    signature: str = ""  # of the thinking, which the server adds
    compaction: bool = False  # Responses only: an encrypted summary of the conversation

    @property
    def output_tokens(self):
        inputs = "".join(json.dumps(call.input) for call in self.calls)
        return len((self.thinking or "") + self.text + inputs) // 4 + 1


@dataclass(frozen=True)
class Refusal:
    """A scripted error, for a rule that the provider has and we do not know."""

    message: str
    status: int = 400


def anthropic(reply, model, used, dropped=None):
    blocks = []  # (whole, as it opens, deltas)
    if reply.signature:
        thinking, signature = {"thinking": reply.thinking}, {"signature": reply.signature}
        deltas = [{"type": "thinking_delta"} | thinking, {"type": "signature_delta"} | signature]
        blocks.append(({"type": "thinking"} | thinking | signature, {"thinking": ""}, deltas))
    if reply.text:
        text = {"text": reply.text}
        blocks.append(({"type": "text"} | text, {"text": ""}, [{"type": "text_delta"} | text]))
    for call in reply.calls:
        block = {"type": "tool_use", "id": call.id, "name": call.name, "input": call.input}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call.input)}
        blocks.append((block, block | {"input": {}}, [delta]))
    usage = {"input_tokens": used.fresh, "output_tokens": reply.output_tokens}
    usage |= {"cache_creation_input_tokens": used.written, "cache_read_input_tokens": used.read}
    usage["cache_creation"] = {
        "ephemeral_5m_input_tokens": used.written_5m,
        "ephemeral_1h_input_tokens": used.written_1h,
    }
    stop = {"stop_reason": "tool_use" if reply.calls else "end_turn", "stop_sequence": None}
    message = {"id": new_id("msg"), "type": "message", "role": "assistant", "model": model}
    message |= {"content": [], "usage": usage, "stop_reason": None, "stop_sequence": None}
    if dropped is not None:
        why = {"type": "thinking_dropped", "reason": "prefix_binding_mismatch"}
        message["input_transformations"] = [why | {"path": path} for path in dropped]

    events = [{"type": "message_start", "message": message}]
    for index, (block, opening, deltas) in enumerate(blocks):
        opening = {"type": block["type"]} | opening
        events.append({"type": "content_block_start", "index": index, "content_block": opening})
        events += [{"type": "content_block_delta", "index": index, "delta": d} for d in deltas]
        events.append({"type": "content_block_stop", "index": index})
    events += [{"type": "message_delta", "delta": stop, "usage": usage}, {"type": "message_stop"}]
    return message | stop | {"content": [block for block, _, _ in blocks]}, events


def chat(reply, model, used):
    calls = [
        {
            "id": call.id,
            "type": "function",
            "function": {"name": call.name, "arguments": json.dumps(call.input)},
        }
        | ({"extra_content": {"google": {"thought_signature": s}}} if (s := call.signature) else {})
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
    usage = {"prompt_tokens": used.total, "completion_tokens": reply.output_tokens}
    usage["prompt_tokens_details"] = {"cached_tokens": used.read}
    usage["total_tokens"] = used.total + reply.output_tokens
    whole = {"id": new_id("chatcmpl"), "object": "chat.completion", "created": 1, "model": model}

    chunk = whole | {"object": "chat.completion.chunk"}
    events = [
        chunk | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
        for delta in deltas
    ]
    events.append(chunk | {"choices": [stop | {"delta": {}}]})
    events += [chunk | {"choices": [], "usage": usage}, "[DONE]"]
    return whole | {"choices": [stop | {"message": message}], "usage": usage}, events


def responses(reply, model, used):
    items = []  # (whole, as it opens, events in between)
    if reply.compaction:
        item = {"type": "compaction", "id": new_id("cmp"), "encrypted_content": sign("")}
        items.append((item, {}, []))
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
    usage = {"input_tokens": used.total, "input_tokens_details": {"cached_tokens": used.read}}
    usage |= {"output_tokens": reply.output_tokens}
    usage |= {"output_tokens_details": {"reasoning_tokens": 0}}
    usage |= {"total_tokens": used.total + reply.output_tokens}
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


def gemini(reply, model, used):
    parts = [{"text": reply.thinking, "thought": True}] if reply.thinking else []
    parts += [{"text": reply.text}] if reply.text else []
    for call in reply.calls:
        part = {"functionCall": {"id": call.id, "name": call.name, "args": call.input}}
        parts.append(part | ({"thoughtSignature": call.signature} if call.signature else {}))
    usage = {"promptTokenCount": used.total, "cachedContentTokenCount": used.read}
    usage["candidatesTokenCount"] = reply.output_tokens
    usage["totalTokenCount"] = used.total + reply.output_tokens
    candidate = {"content": {"role": "model", "parts": parts}, "finishReason": "STOP", "index": 0}
    whole = {"candidates": [candidate], "usageMetadata": usage, "modelVersion": model}
    return whole, [whole]


ANSWERS = {"anthropic": anthropic, "chat": chat, "responses": responses, "gemini": gemini}
