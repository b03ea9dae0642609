"""A scripted provider on loopback. What it receives is the proof of what a real model would see.

with ModelServer() as server:
    server.script(Reply(calls=[Call("bash", {"command": "ls"})]), Reply("Done."))
    ...  # point a host at server.url
    assert not server.faults and "README.md" in server.last.text
"""

import json
import re
import threading
import time
from collections import deque
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from email.message import Message
from functools import cached_property
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from tests.support.provider.cache import Cache, Usage
from tests.support.provider.prompts import THINKING, blocks_of, messages_of
from tests.support.provider.protocols import ANSWERS, Call, Refusal, Reply
from tests.support.provider.rules import drops_blocks, faults_of, unloaded
from tests.support.provider.signatures import BETA, Signatures, claude_version, sign

__all__ = ["Call", "ModelServer", "Refusal", "Reply", "Request"]

PROTOCOLS = {
    r"/messages(/count_tokens)?$": "anthropic",
    r"/chat/completions$": "chat",
    r"/responses$": "responses",
    r":(generateContent|streamGenerateContent|countTokens)$": "gemini",
}
# Keys whose values a provider uses for itself and does not show to the model as text.
UNREAD = {"type", "role", "id", "tool_use_id", "tool_call_id", "call_id", "status", "signature"}
UNREAD |= {"encrypted_content", "cache_control", "data", "image_url", "media_type"}
UNREAD |= {"output_config", "tools", "extra_content", "thoughtSignature", "reasoning"}
UNREAD |= {"internal_chat_message_metadata_passthrough"}


