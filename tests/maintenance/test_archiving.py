import json
import os
import pty
import shutil
import subprocess
import sys
import time

import pytest

from recall_tui import RecallError, open_session
from recall_tui.maintenance import archiving, cleanup, inspection
from recall_tui.maintenance.redaction.redaction import Redaction
from recall_tui.store import archive
from recall_tui.store.settings import load_settings, remember
from recall_tui.transcript.discovery.listings import find_sessions
from tests.support.builders import NEEDLE, STORY
from tests.support.shapes import BY_NAME

ID = "aaaaaaaa-0000-4000-8000-000000000000"
DAY = 86400
PLACES = {
    "claude": f".claude/projects/-srv-bakery/{ID}.jsonl",
    "pi": f".pi/agent/sessions/--srv-bakery--/2026-06-01T08-00-00-000Z_{ID}.jsonl",
    "codex": f".codex/sessions/2026/06/01/rollout-2026-06-01T08-00-00-{ID}.jsonl",
    "dsh": f".dsh/sessions/--srv-bakery--/session-{ID}/session.jsonl.zstd",
    "gemini": ".gemini/tmp/bakery/chats/session-2026-06-01T08-00-aaaaaaaa.jsonl",
}
every_host = pytest.mark.parametrize("host", PLACES)


@pytest.fixture
def put(save, scratch_home):
    def put(host="claude", content=None, days_old=3):
        path = save(host, scratch_home / PLACES[host], content)
        os.utime(path, (time.time() - days_old * DAY,) * 2)
        return path

    return put


def held(home):
    """All that the store has outside its blobs, unpacked."""
    content = b""
    for file in home.root.rglob("*"):
        if file.is_file() and home.blobs not in file.parents:
            with archive.opened(file) as opened:
                content += opened.read()
    return content


@every_host
def test_a_session_outlives_its_file_and_is_put_back_byte_for_byte(put, host, recall):
    path = put(host)
    original, (before,) = path.read_bytes(), find_sessions()
    spent = json.loads(recall("usage", "--json").stdout)["calls"]
    recall("archive", "--all")
    assert [(one.path, one.archived) for one in find_sessions()] == [(path, True)]
    assert json.loads(recall("usage", "--json").stdout)["calls"] == spent
    path.unlink()
    (after,) = find_sessions()
    assert (after.id, after.title, after.fate) == (before.id, before.title, "archived")
    assert json.loads(recall("usage", "--json").stdout)["calls"] == spent
    assert json.loads(recall("search", NEEDLE, "--scope", "all", "--json").stdout)["hits"]
    recall("archive", after.id, "--put-back")
    assert path.read_bytes() == original
    assert path.stat().st_mtime > time.time() - DAY


def test_subagents_and_spilled_outputs_go_with_it(put, save):
    notice = b"Output saved to: /x/tool-results/big.txt"
    path = put(content=BY_NAME["claude"].content().replace(b"oven 2 tray 0", notice))
    content = BY_NAME["claude"].content().replace(b"tray", b"shelf")
    agent = save("claude", path.with_suffix("") / "subagents/agent-a1.jsonl", content)
    spill = save("claude", path.with_suffix("") / "tool-results/big.txt", b"the rest of it")
    assert archiving.keep(path).files == 3
    shutil.rmtree(path.parent)
    assert {one.id for one in find_sessions(subagents=True)} == {ID, "agent-a1"}
    session = open_session(ID)
    assert "the rest of it" in session.show("call_2")
    archiving.put_back(session.path)
    assert (agent.read_bytes(), spill.read_bytes()) == (content, b"the rest of it")


def test_putting_back_replaces_no_file(put):
    kept = archiving.keep(path := put())
    path.write_bytes(b"another")
    with pytest.raises(RecallError, match="nothing was replaced"):
        archiving.put_back(kept.path)
    assert path.read_bytes() == b"another"


def test_a_copy_follows_growth_but_is_set_aside_if_the_host_has_lost_messages(put):
    whole = BY_NAME["claude"].content()
    start = b"".join(whole.splitlines(keepends=True)[:3])
    archiving.keep(put(content=start))
    assert archiving.keep(put(content=whole)).state == "archived"
    assert [one.id for one in find_sessions()] == [ID]
    archiving.keep(path := put(content=start))
    path.unlink()
    archiving.put_back(open_session(f"{ID}~1").path)
    assert path.read_bytes() == whole


def test_a_databases_rows_come_back_as_they_were(database, recall):
    store, id = database
    before = sorted(store.iterdump())
    recall("archive", id)
    for table in ("session", "message", "part", "todo"):
        store.execute(f"DELETE FROM {table}")
    assert [(one.id, one.title) for one in find_sessions()] == [(id, "Burnt loaves")]
    assert open_session(id).search(NEEDLE).hits
    archiving.put_back(open_session(id).path)
    assert sorted(store.iterdump()) == before
    assert "nothing was replaced" in recall("archive", id, "--put-back", expect=1).stderr


