"""Every format in every kind of file, and an independent reading of what its host would send."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import zstandard

from tests.support import builders, gemini_shapes


def body(record):
    return json.dumps(record, ensure_ascii=False).encode()


class Lines:
    suffix = ".jsonl"

    def join(self, bodies):
        return b"".join(body + b"\n" for body in bodies)

    def load(self, content):
        return [json.loads(line) for line in content.split(b"\n") if line.strip()]

    def append(self, content, bodies):
        return content + Lines.join(self, bodies)

    def pack(self, content):
        return content

    def unpack(self, content):
        return content


class Frames(Lines):
    """Packed unlike the product would, so that a frame which it packs again cannot pass."""

    suffix = ".jsonl.zstd"

    def pack(self, content):
        header, *lines = content.splitlines(keepends=True)
        batches = [header, *(b"".join(lines[at : at + 3]) for at in range(0, len(lines), 3))]
        compressor = zstandard.ZstdCompressor(1, write_checksum=True, write_content_size=False)
        return b"".join(map(compressor.compress, batches))

    def unpack(self, content):
        return (
            zstandard.ZstdDecompressor().decompressobj(read_across_frames=True).decompress(content)
        )

    def append(self, content, bodies):
        return content + self.pack(self.join(bodies))


@dataclass(frozen=True)
class Document(Lines):
    opening: bytes
    closing: bytes
    suffix = ".json"

    def join(self, bodies):
        return self.opening + b",\n".join(bodies) + self.closing

    def load(self, content):
        document = json.loads(content)
        return document if isinstance(document, list) else document["messages"]

    def append(self, content, bodies):
        return b",\n".join([content.removesuffix(self.closing), *bodies]) + self.closing


class Export(Document):
    def join(self, bodies):
        return self.opening % bodies[0] + b",\n".join(bodies[1:]) + self.closing


@dataclass(frozen=True)
class Seen:
    kind: str  # text, thinking, call or result
    text: str
    call: str = ""


def _blocks(content):
    for block in [builders.text(content)] if isinstance(content, str) else content or []:
        match block:
            case {"type": "thinking", "thinking": text} | {"type": "reasoning", "text": text}:
                yield Seen("thinking", text)
            case {"type": "tool_use", "input": value} | {"type": "toolCall", "arguments": value}:
                yield Seen("call", json.dumps(value), block["id"])
            case {"type": "tool-call"}:
                yield Seen("call", block["arguments"], block["id"])
            case {"tool_use_id": call} | {"toolCallId": call}:
                yield Seen(
                    "result", " ".join(seen.text for seen in _blocks(block["content"])), call
                )
            case {"type": "tool", "state": state}:
                yield Seen("call", json.dumps(state["input"]), block["callID"])
                if "output" in state:
                    yield Seen("result", state["output"], block["callID"])
            case {"text": text}:
                yield Seen("text", text)


def _messages(messages):
    for message in messages:
        match message:
            case {"type": "function_call"}:
                yield Seen("call", message["arguments"], message["call_id"])
            case {"type": "function_call_output"}:
                yield Seen("result", message["output"], message["call_id"])
            case {"type": "reasoning"}:
                yield Seen("thinking", message["encrypted_content"])
            case {"tool_call_id": call}:
                yield Seen("result", message["content"], call)
            case {"toolCallId": _}:
                yield from _blocks([message])
            case {"role": _}:
                yield from _blocks(message["content"])
                for call in message.get("tool_calls", []):
                    yield Seen("call", call["function"]["arguments"], call["id"])


def _chat(records):
    known = {"role", "content", "tool_calls", "tool_call_id", "type", "call_id", "name"}
    known |= {"arguments", "output", "summary", "encrypted_content"}
    assert all(record.keys() <= known for record in records), "a provider rejects unknown fields"
    return _messages(records)


def _tree(id, parent):
    def sent(records):
        by_id = {record[id]: record for record in records if parent in record}
        path = [by_id.pop(next(reversed(by_id)))]
        while path[-1][parent]:
            path.append(by_id.pop(path[-1][parent]))
        return _messages(record.get("message") for record in reversed(path))

    return sent


def _listed(field):
    return lambda records: _messages(record.get(field) for record in records)


def _opencode(messages):
    infos = [message["info"] for message in messages]
    assert all(a < b for a, b in pairwise((i["time"]["created"], i["id"]) for i in infos))
    users = {info["id"] for info in infos if info["role"] == "user" and info["model"]["modelID"]}
    assert all(info["id"] in users or info["parentID"] in users for info in infos)
    parts = [part for message in messages for part in message["parts"]]
    assert len({part["id"] for part in parts}) == len(parts)
    assert all(p["messageID"] == m["info"]["id"] for m in messages for p in m["parts"])
    return _blocks(parts)


def _dsh(records):
    envelope = {"type", "seq", "time", "data", "surfaceOp", "sourceEventSeqs", "ignorable"}
    surface, step, advertised = [], None, {}
    for seq, event in enumerate(records[1:]):
        data, operation = event["data"], event.get("surfaceOp")
        assert event["seq"] == seq and event.keys() <= envelope
        if event["type"] in ("step/start", "step/end"):
            step = data if event["type"] == "step/start" else None
        elif event["type"] == "tool/call":
            assert advertised[data["callId"]] == data["arguments"]
        elif event["type"] == "assistant/message" and operation == "append":
            assert step == {"turn": data["turn"], "step": data["step"]}
            advertised = {seen.call: seen.text for seen in _messages([data["message"]])}
        if operation == "append":
            surface.append(event)
        elif operation:
            seqs = [node["seq"] for node in surface]
            start, end = seqs.index(operation["start"]), seqs.index(operation["end"]) + 1
            assert seqs[start:end] == event["sourceEventSeqs"]
            surface[start:end] = [event]
    return _messages(node["data"].get("message", node["data"]) for node in surface)


def _gemini(records):
    return (Seen(*part) for part in gemini_shapes.sent(records))


@dataclass(frozen=True)
class Shape:
    name: str
    format: str
    build: Callable
    file: Lines
    reading: Callable
    parent_field: str = ""

    def records(self, story=builders.STORY):
        return list(self.build(story))

    def plain(self, records):
        return self.file.join([body(record) for record in records])

    def content(self, story=builders.STORY):
        return self.file.pack(self.plain(self.records(story)))

    def grown(self, content, story=builders.STORY, sequel=builders.SEQUEL):
        """The file after the host has gone on with the session."""
        added = self.records(story + sequel)[len(self.records(story)) :]
        return self.file.append(content, [body(record) for record in added])

    def sent(self, path):
        """All the text of the next request, which has to be one that a provider takes."""
        parts = list(self.reading(self.file.load(self.file.unpack(path.read_bytes()))))
        waiting = []
        for seen in parts:
            assert seen.text.strip(), "an empty text"
            if seen.kind == "call":
                assert isinstance(json.loads(seen.text), dict)
                waiting.append(seen.call)
            elif seen.kind == "result":
                waiting.remove(seen.call)
            else:
                assert not waiting, "a call without its result"
        assert not waiting, "a call without its result"
        return "\n".join(seen.text for seen in parts)


ARRAY = Document(b"[\n", b"\n]\n")
REQUEST = Document(
    b'{"model": "made-up", "tools": [{"name": "]"}], "messages": [\n', b'\n], "n": 1}'
)
EXPORT = Export(b'{"info": %s,\n"messages": [\n', b"\n]}\n")
CHAT = Document(gemini_shapes.OPENING, b'\n  ],\n  "kind": "main"\n}')
SHAPES = (
    Shape("pi", "pi", builders.pi, Lines(), _tree("id", "parentId"), "parentId"),
    Shape("pi-v1", "pi", builders.pi_v1, Lines(), _listed("message")),
    Shape("claude", "claude", builders.claude, Lines(), _tree("uuid", "parentUuid"), "parentUuid"),
    Shape("codex", "codex", builders.codex, Lines(), _listed("payload")),
    Shape("opencode", "opencode", builders.opencode, EXPORT, _opencode),
    Shape("dsh", "dsh", builders.dsh, Frames(), _dsh),
    Shape("dsh-v4-raw", "dsh", builders.dsh_v4, Lines(), _dsh),
    Shape("gemini", "gemini", gemini_shapes.log, Lines(), _gemini),
    Shape("gemini-json", "gemini", gemini_shapes.messages, CHAT, _gemini),
    Shape("openai-lines", "chat", builders.openai_chat, Lines(), _chat),
    Shape("openai-array", "chat", builders.openai_chat, ARRAY, _chat),
    Shape("responses-lines", "chat", builders.responses, Lines(), _chat),
    Shape("anthropic-request", "chat", builders.anthropic, REQUEST, _chat),
)
BY_NAME = {shape.name: shape for shape in SHAPES}
