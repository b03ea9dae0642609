"""A written session keeps its title and checkpoints, and the review says what it loses."""

import json
from uuid import UUID

import pytest

from recall_tui import open_session
from recall_tui.session.before_write import write_caveat
from tests.support import builders
from tests.support.builders import Ask, Step
from tests.support.steps import restore_all
from tests.support.talk import save, step, story

# With Claude Code's file, the prompts are the messages 1, 5 and 9.
TALK = [*story(1), Step("One."), Ask("Next."), step(2), Step("Two."), Ask("Last."), Step("Done.")]
FIRST, SECOND, LAST = (str(UUID(int=number)) for number in (1, 5, 9))


def records(path, kind):
    return [r for r in map(json.loads, path.read_text().splitlines()) if r["type"] == kind]


def write_block(path, target):
    with open_session(path) as session:
        session.compress(target, summary="Baked.", force=True)
        session.write(force=True)


@pytest.mark.parametrize("builder", [builders.pi, builders.pi_v1])
@pytest.mark.parametrize(("target", "names"), [("m1..m8", [TALK[0].text]), ("m5..m8", [])])
def test_pi_gets_a_title_only_where_a_block_would_be_it(tmp_path, builder, target, names):
    original = (path := save(tmp_path / "session.jsonl", TALK, builder)).read_bytes()
    write_block(path, target)
    assert [record["name"] for record in records(path, "session_info")] == names
    assert not open_session(path).problems(written=True)
    assert restore_all(path) == original


def snapshot(prompt, backups, update=False):
    files = {name: {"backupFileName": backup} for name, backup in backups.items()}
    state = {"messageId": prompt, "trackedFileBackups": files}
    return {
        "type": "file-history-snapshot",
        "messageId": "x" if update else prompt,
        "snapshot": state,
    }


def delta(prompt, name, backup):
    changed = {"trackingPath": name, "backup": {"backupFileName": backup}}
    return {"type": "file-history-delta", "snapshotMessageId": prompt, **changed}


def with_checkpoints(talk):
    """As older versions write the first turn's, and newer ones the second's."""
    before = {FIRST: [snapshot(FIRST, {})]}
    after = {
        FIRST: [snapshot(FIRST, {"a": "a@v1"}, update=True)],
        SECOND: [snapshot(SECOND, {"a": "a@v2"}), delta(SECOND, "b", "b@v1")],
        LAST: [snapshot(LAST, {"a": "a@v2", "b": "b@v2"})],
    }
    for record in builders.claude(talk):
        yield from (*before.get(record["uuid"], ()), record, *after.get(record["uuid"], ()))


def test_a_block_has_the_checkpoint_from_before_all_its_edits(tmp_path):
    original = (path := save(tmp_path / "session.jsonl", TALK, with_checkpoints)).read_bytes()
    write_block(path, "m1..m8")
    by_prompt = {r["messageId"]: r["snapshot"] for r in records(path, "file-history-snapshot")}
    block = records(path, "user")[0]["uuid"]
    assert by_prompt[block] == snapshot(block, {"a": "a@v1", "b": "b@v1"})["snapshot"]
    assert by_prompt[LAST] == snapshot(LAST, {"a": "a@v2", "b": "b@v2"})["snapshot"]
    assert restore_all(path) == original


def test_the_prompts_that_the_host_loses_are_counted_before_the_write(tmp_path, recall):
    path = save(tmp_path / "session.jsonl", TALK)
    said = recall("compress", path, "m1..m8", "--summary", "Baked.", "--force").stdout
    assert "Claude Code cannot go back to 2 prompts in blocks" in said
    recall("write", path, "--force")
    assert write_caveat(open_session(path)) == ""
