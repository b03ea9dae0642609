"""The status line's CPU time on a 100 MB session that has grown by a turn, over bare Python's.

python benchmarks/statusline.py SHARED
"""

import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import grown

TARGET = 10
RUNS = 15


def cpu_time(command, given=""):
    """Of the process itself. A measurement that it starts in the background is not waited for."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    done = subprocess.run(command, input=given, capture_output=True, text=True, check=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, done.stdout.strip()


def main():
    with tempfile.TemporaryDirectory() as work:
        os.environ |= {"RECALL_HOME": f"{work}/store", "RECALL_OFFLINE": "1"}
        path = Path(work, "grown.jsonl")
        grown.claude(Path(sys.argv[1]), 100, path)
        lines = path.read_text().splitlines(keepends=True)
        path.write_text("".join(lines[: -4 * RUNS]))
        fill = {"context_window_size": 200_000, "used_tokens": 120_000}
        given = json.dumps({"transcript_path": str(path), "context_window": fill})
        command = [sys.executable, "-P", "-m", "recall_tui", "statusline"]
        first, _ = cpu_time(command, given)
        while not list(Path(work).glob("store/cache/statusline/*.json")):
            time.sleep(0.5)
        ours, bare = [], []
        for turn in range(len(lines) - 4 * RUNS, len(lines), 4):
            with path.open("a") as file:
                file.writelines(lines[turn : turn + 4])
            seconds, line = cpu_time(command, given)
            ours.append(seconds)
            bare.append(cpu_time([sys.executable, "-c", "pass"])[0])
    ratio, base = statistics.median(ours) / statistics.median(bare), statistics.median(bare)
    print(line)
    print(f"after a turn: {ratio:.1f}× bare Python's {base * 1000:.0f} ms (target {TARGET}×)")
    print(f"a call that starts a measurement: {first / base:.1f}×")
    sys.exit(max(ratio, first / base) > TARGET)


if __name__ == "__main__":
    main()
