"""A scripted model on loopback. What it receives is the proof of what a real model would see.

with ModelServer() as server:
    server.script(Reply(calls=[Call("bash", {"command": "ls"})]), Reply("Done."))
    ...  # point a host at server.url
    assert not server.faults and "README.md" in server.last.text
"""

import json
import threading
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field, replace
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from tests.hosts.protocols import Call, Reply, anthropic, chat, responses
from tests.hosts.rules import faults_of

__all__ = ["Call", "ModelServer", "Reply", "Request"]

PROTOCOLS = {"/messages": "anthropic", "/chat/completions": "chat", "/responses": "responses"}
ANSWERS = {"anthropic": anthropic, "chat": chat, "responses": responses}
# Keys whose values a provider uses for itself and does not show to the model as text.
UNREAD = {"type", "role", "id", "tool_use_id", "tool_call_id", "call_id", "status", "signature"}
UNREAD |= {"encrypted_content", "cache_control", "data", "image_url", "media_type"}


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


@dataclass(frozen=True)
class Request:
    protocol: str
    path: str
    headers: Message = field(repr=False)
    raw: bytes = field(repr=False)
    body: dict = field(repr=False)
    faults: list[str]

    @property
    def messages(self):
        messages = self.body.get("input" if self.protocol == "responses" else "messages", [])
        return [{"role": "user", "content": messages}] if isinstance(messages, str) else messages

    @property
    def text(self):
        """All that the model would read in the messages."""
        return "\n".join(texts_in(self.messages))

    @property
    def is_turn(self):
        """Hosts also ask for titles and summaries, and offer no tools when they do."""
        return bool(self.body.get("tools"))

    @property
    def tokens(self):
        """The usage to report: one token for four characters, system prompt and tools included."""
        fixed = [self.body.get(key, "") for key in ("system", "instructions", "tools")]
        return (len(self.text) + len(json.dumps(fixed))) // 4


class ModelServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests: list[Request] = []
        self.trusted: set[tuple[str, str]] = set()  # (thinking, signature) by a real provider
        self._script = deque()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def script(self, *replies):
        """Queues answers to the next turns: each a Reply, or a function from a Request to one."""
        self._script.extend(replies)

    @property
    def turns(self):
        return [request for request in self.requests if request.is_turn]

    @property
    def last(self):
        return self.turns[-1]

    @property
    def faults(self):
        return [fault for request in self.requests for fault in request.faults]

    def reply_to(self, request):
        reply = self._script.popleft() if request.is_turn and self._script else Reply("Noted.")
        reply = reply(request) if callable(reply) else reply
        return replace(reply, input_tokens=reply.input_tokens or request.tokens)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def handle(self):
        with suppress(ConnectionError):  # hosts hang up as soon as they have heard enough
            super().handle()

    def log_message(self, *_):
        pass

    def do_GET(self):
        self._refuse(404, f"nothing at {self.path}")

    def do_POST(self):
        raw = self._read_body()
        path = urlsplit(self.path).path
        endpoint = path.removesuffix("/count_tokens")
        protocol = next((name for end, name in PROTOCOLS.items() if endpoint.endswith(end)), None)
        if protocol is None:
            return self._refuse(404, f"nothing at {path}")
        try:
            body = json.loads(raw)
            faults = faults_of(protocol, body, self.server.trusted)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            body, faults = {}, [f"malformed request: {error!r}"]
        request = Request(protocol, self.path, self.headers, raw, body, faults)
        if path != endpoint:
            return self._send(200, {"input_tokens": request.tokens})
        self.server.requests.append(request)
        if faults:
            return self._refuse(400, faults[0])
        whole, events = ANSWERS[protocol](self.server.reply_to(request), body.get("model", ""))
        return self._stream(events) if body.get("stream") else self._send(200, whole)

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
