"""Stand-ins that leave the traces which the real hosts were seen to leave."""

import json
import os
import shutil
import subprocess
import sys
import threading
import time

import psutil
import pytest

from recall_tui import ProtectedError, RecallError, open_session
from recall_tui.store import posix
from recall_tui.store.home import Home
from recall_tui.transcript.discovery.listings import find_sessions
from tests.support.builders import CWD
from tests.support.shapes import BY_NAME

pytestmark = pytest.mark.usefixtures("real_processes")


@pytest.fixture
def start(tmp_path):
    started = []

    def start(name, **options):
        process = subprocess.Popen(
            [name], executable="cat", stdin=subprocess.PIPE, cwd=tmp_path, **options
        )
        started.append(process)
        while psutil.Process(process.pid).cmdline() != [name]:  # it is set after Popen returns
            time.sleep(0.01)
        return process

    yield start
    for process in started:
        process.kill()
        process.communicate()


def live():
    listed = {one.path for one in find_sessions() if one.live}
    assert listed == {one.path for one in find_sessions() if open_session(one.address).owner()}
    return listed


def test_a_host_that_holds_its_file_open_loses_no_record(
    save, prune, restored, start, scratch_home
):
    path = save("codex", scratch_home / ".codex/sessions/2026/06/01/rollout-a.jsonl")
    original = path.read_bytes()
    grown, session = BY_NAME["codex"].grown(original), prune(path, write=False)
    with path.open("ab") as file:
        host = start("codex", stdout=file)
    assert live() == {path}
    with pytest.raises(RecallError, match=f"pid {host.pid}.*open"):
        session.write(force=True)
    host.stdin.write(grown.removeprefix(original))
    host.stdin.flush()
    while path.stat().st_size < len(grown):
        time.sleep(0.01)
    host.kill()
    host.wait()
    assert session.write(force=True).changes == 2
    assert restored(path) == grown


def test_a_host_that_opens_the_file_during_a_write_stops_it(save, prune, start, monkeypatch):
    path = save("codex")
    original, session = path.read_bytes(), prune(path, write=False)
    shutil.rmtree(Home.locate().blobs)  # so that the write is busy storing them when the host comes

    def fsync(descriptor):
        monkeypatch.setattr(os, "fsync", real_fsync)
        with path.open("ab") as file:
            start("codex", stdout=file)

    real_fsync = os.fsync
    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(RecallError, match="open for writing"):
        session.write()
    assert path.read_bytes() == original


@pytest.mark.parametrize("platform", [sys.platform, "darwin"], ids=["here", "without-leases"])
def test_a_record_written_to_the_old_file_just_after_the_swap_is_kept(
    save, prune, restored, monkeypatch, platform
):
    def wait_for_writers(*arguments, wait=posix.wait_for_writers):
        with monkeypatch.context() as patch:
            patch.setattr(sys, "platform", platform)
            return wait(*arguments)

    monkeypatch.setattr(posix, "wait_for_writers", wait_for_writers)
    path = save("codex")
    original, session = path.read_bytes(), prune(path, write=False)
    grown, old = BY_NAME["codex"].grown(original), path.stat()

    def append_late(file):
        with file:
            while os.path.samestat(old, path.stat()):
                time.sleep(0.001)
            time.sleep(0.2)
            file.write(grown.removeprefix(original))

    # A thread of this process, which the search for a live host passes over.
    host = threading.Thread(target=append_late, args=[path.open("ab")], daemon=True)
    host.start()
    session.write()
    host.join()
    assert restored(path) == grown


def test_any_writer_makes_a_session_live_and_no_reader_does(save, start):
    path = save()
    with path.open("rb") as file:
        start("less", stdout=file)
    assert open_session(path).owner() is None
    with path.open("ab") as file:
        start("logger", stdout=file)
    assert open_session(path).owner().holds_open


@pytest.mark.parametrize(("since", "running"), [(0, True), (-3600, False)], ids=["fresh", "stale"])
def test_claude_code_is_on_the_session_that_it_registered(
    since, running, save, start, scratch_home
):
    mine, _ = (save("claude", scratch_home / f".claude/projects/p/{id}.jsonl") for id in "ab")
    host = start("2.1.358")
    entry = {"pid": host.pid, "sessionId": "a", "startedAt": (time.time() + since) * 1000}
    save(at=scratch_home / f".claude/sessions/{host.pid}.json", content=json.dumps(entry).encode())
    assert live() == ({mine} if running else set())


def test_pi_is_on_the_newest_session_of_its_folder_and_never_on_a_copy(
    save, prune, start, scratch_home, tmp_path
):
    content, folder = BY_NAME["pi"].content(), scratch_home / ".pi/agent/sessions"
    save(at=folder / "--elsewhere--/0_bakery.jsonl", content=content)
    content = content.replace(CWD.encode(), bytes(tmp_path))
    _, newest = (save(at=folder / f"--here--/{at}_bakery.jsonl", content=content) for at in (1, 2))
    os.utime(newest, (9, 9))
    assert live() == set()
    start("pi")
    assert live() == {newest}
    with pytest.raises(ProtectedError, match="live"):
        prune(newest, write=False).write()
    assert open_session(shutil.copy(newest, tmp_path)).owner() is None


def test_an_older_session_that_pi_may_have_resumed_is_written_only_by_force(
    save, prune, start, scratch_home, tmp_path
):
    content, folder = BY_NAME["pi"].content(), scratch_home / ".pi/agent/sessions"
    elsewhere = save(at=folder / "--elsewhere--/0_bakery.jsonl", content=content)
    content = content.replace(CWD.encode(), bytes(tmp_path))
    older, newest = (
        save(at=folder / f"--here--/{at}_bakery.jsonl", content=content) for at in (1, 2)
    )
    os.utime(newest, (9, 9))
    start("pi")
    session = prune(older, write=False)
    with pytest.raises(ProtectedError, match="may have resumed it"):
        session.write()
    assert older.read_bytes() == content
    assert session.write(force=True).changes == 2
    assert prune(elsewhere, write=False).write().changes == 2
