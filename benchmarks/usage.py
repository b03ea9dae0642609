"""`usage` against ccusage: the totals on public sessions, and a second run over 1,000 sessions.

Run: python benchmarks/usage.py SHARED --ccusage PROGRAM
"""

import argparse
import json
import os
import shutil
import sys
import uuid
from pathlib import Path
from tempfile import TemporaryDirectory

from common import timed_output

SESSIONS = 1000
ROUNDS = 3
PLACES = {
    "claude/*.jsonl": ".claude/projects/work/{name}",
    "claude/*/subagents/*.jsonl": ".claude/projects/work/{folder}/subagents/{name}",
    "recent/claude-*": ".claude/projects/work/{name}",
    "recent/codex-*": ".codex/sessions/2026/07/01/rollout-2026-07-01T10-00-00-{id}.jsonl",
    "recent/pi-*": ".pi/agent/sessions/--work--/2026_{id}.jsonl",
    "pi/*.jsonl": ".pi/agent/sessions/--work--/2025_{id}.jsonl",
    "recent/gemini.json": ".gemini/tmp/work/chats/session-{id}.json",
}
COUNTS = {
    "input": "inputTokens", "cache_read": "cacheReadTokens",
    "cache_write": "cacheCreationTokens", "output": "outputTokens",
}  # fmt: skip
OURS = [sys.executable, "-m", "recall_tui", "usage", "--json"]


def run(command: list[str], home: Path) -> tuple[dict, float]:
    """Its JSON, and the CPU time that it took."""
    environment = {"HOME": str(home), "PATH": os.environ["PATH"], "RECALL_OFFLINE": "1"}
    output, seconds = timed_output(command, env=environment)
    return json.loads(output), seconds


def totals(corpus: Path, home: Path, theirs: list[str]) -> None:
    for pattern, place in PLACES.items():
        for file in corpus.glob(pattern):
            names = {"name": file.name, "folder": file.parents[1].name, "id": uuid.uuid4()}
            (copy := home / place.format(**names)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
    ours, other = run(OURS, home)[0], run(theirs, home)[0]
    for name, their_name in (*COUNTS.items(), ("usd", "totalCost")):
        print(f"{name}: {ours[name]:,}, {ours[name] / other['totals'][their_name]:.4f}× ccusage")
    models = [model for day in other["daily"] for model in day["modelBreakdowns"]]
    for model in ours["models"]:
        usd = sum(one["cost"] for one in models if one["modelName"].split()[-1] == model["model"])
        print(f"  {model['model']}: ${model['usd']:.2f}, against ${usd:.2f}")


def speed(corpus: Path, home: Path, theirs: list[str], kilobytes: int) -> None:
    """Each session is the start of a real one, with fresh ids for its calls."""
    files = sorted(corpus.glob("recent/claude-*"))
    starts = [file.read_bytes()[: kilobytes * 1000].rpartition(b"\n")[0] for file in files]
    for number in range(SESSIONS):
        path = home / f".claude/projects/work-{number % 25}/{uuid.uuid4()}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(starts[number % len(starts)].replace(b'"msg_', b'"msg_%d_' % number))
    first, again, other = run(OURS, home)[1], [], []
    for _ in range(ROUNDS):
        with path.open("ab") as file:  # as on any day, the newest session has grown
            file.write(b"\n")
        again.append(run(OURS, home)[1])
        other.append(run(theirs, home)[1])
    unchanged, best = min(run(OURS, home)[1] for _ in range(ROUNDS)), min(other)
    print(
        f"{SESSIONS:,} sessions of {kilobytes} kB, against ccusage ({best:.2f} s): first run "
        f"{first / best:.2f}×, second {unchanged / best:.2f}×, one changed {min(again) / best:.2f}×"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path)
    parser.add_argument("--ccusage", required=True, help="its native program")
    parser.add_argument("--kilobytes", type=int, default=1000, help="of each session, at most")
    given = parser.parse_args()
    corpus, theirs = given.shared / "corpus", [given.ccusage, "daily", "--offline", "--json"]
    with TemporaryDirectory() as few, TemporaryDirectory() as many:
        totals(corpus, Path(few), theirs)
        speed(corpus, Path(many), theirs, given.kilobytes)


if __name__ == "__main__":
    main()
