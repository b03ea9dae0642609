"""The plan through a host's forks and rewinds."""

import json
from uuid import UUID

import pytest

from recall_tui import open_session
from recall_tui.live.proxy.requests import Conversations, Request
from recall_tui.store.live_state import LiveState
from recall_tui.store.settings import load_settings
from tests.support import builders
from tests.support.builders import Ask, Step
from tests.support.talk import (
    ROUTES,
    Steered,
    field,
    messages_of,
    output,
    save,
    step,
    story,
    text,
    write,
)

TALK = [*story(4), Ask("And the rest?"), *map(step, range(5, 9)), Step("All baked.")]
RANGE = f"{step(2).call}..{step(6).call}"
REWOUND = [*TALK[:5], Ask("Try the oven instead.")]
FIRST, SECOND = str(UUID(int=1)), str(UUID(int=2))
SUMMARY = "Batches 2 to 6 were fine."


def fork_of(path, talk, new_keys=False):
    """As Claude Code makes one, which names no parent."""
    records = [record | {"sessionId": "fork-id"} for record in builders.claude(talk)]
    for record in records if new_keys else ():
        record["uuid"], record["parentUuid"] = (
            id and f"f{id[1:]}" for id in (record["uuid"], record["parentUuid"])
        )
    return write(path.with_name("fork.jsonl"), records)


@pytest.fixture
def parent(tmp_path):
    return Steered(save(tmp_path / "parent.jsonl", TALK))


@pytest.mark.parametrize("new_keys", [False, True])
def test_a_fork_sends_what_its_parent_sent_and_has_its_steps_pins_and_mode(parent, new_keys):
    session = parent.session
    session.pin("m3", "*.md")
    session.discard("m5")
    session.compress("m6..m9", summary="Two batches were fine.")
    LiveState(session.path).set_mode("agent")
    LiveState(session.path).save_notes({session.history.message(3).key: "A note of ours."})
    sent = Steered(session.path).send(TALK)

    fork = Steered(fork_of(session.path, TALK, new_keys))
    assert fork.send(TALK) == sent and "A note of ours." in text(sent)
    assert fork.session.status().pins == session.status().pins
    assert LiveState(fork.session.path, fork.session.settings.mode).mode() == "agent"
    fork.session.undo()
    assert output(3) in text(fork.send(TALK)) and output(2) not in text(fork.send(TALK))
    assert output(3) not in text(parent.send(TALK)), "the two plans have parted"


def test_a_written_fork_restores_to_its_own_bytes(parent):
    parent.session.discard("m5")
    parent.session.compress("m6..m9")
    path = fork_of(parent.session.path, TALK, new_keys=True)
    original, session = path.read_bytes(), Steered(path).session
    session.refresh()
    assert session.write(force=True).changes == 2
    session.restore_all()
    session.write(force=True)
    assert path.read_bytes() == original


def test_no_plan_passes_to_a_copy_to_an_old_fork_or_from_a_fork_to_its_parent(parent, tmp_path):
    parent.session.discard("m5")
    longer = [*TALK, Ask("More."), step(9), step(10)]
    assert output(2) in text(Steered(fork_of(parent.session.path, longer)).send(longer))
    assert output(2) in text(Steered(save(tmp_path / "copy.jsonl", TALK)).send(TALK))
    parent.session.undo()

    marked = {"sessionId": "child-id", "forkedFrom": {"sessionId": "elder-id"}}
    child = write(tmp_path / "child.jsonl", (one | marked for one in builders.claude(TALK)))
    open_session(child).discard("m5")
    elder = (one | {"sessionId": "elder-id"} for one in builders.claude(TALK))
    assert output(2) in text(Steered(write(tmp_path / "elder.jsonl", elder)).send(TALK))


def assert_keeps_only_the_start(said):
    assert output(1) in said and "[RCL:b:" in said and "Try the oven" in said
    assert not any(output(n) in said for n in (2, 3, 4))
    assert SUMMARY not in said and "bake 5" not in said, "nothing tells of the rewound work"


