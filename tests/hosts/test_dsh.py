"""What is particular to DSH: its frames, and its own replace events."""

import copy
import json
import shutil

import pytest
import zstandard

from recall_tui import RecallError, open_session
from recall_tui.hosts import zstd
from recall_tui.store.home import Home
from tests.support import leaks
from tests.support.builders import EPOCH, NEEDLE, log, text
from tests.support.shapes import BY_NAME, body
from tests.support.steps import compress, prune, restore_all, steering, texts

pytestmark = pytest.mark.parametrize("shape", [BY_NAME["dsh"]], ids=["dsh"])


def surface(shape):
    return [record for record in shape.records() if "surfaceOp" in record]


def replacing(shape, content, kind, data, replaced):
    """The file, after the host has put one event in the place of others."""
    seqs, seq = [record["seq"] for record in replaced], len(shape.records()) - 1
    operation = {"op": "replace", "start": seqs[0], "end": seqs[-1]}
    event = {"type": kind, "seq": seq, "time": EPOCH + seq, "data": data}
    return shape.file.append(
        content, [body(event | {"sourceEventSeqs": seqs, "surfaceOp": operation})]
    )


def compacted(shape, content):
    summary = {
        "id": "s",
        "role": "user",
        "content": [text("So far.")],
        "source": {"kind": "plugin"},
    }
    return replacing(shape, content, "user/message", summary, surface(shape)[:8])


def test_what_the_host_compacted_comes_back_as_a_quote(shape, saved):
    original = compacted(shape, shape.content())
    path = saved(original)
    with steering(path) as session:
        assert [row.title for row in session.timeline()][:2] == ["So far.", "Fix it, please."]
        session.restore("call_1")
        session.restore("call_2")
    assert log(1) in shape.sent(path) and NEEDLE in shape.sent(path)
    assert not open_session(path).staged()
    assert restore_all(path) == original


def test_a_compaction_of_a_pruned_log_fits_the_original_too(shape, path, saved):
    prune(path)
    saved(compacted(shape, path.read_bytes()))
    assert shape.sent(path).startswith("So far.")
    assert restore_all(path) == compacted(shape, shape.content())


def test_a_result_that_the_host_shortened_counts_as_short_and_goes_with_its_original(shape, saved):
    result = next(record for record in surface(shape) if NEEDLE in str(record))
    data = copy.deepcopy(result["data"])
    data["message"]["content"][0]["content"] = [text("shortened " * 80)]
    original = replacing(shape, shape.content(), "tool/result", data, [result])
    whole = open_session(saved(shape.content())).tokens().current
    path = saved(original)
    with steering(path) as session:
        assert session.tokens().current < whole - 300 and NEEDLE in session.show("call_2")
        session.discard("call_2", force=True)
    assert "shortened" not in shape.sent(path)
    compress(path, "Then two", "oven 3 tray")
    assert "[RCL:o:" not in shape.sent(path)
    assert restore_all(path) == original


@pytest.mark.parametrize("where", ["end", "middle"])
def test_a_broken_frame_is_a_problem_that_is_kept_until_it_is_mended(shape, saved, where):
    whole = shape.content()
    at = len(whole) if where == "end" else whole.index(zstd.MAGIC, len(whole) // 2)
    original = whole[:at] + zstandard.compress(log(9).encode())[:40] + whole[at:]
    path = saved(original)
    assert [problem.kind for problem in open_session(path).problems()] == ["torn-line"]
    prune(path)
    assert restore_all(path) == original
    with steering(path) as session:
        session.repair()
    assert NEEDLE in shape.sent(path)
    assert restore_all(path) == original


def test_a_frame_that_is_still_being_written_is_read_once_it_is_whole(shape, path):
    grown = shape.grown(shape.content())
    path.write_bytes(grown[:-60])
    session = open_session(path)
    path.write_bytes(grown)
    assert session.refresh()
    assert session.timeline()[-1].title == "Golden." and not session.problems()


def test_a_file_that_unpacks_past_the_limit_is_refused(shape, saved, monkeypatch):
    monkeypatch.setattr(zstd, "LARGEST_UNPACKED", 1 << 20)
    with pytest.raises(RecallError, match="limit of 1 GB"):
        open_session(saved(shape.content() + zstandard.compress(b" " * (2 << 20))))


@pytest.mark.parametrize(("pauses", "problems"), [([5, 5], []), ([5], ["missing-record"])])
def test_a_gap_in_the_numbers_is_a_problem_and_a_packed_row_is_none(shape, saved, pauses, problems):
    records = shape.records()
    seq = len(records) - 1
    row = {"type": "text-chunks", "seq0": seq, "time0": EPOCH, "data": {"dt": pauses}}
    end = {"type": "turn/end", "seq": seq + 3, "time": EPOCH, "data": {}}
    session = open_session(saved(shape.plain([*records, row, end])))
    assert [problem.kind for problem in session.problems()] == problems


def test_a_later_version_is_refused(shape, saved):
    header, *events = shape.records()
    with pytest.raises(RecallError, match="version 5 needs a newer"):
        open_session(saved(shape.plain([header | {"version": 5}, *events])))


def migrated(path):
    """As DSH's notes have it: new numbers, the same times, and results no longer wrapped."""
    lines = b"".join(frame.plain for frame in zstd.frames(path.read_bytes())).splitlines()
    header, *events = map(json.loads, lines)
    events.insert(0, {"type": "turn/start", "time": EPOCH, "data": {"turn": 1}})
    for seq, event in enumerate(events):
        event["seq"] = seq
        if event["type"] == "tool/result":
            (result,) = event["data"]["message"]["content"]
            event["data"]["message"] |= {
                "role": "tool",
                "toolCallId": result["toolCallId"],
                "content": result["content"],
            }
    return [header | {"version": 4}, *events]


def test_hidden_parts_are_restored_after_a_migration(shape, path, saved):
    expected = migrated(path)
    with steering(path) as session:
        session.discard("call_2", force=True)
        session.discard("call_3", inputs=True, force=True)
    saved(zstandard.compress(shape.plain(migrated(path))))
    assert NEEDLE in open_session(path).show("call_2")
    restore_all(path)
    assert NEEDLE in shape.sent(path) and "[RCL:" not in shape.sent(path)
    assert b"[RCL:" not in shape.file.unpack(path.read_bytes()).replace(b"[RCL:f:", b"")
    assert texts(path) == texts(saved(shape.plain(expected)))


def test_a_block_from_before_a_migration_is_named_with_the_way_to_its_originals(shape, path, saved):
    compress(path, "Why do the loaves", "oven 2 tray")
    session = open_session(saved(shape.plain(migrated(path))))
    (problem,) = session.problems()
    assert NEEDLE in session.show(problem.message.split("show ")[1][:12])
    with pytest.raises(RecallError, match="before the host migrated"):
        session.restore_all()


def test_a_block_from_before_a_migration_gives_no_all_clear(shape, saved, recall, scratch_home):
    path = saved(shape.content(leaks.STORY))
    compress(path, "Why do the loaves", "oven 2 tray")
    path = saved(shape.plain(migrated(path)))
    shutil.rmtree(Home.locate().plans)  # the plan is the earlier file's
    assert "could not be read in full" in recall("search", path, "GITHUB_TOKEN", expect=1).stderr
    assert "ghp_" in recall("secrets", path).stdout
    assert "Left" not in recall("redact", path, "--yes", input=leaks.KEY).stdout
    assert leaks.files_with([leaks.KEY], scratch_home) == []
