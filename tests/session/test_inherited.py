"""A fork whose earlier messages stay in its parent's file."""

import json

import pytest

from recall_tui import RecallError, open_session
from recall_tui.session.compaction import recap_of
from recall_tui.session.histories import Subject
from recall_tui.session.log import log_of
from tests.support import builders
from tests.support.builders import NEEDLE, Ask, Step
from tests.support.call_logs import CodexLog

PARENT = "01900000-0000-7000-8000-000000000001"
INHERITED = (Ask("Mend the ovens."), Step("A.", "call_1", "./bake", f"{builders.log(1)}\n{NEEDLE}"))
LATER = (Ask("Paint the quince shed."), Step("Painted."))


def rollout(talk, **header):
    meta, *items = builders.codex(talk)
    records = [meta | {"payload": meta["payload"] | header}, *items]
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.fixture
def parent(tmp_path):
    path = tmp_path / f"rollout-2026-06-01T08-00-00-{PARENT}.jsonl"
    path.write_text(rollout(INHERITED + LATER, id=PARENT))
    return path


@pytest.fixture
def fork(parent):
    base = {"thread_id": PARENT, "end_byte_offset": len(rollout(INHERITED, id=PARENT))}
    compacted = {"type": "compacted", "payload": {"message": "Worked."}}
    path = parent.with_name("fork.jsonl")
    own = rollout((Ask("Try gas."), Step("Tried.")), history_base=base)
    path.write_text(f"{own}{json.dumps(compacted)}\n")
    return open_session(path)


def test_the_recap_begins_with_the_parents_first_request_and_has_its_pins(parent, fork):
    open_session(parent).pin("call_1")
    recap = recap_of(fork)
    (line,) = (line for line in recap.split("\n") if "the first request" in line)
    assert "parent:m" in line and "Mend the ovens." in line
    assert "Try gas." in recap and NEEDLE in recap and "quince" not in recap


def test_a_fork_pins_what_it_inherited_for_its_recap(parent, fork):
    id = fork.search(NEEDLE).hits[0].target
    assert NEEDLE not in recap_of(fork)
    fork.pin(id)
    assert NEEDLE in recap_of(fork) and open_session(fork.path).status().pins == (id,)
    assert not open_session(parent).status().pins
    fork.unpin(id)
    assert NEEDLE not in recap_of(fork)
    fork.pin(f"tool:{open_session(parent).history.calls['call_1'][0].tool}")
    assert NEEDLE in recap_of(fork)
    with pytest.raises(RecallError, match="the fork was made at"):
        fork.pin(f"parent:m{len(open_session(parent).history.messages)}")


def test_without_its_parent_the_recap_claims_neither_a_first_request_nor_no_loss(parent, fork):
    parent.unlink()
    recap = recap_of(fork)
    assert "first request" not in recap and "Nothing is lost" not in recap
    with pytest.raises(RecallError, match="no such parent"):
        fork.show("parent:m1")


def test_what_was_inherited_is_found_shown_and_restored(fork):
    original = fork.path.read_bytes()
    hit = fork.search(NEEDLE).hits[0]
    assert hit.id.startswith("parent:m") and hit.hidden and NEEDLE in fork.show(hit.target)
    assert -fork.restore(hit.target, grep=NEEDLE).saved < 250
    fork.write(force=True)
    assert (
        NEEDLE in fork.path.read_text()
        and "before this session was forked" in fork.path.read_text()
    )
    fork.restore_all()
    fork.write(force=True)
    assert fork.path.read_bytes() == original


def test_what_the_parent_did_after_the_fork_is_left_out(parent, fork):
    assert not fork.search("quince", layers=["literal"]).hits
    with pytest.raises(RecallError, match="the fork was made at"):
        fork.show(f"parent:m{len(open_session(parent).history.messages)}")


def test_a_commands_history_has_the_runs_that_were_inherited(tmp_path):
    parent = CodexLog(tmp_path / f"rollout-2026-06-01T08-00-00-{PARENT}.jsonl")
    parent.ask("Mend the ovens.")
    parent.shell("./bake", NEEDLE)
    base = {"thread_id": PARENT, "end_byte_offset": parent.path.stat().st_size}
    parent.shell("./bake", "After the fork.")
    path = tmp_path / "fork.jsonl"
    path.write_text(rollout((Ask("Try gas."), Step("Tried.")), history_base=base))
    fork = open_session(path)
    (run,) = log_of(fork, Subject("command", "./bake"))
    assert (run.request, run.subagent) == ("Mend the ovens.", False)
    assert NEEDLE in fork.show(run.id)