def texts_in(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from texts_in(item)
    elif isinstance(value, dict):
        for key, item in value.items():
            if key == "input" and isinstance(item, dict):
                yield json.dumps(item, ensure_ascii=False, separators=(",", ":"))
            elif key not in UNREAD:
                yield from texts_in(item)


@dataclass
class Request:
    protocol: str
    path: str
    headers: Message = field(repr=False)
    raw: bytes = field(repr=False)
    body: dict = field(repr=False)
    faults: list[str] = field(default_factory=list)
    dropped: list[str] = field(default_factory=list)  # why drop_block took each block
    unshown: str = field(default="", repr=False)  # thinking that is sent only as its signature
    usage: Usage | None = None  # as reported in the answer

    @property
    def messages(self):
        return messages_of(self.protocol, self.body)

    @property
    def model(self):
        named = re.search(r"/models/([^:]+):", self.path)
        return named[1] if named else self.body.get("model", "")

    @property
    def betas(self):
        return re.findall(r"[\w-]+", ",".join(self.headers.get_all("anthropic-beta", [])))

    @property
    def tools(self):
        """Codex declares its tools in an item of the input."""
        items = (item for item in self.messages if item.get("type") == "additional_tools")
        return [*(self.body.get("tools") or []), *(t for item in items for t in item["tools"])]

    @property
    def thinking(self):
        """The thinking blocks of an Anthropic request."""
        blocks = (block for message in self.messages for block in blocks_of(message.get("content")))
        return [block for block in blocks if block.get("type") in THINKING]

    @cached_property
    def text(self):
        """All that the model would read in the messages."""
        return "\n".join(texts_in(self.messages))

    @property
    def is_turn(self):
        """Hosts also ask for titles and summaries, with no tools or with a schema to answer in."""
        return bool(self.tools) and "format" not in (self.body.get("text") or {})

    @property
    def tokens(self):
        """The usage to report, system prompt and tools included: one token for four characters,
        or for three from Claude 4.7 on, whose tokenizer makes about a third more."""
        characters = 3 if (claude_version(self.model) or (0, 0)) >= (4, 7) else 4
        fixed = [self.body.get(key, "") for key in ("system", "instructions", "systemInstruction")]
        size = len(self.text) + len(self.unshown) + len(json.dumps([*fixed, self.tools]))
        return size // characters


class ModelServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests: list[Request] = []
        self.faults: list[str] = []  # why requests were refused
        self.signatures = Signatures()
        self.clock = time.monotonic  # by which the cache expires
        self._cache = Cache(lambda: self.clock())
        self._calls: dict[str, Call] = {}
        self._script = deque()
        self._trust = None

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def script(self, *replies):
        """Queues answers to the next turns: a Reply, a Refusal, or a function from a Request."""
        self._script.extend(replies)

    @contextmanager
    def trusting(self, *, bound=True):
        """Accepts a real provider's thinking, and binds it to the request that first shows it.

        Have the host send the session unpruned inside the block. Older models' is not `bound`.
        """
        self._trust = {"bound": bound}
        try:
            yield
        finally:
            self._trust = None

    def take_faults(self):
        """For a test that expects a refusal: any fault that is left fails it."""
        faults, self.faults = self.faults, []
        return faults

    @property
    def turns(self):
        return [request for request in self.requests if request.is_turn]

    @property
    def last(self):
        return self.turns[-1]

    @property
    def dropped(self):
        """The thinking that would have been refused, had the host not asked for drop_block."""
        return [path for request in self.requests for path in request.dropped]

    def judge(self, request):
        protocol, body, signatures = request.protocol, request.body, self.signatures
        if self._trust:
            signatures.adopt(protocol, body, **self._trust)
        request.faults = faults_of(protocol, body, signatures, self._calls, request.betas)
        if protocol == "anthropic":
            request.unshown = "".join(map(signatures.unshown, request.thinking))
            if drops_blocks(body) and not request.faults:
                request.dropped = list(signatures.mismatches(body).values())

    def reply_to(self, request):
        if request.messages[-1].get("type") == "compaction_trigger":  # OpenAI compacts for Codex
            return Reply(thinking="", compaction=True)
        reply = self._script.popleft() if request.is_turn and self._script else Reply("Noted.")
        return reply(request) if callable(reply) else reply

    def answer(self, request, reply):
        """The reply, signed and priced, in the request's protocol: (whole, stream events)."""
        protocol, body, more = request.protocol, request.body, {}
        if reply.thinking is None:
            thought = f"Weighing request {len(self.requests)}." if request.is_turn else ""
            reply = replace(reply, thinking=thought)
        if "gemini" in request.model and reply.calls:
            first, *others = reply.calls
            reply = replace(reply, calls=[replace(first, signature=sign(first.id)), *others])
        if protocol == "anthropic":
            reply = self._sign(reply, body)
            for name in unloaded(body) & {call.name for call in reply.calls}:
                self.faults.append(f"the model cannot call {name}: it is deferred and not loaded")
            if BETA in request.betas:
                more["dropped"] = [error.partition(":")[0] for error in request.dropped]
        self._calls |= {call.id: call for call in reply.calls}
        request.usage = self._cache.use(protocol, body, reply.input_tokens or request.tokens)
        return ANSWERS[protocol](reply, request.model, request.usage, **more)

    def _sign(self, reply, body):
        if not reply.thinking:
            return reply
        shown = (body.get("thinking") or {}).get("display") != "omitted"
        signature = self.signatures.issue(reply.thinking, body, shown=shown)
        return replace(reply, thinking=reply.thinking if shown else "", signature=signature)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def handle(self):
        with suppress(ConnectionError):  # hosts hang up as soon as they have heard enough
            super().handle()

    def log_message(self, *_):
        pass

    def do_GET(self):
        # Codex tries a WebSocket first, and gives up at once only on 426.
        self._refuse(426 if self.headers["Upgrade"] else 404, f"nothing at {self.path}")

    def do_POST(self):
        raw, path, server = self._read_body(), urlsplit(self.path).path, self.server
        protocol = next((name for end, name in PROTOCOLS.items() if re.search(end, path)), None)
        if protocol is None:
            return self._refuse(404, f"nothing at {path}")
        request = Request(protocol, self.path, self.headers, raw, {})
        try:
            request.body = json.loads(raw)
            server.judge(request)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            request.body, request.faults = {}, [f"malformed request: {error!r}"]
        if path.endswith(("/count_tokens", ":countTokens")):
            return self._send(200, dict.fromkeys(("input_tokens", "totalTokens"), request.tokens))
        server.requests.append(request)
        server.faults += request.faults
        reply = Refusal(request.faults[0]) if request.faults else server.reply_to(request)
        if isinstance(reply, Refusal):
            return self._refuse(reply.status, reply.message)
        whole, events = server.answer(request, reply)
        streams = request.body.get("stream") or path.endswith(":streamGenerateContent")
        return self._stream(events) if streams else self._send(200, whole)

    def _read_body(self):
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(chunks)

    def _refuse(self, status, message):
        error = {"type": "invalid_request_error", "message": message}
        self._send(status, {"type": "error", "error": error})

    def _send(self, status, value):
        data = json.dumps(value).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def _stream(self, events):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for event in events:
            name = f"event: {event['type']}\n" if "type" in event else ""
            data = f"{name}data: {event if event == '[DONE]' else json.dumps(event)}\n\n".encode()
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        self.wfile.write(b"0\r\n\r\n")
