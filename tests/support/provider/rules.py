"""What a provider would refuse. Written apart from the product, so that it can judge it."""

import base64
import io
import json
import re
from collections import Counter
from itertools import groupby, pairwise

import imagesize

from tests.support.provider.cache import breakpoints
from tests.support.provider.prompts import blocks_of, messages_of, nested, referenced
from tests.support.provider.signatures import BETA, Signatures

MAGIC = {
    "image/png": rb"\x89PNG",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8",
    "image/webp": rb"RIFF....WEBP",
}
MISTRAL = re.compile(r"(mis|devs|codes|magis|minis|pix)tral")
# Gemini's documented stand-ins, for a call that it did not make itself.
UNSIGNED = ("skip_thought_signature_validator", "context_engineering_is_the_way_to_go")


def faults_of(protocol, body, signatures=None, calls=None, betas=()):
    """Each reason to reject a request.

    `signatures` is what the provider has signed, and `calls` are those that it has made, by id.
    """
    signatures, calls, messages = (
        signatures or Signatures(),
        calls or {},
        messages_of(protocol, body),
    )
    if not messages:
        return ["no messages"]
    match protocol:
        case "anthropic":
            return [*_anthropic(body, signatures), *_binding(body, signatures, betas)]
        case "chat":
            return [*_chat(messages), *_chat_dialect(body, calls)]
        case "responses":
            return list(_responses(messages, signatures, calls))
        case "gemini":
            return list(_gemini(messages, calls))


def drops_blocks(body):
    binding = (body.get("thinking") or {}).get("block_binding") or {}
    return binding.get("prefix_mismatch_behavior") == "drop_block"


def unloaded(body):
    """The deferred tools that an Anthropic model cannot call, as nothing has loaded them."""
    loaded = {name for message in body["messages"] for name in referenced(message["content"])}
    return {tool["name"] for tool in body.get("tools", []) if tool.get("defer_loading")} - loaded


def _empty_text(content):
    if not content:
        yield "empty content"
    elif any("text" in block and not block["text"].strip() for block in blocks_of(content)):
        yield "empty text"


def _unpaired(calls, results):
    yield from (f"call {id} has no result" for id in Counter(calls) - Counter(results))
    yield from (f"result {id} has no call" for id in Counter(results) - Counter(calls))


def _is_json_object(text):
    try:
        return isinstance(json.loads(text), dict)
    except ValueError:
        return False


def _bad_arguments(arguments):
    if not _is_json_object(arguments):
        yield "a call's arguments are not a JSON object"


def _anthropic(body, signatures):
    messages = body["messages"]
    blocks = [block for message in messages for block in nested(message["content"])]
    for message in messages:
        if message["content"] or not (message["role"] == "system" and "output_config" in message):
            yield from _empty_text(message["content"])
    turns = [  # the API joins neighbours of one role, and an empty system message is no turn
        (role, [block for message in run for block in blocks_of(message["content"])])
        for role, run in groupby((m for m in messages if m["content"]), lambda m: m["role"])
    ]
    yield from _system_places(turns)
    yield from _anthropic_pairs(turns)
    yield from _images([block for block in blocks if block["type"] == "image"])
    yield from _cache_markers(breakpoints(body))
    names = {tool.get("name") for tool in body.get("tools") or []}
    for name in (name for message in messages for name in referenced(message["content"])):
        if name not in names:
            yield f"Tool reference '{name}' not found in available tools"
    for block in blocks:
        yield from _anthropic_block(block, signatures)


def _anthropic_block(block, signatures):
    match block:
        case {"type": "thinking"}:
            if not signatures.is_genuine(block["thinking"], block["signature"]):
                yield "Invalid `signature` in `thinking` block: signed thinking was altered"
        case {"type": "tool_use"}:
            if not isinstance(block["input"], dict):
                yield "a call's arguments are not a JSON object"
            if not re.fullmatch(r"[a-zA-Z0-9_-]+", block["id"]):
                yield f"call id {block['id']} has a character that is not allowed"
            if not 0 < len(block["name"]) <= 200:
                yield "a tool's name has 1 to 200 characters"
        case {"type": "tool_result", "content": [_, *_] as content}:
            yield from _empty_text(content)
            if len({inner["type"] == "tool_reference" for inner in content}) > 1:
                yield "a tool reference is mixed with other content"


def _system_places(turns):
    edge = [("", [])]
    for (before, said), (role, _), (after, _) in zip(
        edge + turns, turns, turns[1:] + edge, strict=False
    ):
        paused = before == "assistant" and said[-1]["type"].endswith("_tool_result")
        if role == "system" and before != "user" and not paused:
            yield "role 'system' must follow a 'user' message"
        if role == "system" and after == "user":
            yield "role 'system' must precede an 'assistant' message or end the array"


def _anthropic_pairs(turns):
    waiting, served, ids = [], [], Counter()
    for role, blocks in turns:
        results = [block for block in blocks if block["type"] == "tool_result"]
        yield from _unpaired(waiting, [result["tool_use_id"] for result in results])
        if blocks[: len(results)] != results:
            yield "results must come first in their message"
        waiting = [block["id"] for block in blocks if block["type"] == "tool_use"]
        ids.update(block["id"] for block in blocks if block["type"].endswith("tool_use"))
        if role == "assistant":
            # A server's call may wait through one round of the client's calls, and no longer.
            made = [block["id"] for block in blocks if block["type"].endswith("_tool_use")]
            answered = [b["tool_use_id"] for b in blocks if b["type"].endswith("_tool_result")]
            unanswered = [id for id in made if id not in answered]
            may_wait = waiting or blocks is turns[-1][1]
            kept = [id for id in made if id in answered or not may_wait]
            yield from (f"server {fault}" for fault in _unpaired(served + kept, answered))
            served = unanswered if may_wait else []
    yield from _unpaired(waiting, [])
    repeated = (id for id, uses in ids.items() if uses > 1)
    yield from (f"call ids must be unique: {id} is used twice" for id in repeated)


