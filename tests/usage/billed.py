"""The story of the format tests, with what each call was charged, in every host's own words."""

import json
from dataclasses import replace

from tests.support.shapes import SHAPES

MODEL = "claude-sonnet-4-5"
FRESH, READ, WRITTEN, OUTPUT = 10, 50_000, 2000, 300  # in each call


def _claude(record):
    if record["type"] == "assistant":
        record["message"]["usage"] = {
            "input_tokens": FRESH, "cache_read_input_tokens": READ,
            "cache_creation_input_tokens": WRITTEN, "output_tokens": OUTPUT,
        }  # fmt: skip
    yield record


def _pi(record):
    if record.get("message", {}).get("role") == "assistant":
        counts = {"input": FRESH, "cacheRead": READ, "cacheWrite": WRITTEN, "output": OUTPUT}
        record["message"] |= {"model": MODEL, "usage": counts | {"cost": {"total": 0.5}}}
    yield record


def _opencode(record):
    if record.get("info", {}).get("role") == "assistant":
        cache = {"read": READ, "write": WRITTEN}
        tokens = {"input": FRESH, "output": OUTPUT - 100, "reasoning": 100, "cache": cache}
        record["info"] |= {"modelID": MODEL, "tokens": tokens, "cost": 0.5}
    yield record


def _dsh(record):
    if record["type"] == "assistant/message":
        record["data"]["message"]["source"]["model"] = MODEL
        record["data"]["usage"] = {
            "inputTokens": FRESH, "cacheReadTokens": READ,
            "cacheWriteTokens": WRITTEN, "outputTokens": OUTPUT,
        }  # fmt: skip
    yield record


def _gemini(record):
    if record.get("type") == "gemini":
        tokens = {"input": FRESH + WRITTEN + READ, "cached": READ, "output": OUTPUT - 9}
        record |= {"model": MODEL, "tokens": tokens | {"thoughts": 9}}
    yield record


def _codex(record):
    yield record
    envelope = {"timestamp": record["timestamp"]}
    if record["type"] == "session_meta":
        yield envelope | {"type": "turn_context", "payload": {"model": MODEL}}
    elif record["payload"].get("role") == "assistant":
        last = {"input_tokens": FRESH + WRITTEN + READ, "cached_input_tokens": READ}
        so_far = {"input_tokens": int("".join(filter(str.isdigit, record["timestamp"])))}
        info = {"last_token_usage": last | {"output_tokens": OUTPUT}, "total_token_usage": so_far}
        event = envelope | {"type": "event_msg", "payload": {"type": "token_count", "info": info}}
        yield from (event, event)  # as it does when only the rate limits have changed


_BILLERS = {
    "claude": _claude, "pi": _pi, "opencode": _opencode,
    "dsh": _dsh, "gemini": _gemini, "codex": _codex,
}  # fmt: skip


def _billed(shape):
    def build(story):
        records = json.loads(json.dumps(list(shape.build(story))))
        return [one for record in records for one in _BILLERS[shape.format](record)]

    return replace(shape, build=build)


BILLED = {shape.name: _billed(shape) for shape in SHAPES if shape.format in _BILLERS}
