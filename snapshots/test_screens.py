"""Every screen at both sizes, and each theme. `--snapshot-update` accepts a change."""

import asyncio
import os
import shutil
import time

import pytest
from pytest_textual_snapshot import SVGImageExtension

from recall_tui import open_session
from recall_tui.session import loader
from recall_tui.session.session import Session
from recall_tui.session.state import SessionState
from recall_tui.store.live_state import LiveState
from recall_tui.store.samples import NAMES, scratch_copy
from recall_tui.transcript.discovery import listings
from recall_tui.tui.app import RecallApp
from tests.support import fake_pi
from tests.support.agents import agent  # noqa: F401
from tests.support.billed_story import Story
from tests.support.driver import ROOT, Person, opened

SIZES = pytest.mark.parametrize("size", [(80, 24), (200, 50)], ids=["80x24", "200x50"])

# A step is a key, "@target" to go to, "'text" to type, or "?text" to wait for.
SCENES = {
    "session": [],
    "flat": ["L"],
    "overhead": ["L", "g"],
    "nested": ["@m17"],
    "selection": ["@m121", "J", "J", "J"],
    "diff": ["@m140", "enter"],
    "as-sent": ["@m110", "m"],
    "sorted": ["m", "s"],
    "extract": ["@m117", "e"],
    "compress": ["@m103", "c"],
    "pin": ["G", "p", "'src/auth/**"],
    "protected": ["G", "d"],
    "prune": ["a", "space"],
    "search": ["slash", "'READONLY"],
    "explore": ["@b7", "x", "'pool deadlock", "enter", "?best passages"],
    "files": ["F", "backspace", "enter"],
    "tools": ["T"],
    "pins": ["P"],
    "hidden": ["b"],
    "history": ["H"],
    "chart": ["C"],
    "usage": ["B", "?This session"],
    "replay": ["dollar_sign", "?fewer tokens"],
    "review": ["w"],
    "export": ["X"],
    "handover": ["greater_than_sign"],
    "mode": ["M"],
    "themes": ["t"],
    "palette": ["colon", "'restore"],
    "help": ["question_mark"],
    "written": ["w", "enter"],
}
LOOKING_BACK = {
    "file": ["F", "'session.ts", "enter"],
    "command": ["I", "'test", "enter", "equals_sign"],
    "moment": ["@m121", "at", "?as it was at"],
    "dropped": ["less_than_sign"],
}
FOLDERS = {
    "claude": ".claude/projects/-a",
    "pi": ".pi/agent/sessions/--a--",
    "codex": ".codex/sessions/2026/03/11",
}


@pytest.fixture(autouse=True)
def no_clock_or_path(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(listings, "age", lambda modified: "2h")
    monkeypatch.setattr(Session, "resume_command", lambda *_: "claude --resume 7cef97fe")
    monkeypatch.setattr(SessionState, "address", "7cef97fe")


@pytest.fixture
def steered(tmp_path):
    path = scratch_copy("long", tmp_path)
    session = open_session(path)
    session.pin("docs/**")
    session.discard("m107")
    session.extract("m110")
    return path


async def play(me, steps):
    await me.settle()
    for step in steps:
        act = {"@": me.go_to, "'": me.type, "?": me.sees}.get(step[0])
        await (act(step[1:]) if act else me.press(step))
    await me.settle()


@pytest.fixture
def looks_the_same(snap_compare):
    def compare(path, size=(80, 24), steps=(), theme=None):
        app = RecallApp(path and str(path), theme)
        return snap_compare(app, terminal_size=size, run_before=lambda p: play(Person(p), steps))

    return compare


@SIZES
def test_scenes(snapshot, steered, size):
    """One walk through them all, since starting the app costs more than a scene."""
    snapshot = snapshot.use_extension(SVGImageExtension)

    async def walk():
        pictures = {}
        async with opened(steered, size) as me:
            for scene, steps in SCENES.items():
                await play(me, steps)
                pictures[scene] = me.app.export_screenshot(simplify=True)
                await me.press("escape")
        return pictures

    pictures = asyncio.run(walk())
    assert [scene for scene, svg in pictures.items() if svg != snapshot(name=scene)] == []


@SIZES
@pytest.mark.parametrize("view", LOOKING_BACK)
def test_looking_back(looks_the_same, steered, view, size):
    assert looks_the_same(steered, size, LOOKING_BACK[view])


@SIZES
@pytest.mark.parametrize("theme", sorted(path.stem for path in (ROOT / "themes").glob("*.toml")))
def test_theme(looks_the_same, steered, theme, size):
    assert looks_the_same(steered, size, ["@m121", "K"], theme)


def test_no_color(looks_the_same, steered, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    assert looks_the_same(steered, steps=["@m110"])


@SIZES
def test_wide_characters(looks_the_same, tmp_path, size):
    assert looks_the_same(scratch_copy("translation", tmp_path), size, ["k"])


@SIZES
def test_live(looks_the_same, steered, size):
    LiveState(open_session(steered).path, open_session(steered).settings.mode).announce()
    assert looks_the_same(steered, size)


@SIZES
def test_problems(looks_the_same, tmp_path, size):
    path = scratch_copy("debugging", tmp_path)
    fake_pi.append(path, b'{"type":"mess')
    assert looks_the_same(path, size, ["?1 problem", "exclamation_mark"])


@SIZES
def test_picker(looks_the_same, scratch_home, tmp_path, size):
    for modified, name in enumerate(NAMES):
        sample = scratch_copy(name, tmp_path)
        folder = scratch_home / FOLDERS[open_session(sample).format]
        folder.mkdir(parents=True)
        os.utime(shutil.copy(sample, folder / f"rollout-{name}.jsonl"), (modified, modified))
    assert looks_the_same(None, size)


@SIZES
def test_board(looks_the_same, agent, scratch_home, size):  # noqa: F811
    old = Story(scratch_home / ".claude/projects/docs/docs.jsonl", "/srv/docs-site")
    old.add(type="custom-title", customTitle="Rewrite the install page").call(0, 90_000)
    busy = agent("parcel-api", "Fix the login timeouts").grows(130_000, 134_000, 138_000)
    busy.begins("Agent", description="Map the routes", prompt="Bake.")
    child = Story(busy.path.with_suffix("") / "subagents/agent-a1.jsonl")
    child.time = busy.time
    child.call(0, 36_000)
    asking = agent("billing", "Round the invoices").grows(68_000, 70_000)
    asking.begins("Bash", command="git push").reports("waiting")
    steps = ["?waiting for you", "?└ ● working", "?resends", "down", "up", "up"]
    assert looks_the_same(None, size, steps)


def test_empty_picker(looks_the_same):
    assert looks_the_same(None)


@SIZES
def test_opening(snap_compare, steered, monkeypatch, size):
    def read_slowly(*_, progress, **__):
        while True:  # until closing the screen makes `progress` raise
            progress(2, 5)
            time.sleep(0.01)

    monkeypatch.setattr(loader, "open_session", read_slowly)
    app = RecallApp(str(steered))
    assert snap_compare(app, terminal_size=size, run_before=lambda p: Person(p).sees("reading 40%"))
