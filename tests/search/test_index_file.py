"""The index on disk: appends, damage, kills, full disks and company."""

import json
import random
import re
import resource
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import pytest

from recall_tui import open_session
from recall_tui.session import glance, indexing
from recall_tui.session.search import Searcher
from recall_tui.store import index
from recall_tui.store.home import Home
from recall_tui.store.settings import Settings
from recall_tui.transcript import index_upkeep, places
from tests.support.hosts_in_miniature import Claude, Pi

SESSIONS = 6
WORDS_ONLY = Settings(semantic=False)
STOPS_HALF_WAY = """
import os, signal
from recall_tui.session.search import Searcher
from recall_tui.store.settings import Settings

def progress(stage, done, total):
    if done == 3:
        os.kill(os.getpid(), signal.SIGKILL)

Searcher(Settings()).search("walrus", progress=progress)
"""


@pytest.fixture
def machine(scratch_home):
    (folder := scratch_home / ".pi/agent/sessions/app").mkdir(parents=True)
    return [
        Pi(folder / f"1_{number}.jsonl").turn(ask=f"walrus marker{number}x").turns(5)
        for number in range(SESSIONS)
    ]


def found(query="walrus", **options):
    return Searcher(WORDS_ONLY).search(query, **options).hits


def index_file():
    (path,) = Home.locate().cache.glob("*.sqlite")
    return path


def documents():
    with closing(sqlite3.connect(index_file())) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchone() == ("ok",)
        return connection.execute("SELECT count(*) FROM documents").fetchone()[0]


def messages(machine):
    return sum(len(open_session(host.path, count=False).history.messages) for host in machine)


def test_the_file_is_private(machine):
    found()
    assert index_file().stat().st_mode & 0o077 == 0


def scribble(path):
    data = bytearray(path.read_bytes())
    data[4096:] = random.Random(0).randbytes(len(data) - 4096)
    path.write_bytes(data)


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.unlink(),
        lambda path: shutil.rmtree(path.parent),
        lambda path: path.write_bytes(b""),
        lambda path: path.write_bytes(b"not a database" * 100),
        lambda path: path.write_bytes(path.read_bytes()[:9000]),
        scribble,
    ],
    ids=["deleted", "folder deleted", "emptied", "overwritten", "truncated", "scribbled on"],
)
def test_a_damaged_index_rebuilds_itself(machine, damage):
    found()
    damage(index_file())
    assert len(found()) == SESSIONS
    assert documents() == messages(machine)


def test_damage_that_sqlite_cannot_notice_hides_nothing(machine):
    found()
    index_file().write_bytes(index_file().read_bytes().replace(b"walrus", b"walnut"))
    assert len(found(layers=["literal"])) == SESSIONS


@pytest.mark.parametrize("error", [TypeError, IndexError])
def test_a_failure_of_the_caller_leaves_the_index_alone(machine, error):
    def fail(*_):
        raise error

    found()
    before = documents()
    machine[0].ask("more")
    with pytest.raises(error):
        found(progress=fail)
    assert documents() == before


def test_an_index_that_stays_locked_is_not_deleted(machine, monkeypatch):
    monkeypatch.setattr(index.using, "__defaults__", (0,))
    monkeypatch.setattr(index, "_ENTRY_WAIT_SECONDS", 0)
    found()
    before = documents()
    machine[0].ask("a quokka")
    with closing(sqlite3.connect(index_file())) as other:
        other.execute("BEGIN IMMEDIATE")
        assert len(found("quokka")) == 1
    assert documents() == before


def test_on_a_full_disk_search_still_finds_and_index_says_that_it_failed(machine, recall):
    full = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (70_000, 70_000))
    done = recall("search", "walrus", "--scope=all", "--json", preexec_fn=full)
    assert len(json.loads(done.stdout)["hits"]) == SESSIONS
    for what in ("--all", machine[0].path):
        assert "cannot write the index" in recall("index", what, preexec_fn=full, expect=1).stderr
    assert len(found()) == SESSIONS


def test_a_kill_keeps_what_was_done_and_the_next_search_does_the_rest(machine):
    assert subprocess.run([sys.executable, "-c", STOPS_HALF_WAY], check=False).returncode == -9
    assert documents() == messages(machine) // 2
    assert len(found()) == SESSIONS


def test_processes_at_once_each_find_all_and_index_each_message_once(machine, recall):
    def search(_):
        return len(json.loads(recall("search", "walrus", "--scope=all", "--json").stdout)["hits"])

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(search, range(3))) == [SESSIONS] * 3
    assert documents() == messages(machine)


def test_a_warm_search_loads_only_the_formats_of_its_hits(machine):
    """Speed is measured by the benchmarks; this names what would most easily creep back."""
    hit_hosts = {one.host for one in Searcher(Settings()).search("walrus").sources.values()}
    command = [sys.executable, "-v", "-m", "recall_tui", "search", "walrus", "--scope=all"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = " ".join(re.findall(r"^import '([\w.]+)'", done.stderr, re.MULTILINE))
    assert "walrus" in done.stdout
    assert set(re.findall(r"hosts\.(\w+)\.format", loaded)) == hit_hosts
    unneeded = r"transcript\.reader|core\.history|hosts\.(?:installer|launch)|hashlib|subprocess"
    assert re.findall(unneeded, loaded) == []


def test_helpers_share_the_work(machine, monkeypatch):
    monkeypatch.setattr(indexing, "HELPED_FROM", 0)
    assert len(found()) == SESSIONS
    assert documents() == messages(machine)


def test_the_caches_of_the_release_are_removed():
    home = Home.locate()
    old = [home.prepare(home.cache / name) / "text" for name in ("search", "overviews", "status")]
    for file in old:
        file.write_text("what was said")
    index_upkeep.forget_deleted(home)
    assert not any(file.parent.exists() for file in old)


@pytest.mark.parametrize("kind", [Pi, Claude])
def test_a_message_is_shown_from_its_place_as_the_session_would(tmp_path, monkeypatch, kind):
    def agrees():
        shown = [glance.message_text(str(host.path), f"m{n}", WORDS_ONLY) for n in range(1, 99)]
        session = open_session(host.path)
        whole = [session.show(message.id) for message in session.history.messages]
        return shown == whole + [None] * (98 - len(whole))

    monkeypatch.setattr(places, "SMALLEST_KEPT", 0)
    host = kind(tmp_path / "s.jsonl").turns(6)
    assert glance.message_text(str(host.path), "m1", WORDS_ONLY) is None
    session = open_session(host.path)
    assert agrees()
    host.turn(ask="and now?")
    assert agrees()
    session.discard("m3", force=True)
    session.write(force=True)
    assert glance.message_text(str(host.path), "m1", WORDS_ONLY) is None
    open_session(host.turns(4).path)
    host.turn(ask="and then?")
    assert agrees()
