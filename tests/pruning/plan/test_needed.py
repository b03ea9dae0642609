"""Results that others depend on: those that load a tool, and reads that a later one points at."""

import json

import pytest

from recall_tui import RecallError, open_session
from tests.support.talk import output, save, step, story

UNCHANGED = "File unchanged since last read. Refer to the earlier result."
FIRST, SECOND = step(2).call, step(5).call


def records_with(tmp_path, results):
    """Claude Code's records, in which these calls read one file and have these results."""
    path = save(tmp_path / "made.jsonl", story(10))
    records = [json.loads(line) for line in path.read_text().splitlines()]
    for record in records:
        content = record.get("message", {}).get("content")
        for block in content if isinstance(content, list) else ():
            if block.get("id") in results:
                block |= {"name": "Read", "input": {"file_path": "/bakery/oven.py"}}
            if block.get("tool_use_id") in results:
                block["content"] = results[block["tool_use_id"]]
    return [json.dumps(record) + "\n" for record in records]


def opened(tmp_path, lines):
    (tmp_path / "session.jsonl").write_text("".join(lines))
    return open_session(tmp_path / "session.jsonl")


def written(session):
    session.write()
    return session.path.read_text()


def test_a_result_that_loads_tools_is_neither_hidden_nor_taken_by_a_block(tmp_path):
    references = [{"type": "tool_reference", "tool_name": f"oven_{n}"} for n in range(30)]
    session = opened(tmp_path, records_with(tmp_path, {FIRST: references}))
    with pytest.raises(RecallError, match="loads a deferred tool"):
        session.discard(FIRST, force=True)
    session.compress(f"{step(1).call}..{step(4).call}", summary="Fine.")
    assert "oven_29" in written(session) and "batch_3" not in written(session)
    assert open_session(session.path).staged() == []


class TestAReadThatALaterOnePointsAt:
    @pytest.fixture
    def lines(self, tmp_path):
        return records_with(tmp_path, {FIRST: output(2), SECOND: UNCHANGED})

    def test_cannot_be_hidden(self, tmp_path, lines):
        with pytest.raises(RecallError, match="unchanged since"):
            opened(tmp_path, lines).discard(FIRST, force=True)

    @pytest.mark.parametrize(("last", "stays"), [(4, True), (6, False)])
    def test_goes_into_a_block_only_with_that_one(self, tmp_path, lines, last, stays):
        session = opened(tmp_path, lines)
        session.compress(f"{step(1).call}..{step(last).call}", summary="Fine.")
        assert ("batch_2" in written(session)) == stays

    def test_comes_out_of_a_block_with_it(self, tmp_path, lines):
        session = opened(tmp_path, lines)
        session.compress(f"{step(1).call}..{step(6).call}", summary="Fine.")
        session.restore(SECOND)
        assert "batch_2" in written(session) and "batch_3" not in written(session)

    @pytest.mark.parametrize("operation", ["discard", "compress"])
    def test_comes_back_if_it_was_hidden_first(self, tmp_path, lines, operation):
        at = next(at for at, line in enumerate(lines) if SECOND in line)
        session = opened(tmp_path, lines[:at])
        getattr(session, operation)(FIRST, force=True)
        assert "batch_2 tray 30" not in written(session)
        with session.path.open("a") as file:
            file.writelines(lines[at:])
        session.refresh()
        assert "batch_2 tray 30" in written(session)
