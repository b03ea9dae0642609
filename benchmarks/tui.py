"""The TUI on a huge session, against an empty Textual app and against a small session.

Usage: python benchmarks/tui.py [MESSAGES]

First rows are timed from the start of a real process until they reach its terminal. The other
figures are from a key press, or an append, until the screen has drawn the result.
"""

import asyncio
import fcntl
import gc
import os
import pty
import struct
import subprocess
import sys
import tempfile
import termios
import time
from pathlib import Path
from statistics import mean, median

import orjson
from textual import events

from recall_tui.cli import OBJECTS_BETWEEN_COLLECTIONS
from recall_tui.tui import SWITCH_INTERVAL
from recall_tui.tui.app import RecallApp

SMALL, LARGE, ROUNDS = 100, 100_000, 9
EMPTY_APP = """
from textual.app import App
from textual.widgets import Static
class Empty(App):
    def compose(self): yield Static("make part")
Empty().run()
"""


def turn(number, usage):
    """Four messages of a pi session."""
    call = {"type": "toolCall", "id": f"call{number}", "name": "bash"}
    call["arguments"] = {"command": f"make part{number}"}
    log = [{"type": "text", "text": f"compiled src/module_{number}.c in 12 ms\n" * 60}]
    spent = {"input": usage, "output": 20, "cacheRead": 0, "cacheWrite": 0}
    messages = [
        {"role": "user", "content": "Go on."},
        {"role": "assistant", "content": [call], "usage": spent},
        {"role": "toolResult", "toolCallId": call["id"], "toolName": "bash", "content": log},
        {"role": "assistant", "content": [{"type": "text", "text": "It builds."}]},
    ]
    lines = []
    for at, message in enumerate(messages, number * 4):
        links = {"id": f"{at:08x}", "parentId": f"{at - 1:08x}" if at else None}
        lines.append(orjson.dumps({"type": "message", **links, "message": message}) + b"\n")
    return b"".join(lines)


def make(path, messages):
    with path.open("wb") as file:
        file.write(b'{"type":"session","version":3,"id":"bench","cwd":"/app"}\n')
        file.writelines(turn(number, 2000 + 750 * number) for number in range(messages // 4))
    return path


def first_rows(*arguments):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    began, shown = time.perf_counter(), b""
    ends = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    with subprocess.Popen([sys.executable, *arguments], **ends) as process:
        os.close(theirs)
        try:
            while b"make part" not in shown:
                shown += os.read(ours, 65536)
            return time.perf_counter() - began
        finally:
            process.kill()
            os.close(ours)


async def responses(path, messages):
    """The mean seconds of a key press, a discard and an append.

    Each wait ends with a frame, so the median would jump between one frame and three.
    """
    app = RecallApp(str(path))

    async def until(condition):
        while not condition():
            await asyncio.sleep(0.001)

    async def timed(key, done):
        await asyncio.sleep(0.5)  # as long as a person looks at the row
        began = time.perf_counter()
        app.post_message(events.Key(key, key))
        await until(done)
        await controller.timeline.wait_for_refresh()
        return time.perf_counter() - began

    async with app.run_test(size=(80, 24)):
        await until(
            lambda: (
                hasattr(app.screen, "controller") and app.screen.controller.activity.revision >= 0
            )
        )
        controller = app.screen.controller
        await asyncio.to_thread(controller.session.search, "part1")  # the index is built once
        timeline, moves, discards, appends = controller.timeline, [], [], []
        for round in range(ROUNDS):
            await controller.go_to(f"m{messages // 2 // 4 * 4 + 4 * round + 4}")
            at = timeline.cursor
            moves.append(await timed("k", lambda at=at: timeline.cursor != at))
            discards.append(
                await timed("d", lambda round=round: controller.view_model.staged > round)
            )
        timeline.move_to(timeline.length)
        for number in range(messages // 4, messages // 4 + ROUNDS):
            await asyncio.sleep(0.5)
            with path.open("ab") as file:
                file.write(turn(number, 2000 + 750 * number))
            # The wait for the next poll is the same at any size, so it is left out.
            began = time.perf_counter()
            await asyncio.to_thread(controller.session.refresh)
            await controller.sync(follow=True)
            await timeline.wait_for_refresh()
            appends.append(time.perf_counter() - began)
    return [mean(times) for times in (moves, discards, appends)]


def report(work, seconds, base, against):
    ratio = f"{seconds / base:4.1f}× {against}"
    print(f"{work:34} {seconds * 1000:6.0f} ms  {ratio} ({base * 1000:.0f} ms); target ≤ 2×")


def main(messages=LARGE):
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)  # both as the real program sets them
    sys.setswitchinterval(SWITCH_INTERVAL)
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(RECALL_HOME=f"{folder}/home", XDG_CONFIG_HOME=folder, RECALL_OFFLINE="1")
        sessions = {size: make(Path(folder, f"{size}.jsonl"), size) for size in (SMALL, messages)}
        commands = [("-c", EMPTY_APP), *(("-m", "recall_tui", path) for path in sessions.values())]
        rounds = [[first_rows(*command) for command in commands] for _ in range(5)]
        empty, *starts = map(median, zip(*rounds, strict=True))
        for size, seconds in zip(sessions, starts, strict=True):
            report(f"first rows, {size:,} messages", seconds, empty, "an empty Textual app")
        small, large = (asyncio.run(responses(path, size)) for size, path in sessions.items())
        for work, base, seconds in zip(
            ("key press", "discard", "append"), small, large, strict=True
        ):
            report(f"{work}, {messages:,} messages", seconds, base, f"at {SMALL}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
