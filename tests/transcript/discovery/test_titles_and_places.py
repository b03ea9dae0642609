"""Sessions are found wherever their hosts put them, under the right title, by any printed id."""

import json
import sqlite3
from contextlib import closing

import pytest

from recall_tui import open_session
from recall_tui.transcript.discovery.listings import find_sessions, path_of
from tests.support import builders
from tests.support.builders import Ask, Step
from tests.support.shapes import BY_NAME

ID = "00000000-0000-0000-0000-000000000000"
OTHER = "ffffffff-0000-4000-8000-000000000009"
LONG = [
    step
    for n in range(4)
    for step in (
        Ask("Why do the loaves burn?"),
        Step("See.", f"call_{n}", "cat", "crumb " * 40_000),
    )
]
PLACES = {
    "claude": f".claude/projects/-srv-bakery/{ID}.jsonl",
    "pi": ".pi/agent/sessions/--srv-bakery--/2026_bakery.jsonl",
    "codex": f".codex/sessions/2026/06/01/rollout-2026-06-01T08-00-00-{ID}.jsonl",
    "dsh": ".dsh/sessions/--srv-bakery--/session-1/session.jsonl.zstd",
}


def put(path, name, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(BY_NAME[name].file.pack(BY_NAME[name].plain(records)))
    return path


def titles(path):
    """In the list, and once opened."""
    return {*(one.title for one in find_sessions()), open_session(path).title}


def naming(name, title, by_person):
    if name == "claude":
        kind, field = ("custom-title", "customTitle") if by_person else ("ai-title", "aiTitle")
        return {"type": kind, field: title, "sessionId": ID}
    if name == "dsh":
        data = {"title": title, "source": {"kind": "user" if by_person else "provider"}}
        return {"type": "session/title", "seq": 900 + by_person, "time": 1, "data": data}
    if name == "pi":
        return {"type": "session_info", "timestamp": builders.stamp(900), "name": title}
    return {"type": "event_msg", "payload": {"type": "thread_name_updated", "thread_name": title}}


@pytest.mark.parametrize("name", PLACES)
def test_the_persons_title_wins_wherever_it_is(scratch_home, name):
    records = BY_NAME[name].records(LONG)
    records.insert(len(records) // 2, naming(name, "rye", by_person=True))
    if name in ("claude", "dsh"):
        records.append(naming(name, "Investigate burning", by_person=False))
    assert titles(put(scratch_home / PLACES[name], name, records)) == {"rye"}


@pytest.mark.parametrize(
    ("record", "is_own"),
    [
        ({"type": "summary", "summary": "rye", "leafUuid": OTHER}, False),
        ({"type": "summary", "summary": "rye", "leafUuid": ID[:-1] + "6"}, True),
        ({"type": "custom-title", "customTitle": "rye", "sessionId": OTHER}, False),
        ({"type": "ai-title", "aiTitle": "rye", "sessionId": OTHER}, False),
    ],
)
def test_a_title_never_comes_from_another_session(scratch_home, record, is_own):
    records = BY_NAME["claude"].records(LONG)
    records[0]["sessionId"] = OTHER  # as in a session that was resumed under a new id
    path = put(scratch_home / PLACES["claude"], "claude", [record, *records])
    assert titles(path) == {"rye" if is_own else "Why do the loaves burn?"}


@pytest.mark.parametrize(
    ("settings", "value", "folder"),
    [
        (".pi/agent/settings.json", "~/talks", "talks"),
        (".pi/agent/settings.json", "~/.pi/agent/sessions/all", ".pi/agent/sessions/all"),
        ("bakery/.pi/settings.json", ".pi/talks", "bakery/.pi/talks"),
    ],
)
def test_pi_is_followed_to_its_session_folder(scratch_home, monkeypatch, settings, value, folder):
    path = put(scratch_home / folder / "2026_bakery.jsonl", "pi", BY_NAME["pi"].records())
    for made in (scratch_home / "bakery", (scratch_home / settings).parent):
        made.mkdir(parents=True, exist_ok=True)
    (scratch_home / settings).write_text(json.dumps({"sessionDir": value}))
    monkeypatch.chdir(scratch_home / "bakery")
    assert [one.path for one in find_sessions()] == [path]


@pytest.mark.parametrize("value", ["\0", "~nobody9/talks", 5])
def test_a_session_folder_that_cannot_exist_hides_no_other(scratch_home, value):
    path = put(scratch_home / ".pi/agent/sessions/p/a.jsonl", "pi", BY_NAME["pi"].records())
    (scratch_home / ".pi/agent/settings.json").write_text(json.dumps({"sessionDir": value}))
    assert [one.path for one in find_sessions()] == [path]


def test_every_store_of_opencode_is_listed_and_its_short_ids_are_accepted(scratch_home):
    folder = scratch_home / ".local/share/opencode"
    folder.mkdir(parents=True)
    stores = {
        "opencode.db": [("ses_18abcdefghij", "old name", 1000), ("ses_27abcdefghij", "rye", 3000)],
        "opencode-stable.db": [("ses_18abcdefghij", "spelt", 2000)],
    }
    for name, rows in stores.items():
        with closing(sqlite3.connect(folder / name)) as store, store:
            store.execute("CREATE TABLE session (id, title, time_updated, directory, parent_id)")
            store.executemany("INSERT INTO session VALUES (?, ?, ?, '/srv/bakery', NULL)", rows)
    (folder / "opencode-broken.db").write_text("This is no database.")
    found = find_sessions()
    assert [one.title for one in found] == ["rye", "spelt"]
    assert [path_of(one.short_id).name for one in found] == [one.id for one in found]
