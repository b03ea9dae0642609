"""Agents for the board to watch: a sleeping process each, registered as Claude Code does it."""

import json
import subprocess
import time
from contextlib import closing

import psutil
import pytest

from recall_tui import open_session
from recall_tui.session import board
from recall_tui.session.agents import AgentWatcher
from recall_tui.transcript.discovery import liveness
from tests.support.billed_story import OPUS, Story

UNKNOWN_PROCESS = 0


class FakeAgent(Story):
    def __init__(self, home, name, title):
        super().__init__(home / f".claude/projects/{name}/{name}.jsonl", f"/srv/{name}")
        self.time, self.home, self.started = time.time(), home, time.time()
        self.add(type="custom-title", customTitle=title)
        self.process = subprocess.Popen(["sleep", "600"])
        self.reports("busy")

    def reports(self, status):
        entry = {"sessionId": self.path.stem, "startedAt": self.started * 1000, "status": status}
        (folder := self.home / ".claude/sessions").mkdir(exist_ok=True)
        (folder / f"{self.process.pid}.json").write_text(json.dumps(entry))
        return self

    def grows(self, *sizes, output="ok"):
        for size in sizes:
            self.call(size - 1000, 1000, f"{size} {output}", after=0)
        return self

    def begins(self, tool, **arguments):
        call = {"type": "tool_use", "id": f"t{len(self.records)}", "name": tool, "input": arguments}
        return self.add(
            type="assistant", message={"id": call["id"], "model": OPUS, "content": [call]}
        )

    def end(self):
        self.process.kill()
        self.process.wait()


@pytest.fixture
def agent(scratch_home, quiet_machine, monkeypatch):
    monkeypatch.setattr(liveness, "other_processes", lambda: psutil.Process().children())
    monkeypatch.setattr(board, "POLL_SECONDS", 0.05)
    started = []

    def start(name, title="Bake."):
        started.append(FakeAgent(scratch_home, name, title))
        return started[-1]

    yield start
    for one in started:
        one.end()


def look(path, pid=UNKNOWN_PROCESS):
    with open_session(path, count=False) as session, closing(AgentWatcher(session)) as watcher:
        return watcher.poll(pid)