def _images(images):
    if len(images) > 600:
        yield "more than 600 images"
    for source in (image["source"] for image in images if image["source"]["type"] == "base64"):
        if len(source["data"]) > 10 << 20:
            yield "an image exceeds 10 MB"
        data = base64.b64decode(source["data"])
        if not re.match(MAGIC.get(source["media_type"], rb"(?!)"), data, re.DOTALL):
            yield f"an image is not {source['media_type']}"
        elif max(imagesize.get(io.BytesIO(data))) > (limit := 2000 if len(images) > 20 else 8000):
            yield f"an image exceeds {limit} pixels"


def _cache_markers(lifetimes):
    if len(lifetimes) > 4:
        yield "more than 4 blocks with cache_control"
    if ("5m", "1h") in pairwise(lifetimes):
        yield "a cache marker for 1h comes after one for 5m"


def _binding(body, signatures, betas):
    thinking = body.get("thinking") or {}
    if "block_binding" in thinking and (BETA not in betas or thinking["type"] != "adaptive"):
        yield "thinking.block_binding: Extra inputs are not permitted"
    if not drops_blocks(body):
        yield from list(signatures.mismatches(body).values())[:1]


def _chat(messages):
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


def _chat_dialect(body, issued):
    """What a provider adds to OpenAI's rules. The model's name tells which it is."""
    model, messages = body.get("model", ""), body["messages"]
    if MISTRAL.search(model):
        for before, role in pairwise(message["role"] for message in messages):
            if before == "tool" and role in ("user", "system"):
                yield f"Unexpected role '{role}' after role 'tool'"
            if (before, role) == ("assistant", "system"):
                yield "Unexpected role 'system' after role 'assistant'"
    for message in messages:
        for call in message.get("tool_calls") or []:
            signature = call.get("extra_content", {}).get("google", {}).get("thought_signature")
            yield from _lost_signature(issued.get(call["id"]), signature)
        if "deepseek" in model and message.get("tool_calls") and "reasoning_content" not in message:
            yield "The `reasoning_content` in the thinking mode must be passed back to the API."


def _lost_signature(call, signature):
    if call and call.signature and signature != call.signature:
        yield f"call {call.id} is missing its thought_signature"


def _responses(items, signatures, issued):
    calls, answered = {}, set()
    for item, following in zip(items, [*items[1:], {}], strict=True):
        kind, id = item.get("type", "message"), item.get("call_id")
        if kind == "message":
            yield from _empty_text(item["content"])
        elif kind == "reasoning":
            summary = "".join(part["text"] for part in item["summary"])
            secret = item.get("encrypted_content")
            if secret and not signatures.is_genuine(summary, secret):
                yield "signed thinking was altered"
            follows = following.get("type", "").endswith(("_call", "reasoning"))
            if not follows and following.get("role") != "assistant":
                yield "reasoning lacks the item that followed it"
        elif kind in ("function_call", "custom_tool_call", "local_shell_call"):
            calls[id] = kind
            answered.discard(id)
            yield from _responses_call(item, issued.get(id))
        elif kind.endswith("_call_output"):
            # In Codex's code mode, each notify() is one more output of the same custom call.
            custom = calls.get(id) == "custom_tool_call"
            if (
                id not in calls
                or custom != kind.startswith("custom")
                or (id in answered and not custom)
            ):
                yield from _unpaired([], [id])
            answered.add(id)
    yield from _unpaired(calls.keys() - answered, [])


def _responses_call(item, issued):
    if item["type"] != "custom_tool_call":
        yield from _bad_arguments(item.get("arguments", "{}"))
    elif not isinstance(item["input"], str) or _is_json_object(item["input"]):
        yield "a custom tool's input is raw text, not JSON"
    if issued and issued.namespace and item.get("namespace") != issued.namespace:
        yield f"Missing namespace for function_call '{item['name']}'"


def _gemini(contents, issued):
    def parts(content, kind):
        return [part for part in content["parts"] if kind in part]

    asks = [at for at, c in enumerate(contents) if c["role"] == "user" and parts(c, "text")]
    waiting = []
    for at, content in enumerate(contents):
        if not content["parts"]:
            yield "empty content"
        results = [part["functionResponse"]["name"] for part in parts(content, "functionResponse")]
        yield from _unpaired(waiting, results)
        calls = parts(content, "functionCall")
        waiting = [part["functionCall"]["name"] for part in calls]
        if calls and (at == 0 or contents[at - 1]["role"] != "user"):
            yield "a call must come directly after a user's turn or a result"
        if calls and at > max(asks, default=-1):  # only the current turn is checked
            signature = calls[0].get("thoughtSignature")
            if not signature:
                yield f"call {waiting[0]} is missing its thought_signature"
            elif signature not in UNSIGNED:
                yield from _lost_signature(
                    issued.get(calls[0]["functionCall"].get("id")), signature
                )
    yield from _unpaired(waiting, [])
