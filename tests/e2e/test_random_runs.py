"""Random work, operations, writes and resumes under each real host. Nothing may be refused.

For other seeds, and for the hosts in which a run takes minutes:
RECALL_TEST_SEEDS="2 3 4" pytest tests/e2e/test_random_runs.py
"""

import json
import os
import random
from collections import Counter

import pytest

from tests.e2e.scenes import POINTER, attempt, make_log, reading, restore_all, steer, tool, write
from tests.support.provider.server import Call, Reply

SEEDS = os.environ.get("RECALL_TEST_SEEDS", "1").split()
HOSTS = [("claude", None), ("codex", None), ("pi", None)]
if "RECALL_TEST_SEEDS" in os.environ:
    HOSTS += [("dsh", None), ("opencode", None), ("opencode", "claude-opus-5-5")]
MODES = [None, None, "manual", "manual", "agent", "auto"]


class RandomRun:
    def __init__(self, host, server, seed):
        self.host, self.server, self.random = host, server, random.Random(f"{host.name} {seed}")
        self.logs = []
        self.done = Counter()  # what succeeded, by its kind
        self.session = None

    def turn(self, mode):
        """One run of the host, in which it makes a few calls."""
        host, steps = self.host, [self.read, self.read, self.other_work, self.mid_round]
        steps += [self.agent_tool] if mode else []
        steer(host, mode)
        print("turn:", mode)
        chosen = self.random.sample(steps, len(steps)) if self.session else [self.read] * 5
        self.server.script(*chosen, Reply("That is all for now."))
        if self.session:
            host.resume(self.session, f"Go on from log {len(self.logs)}.")
        else:
            self.session = host.start("Find the fault.")
        assert (self.server.faults, self.server.dropped) == ([], [])

    def read(self, _):
        for _ in range(count := self.random.choice([1, 1, 2])):
            self.logs.append(make_log(self.host, f"log{len(self.logs)}", lines=40))
        return reading(*self.logs[-count:])

    def other_work(self, _):
        host = self.host
        calls = [host.shell(f"echo {'a long line of the draft ' * 60} > draft.txt")]
        if host.name == "claude":
            calls.append(Call("ToolSearch", {"query": "select:CronList", "max_results": 1}))
        if host.name == "codex":
            calls.append(host.script("notify('half way '.repeat(99)); text('done '.repeat(99));"))
        return Reply(calls=[self.random.choice(calls)], thinking=self.random.choice([None, ""]))

    def mid_round(self, request):
        self.operate()
        return self.read(request)

    def agent_tool(self, request):
        shown = POINTER.search(request.text.rpartition("Find the fault.")[2])
        name, arguments = self.random.choice([
            ("discard", {"targets": [self.call()]}),
            ("compress", {"range": self.span(), "summary": "The agent found these logs clean."}),
            ("rcl_restore", {"target": shown[0] if shown else "b1", "force": True}),
        ])  # fmt: skip
        print("agent:", name, arguments)
        return tool(self.host, name, **arguments)

    def operate(self):
        """A person's operation. Some are refused, such as hiding what is hidden already."""
        words = self.random.choice([
            ["discard", self.call(), "--force"],
            ["discard", self.span(), "--input", "--force"],
            ["extract", self.span(), "--force"],
            ["compress", self.span(), "--force"],
            ["compress", self.span(), "--force"],
            ["prune", "--budget", "60%"],
            ["pin", self.call()],
            ["restore", self.span()],
            ["restore", self.call()],
            ["restore", "--all"],
            ["undo"],
            ["redo"],
        ])  # fmt: skip
        result = attempt(self.host, words[0], self.session, *words[1:])
        print(*words, result.stderr.strip())
        assert result.returncode in (0, 1) and "Traceback" not in result.stderr
        self.done[words[0]] += not result.returncode

    def call(self):
        return self.random.choice(self.logs).call.id

    def span(self):
        first = self.random.randrange(len(self.logs))
        last = min(first + self.random.randrange(5), len(self.logs) - 1)
        start = "m1" if first == 0 else self.logs[first].call.id
        return f"{start}..{self.logs[last].call.id}"


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(("host", "model"), HOSTS, indirect=["host"])
def test_a_random_run_meets_no_refusal(host, server, model, seed):
    host.model = model
    host.configure(server.url)
    host.put(".config/recall-tui/settings.jsonc", json.dumps({"tiers": {"step": 4_000}}))
    run = RandomRun(host, server, seed)
    run.turn(run.random.choice(MODES))
    for mode in run.random.sample(MODES, len(MODES)):
        for _ in range(2):
            run.operate()
        if mode is None or run.random.random() < 0.4:
            print("write")
            write(host, run.session)
        run.turn(mode)
    assert run.done.total() >= 8, run.done

    restore_all(host, run.session)
    steer(host, None)
    host.resume(run.session, "Is it all there?")
    assert (server.faults, server.dropped) == ([], [])
    assert all(log.line in server.last.text for log in run.logs)
