"""The board with 20 running agents and 2,000 old sessions, as a real process.

Usage: python benchmarks/board.py [IDLE_SECONDS [COLUMNS ROWS]]   (120 seconds at 80×24)

Each agent is a sleeping process that is registered as Claude Code registers itself. One has a
session 100 times as long as the others'. CPU time and memory include the board's own workers.
"""

import fcntl
import json
import os
import pty
import select
import struct
import subprocess
import sys
import termios
import time
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from statistics import median

import psutil
from common import exit_with, scratch_store
from listing import SESSIONS, populate

from recall_tui.store import samples

AGENTS, CALLS, LONGER, APPENDS = 20, 100, 100, 12
OLD_SECONDS = 10 * 86400
OUTPUT = "compiled src/module.c in 12 ms\n" * 60


class Agent:
    def __init__(self, home, number, calls, stack):
        self.id, self.records = f"agent{number:02}-session", 0
        self.path = home / f".claude/projects/-work-{number}/{self.id}.jsonl"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.add("user", f"Build part {number}.")
        for _ in range(calls):
            self.call("make")
        process = stack.enter_context(subprocess.Popen(["sleep", "86400"]))
        stack.callback(process.kill)
        entry = {"sessionId": self.id, "startedAt": time.time() * 1000, "status": "busy"}
        (home / ".claude/sessions").mkdir(exist_ok=True)
        (home / f".claude/sessions/{process.pid}.json").write_text(json.dumps(entry))

    def add(self, role, content, **fields):
        record = {
            "type": role, "uuid": f"u{self.records}", "sessionId": self.id, "cwd": "/work",
            "parentUuid": f"u{self.records - 1}" if self.records else None,
            "timestamp": datetime.now(UTC).isoformat(),
            "message": {"role": role, "content": content, **fields},
        }  # fmt: skip
        self.records += 1
        with self.path.open("a") as file:
            file.write(json.dumps(record) + "\n")

    def call(self, command):
        """The last call ends, and another begins."""
        if self.records > 1:
            self.add("user", [{"type": "tool_result", "tool_use_id": self.open, "content": OUTPUT}])
        self.open = f"call{self.records}"
        call = {"type": "tool_use", "id": self.open, "name": "Bash", "input": {"command": command}}
        usage = {"cache_read_input_tokens": 20_000 + 300 * self.records, "output_tokens": 20}
        self.add("assistant", [call], id=self.open, model="claude-opus-4-5", usage=usage)


class Board:
    def __init__(self, stack, columns, rows):
        self.terminal, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))
        ends = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
        self.process = stack.enter_context(psutil.Popen(["recall-tui"], **ends))
        stack.callback(self.process.kill)

    def read(self, seconds, until=None):
        """The seconds until the text was drawn."""
        began, drawn = time.monotonic(), b""
        while (left := began + seconds - time.monotonic()) > 0:
            if select.select([self.terminal], [], [], left)[0]:
                drawn = drawn[-100:] + os.read(self.terminal, 1 << 16)
                if until and until.encode() in drawn:
                    break
        return time.monotonic() - began

    def settle(self):
        """Until the agents have been read."""
        before, deadline = -1, time.monotonic() + 300
        while (now := self.used()[0]) - before > 0.2 and time.monotonic() < deadline:
            before = now
            self.read(4)

    def used(self):
        """CPU seconds and megabytes."""
        seconds = memory = 0
        for one in (self.process, *self.process.children(recursive=True)):
            with suppress(psutil.Error):
                seconds += sum(one.cpu_times()[:4])
                memory += one.memory_info().rss / 1e6
        return seconds, memory

    def appends(self, agent):
        """The wait for each, and the CPU seconds of one."""
        before, waits = self.used()[0], []
        for _ in range(APPENDS):
            agent.call(command := f"make {agent.id[:7]}-{agent.records}")
            waits.append(self.read(3, command))
            self.read(0.17)
        return waits, (self.used()[0] - before) / APPENDS


def main():
    idle_seconds = int(sys.argv[1]) if sys.argv[1:] else 120
    columns, rows = map(int, sys.argv[2:] or (80, 24))
    with scratch_store() as store, ExitStack() as stack:
        (home := store / "home").mkdir()
        for variable in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "DSH_HOME", "XDG_DATA_HOME"):
            os.environ.pop(variable, None)
        os.environ |= {"HOME": str(home), "TERM": "xterm-256color", "RECALL_HOME": f"{store}/store"}
        os.environ |= dict.fromkeys(["PI_CODING_AGENT_DIR", "PI_CODING_AGENT_SESSION_DIR"], "")
        populate(home, [samples.scratch_copy(one, home) for one in samples.NAMES])
        for path in home.glob(".*/**/*.jsonl"):
            os.utime(path, (time.time() - OLD_SECONDS,) * 2)
        sizes = [*[CALLS] * (AGENTS - 1), CALLS * LONGER]  # the newest are in sight
        agents = [Agent(home, number, calls, stack) for number, calls in enumerate(sizes)]
        board = Board(stack, columns, rows)
        board.settle()
        (short, short_cpu), (long, long_cpu) = map(board.appends, agents[-2:])
        seconds, memory = board.used()
        board.read(idle_seconds / 2)
        halfway = board.used()[1]
        board.read(idle_seconds / 2)
        idle, at_end = (board.used()[0] - seconds) / idle_seconds, board.used()[1]
    waits = long + short
    print(f"with {SESSIONS:,} old sessions, a new call shows in {median(waits):.2f} s", end="")
    print(f" (at most {max(waits):.2f} s)")
    print(f"CPU for it: {short_cpu * 1e3:.0f} ms; {long_cpu * 1e3:.0f} ms at {LONGER}× the length")
    print(f"idle for {idle_seconds} s: {idle:.2%} of a core", end="")
    print(f"; {memory:.1f} MB, {halfway:.1f} MB halfway, {at_end:.1f} MB at the end")
    exit_with({
        "a new message within a second": max(waits) < 1,
        f"an append at {LONGER}× the length in twice the CPU time": long_cpu < 2 * short_cpu,
        "idle under 2% of a core": idle < 0.02,
        "no growth in the second half, to 1%": at_end < 1.01 * halfway,
    })  # fmt: skip


if __name__ == "__main__":
    main()
