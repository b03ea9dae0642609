"""Speed and memory on large sessions, each against a baseline measured in the same run.

    python benchmarks/large.py SHARED [--peers BIN] [--work FOLDER] [--no-gigabyte] [--cpu]

docs/measurements.md explains the arguments and the method.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from itertools import count
from pathlib import Path
from typing import NamedTuple

import grown

RECALL = [sys.executable, "-m", "recall_tui"]
PARSE = """import orjson, sys
for name in sys.argv[1:]:
    for line in open(name, "rb"): orjson.loads(line)"""
QUIET_PEER = ("NO_AUTO_UPDATE", "NO_TELEMETRY", "NO_AUTO_INIT", "NO_GLOBAL_INIT")


class Cost(NamedTuple):
    seconds: float
    mebibytes: float


class Bench:
    def __init__(self, work, cpu=False):
        self.work, self.cpu, self.missed = work, cpu, False
        self.home = work / "home"
        self.environment = os.environ | {f"COZEMPIC_{name}": "1" for name in QUIET_PEER}
        self.environment |= {"HOME": str(self.home), "RECALL_HOME": str(self.home / "recall")}
        self.environment["RECALL_OFFLINE"] = "1"

    def fresh(self, source=None):
        """An empty HOME and, in it, a copy of the session that does not look live."""
        shutil.rmtree(self.home, ignore_errors=True)
        self.home.mkdir()
        if source:
            os.utime(shutil.copyfile(source, self.home / source.name), (0, 0))
            os.sync()

    def run(self, *command):
        start = time.perf_counter()
        with (self.work / "output").open("w") as output:
            process = subprocess.Popen(command, env=self.environment, stdout=output, stderr=output)
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"{command} failed: {(self.work / 'output').read_text()[-2000:]}")
        seconds = usage.ru_utime + usage.ru_stime if self.cpu else time.perf_counter() - start
        return Cost(seconds, usage.ru_maxrss / 1024)

    def parse(self, *paths):
        return self.run(sys.executable, "-c", PARSE, *paths)

    def status(self, path):
        self.fresh()
        return self.run(*RECALL, "status", path)

    def on_copy(self, path, *command):
        self.fresh(path)
        return self.run(*(self.home / path.name if word is path else word for word in command))

    def file(self, name, make):
        path = self.work / f"{name}.jsonl"
        if not path.exists():
            make(path)
        return path

    def say(self, what, figure, unit, most=None, least=None):
        met = (most is None or figure <= most) and (least is None or figure >= least)
        target = f"at most {most}" if most else f"at least {least}" if least else ""
        print(f"{what:58} {figure:7.2f} {unit:22} {target:14}{'' if met else 'MISSED'}", flush=True)
        self.missed |= not met


def best(*works, rounds=5):
    """The works take turns, so that a slow spell of the machine falls on all of them."""
    costs = [[work() for work in works] for _ in range(rounds)]
    return [min(one) for one in zip(*costs, strict=True)]


def sizes(bench, shared, gigabyte):
    small, large = (bench.file(f"pi-{n}", lambda p, n=n: grown.pi(shared, n, p)) for n in (10, 100))
    parse, tenth, first, again, prune = best(
        lambda: bench.parse(large),
        lambda: bench.status(small),
        lambda: bench.status(large),
        lambda: bench.run(*RECALL, "status", large),
        lambda: bench.on_copy(large, *RECALL, "prune", large, "--budget", "10%", "--write"),
    )
    bench.say("parse, 100 MB", parse.seconds, "seconds")
    bench.say("first status, 100 MB", first.seconds / parse.seconds, "x parse", 5)
    bench.say("  its memory", first.mebibytes, "MiB", 200)
    bench.say("status again", again.seconds / parse.seconds, "x parse", 1.5)
    bench.say("status, 100 MB against 10 MB", first.seconds / tenth.seconds, "x", 12)
    bench.say("prune --budget 10% --write, 100 MB", prune.seconds / parse.seconds, "x parse", 15)
    if gigabyte:
        path = bench.file("pi-1000", lambda p: grown.pi(shared, 1000, p))
        tenth, huge = best(lambda: bench.status(large), lambda: bench.status(path), rounds=3)
        bench.say("status, 1 GB against 100 MB", huge.seconds / tenth.seconds, "x", 12)
        bench.say("  its memory", huge.mebibytes, "MiB", 800)


def other_sessions(bench, shared):
    """The cost goes by the number of records, and sessions differ threefold in that."""
    growers = {"pi": grown.pi, "claude": grown.claude, "codex": grown.rollout}
    for source in sorted((shared / "corpus" / "recent").glob("*.jsonl")):
        grow = growers[source.stem.partition("-")[0]]
        path = bench.file(source.stem, partial(grow, shared, 100, source=source))
        parse, status = best(partial(bench.parse, path), partial(bench.status, path), rounds=3)
        ratio = status.seconds / parse.seconds
        bench.say(f"first status, 100 MB like {source.stem}", ratio, "x parse", 5)


def reopening(bench, shared):
    """`show` on a session that was seen before and has grown by a turn, less the start-up."""
    source = bench.file("pi-100", lambda p: grown.pi(shared, 100, p))
    bench.fresh(source)
    path, numbers = bench.home / source.name, count()
    bench.run(*RECALL, "status", path, "--json")
    messages = json.loads((bench.work / "output").read_text())["messages"]

    def show():
        grown.add_turn(path, turn := next(numbers))
        return bench.run(*RECALL, "show", path, f"m{messages + 2 * turn + 2}")

    parse, start, shown = best(lambda: bench.parse(path), lambda: bench.run(*RECALL, "-h"), show)
    bench.say("show, 100 MB that have grown", shown.seconds / parse.seconds, "x parse")
    bench.say("  beyond --help", (shown.seconds - start.seconds) / parse.seconds, "x parse", 1)


def start_up(bench):
    path = bench.file("one-output", lambda p: grown.codex([grown.log(20_000)], p))
    bench.on_copy(path, *RECALL, "discard", path, "call_0", "--json")
    pointer = json.loads((bench.work / "output").read_text())["pointers"][0]
    bare, helping, showing = best(
        lambda: bench.run(sys.executable, "-c", "pass"),
        lambda: bench.run(*RECALL, "--help"),
        lambda: bench.run(*RECALL, "show", pointer),
        rounds=15,
    )
    bench.say("--help", helping.seconds / bare.seconds, "x bare Python", 10)
    bench.say("show HASH", showing.seconds / bare.seconds, "x bare Python", 10)


def peers(bench, shared, folder):
    path = bench.file(
        "11111111-1111-4111-8111-111111111111", lambda p: grown.claude(shared, 100, p)
    )
    parse, status = best(lambda: bench.parse(path), lambda: bench.status(path))
    bench.say("first status, 100 MB of Claude Code", status.seconds / parse.seconds, "x parse", 5)
    if folder is None:
        print("The peers were not compared: give --peers.")
        return
    treat = (folder / "cozempic", "treat", path, "-rx", "standard", "--execute")
    ours, theirs = best(
        lambda: bench.on_copy(path, *RECALL, "prune", path, "--write"),
        lambda: bench.on_copy(path, *treat),
        rounds=3,
    )
    bench.say("prune --write against cozempic", theirs.seconds / ours.seconds, "x faster", least=1)
    bench.say("  its memory", theirs.mebibytes / ours.mebibytes, "x less", least=1)
    faster = bench.on_copy(path, folder / "claude-code-log", path).seconds / status.seconds
    bench.say("opening against claude-code-log's conversion", faster, "x faster", least=5)


def shapes(bench):
    """Ten times the input should cost about ten times the time at most."""
    makers = {
        "lines of 50 MB": lambda n: [grown.log(n * 5_000_000)] * 2,
        "a line of 5 MB with no break": lambda n: [grown.log(n * 500_000).replace("\n", " ")],
        "5 MB of one character": lambda n: ["a" * n * 500_000],
    }
    for name, outputs in makers.items():
        paths = [
            bench.file(f"{name}-{n}", lambda p, n=n, outputs=outputs: grown.codex(outputs(n), p))
            for n in (1, 10)
        ]
        tenth, whole = best(
            *(partial(bench.on_copy, p, *RECALL, "extract", p, "call_0", "--write") for p in paths),
            rounds=3,
        )
        bench.say(f"extract --write, {name}", whole.seconds / tenth.seconds, "x a tenth of it", 12)
    for name, kind, fewest in (
        ("10,000 blocks", "blocks", 1000),
        ("50,000 operations", "hides", 5000),
    ):
        seconds = []
        for turns in (fewest, fewest * 10):
            path = bench.file(
                f"turns-{turns}", lambda p, n=turns: grown.codex([grown.log(900)] * n, p)
            )
            seconds.append(
                bench.on_copy(path, sys.executable, __file__, "--plan", kind, path).seconds
            )
        bench.say(
            f"stage, write, reopen, undo: {name}", seconds[1] / seconds[0], "x a tenth of it", 12
        )


def large_plan(kind, path):
    from recall_tui import open_session

    session = open_session(path, count=False)
    with session.change(kind) as draft:
        for first in range(1, len(session.history.messages) - 8, 4):
            if kind == "blocks":
                draft.compress(f"m{first}..m{first + 3}", "Built one part.")
            else:
                draft.discard(f"m{first + 2}")
    session.write()
    open_session(path, count=False).undo()


def main():
    if sys.argv[1:2] == ["--plan"]:
        return large_plan(*sys.argv[2:])
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("shared", type=Path)
    parser.add_argument("--peers", type=Path)
    parser.add_argument("--work", type=Path, help="keep the grown sessions here, for the next run")
    parser.add_argument("--no-gigabyte", action="store_true")
    parser.add_argument("--cpu", action="store_true", help="compare CPU time, on a busy machine")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(given.work or Path(scratch), given.cpu)
        sizes(bench, given.shared, not given.no_gigabyte)
        other_sessions(bench, given.shared)
        reopening(bench, given.shared)
        start_up(bench)
        peers(bench, given.shared, given.peers)
        shapes(bench)
    return int(bench.missed)


if __name__ == "__main__":
    sys.exit(main())
