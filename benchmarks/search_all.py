"""A warm search of 1,000 sessions from the command line, side by side with `grep -r`.

    python benchmarks/search_all.py FOLDER SESSION...

FOLDER is a scratch home, filled once with copies of the given Claude Code sessions. Each copy has
ids and times of its own, and its own spelling of every name that has "render" in it.
"""

import os
import re
import resource
import subprocess
import sys
import time
import uuid
from pathlib import Path
from statistics import median

SESSIONS = 1000
ROUNDS = 5
OPEN_FILES = 256
QUERIES = {
    "in one session": "render0500er",
    "in every session": "pyproject.toml",
    "in none": "ECONNRESET_4417",
}
_UUID_START = re.compile(rb'(?<=")[0-9a-f]{8}(?=-[0-9a-f]{4}-)')
_MILLISECONDS = re.compile(rb'\.\d{3}Z"')


def populate(projects, models):
    pieces = [_UUID_START.split(model.read_bytes()) for model in models]
    for number in range(SESSIONS):
        path = projects / f"-work-{number % 25}" / f"{uuid.UUID(int=number)}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        content = (b"%08x" % number).join(pieces[number % len(pieces)])
        content = _MILLISECONDS.sub(b'.%03dZ"' % number, content)
        path.write_bytes(content.replace(b"render", b"render%04d" % number))


def measured(command):
    """Wall seconds, CPU seconds and peak MiB. To the null device, grep would stop early."""
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        while process.stdout.read(1 << 20):
            pass
        _, status, used = os.wait4(process.pid, 0)
    assert status == 0 or command[0] == "grep", command
    return time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024


def main():
    home, *models = map(Path, sys.argv[1:])
    projects = home / ".claude" / "projects"
    if not projects.exists():
        populate(projects, models)
    os.environ.clear()
    os.environ.update(HOME=str(home), PATH=os.defpath, LANG="C.UTF-8", RECALL_OFFLINE="1")
    resource.setrlimit(resource.RLIMIT_NOFILE, (OPEN_FILES, OPEN_FILES))
    recall = [sys.executable, "-m", "recall_tui"]
    size = sum(path.stat().st_size for path in projects.glob("*/*"))
    _, cpu, peak = measured([*recall, "index", "--all"])
    print(f"{size / 1e9:.2f} GB; index --all: {cpu:.1f} CPU s, {peak:.0f} MiB", flush=True)
    for kind, query in QUERIES.items():
        commands = [*recall, "search", query, "--scope=all"], ["grep", "-rF", query, projects]
        rounds = [[measured(command) for command in commands] for _ in range(ROUNDS)]
        ours, greps = (
            [*map(median, zip(*side, strict=True))] for side in zip(*rounds, strict=True)
        )
        print(
            f"{kind:18} CPU {ours[1]:.2f} s, {ours[1] / greps[1]:.1f}× grep's {greps[1]:.2f} s; "
            f"wall {ours[0] / greps[0]:.1f}×; {ours[2]:.0f} MiB",
            flush=True,
        )


if __name__ == "__main__":
    main()
