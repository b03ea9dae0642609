"""The pruned file and its blobs are enough, whatever the host or the user has done with it."""

import json
import shutil
from pathlib import Path

import pytest

from recall_tui import RecallError, open_session
from tests.support.hosts_in_miniature import Claude, PiVersion1
from tests.support.steps import restore_all


def prune(host):
    session = open_session(host.path)
    outputs = [row for row in session.timeline() if row.kind == "tool"]
    session.pin(outputs[1].id)
    session.compress(f"{session.timeline()[0].id}..{outputs[2].id}", summary="Early work. " * 9)
    session.compress(f"b1..{outputs[3].id}", summary="Work.", force=True)
    session.discard(outputs[4].id, force=True)
    session.write(force=True)
    return session


def test_a_moved_file_with_no_ledger_keeps_its_blocks_and_restores(host, scratch_home):
    rows = [(row.id, row.state, row.tier) for row in prune(host).timeline()]
    moved = host.path.rename(host.path.with_name("moved.jsonl"))
    shutil.rmtree(scratch_home / "recall" / "plans")
    session = open_session(moved)
    assert [(row.id, row.state, row.tier) for row in session.timeline()] == rows
    session.restore("b2")
    assert session.timeline()[0].id == "b1"
    assert restore_all(moved) == host.appended


def test_a_fresh_copy_over_a_pruned_file_has_nothing_staged(host):
    prune(host)
    host.path.write_bytes(host.appended)
    status = open_session(host.path).status()
    assert (status.staged, status.blocks) == (0, 0)


@pytest.mark.parametrize("new_ids", [False, True])
def test_a_fork_restores_in_its_own_session(tmp_path, new_ids):
    host = Claude(tmp_path / "s.jsonl").turn(calls=1)
    host.bookkeep()
    original = host.turns(7).context()
    prune(host)
    host.fork(tmp_path / "fork.jsonl", new_ids)
    host.turn()
    restore_all(host.path)
    host.assert_valid()
    assert host.context()[: len(original)] == original
    assert {record["sessionId"] for record in host.records()[:-5]} == {"s-2"}


@pytest.mark.parametrize("compacted", [False, True])
def test_a_file_that_pi_has_migrated_restores_as_a_tree(tmp_path, compacted):
    host = PiVersion1(tmp_path / "s.jsonl").turns(2)
    if compacted:
        host.compact()
    host.bookkeep()
    original = host.turns(7).context()
    prune(host)
    host.migrate()
    host.turn()
    assert open_session(host.path).staged() == []
    restore_all(host.path)
    host.assert_valid()
    assert host.context()[: len(original)] == original


def test_a_staged_plan_survives_a_migration(tmp_path):
    host = PiVersion1(tmp_path / "s.jsonl").turns(8)
    open_session(host.path).compress("m1..m8", summary="Work.")
    host.migrate()
    migrated = host.path.read_bytes()
    assert open_session(host.path).write().changes == 1
    host.assert_valid()
    assert restore_all(host.path) == migrated


def test_a_compaction_that_keeps_from_a_block_keeps_all_of_it_once_restored(pi):
    session = open_session(pi.path)
    session.compress("m5..m11", summary="Work.")
    session.write()
    block = next(record for record in pi.records() if "[RCL:b:" in json.dumps(record))
    pi.add({"type": "compaction", "summary": "Earlier.", "firstKeptEntryId": block["id"]})
    assert open_session(pi.path).staged() == []
    restore_all(pi.path)
    pi.assert_valid()
    assert "call_6_0 step 30" in pi.sent()


def test_text_that_quotes_a_real_pointer_stays_text(host):
    prune(host)
    texts = [
        block.get("text") or block.get("content")
        for _, blocks in host.context()
        for block in blocks
    ]
    texts = [text[0]["text"] if isinstance(text, list) else text for text in texts]
    block, output = (next(t for t in texts if t and t.startswith(f"[RCL:{c}:")) for c in "bo")
    host.turn(ask=block, output=output)
    assert restore_all(host.path) == host.appended


def test_a_missing_blob_is_named_and_the_rest_restores(pi, scratch_home):
    session = open_session(pi.path)
    lost = session.discard("m3", "m7").pointers[0][7:-1]
    session.write()
    blob = next((scratch_home / "recall").rglob(f"{lost}*"))
    kept = blob.rename(scratch_home / "elsewhere")
    session = open_session(pi.path)
    with pytest.raises(RecallError, match=lost):
        session.restore("m3")
    assert lost in session.restore_all().lost[0]
    session.write()
    assert "call_6_0 step 30" in pi.sent()
    kept.rename(blob)
    assert restore_all(pi.path) == pi.appended


@pytest.mark.parametrize("harm", [Path.unlink, lambda blob: blob.write_bytes(b"spoilt")])
def test_a_write_stores_a_block_again_if_it_was_harmed_since_staging(pi, scratch_home, harm):
    original = pi.path.read_bytes()
    session = open_session(pi.path)
    session.compress("m5..m12", summary="Work.")
    blobs = list((scratch_home / "recall").rglob("*.zst"))
    assert len(blobs) > 1
    for blob in blobs:
        harm(blob)
    session.write()
    assert pi.path.read_bytes() != original
    assert restore_all(pi.path) == original


def test_a_block_whose_blob_is_missing_keeps_its_number_and_stays_in_sight(pi, scratch_home):
    session = open_session(pi.path)
    session.compress("m5..m12", summary="Work.")
    session.write()
    shutil.rmtree(scratch_home / "recall")
    session = open_session(pi.path)
    for attempt in (lambda: session.restore("b1"), lambda: session.compress("m1..m9")):
        with pytest.raises(RecallError, match="missing"):
            attempt()
    assert session.compress("m6..m13").targets == ("b2",)


def test_a_block_that_a_compaction_cuts_through_still_restores(pi):
    session = open_session(pi.path)
    session.pin("m9")
    session.compress("m1..m20", summary="Work.")
    session.write()
    kept = next(r for r in pi.records() if "look at problem 9 " in json.dumps(r))
    pi.add({"type": "compaction", "summary": "Earlier.", "firstKeptEntryId": kept["id"]})
    restore_all(pi.turn().path)
    pi.assert_valid()
    assert b"[RCL:" not in pi.path.read_bytes()
    assert "call_10_0 step 30" in pi.sent()


def test_a_summary_or_note_edited_in_the_file_stands_and_still_restores(host):
    session = open_session(host.path)
    outputs = [row.id for row in session.timeline() if row.kind == "tool"]
    session.extract(outputs[4], note="The key is sk-123.")
    session.compress("m1..m9", summary="The key is sk-123.")
    session.write()
    host.path.write_bytes(host.path.read_bytes().replace(b"sk-123", b"XXX"))
    session = open_session(host.path)
    assert (session.timeline()[0].title, session.staged()) == ("The key is XXX.", [])
    assert restore_all(host.path) == host.appended
