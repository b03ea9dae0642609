"""No cache keeps anything of a session that was deleted."""

import json
import sys
from contextlib import closing

from recall_tui import open_session
from recall_tui.session import glance
from recall_tui.session.overview import cache as overviews
from recall_tui.store import posix
from recall_tui.store.home import Home
from recall_tui.store.index import Index
from recall_tui.store.settings import Settings, user_file
from recall_tui.transcript import index_upkeep
from recall_tui.transcript.discovery.listings import find_sessions
from tests.support import builders
from tests.support.builders import Ask
from tests.support.talk import save, story


def test_caches_forget_a_deleted_session_and_no_other(scratch_home, recall, monkeypatch):
    monkeypatch.setattr(glance, "SMALLEST_CACHED", 0)
    cache, folder = scratch_home / "recall/cache", scratch_home / ".pi/agent/sessions/--bakery--"
    user_file().parent.mkdir(parents=True, exist_ok=True)
    reply = "Baking with ./bake: batch_1, batch_2 and batch_3 were baked, every tray."
    command = f"{sys.executable} -c 'import sys; sys.stdin.read(); print(\"{reply}\")'"
    user_file().write_text(json.dumps({"model": {"command": command}}))

    def cached():
        with closing(Index(cache)) as index:
            kinds = [kind.split()[0] for (kind,) in index.run("SELECT kind FROM entries")]
        wanted = ("search", "status", "overview", "summary", "listing", "usage")
        return {kind: kinds.count(kind) for kind in wanted} | {
            "line": kinds.count("statusline") / 2
        }

    for name in ("sloe", "medlar"):
        talk = [Ask(f"The {name} ledger is private."), *story(12, lines=250)]
        path = save(folder / f"1_{name}.jsonl", talk, builders.pi)
        open_session(path).compress("m1..m9", writer="model", force=True)
        glance.status_of(str(path), Settings())
        recall("statusline", input=json.dumps({"transcript_path": str(path)}))
    for listing in find_sessions():
        overviews.measure(listing, Settings())
    recall("search", "ledger", "--scope", "all")
    recall("usage")
    assert set(cached().values()) == {2}, cached()

    path.unlink()
    recall("usage")
    assert set(cached().values()) == {1}, cached()
    assert not [one for one in cache.rglob("*") if one.is_file() and b"medlar" in one.read_bytes()]


def test_a_large_index_is_wiped_in_the_background(scratch_home, monkeypatch):
    monkeypatch.setattr(index_upkeep, "_WIPED_AT_ONCE", 0)
    path = save(scratch_home / "gone.jsonl", [Ask("The medlar ledger."), *story(1)], builders.pi)
    with open_session(path) as session:
        assert session.search("medlar").hits
    path.unlink()
    started, start = [], posix.start_detached
    monkeypatch.setattr(posix, "start_detached", lambda command: started.append(start(command)))
    index_upkeep.forget_deleted(home := Home.locate(), wait=False)
    assert [process.wait() for process in started] == [0]
    assert not any(b"medlar" in file.read_bytes() for file in home.cache.glob("index*"))
