"""The picker's figures and preview."""

import json
import os
import re
import shutil
import sqlite3
import threading
from contextlib import closing

import psutil
import pytest

from recall_tui import open_session
from recall_tui.session.files import steering_files
from recall_tui.session.overview.worker import Worker
from recall_tui.session.usage import usage_report
from recall_tui.store import index
from recall_tui.store.home import Home
from recall_tui.tui import overviews
from recall_tui.tui.app import RecallApp
from tests.support.driver import Person, opened
from tests.support.hosts_in_miniature import Claude

pytestmark = pytest.mark.anyio


@pytest.fixture
def folder(scratch_home):
    (made := scratch_home / ".claude/projects/app").mkdir(parents=True)
    return made


@pytest.fixture
def held(monkeypatch):
    """A session in a file called huge.jsonl is not measured until the test ends."""
    released, measure = threading.Event(), Worker.measure

    def slowly(worker, listing, **options):
        if listing.id == "huge":
            released.wait()
        return measure(worker, listing, **options)

    monkeypatch.setattr(Worker, "measure", slowly)
    yield
    released.set()


def row(me, title):
    return next(line for line in me.screen.splitlines() if title in line and " claude " in line)


def workers():
    running = (one for one in psutil.Process().children() if one.status() != psutil.STATUS_ZOMBIE)
    return [one for one in running if Worker.__module__ in one.cmdline()]


@pytest.mark.parametrize("size", [(80, 24), (200, 50)])
async def test_a_row_has_the_sessions_own_fill_and_cost(folder, long, size):
    with open_session(shutil.copy(long, folder)) as session:
        tokens, price = session.tokens(), usage_report(session).totals.price
    async with opened(size=size) as me:
        share = (tokens.current + tokens.overhead) / tokens.window
        assert row(me, "Fix login").split("│")[1].split()[-2:] == [f"~{share:.0%}", price]
        assert f"{price} at API prices" in me.screen


@pytest.mark.parametrize("size", [(80, 24), (200, 50)])
async def test_the_preview_follows_the_cursor_and_is_only_text(folder, size):
    for name in ("walrus", "narwhal"):
        host = Claude(folder / f"{name}.jsonl").turn(ask=f"About the {name}")
        host.ask(f"feed [red]the {name}\x1b]0;title\x07")
        host.say(f"The {name} is fed. " + "It ate well. " * 400)
    async with opened(size=size) as me:
        assert "feed [red]the narwhal " in me.screen and "The narwhal is fed." in me.screen
        await me.press("down")
        assert "The walrus is fed." in me.screen and " …" in me.screen


async def test_each_state_is_named_and_looking_changes_nothing(folder):
    hosts = {
        name: Claude(folder / f"{name}.jsonl").turn(ask=f"The {name} one").turns(3)
        for name in ("first", "second", "third", "fourth")
    }
    for name in ("first", "second"):
        open_session(hosts[name].path).discard("call_1_0")
    open_session(hosts["second"].path).write()
    hosts["third"].path.write_bytes(hosts["third"].path.read_bytes() + b'{"type":"user","mess')
    files = [*folder.iterdir(), *Home.locate().plans.iterdir()]
    before = [(file.read_bytes(), file.stat().st_mtime_ns) for file in files]
    async with opened() as me:
        states = [row(me, f"The {name} one").split("one")[1].split()[:2] for name in hosts]
        assert states == [["±", "staged"], ["✓", "pruned"], ["⚠", "damaged"], ["app", "claude"]]
        await me.type("third")
        assert "⚠ 1 problem: " in me.screen
    assert [(file.read_bytes(), file.stat().st_mtime_ns) for file in files] == before


async def test_an_unknown_model_is_given_no_price(scratch_home, debugging):
    (folder := scratch_home / ".pi/agent/sessions/app").mkdir(parents=True)
    renamed = re.sub(rb'"model":"[^"]+"', b'"model":"home-made"', debugging.read_bytes())
    (folder / "a.jsonl").write_bytes(renamed)
    async with opened() as me:
        assert "$" not in me.screen and "no price is known" in me.screen


