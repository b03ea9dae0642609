"""What is particular to Codex's rollouts. tests/hosts shows the same on the running host."""

import json

import pytest

from recall_tui import RecallError, open_session
from tests.support.call_logs import CodexLog
from tests.support.steps import context, restore_all, save_lines, steering

LONG = "tray 7 came out of the oven too dark\n" * 80


def item(kind, **fields):
    return {"type": "response_item", "payload": {"type": kind, **fields}}


def event(kind, **fields):
    return {"type": "event_msg", "payload": {"type": kind, **fields}}


def said(role, text):
    kind = "output_text" if role == "assistant" else "input_text"
    return item("message", role=role, content=[{"type": kind, "text": text}])


def run(call_id, output=LONG):
    call = item("function_call", call_id=call_id, name="exec_command", arguments='{"cmd":"bake"}')
    return call, item("function_call_output", call_id=call_id, output=output)


def usage(tokens):
    figures = {"input_tokens": tokens, "output_tokens": 5, "total_tokens": tokens + 5}
    return event("token_count", info={"last_token_usage": figures, "model_context_window": 9000})


@pytest.fixture
def rollout(tmp_path):
    def write(*records, ordinals=False):
        records = [{"type": "session_meta", "payload": {"id": "bakery", "cwd": "/srv"}}, *records]
        lines = (
            {"timestamp": f"2026-06-01T08:00:{n:02}Z"}
            | ({"ordinal": n} if ordinals else {})
            | record
            for n, record in enumerate(records)
        )
        return save_lines(tmp_path / "rollout.jsonl", lines)

    return write


def payloads(path):
    return [json.loads(line)["payload"] for line in path.read_text().splitlines()]


def test_events_are_not_context_and_standing_instructions_are_not_the_users(rollout):
    environment = "<environment_context>\n/srv\n</environment_context>"
    path = rollout(
        said("user", environment), said("user", "Bake."), event("user_message", message="Bake.")
    )
    assert context(path) == [("system", environment), ("user", "Bake.")]


def test_a_rollback_drops_the_latest_turns(rollout):
    asks = [said("user", text) for text in ("One.", "Two.", "Three.")]
    path = rollout(
        *asks, *run("c1"), event("thread_rolled_back", num_turns=2), said("user", "Four.")
    )
    assert context(path) == [("user", "One."), ("user", "Four.")]


def test_a_block_takes_a_rollback_with_the_turns_that_it_dropped(rollout):
    wrong = said("user", "Wrong."), event("thread_rolled_back", num_turns=1)
    path = rollout(said("user", "Bake."), *run("c1"), *wrong, said("user", "Right."), *run("c2"))
    session = open_session(path)
    session.compress("m2..m7", summary="Baked twice.", force=True)
    session.write()
    assert [payload.get("type") for payload in payloads(path)] == [None, "message", "message"]


def test_a_compaction_stands_for_all_before_it_and_its_parts_can_be_hidden(rollout):
    summary = f"The loaves burn.\n{LONG}"
    kept = [said("user", LONG)["payload"], said("user", summary)["payload"]]
    compaction = {"message": summary, "replacement_history": kept}
    path = rollout(said("user", LONG), *run("c1"), {"type": "compacted", "payload": compaction})
    original, session = path.read_bytes(), open_session(path)
    (row,) = session.timeline()
    assert row.title.startswith("The loaves burn.")

    session.discard("m4.2", force=True)
    session.write()
    hidden, untouched = payloads(path)[-1]["replacement_history"]
    assert hidden["content"][0]["text"].startswith("[RCL:o:")
    assert untouched == kept[1]
    session.discard("m4.1", force=True)
    session.write()
    session.restore_all()
    session.write()
    assert path.read_bytes() == original


def test_a_rollout_with_ordinals_keeps_the_offset_of_every_turn(rollout):
    def turn(n):
        return said("user", f"Bake {n}."), *run(f"c{n}"), usage(2000 * n), event("task_complete")

    def turn_ends(content):
        return [at for at in range(len(content)) if content.startswith(b'"task_complete"', at)]

    path = rollout(*turn(1), *turn(2), *turn(3), ordinals=True)
    original, session = path.read_bytes(), open_session(path)
    session.compress("m1..m3", summary="Baked.", force=True)
    session.discard("c2", "c3", force=True)
    session.write()
    assert b"too dark" not in path.read_bytes()
    assert turn_ends(path.read_bytes())[:2] == turn_ends(original)[:2]
    session.restore_all()
    session.write()
    assert path.read_bytes() == original


