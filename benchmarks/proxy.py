"""The latency that the proxy adds to a 1 MB request, against an orjson load and dump of it.

    python benchmarks/proxy.py

The real command runs between a client and an upstream on loopback, with a plan in force. Before
each request the session's file gains a call, as a host's would. Direct requests, proxied ones and
the baseline take turns, and medians are compared.
"""

import http.client
import random
import statistics
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import orjson
from common import scratch_store

from recall_tui import open_session

TARGET = 5
REQUEST_BYTES = 1_000_000
ROUNDS = 41
# Text with few escapes is the hard case: orjson is at its fastest, and our work is the same.
WORDS = ["cache", "queue", "worker", "retry", "closed", "the", "request"] * 2 + ["slow\n"]


class Upstream(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        size = b"%d" % len(self.rfile.read(int(self.headers["Content-Length"])))
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(size), size))

    def log_message(self, *_: object) -> None:
        pass


def exchange(number: int, words: int) -> list[dict[str, object]]:
    id, text = f"toolu_{number:024}", " ".join(random.Random(number).choices(WORDS, k=words))
    call = {"type": "tool_use", "id": id, "name": "read", "input": {"path": f"src/{number}.py"}}
    return [
        {"role": "assistant", "content": [{"type": "text", "text": f"Reading {number}."}, call]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": id, "content": text}]},
    ]


def post(connection: http.client.HTTPConnection, body: bytes) -> tuple[float, int]:
    start = time.perf_counter()
    connection.request("POST", "/v1/messages", body)
    received = int(connection.getresponse().read())
    return time.perf_counter() - start, received


def planned_log(folder: Path, calls: int):
    """A session of 1 MB with half of it hidden: its file, its messages, and what adds to both."""
    file, messages = folder / f"{calls}.jsonl", []

    def append(new: list[dict[str, object]]) -> None:
        messages.extend(new)
        with file.open("ab") as log:
            log.writelines(orjson.dumps(message) + b"\n" for message in new)

    append([{"role": "user", "content": "Find the fault."}])
    words = int((REQUEST_BYTES / calls - 250) / 6.35)
    for number in range(calls):
        append(exchange(number, words))
    session = open_session(file)
    session.compress(f"m2..m{calls // 2}")
    session.discard(f"m{calls // 2 + 2}..m{calls}")
    return file, messages, append


def measure(folder: Path, upstream: int, calls: int) -> float:
    file, messages, append = planned_log(folder, calls)
    command = [sys.executable, "-m", "recall_tui", "proxy", "--json", "--session", str(file)]
    command += ["--upstream", f"http://127.0.0.1:{upstream}"]
    rounds = []
    with subprocess.Popen(command, stdout=subprocess.PIPE) as proxy:
        try:
            assert proxy.stdout
            ports = upstream, orjson.loads(proxy.stdout.readline())["port"]
            direct, proxied = (http.client.HTTPConnection("127.0.0.1", port) for port in ports)
            for number in range(calls, calls + ROUNDS):
                append(exchange(number, 5))
                body = orjson.dumps({"model": "m", "messages": messages})
                start = time.perf_counter()
                orjson.dumps(orjson.loads(body))
                baseline = time.perf_counter() - start
                (plain, _), (steered, received) = post(direct, body), post(proxied, body)
                assert received < 0.6 * len(body), "the plan was not rendered"
                rounds.append((baseline, steered - plain))
        finally:
            proxy.terminate()
    baseline, added = map(statistics.median, zip(*rounds, strict=True))
    print(
        f"{len(body) / 1e6:.2f} MB in {len(messages)} messages: adds {added * 1e3:.1f} ms; "
        f"orjson {baseline * 1e3:.1f} ms; {added / baseline:.1f}× (target {TARGET}×)"
    )
    return added / baseline


def main() -> None:
    with scratch_store() as folder, ThreadingHTTPServer(("127.0.0.1", 0), Upstream) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        ratios = [measure(folder, server.server_port, calls) for calls in (100, 400)]
        server.shutdown()
    sys.exit(max(ratios) > TARGET)


if __name__ == "__main__":
    main()
