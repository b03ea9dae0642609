"""Speed and memory on large sessions, each against a baseline measured in the same run.

    python benchmarks/large.py SHARED [--peers BIN] [--work FOLDER] [--no-gigabyte]

SHARED holds `corpus/` and `tools/judge.py`; BIN holds `cozempic` and `claude-code-log`. Times are
wall times of whole processes, the best of three (one for 1 GB and the peers), each with a fresh
store. "Parse" is a process that runs orjson over each line.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import grown

RECALL = [sys.executable, "-m", "recall_tui"]
PARSE = "import orjson, sys\nfor line in open(sys.argv[1], 'rb'): orjson.loads(line)"
QUIET_PEER = ("NO_AUTO_UPDATE", "NO_TELEMETRY", "NO_AUTO_INIT", "NO_GLOBAL_INIT")


class Cost(NamedTuple):
    seconds: float
    mebibytes: float


class Bench:
    def __init__(self, work):
        self.work, self.missed = work, False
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

    def run(self, *command, times=3, before=None):
        costs = []
        for _ in range(times):
            if before:
                before()
            start = time.perf_counter()
            with (self.work / "output").open("w") as output:
                process = subprocess.Popen(
                    command, env=self.environment, stdout=output, stderr=output
                )
                _, status, usage = os.wait4(process.pid, 0)
            if status:
                sys.exit(f"{command} failed: {(self.work / 'output').read_text()[-2000:]}")
            costs.append(Cost(time.perf_counter() - start, usage.ru_maxrss / 1024))
        return min(costs)

    def parse(self, path, times=3):
        return self.run(sys.executable, "-c", PARSE, path, times=times)

    def status(self, path, times=3):
        return self.run(*RECALL, "status", path, times=times, before=self.fresh)

    def on_copy(self, path, *command, times=3):
        words = [self.home / path.name if word is path else word for word in command]
        return self.run(*words, times=times, before=lambda: self.fresh(path))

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


def sizes(bench, shared, gigabyte):
    small, large = (bench.file(f"pi-{n}", lambda p, n=n: grown.pi(shared, n, p)) for n in (10, 100))
    parse, first = bench.parse(large).seconds, bench.status(large)
    bench.say("first status, 100 MB", first.seconds / parse, "x parse", 4)
    bench.say("  its memory", first.mebibytes, "MiB", 200)
    bench.say("status again", bench.run(*RECALL, "status", large).seconds / parse, "x parse", 1.5)
    bench.say("status, 100 MB against 10 MB", first.seconds / bench.status(small).seconds, "x", 12)
    prune = bench.on_copy(large, *RECALL, "prune", large, "--budget", "10%", "--write")
    bench.say("prune --budget 10% --write, 100 MB", prune.seconds / parse, "x parse", 15)
    if gigabyte:
        huge = bench.status(bench.file("pi-1000", lambda p: grown.pi(shared, 1000, p)), times=1)
        bench.say("status, 1 GB against 100 MB", huge.seconds / first.seconds, "x", 12)
        bench.say("  its memory", huge.mebibytes, "MiB", 800)


def start_up(bench):
    path = bench.file("one-output", lambda p: grown.codex([grown.log(20_000)], p))
    bench.on_copy(path, *RECALL, "discard", path, "call_0", "--json", times=1)
    pointer = json.loads((bench.work / "output").read_text())["pointers"][0]
    bare = bench.run(sys.executable, "-c", "pass", times=15).seconds
    for words in (["--help"], ["show", pointer]):
        seconds = bench.run(*RECALL, *words, times=15).seconds
        bench.say(words[0], seconds / bare, "x bare Python", 10)


def peers(bench, shared, folder):
    path = bench.file(
        "11111111-1111-4111-8111-111111111111", lambda p: grown.claude(shared, 100, p)
    )
    status, ours = bench.status(path), bench.on_copy(path, *RECALL, "prune", path, "--write")
    bench.say(
        "first status, 100 MB of Claude Code",
        status.seconds / bench.parse(path).seconds,
        "x parse",
        4,
    )
    if folder is None:
        print("The peers were not compared: give --peers.")
        return
    treat = (folder / "cozempic", "treat", path, "-rx", "standard", "--execute")
    theirs = bench.on_copy(path, *treat, times=1)
    bench.say(
        "prune --write against cozempic's standard",
        theirs.seconds / ours.seconds,
        "x faster",
        least=1,
    )
    bench.say("  its memory", theirs.mebibytes / ours.mebibytes, "x less", least=1)
    convert = bench.on_copy(path, folder / "claude-code-log", path, times=1)
    bench.say(
        "opening against claude-code-log's conversion",
        convert.seconds / status.seconds,
        "x faster",
        least=5,
    )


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
        tenth, whole = (bench.on_copy(p, *RECALL, "extract", p, "call_0", "--write") for p in paths)
        bench.say(f"extract --write, {name}", whole.seconds / tenth.seconds, "x a tenth of it", 12)
    for name, kind, count in (
        ("10,000 blocks", "blocks", 1000),
        ("50,000 operations", "hides", 5000),
    ):
        seconds = []
        for turns in (count, count * 10):
            path = bench.file(
                f"turns-{turns}", lambda p, n=turns: grown.codex([grown.log(900)] * n, p)
            )
            seconds.append(
                bench.on_copy(path, sys.executable, __file__, "--plan", kind, path, times=1).seconds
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
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(given.work or Path(scratch))
        sizes(bench, given.shared, not given.no_gigabyte)
        start_up(bench)
        peers(bench, given.shared, given.peers)
        shapes(bench)
    return int(bench.missed)


if __name__ == "__main__":
    sys.exit(main())