def rewind(path, deleting):
    records = list(builders.claude(TALK))
    prompt = list(builders.claude(REWOUND))[-1] | {"uuid": "new", "timestamp": builders.stamp(99)}
    write(path, [*(records[:9] if deleting else records), prompt])


@pytest.mark.parametrize("deleting", [False, True], ids=["a tree", "a list"])
def test_a_rewind_into_a_block_keeps_the_rest_of_its_range_compressed(parent, deleting):
    parent.session.compress(RANGE, summary=SUMMARY, force=True)
    parent.send(TALK)
    rewind(parent.session.path, deleting)
    assert_keeps_only_the_start(text(parent.send(REWOUND)))
    assert LiveState(parent.session.path).presence().notice is None

    parent.session.restore("b2")
    assert output(3) in text(Steered(parent.session.path).send(REWOUND)), "a restore holds"


def test_a_fork_from_inside_a_block_keeps_the_start_of_its_range_compressed(parent):
    parent.session.compress(RANGE, summary=SUMMARY, force=True)
    path = fork_of(parent.session.path, TALK[:5], new_keys=True)
    assert_keeps_only_the_start(text(Steered(path).send(REWOUND)))


def rollout(name, talk, **header):
    meta, *items = builders.codex(talk)
    return [meta | {"payload": meta["payload"] | {"id": name} | header}, *items]


@pytest.mark.parametrize("written", [False, True])
def test_a_fork_keeps_its_bases_plan_when_the_base_compacts_later(tmp_path, written):
    numbered = (record | {"ordinal": at} for at, record in enumerate(rollout(FIRST, TALK)))
    base = write(tmp_path / f"rollout-2026-06-01T08-00-00-{FIRST}.jsonl", numbered)
    inherited = {"thread_id": FIRST, "end_byte_offset": base.stat().st_size}
    session, more = open_session(base), [Ask("More.")]
    session.discard(step(1).call)
    session.compress(RANGE, summary=SUMMARY, force=True)
    path = write(tmp_path / "fork.jsonl", rollout(SECOND, more, history_base=inherited))
    conversations = Conversations(load_settings())

    def sent(body):
        return conversations.render(Request(ROUTES["responses"], body, file=path))

    body = json.dumps({"input": messages_of("responses", TALK + more)}).encode()
    before = sent(body)
    assert SUMMARY.encode() in before and b"[RCL:o:" in before
    if written:
        session.write(force=True)
        session.restore(step(1).call)
        body, before = before, sent(before)
        assert output(1) in text(json.loads(before)["input"])

    with base.open("a") as file:
        print(json.dumps({"type": "compacted", "payload": {"message": "Baked."}}), file=file)
    assert sent(body) == before


def test_a_file_that_holds_only_its_own_turns_is_sent_with_its_bases_plan(tmp_path):
    base = tmp_path / f"rollout-2026-06-01T08-00-00-{FIRST}.jsonl"
    end = write(base, rollout(FIRST, TALK[:5])).stat().st_size
    session = open_session(write(base, rollout(FIRST, TALK)))
    session.compress(RANGE, summary=SUMMARY, force=True)
    session.pin("*.md")
    inherited = {"thread_id": FIRST, "end_byte_offset": end}
    path = write(tmp_path / "fork.jsonl", rollout(SECOND, REWOUND[5:], history_base=inherited))

    body = json.dumps({field("responses"): messages_of("responses", REWOUND)}).encode()
    sent = Conversations(load_settings()).render(Request(ROUTES["responses"], body, file=path))
    assert_keeps_only_the_start(text(json.loads(sent)["input"]))
    assert open_session(path).status().pins == ("*.md",)
    session.refresh()
    assert [block.id for block in session.view.blocks] == ["b2", "b3"], "divided where they part"
