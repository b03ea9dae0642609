"""The status line's CPU time on a 100 MB session that has grown by a turn, over bare Python's.

Usage: python benchmarks/statusline.py SHARED
"""

import json
import statistics
import sys
import time
from pathlib import Path

import grown
from common import scratch_store, timed_output

from recall_tui.live.statusline import KIND
from recall_tui.store import index
from recall_tui.store.home import Home

TARGET = 10
RUNS = 15


def main():
    with scratch_store() as store:
        path = store / "grown.jsonl"
        grown.claude(Path(sys.argv[1]), 100, path)
        lines = path.read_text().splitlines(keepends=True)
        path.write_text("".join(lines[: -4 * RUNS]))
        fill = {"context_window_size": 200_000, "used_tokens": 120_000}
        given = json.dumps({"transcript_path": str(path), "context_window": fill})
        command = [sys.executable, "-P", "-m", "recall_tui", "statusline"]
        _, first = timed_output(command, input=given)
        while not index.entries(Home.locate(), KIND):  # it is measured in the background
            time.sleep(0.5)
        ours, bare = [], []
        for turn in range(len(lines) - 4 * RUNS, len(lines), 4):
            with path.open("a") as file:
                file.writelines(lines[turn : turn + 4])
            line, seconds = timed_output(command, input=given)
            ours.append(seconds)
            bare.append(timed_output([sys.executable, "-c", "pass"])[1])
    ratio, base = statistics.median(ours) / statistics.median(bare), statistics.median(bare)
    print(line.strip())
    print(f"after a turn: {ratio:.1f}× bare Python's {base * 1000:.0f} ms (target {TARGET}×)")
    print(f"a call that starts a measurement: {first / base:.1f}×")
    sys.exit(max(ratio, first / base) > TARGET)


if __name__ == "__main__":
    main()
