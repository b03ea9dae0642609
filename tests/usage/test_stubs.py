"""What others add up from a pruned file is what it was, but for one call's lowered input."""

import json
import shutil

import pytest
import zstandard
from click.testing import CliRunner

from recall_tui import open_session
from recall_tui.cli.secrets import redact
from recall_tui.store.home import Home
from recall_tui.usage.charges import recorded_in
from tests.support.billed_story import Story
from tests.support.builders import NEEDLE
from tests.support.steps import SUMMARY, compress, context, prune, restore_all, steering
from tests.usage.billed import BILLED, FRESH, READ, WRITTEN

WITH_STUBS = [
    name for name, shape in BILLED.items() if name != "gemini"
]  # its log keeps every line


def only(*names):
    return pytest.mark.parametrize("shape", names, indirect=True)


def lowered(path):
    return [c for c in recorded_in(path, originals=False) if c.prompt < FRESH + READ + WRITTEN]


@only(*WITH_STUBS)
@pytest.mark.parametrize("last", ["oven 2 tray", "You are welcome"])
def test_a_block_keeps_the_bill_and_is_restored_exactly(shape, path, last):
    calls = open_session(path)._state.charges()
    compress(path, "Why do the loaves", last)
    seen = recorded_in(path, originals=False)
    assert [(c.time, c.model, c.output) for c in seen] == [
        (c.time, c.model, c.output) for c in calls
    ]
    assert len(lowered(path)) <= 1
    reopened = open_session(path)
    assert (reopened._state.charges(), reopened.problems(), reopened.staged()) == (calls, [], [])
    assert restore_all(path) == shape.content()


def test_our_own_bill_is_whole_whatever_is_hidden(path):
    calls = recorded_in(path)
    prune(path)
    assert recorded_in(path) == calls != []


@only("pi-v1", "opencode")
def test_in_a_list_the_last_stub_has_the_lowered_figure(path):
    compress(path, "Why do the loaves", "You are welcome")
    assert lowered(path) == recorded_in(path, originals=False)[-1:]


@only("claude", "pi")
@pytest.mark.parametrize("last", ["oven 2 tray", "You are welcome"])
def test_in_a_tree_no_stub_is_on_the_way_from_the_newest_record(shape, path, last):
    compress(path, "Why do the loaves", last)
    records = map(json.loads, path.read_text().splitlines()[shape.format == "pi" :])
    by_id = {id: record for record in records if (id := record.get("uuid", record.get("id")))}
    record = list(by_id.values())[-1]
    while record:
        assert "[RCL:u:" not in record.get("recall", "")
        record = by_id.get(record[shape.parent_field])


@only("claude", "pi", "pi-v1", "opencode")
def test_without_the_blobs_stubs_are_no_messages_and_survive_a_write(shape, path, tmp_path):
    compress(path, "Why do the loaves", "oven 2 tray")
    bill, blobs = recorded_in(path, originals=False), Home.locate().blobs
    shutil.move(blobs, tmp_path / "away")
    assert all(text for _, text in context(path))
    with steering(path) as session:
        session.discard("call_4", force=True)
    assert len(recorded_in(path, originals=False)) == len(bill)
    shutil.copytree(tmp_path / "away", blobs, dirs_exist_ok=True)
    assert restore_all(path) == shape.content()


@only("pi-v1")
def test_a_compaction_that_keeps_from_a_stub_survives_migration_and_a_restore(path):
    compress(path, "Why do the loaves", "oven 2 tray")
    header, *records = map(json.loads, path.read_text().splitlines())
    for at, record in enumerate(records):
        record |= {"id": f"e{at}", "parentId": f"e{at - 1}" if at else None}
    stub = [record for record in records if "[RCL:u:" in record.get("recall", "")][-1]
    links = {"id": "cut", "parentId": records[-1]["id"], "firstKeptEntryId": stub["id"]}
    compaction = {"type": "compaction", "timestamp": "later", "summary": "Ovens.", **links}
    migrated = [header | {"version": 3}, *records, compaction]
    path.write_text("".join(json.dumps(record) + "\n" for record in migrated))
    sent = context(path)
    restore_all(path)
    assert (context(path), open_session(path).problems()) == (sent, [])
    assert len(sent) > 5 and "[RCL:" not in path.read_text()


def test_a_reply_of_nothing_but_reasoning_keeps_its_usage_when_that_is_left_out(tmp_path):
    story = Story(tmp_path / "s.jsonl").call(0, 100, "crumb " * 3000)
    thinking = [{"type": "thinking", "thinking": "Hmm.", "signature": "c2lnbmVk" * 40}]
    reply = {"id": "thought", "model": "claude-opus-5-6", "content": thinking}
    story.add(type="assistant", message=reply | {"usage": {"output_tokens": 77}})
    original = story.say("Go on.").call(100, 0).say("Thanks.").path.read_bytes()
    with steering(story.path) as session:
        session.discard("m3", force=True)
    assert "Hmm." not in story.path.read_text()
    assert [call.output for call in recorded_in(story.path, originals=False)] == [0, 77, 0]
    assert restore_all(story.path) == original


@only("claude", "pi")
def test_stubs_follow_their_block_through_a_redaction(shape, path):
    compress(path, "Why do the loaves", "oven 2 tray")
    done = CliRunner().invoke(redact, [str(path), "--yes"], input=NEEDLE)
    assert done.exit_code == 0, done.output
    assert len(recorded_in(path, originals=False)) == len(recorded_in(path)) == 8
    assert b"RCL:" not in restore_all(path)


@only("dsh", "gemini-json")
@pytest.mark.parametrize(
    "span", [("Then two", "oven 3 tray"), ("Oven two runs hot", "oven 4 tray")]
)
def test_a_block_that_takes_a_replys_slot_keeps_its_bill(shape, path, span):
    calls = recorded_in(path)
    compress(path, *span)
    seen = recorded_in(path, originals=False)
    assert [(c.model, c.output) for c in seen] == [(c.model, c.output) for c in calls]
    assert SUMMARY in shape.sent(path) and not open_session(path).problems()
    assert restore_all(path) == shape.content()


@only("dsh")
def test_a_block_of_one_reply_keeps_its_bill(shape, saved):
    records = shape.records()
    reply = next(record for record in records if "Oven two runs hot" in str(record))
    reply["data"]["message"]["content"][0]["text"] += " Very hot." * 300
    path = saved(original := zstandard.compress(shape.plain(records)))
    compress(path, "Oven two runs hot", "Oven two runs hot")
    assert len(recorded_in(path, originals=False)) == len(recorded_in(path)) == 8
    assert SUMMARY in shape.sent(path) and "Very hot" not in shape.sent(path)
    assert restore_all(path) == original
