"""The index of all sessions from the command line: building it, its size, and warm queries.

    python benchmarks/search_all.py SHARED FOLDER [--megabytes 150] [--agentsview PROGRAM]

FOLDER is a scratch home, filled once with copies of the public sessions. Each copy has ids and
times of its own, and its own spelling of every name that has "render" in it. Times are the CPU
times of whole processes, helpers included. From 1,000 megabytes, queries are set against grep.
"""

import argparse
import os
import re
import shutil
import sys
import uuid
from functools import partial
from itertools import count, cycle
from pathlib import Path

from large import RECALL, Bench, best

QUERIES = {
    "a rare string": "render0008",
    "a common string": "pyproject.toml",
    "a sentence": "why did the tests fail after the config change",
    "an absent string": "ECONNRESET_4417",
}
PLACES = {
    "claude": ".claude/projects/-work-{folder}/{id}.jsonl",
    "pi": ".pi/agent/sessions/--work-{folder}--/2026-03-01T10-00-00-000Z_{id}.jsonl",
    "codex": ".codex/sessions/2026/03/{folder:02}/rollout-2026-03-01T10-00-00-{id}.jsonl",
}
_UUID_START = re.compile(rb'(?<=")[0-9a-f]{8}(?=-[0-9a-f]{4}-)')
_MILLISECONDS = re.compile(rb'\.\d{3}Z"')


def populate(home, corpus, size):
    models = [
        (host, path.read_bytes())
        for host in PLACES
        for pattern in (f"{host}/*.jsonl", f"recent/{host}-*.jsonl", f"compacted/{host}-*.jsonl")
        for path in sorted(corpus.glob(pattern))
    ]
    for number, (host, model) in zip(count(), cycle(models)):
        if (size := size - len(model)) < -len(model):
            return
        id = uuid.UUID(int=number << 96)
        path = home / PLACES[host].format(folder=number % 25 + 1, id=id)
        path.parent.mkdir(parents=True, exist_ok=True)
        content = _UUID_START.sub(partial(_renamed, number), model)
        content = _MILLISECONDS.sub(b'.%03dZ"' % (number % 1000), content)
        path.write_bytes(content.replace(b"render", b"render%04d" % number))


def _renamed(number, start):
    return b"%08x" % ((int(start[0], 16) + number) % 16**8)


def first_search(bench):
    shutil.rmtree(bench.home / "recall", ignore_errors=True)
    return bench.run(*RECALL, "search", QUERIES["a rare string"], "--scope=all")


def first_sync(bench, agentsview):
    shutil.rmtree(bench.home / ".agentsview", ignore_errors=True)
    return bench.run(agentsview, "sync")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("shared", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--megabytes", type=int, default=150)
    parser.add_argument("--agentsview", type=Path)
    given = parser.parse_args()
    bench, is_huge = Bench(given.folder, cpu=True), given.megabytes >= 1000
    bench.environment = {
        "HOME": str(bench.home), "RECALL_HOME": str(bench.home / "recall"), "RECALL_OFFLINE": "1",
        "AGENTSVIEW_NO_DAEMON": "1", "LANG": "C.UTF-8", "PATH": os.defpath,
        "PYTHONPATH": os.environ.get("PYTHONPATH", ""),
    }  # fmt: skip
    if not bench.home.exists():
        populate(bench.home, given.shared / "corpus", given.megabytes * 1e6)
    folders = [bench.home / place.partition("/")[0] for place in PLACES.values()]
    files = [file for folder in folders for file in folder.rglob("*.jsonl")]
    size = sum(file.stat().st_size for file in files)
    print(f"{len(files)} sessions, {size / 1e6:.0f} MB")

    parse, first = best(
        lambda: bench.parse(*files),
        lambda: first_search(bench),
        rounds=1 if is_huge else 2,
    )
    bench.say("parse", parse.seconds, "seconds")
    bench.say("first search", first.seconds / parse.seconds, "x parse", 15)
    bench.say("  its memory", first.mebibytes, "MiB")
    if given.agentsview:
        theirs = first_sync(bench, given.agentsview)
        bench.say("  against agentsview sync", theirs.seconds / first.seconds, "x faster", least=1)
    stored = sum(file.stat().st_size for file in (bench.home / "recall/cache").glob("index*"))
    bench.say("the index on disk", 100 * stored / size, "% of the files", 35)

    for kind, query in QUERIES.items():
        # grep fails if it finds nothing.
        grep = ("sh", "-c", 'grep -rF "$@"; true', "grep", query, *folders)
        base, ours = best(
            partial(bench.run, *(grep if is_huge else (sys.executable, "-c", "pass"))),
            partial(bench.run, *RECALL, "search", query, "--scope=all"),
            rounds=3 if is_huge else 7,
        )
        unit, most = ("x grep -rF", 1) if is_huge else ("x bare Python", 12)
        bench.say(f"{kind}, {ours.seconds * 1e3:.0f} ms", ours.seconds / base.seconds, unit, most)
    return int(bench.missed)


if __name__ == "__main__":
    sys.exit(main())
