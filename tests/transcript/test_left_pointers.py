"""Pruned files that something else has changed, so that a pointer or a link no longer fits."""

import json
import os
import shutil

import pytest

from recall_tui import RecallError, open_session
from tests.support.shapes import BY_NAME


@pytest.fixture
def log(tmp_path):
    path = tmp_path / "log.jsonl"
    path.write_bytes(BY_NAME["openai-lines"].content())
    os.utime(path, (0, 0))
    return path


def compress(path, target):
    session = open_session(path)
    session.compress(target, summary="Some baking.", force=True)
    session.write(force=True)


def test_a_block_made_by_a_store_that_lacked_an_earlier_one_is_restored(log, tmp_path, monkeypatch):
    original, ours, theirs = log.read_bytes(), os.environ["RECALL_HOME"], tmp_path / "theirs"
    compress(log, "m2..m6")
    monkeypatch.setenv("RECALL_HOME", str(theirs))
    compress(log, "m6..m10")
    monkeypatch.setenv("RECALL_HOME", ours)
    shutil.copytree(theirs / "blobs", f"{ours}/blobs", dirs_exist_ok=True)

    session = open_session(log)
    assert (session.status().blocks, session.problems()) == (2, [])
    session.restore_all()
    session.write(force=True)
    assert log.read_bytes() == original


def test_a_pointer_that_cannot_be_placed_is_named(log):
    compress(log, "m7..m8")
    trimmed = log.with_name("trimmed.jsonl")
    trimmed.write_bytes(b"".join(log.read_bytes().splitlines(keepends=True)[4:]))

    session = open_session(trimmed)
    [problem] = session.problems()
    assert (problem.kind, problem.line) == ("stray-pointer", 3)
    assert "oven 3 tray 59" in session.show(problem.message.split("show ")[1][:12])
    with pytest.raises(RecallError, match="m3 is a pointer"):
        session.restore_all()


def test_a_pointer_whose_first_line_was_edited_is_named(host):
    session = open_session(host.path)
    session.discard("m3")
    session.write(force=True)
    host.path.write_bytes(host.path.read_bytes().replace(b"tokens, hidden", b"tokens, gone"))
    assert [problem.kind for problem in open_session(host.path).problems()] == ["stray-pointer"]


@pytest.mark.parametrize("fix", [True, False])
def test_a_record_that_hangs_from_inside_a_block_is_relinked_by_any_write(host, fix):
    original = host.path.read_bytes()
    inside = open_session(host.path).history.message(8).record.id
    compress(host.path, "m1..m16")
    host.ask("Back again.")
    *pruned, appended = host.path.read_bytes().splitlines(keepends=True)
    appended = json.dumps(json.loads(appended) | {host.parent_key: inside}).encode() + b"\n"
    host.path.write_bytes(b"".join([*pruned, appended]))

    session = open_session(host.path)
    [problem] = session.problems()
    assert (problem.kind, problem.line) == ("missing-parent", len(pruned) + 1)
    earlier = len(session.history.context) - 1
    assert f"lose the {earlier} messages" in problem.message
    if fix:
        session.repair()
    session.write(force=True)
    host.assert_valid()
    assert "look at problem" in str(host.context()[0])
    assert open_session(host.path).problems() == []
    session.restore_all()
    session.write(force=True)
    assert host.path.read_bytes() == original + appended