@every_host
@pytest.mark.parametrize("deleted", [False, True])
def test_a_redaction_reaches_the_archive(put, host, deleted, home, prune):
    prune(path := put(host))
    kept = archiving.keep(path)
    if deleted:
        path.unlink()
    with Redaction(open_session(kept.path if deleted else path), [NEEDLE]) as redaction:
        assert redaction.apply() == []
    assert not inspection.verify(home).faults
    path.unlink(missing_ok=True)
    archiving.put_back(kept.path)
    session = open_session(path)
    shown = "".join(session.show(message.id) for message in session.history.messages)
    assert "[REDACTED]" in shown
    assert NEEDLE not in shown


def test_cleaning_keeps_an_archived_sessions_blobs(put, home, prune, restored):
    original = (path := put()).read_bytes()
    prune(path)
    kept = archiving.keep(path)
    path.unlink()
    cleanup.clean(home, remove=True, forget_missing=True)
    assert inspection.size_of(home).archive.bytes > kept.bytes
    archiving.put_back(kept.path)
    assert restored(path) == original


def test_a_damaged_copy_is_named_and_never_put_back(put, home):
    kept = archiving.keep(path := put())
    path.unlink()
    kept.path.write_bytes(kept.path.read_bytes()[:-9])
    assert [(one.kind, one.path) for one in inspection.verify(home).faults] == [
        ("damaged-archive", kept.path)
    ]
    with pytest.raises(RecallError, match="damaged"):
        archiving.put_back(kept.path)
    assert list(path.parent.iterdir()) == []


def test_the_only_copy_is_forgotten_only_when_confirmed(put, recall, home):
    archiving.keep(path := put())
    path.unlink()
    recall("search", NEEDLE, "--scope", "all")
    assert "--yes" in recall("archive", ID, "--forget", expect=1).stderr
    recall("archive", ID, "--forget", "--yes")
    assert NEEDLE.encode() not in held(home)
    assert find_sessions() == []


def test_with_leave_what_a_host_would_delete_is_archived_unless_it_was_forgotten(put, recall):
    put("claude"), put("pi")
    recall("sessions")
    assert not any(one.archived for one in find_sessions())
    remember("archive", True)
    recall("sessions")
    assert [one.host for one in find_sessions() if one.archived] == ["claude"]
    recall("archive", next(one.address for one in find_sessions() if one.archived), "--forget")
    recall("sessions")
    assert not any(one.archived for one in find_sessions())


def test_install_asks_once_and_only_on_a_terminal(recall):
    def on_terminal(typed):
        ours, theirs = pty.openpty()
        os.write(ours, typed)
        command = [sys.executable, "-m", "recall_tui", "install", "claude"]
        subprocess.run(command, stdin=theirs, stdout=theirs, stderr=theirs, check=True, timeout=60)
        os.close(theirs)
        with open(ours, "rb", buffering=0) as screen:
            return screen.read(1 << 16)

    recall("install", "claude")
    assert load_settings().archive is None
    assert b"compressed copies" in on_terminal(b"n\n")
    assert load_settings().archive is False
    assert b"compressed copies" not in on_terminal(b"y\n")


@pytest.mark.parametrize(
    ("host", "settings", "fate"),
    [
        ("claude", {}, "goes in 2d"),
        ("claude", {"cleanupPeriodDays": 365}, ""),
        ("claude", {"cleanupPeriodDays": 7}, "goes now"),
        ("gemini", {}, "goes in 2d"),
        ("gemini", {"general": {"sessionRetention": {"maxAge": "4w"}}}, "goes in 11h"),
        ("gemini", {"general": {"sessionRetention": {"enabled": False}}}, ""),
        ("pi", {}, ""),
    ],
)
def test_the_list_says_what_is_about_to_go(put, scratch_home, host, settings, fate):
    path = put(host, days_old=27.5)
    (scratch_home / f".{host}/settings.json").write_text(json.dumps(settings))
    assert [one.fate for one in find_sessions()] == [fate]
    archiving.keep(path)
    assert [one.fate for one in find_sessions()] == [""]


def test_of_a_deleted_session_only_blobs_stay_and_a_moved_one_restores(
    put, prune, restored, recall, home, tmp_path
):
    original = (path := put()).read_bytes()
    prune(path)
    recall("status", path)
    moved = path.rename(tmp_path / "moved.jsonl")
    path.parent.rmdir()
    recall("sessions")
    assert b"Tried the ovens" not in held(home)
    assert STORY[0].text.encode() not in held(home)
    cleanup.clean(home, remove=True)
    assert restored(moved) == original
