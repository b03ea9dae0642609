"""What is particular to plain chat logs."""

import json

import pytest

from recall_tui import RecallError, open_session
from tests.support.builders import log, text
from tests.support.shapes import BY_NAME
from tests.support.steps import restore_all, steering

pytestmark = pytest.mark.parametrize("shape", [BY_NAME["openai-lines"]], ids=["chat"])
ASK = {"role": "user", "content": "Bake."}


def test_the_nth_message_is_m_n_even_if_it_repeats_the_last(shape, saved):
    records = [*shape.records(), ASK, ASK]
    session = open_session(saved(shape.plain(records)))
    assert len(session.history.messages) == len(records)
    assert all(r["content"] in session.show(f"m{n}") for n, r in enumerate(records, 1))


@pytest.mark.parametrize("indent", [None, 2, "\t"])
@pytest.mark.parametrize("key", [None, "messages", "input"])
def test_any_layout_of_a_document_is_kept(shape, saved, indent, key):
    document = {"system": "} ]", key: shape.records(), "stream": True} if key else shape.records()
    original = json.dumps(document, indent=indent).encode()
    path = saved(original)
    with steering(path) as session:
        session.compress("m2..m6", force=True)
    pruned = json.loads(path.read_bytes())
    assert len(pruned[key] if key else pruned) == len(shape.records()) - 4
    assert restore_all(path) == original


@pytest.mark.parametrize(
    ("calling", "result"),
    [
        (
            {"function_call": {"name": "bake", "arguments": json.dumps({"tray": log(1)})}},
            {"role": "function", "name": "bake", "content": log(2)},
        ),
        (
            {"tool_calls": [{"id": "bake", "custom": {"name": "bake", "input": log(1)}}]},
            {"role": "tool", "tool_call_id": "bake", "content": [text(log(2))]},
        ),
        (
            {"tool_calls": [{"id": "bake", "function": {"arguments": "{" + log(1)}}]},
            {"role": "tool", "tool_call_id": "bake", "content": {"log": log(2)}},
        ),
    ],
    ids=["oldest", "custom", "sloppy"],
)
def test_each_form_of_call_can_be_hidden(shape, saved, calling, result):
    reply = {"role": "assistant", "content": None, "reasoning_content": "Hm.", **calling}
    original = shape.plain([ASK, reply, result])
    path = saved(original)
    with steering(path) as session:
        session.discard("bake", force=True)
        session.discard("bake", inputs=True, force=True)
    assert b"oven" not in path.read_bytes() and b"Hm." in path.read_bytes()
    assert restore_all(path) == original


def test_a_log_may_have_roles_of_its_own_and_the_numbers_that_python_writes(shape, saved):
    reply = {"role": "Assistant", "content": "Hm.", "score": float("nan")}
    session = open_session(
        saved(shape.plain([ASK, reply, {"role": "critic", "content": "Burnt."}]))
    )
    assert [message.role for message in session.history.messages] == ["user", "assistant", "note"]
    assert not session.problems()


def test_an_image_is_not_counted_as_text(shape, saved):
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "QUJD" * 50_000}}
    session = open_session(
        saved(shape.plain([{"role": "user", "content": [text("Look."), image]}]))
    )
    assert 100 < session.tokens().current < 3000


def test_a_file_of_several_conversations_is_refused(shape, saved):
    with pytest.raises(RecallError, match="several conversations"):
        open_session(saved(shape.plain([{"messages": shape.records()}] * 2)))


def test_a_real_log_with_repeated_call_ids_is_pruned_and_restored(shape, copy_of):
    path = copy_of("corpus/chat/swe-agent-marshmallow.jsonl")
    original = path.read_bytes()
    with steering(path) as session:
        session.discard("m14")
        session.compress("m3..m10")
    assert len(shape.sent(path)) < 0.85 * len(original)
    assert restore_all(path) == original


@pytest.mark.parametrize("shift", [lambda m: m[1:], lambda m: [ASK, *m]], ids=["trim", "prepend"])
def test_a_block_still_restores_after_the_program_has_shifted_it(shape, saved, shift):
    path = saved(shape.plain(shape.records()))
    with steering(path) as session:
        session.compress("m2..m6", force=True)
    path.write_bytes(shape.plain(shift([*map(json.loads, path.read_bytes().splitlines())])))
    assert [*map(json.loads, restore_all(path).splitlines())] == shift(shape.records())


def test_a_mended_result_does_not_part_a_call_from_its_own(shape, saved):
    call = {"id": "b", "type": "function", "function": {"name": "bake", "arguments": "{}"}}
    results = [{"role": "tool", "tool_call_id": id, "content": f"tray {id}"} for id in "ab"]
    original = shape.plain([ASK, {"role": "assistant", "tool_calls": [call]}, *results])
    path = saved(original)
    with steering(path) as session:
        session.repair()
    *_, answer, retold = map(json.loads, path.read_bytes().splitlines())
    assert (answer, retold["role"]) == (results[1], "user")
    assert "tray a" in retold["content"]
    assert restore_all(path) == original


def test_a_block_still_restores_after_the_log_is_both_moved_and_shifted(shape, saved):
    path = saved(shape.plain(shape.records()))
    with steering(path) as session:
        session.compress("m2..m6", force=True)
    moved = path.rename(path.with_name("moved.jsonl"))
    moved.write_bytes(shape.plain([ASK, *map(json.loads, moved.read_bytes().splitlines())]))
    assert [*map(json.loads, restore_all(moved).splitlines())] == [ASK, *shape.records()]


@pytest.mark.parametrize("answered", ["a", "ab", "ba", ""])
def test_a_repair_is_undone_after_the_program_has_saved_the_log_anew(shape, saved, answered):
    call = {"id": "b", "type": "function", "function": {"name": "bake", "arguments": "{}"}}
    results = [{"role": "tool", "tool_call_id": id, "content": f"tray {id}"} for id in answered]
    reply = {"role": "assistant", "content": "Done."}
    messages = [ASK, {"role": "assistant", "tool_calls": [call]}, *results, ASK, reply]
    path = saved(shape.plain(messages))
    with steering(path) as session:
        session.repair()
    path.write_bytes(shape.plain([*map(json.loads, path.read_bytes().splitlines()), ASK]))
    assert (open_session(path).problems(), open_session(path).staged()) == ([], [])
    assert [*map(json.loads, restore_all(path).splitlines())] == [*messages, ASK]
    assert open_session(path).problems()