async def test_a_session_that_cannot_be_read_says_why(folder):
    host = Claude(folder / "a.jsonl").turns(4)
    with open_session(host.path) as session:
        session.discard("call_1_0")
        steering_files(session)[0].write_text("not a plan\n")
    async with opened(size=(200, 50)) as me:
        assert "✗ unreadable" in row(me, "Please look") and "✗ the plan" in me.screen


async def test_only_rows_near_the_screen_are_read_and_the_next_run_reads_none(folder):
    for number in range(40):
        Claude(folder / f"{number}.jsonl").turn(ask=f"Task {number}.")
    async with opened() as me:
        assert 9 <= len(index.entries(Home.locate(), "overview")) < 20
        await me.press(*["pagedown"] * 5)
        assert "%" in row(me, "Task 0.")
    await me.until(lambda: not workers())
    async with opened() as me:
        assert "%" in row(me, "Task 39.") and not workers()


async def test_a_huge_session_holds_up_neither_other_rows_nor_opening(folder, held, monkeypatch):
    small = Claude(folder / "small.jsonl").turn(ask="The small one")
    Claude(folder / "huge.jsonl").turn(ask="The huge one").turns(2)
    monkeypatch.setattr(overviews, "COUNTED_AT_ONCE", small.path.stat().st_size)
    async with RecallApp().run_test() as pilot:
        me = Person(pilot)
        await me.sees("%")
        assert "%" in row(me, "The small one") and "Reading…" in me.screen
        me.app.simulate_key("enter")
        await me.sees("Timeline")
        await me.until(lambda: not workers())


async def test_a_huge_session_gives_way_to_a_large_one_under_the_cursor(folder, held, monkeypatch):
    Claude(folder / "large.jsonl").turn(ask="The large one")
    Claude(folder / "huge.jsonl").turn(ask="The huge one").turns(4)
    monkeypatch.setattr(overviews, "COUNTED_AT_ONCE", 0)
    async with RecallApp().run_test() as pilot:
        me = Person(pilot)
        await me.until(workers)
        me.app.simulate_key("down")
        await me.sees("you   The large one")


async def test_looking_again_takes_in_what_was_appended(folder):
    host = Claude(folder / "a.jsonl").turn()
    async with opened() as me:
        host.ask("one more thing")
        await me.press("ctrl+r")
        assert "you   one more thing" in me.screen


async def test_a_host_is_run_only_for_the_cursors_session_and_only_once(scratch_home, monkeypatch):
    (data := scratch_home / ".local/share/opencode").mkdir(parents=True)
    with closing(sqlite3.connect(data / "opencode.db")) as store, store:
        store.executescript("""
            CREATE TABLE session (id, title, directory, time_updated, parent_id);
            CREATE TABLE message (session_id, time_updated);
            CREATE TABLE part (session_id, time_updated);
            INSERT INTO session VALUES ('ses_a', 'A', '/', 2000, NULL), ('ses_b', 'B', '/', 1, NULL)
        """)
    (export := data / "export.json").write_text(json.dumps({
        "info": {"id": "ses_a"},
        "messages": [{
            "info": {"id": "msg_1", "role": "user", "time": {"created": 1}},
            "parts": [{"id": "prt_1", "type": "text", "text": "feed the walrus"}],
        }],
    }))  # fmt: skip
    (program := data / "opencode").write_text(f'#!/bin/sh\necho "$@" >>{data}/log; cat {export}')
    program.chmod(0o700)
    monkeypatch.setenv("PATH", f"{data}{os.pathsep}{os.environ['PATH']}")
    for _ in range(2):
        async with opened() as me:
            assert "you   feed the walrus" in me.screen
    assert (data / "log").read_text() == "export ses_a\n"