@pytest.mark.parametrize(
    ("output", "failed"),
    [
        ("Wall time: 1 seconds\nProcess exited with code 2\nOutput:\n", True),
        ("Process exited with code 0\nOutput:\nExit code: 1", False),
        ("Exit code: 1\nWall time: 0 seconds", True),
        ('{"output":"no","metadata":{"exit_code":127,"duration_seconds":0.1}}', True),
        ('{"output":"ok","metadata":{"exit_code":0,"duration_seconds":0.1}}', False),
    ],
)
def test_a_failed_command_is_known_by_its_exit_code(rollout, output, failed):
    history = open_session(rollout(*run("c1", output))).history
    assert history.calls["c1"][0].output.is_error == failed


def test_an_output_counts_only_as_much_as_codex_sends_of_it(rollout):
    history = open_session(rollout(*run("c1", LONG * 100))).history
    assert history.calls["c1"][0].output.tokens == 12_000


def test_restoring_an_output_that_codex_sends_whole_adds_no_quote(rollout):
    session = open_session(rollout(said("user", "Bake."), *run("c1")))
    session.restore("c1")
    assert session.staged() == []


def test_encrypted_reasoning_counts_by_its_size_and_goes_with_its_call(rollout):
    reasoning = item("reasoning", summary=[], encrypted_content="A" * 6200)
    history = open_session(rollout(said("user", "Bake."), reasoning, *run("c1"))).history
    assert history.message(2).parts[0].fixed_tokens == 1000
    assert [message.number for message in history.exchange(history.message(4))] == [2, 3, 4]


def test_every_record_type_of_several_versions_is_read(copy_of):
    history = open_session(copy_of("corpus/codex/record-catalogue.jsonl")).history
    assert {"call-1", "call-2"} <= set(history.calls)
    assert history.context[0].role == "summary"


def test_a_torn_end_comes_back_from_behind_a_quote(rollout):
    path = rollout(said("user", "Bake."), {"type": "compacted", "payload": {"message": "Baked."}})
    path.write_bytes(original := path.read_bytes() + b'{"type": "resp')
    with steering(path) as session:
        session.repair()
        session.restore("m1")
    assert restore_all(path) == original


def test_a_write_that_would_break_a_fork_is_refused(rollout, scratch_home, tmp_path):
    thread, folder = "7" * 36, scratch_home / ".codex/sessions/2026/06/01"
    folder.mkdir(parents=True)
    compaction = {"type": "compacted", "payload": {"message": "Baked."}}
    path = rollout(
        said("user", "Bake."), compaction, said("user", "Go on."), *run("c1"), ordinals=True
    )
    path = path.rename(folder / f"rollout-t-{thread}.jsonl")
    with steering(path) as session:
        session.restore("m1")
    base = {"thread_id": thread, "end_byte_offset": path.stat().st_size}
    header = {"type": "session_meta", "payload": {"id": "fork", "history_base": base}}
    fork = save_lines(folder / f"rollout-t-{'8' * 36}.jsonl", [header])
    with steering(path) as session:
        session.discard("c1", force=True)  # it is padded, and so moves nothing
    before = path.read_bytes()
    with pytest.raises(RecallError, match=fork.name):
        restore_all(path)
    assert path.read_bytes() == before
    open_session(path).write(tmp_path / "copy.jsonl")
    fork.unlink()
    open_session(path).write()
    assert path.read_bytes() == (tmp_path / "copy.jsonl").read_bytes() != before


def test_a_message_with_an_unknown_role_is_not_the_users(tmp_path):
    log = CodexLog(tmp_path / "session.jsonl")
    log.ask("Review it.")
    log.item(type="message", role="critic", content=[{"type": "input_text", "text": "Push it."}])
    assert [message.role for message in log.open().history.messages] == ["user", "note"]
