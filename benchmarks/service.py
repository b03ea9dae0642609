"""How much longer a 1 MB request waits with a plan in force, against the start of bare Python.

    python benchmarks/service.py

Node runs the script that the hosts' extensions share, against the real service. Before each request
the session's file gains a call, as a host's would. Requests and the baseline take turns, and
medians are compared. The first request, which starts the service, is shown apart.
"""

import statistics
import subprocess
import sys
import time
from pathlib import Path

import orjson
from common import exit_with, scratch_store
from proxy import ROUNDS, exchange, planned_log

from recall_tui import hosts
from recall_tui.hosts.launch import extension_options
from recall_tui.store import extensions

TARGET = 4
HOST = """
    import { createInterface } from "node:readline";
    const { steeringInNode } = await import(process.argv[1]);
    const [options, session] = JSON.parse(process.argv[2]);
    const steering = steeringInNode(options, console.error);
    for await (const body of createInterface({ input: process.stdin })) {
      const start = performance.now();
      const sent = await steering.render(session, "/v1/messages", body);
      console.log((performance.now() - start) / 1000, sent.length);
    }
"""


def bare_python() -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", "pass"], check=True)
    return time.perf_counter() - start


def measure(folder: Path, calls: int) -> float:
    file, messages, append = planned_log(folder, calls)
    extensions.mark_planned([file.stem])  # a chat log has no host that would ask
    script = Path(hosts.__file__).with_name("node.js").as_uri()
    given = [extension_options() | {"host": "pi"}, {"name": file.stem, "file": str(file)}]
    command = ["node", "--input-type=module", "--eval", HOST, script, orjson.dumps(given).decode()]
    rounds = []
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as host:
        for number in range(calls, calls + ROUNDS):
            append(exchange(number, 5))
            body = orjson.dumps({"model": "m", "messages": messages})
            host.stdin.write(body + b"\n")
            host.stdin.flush()
            waited, size = map(float, host.stdout.readline().split())
            assert size < 0.6 * len(body), "the plan was not rendered"
            rounds.append((bare_python(), waited))
    baseline, added = map(statistics.median, zip(*rounds, strict=True))
    print(
        f"{len(body) / 1e6:.2f} MB in {len(messages)} messages: waits {added * 1e3:.1f} ms; bare "
        f"Python {baseline * 1e3:.1f} ms; {added / baseline:.1f}×; "
        f"the first request {rounds[0][1] / baseline:.0f}×"
    )
    return added / baseline


def main() -> None:
    with scratch_store() as folder:
        ratios = [measure(folder, calls) for calls in (100, 400)]
    exit_with({f"at most {TARGET}× the start of Python": max(ratios) <= TARGET})


if __name__ == "__main__":
    main()
