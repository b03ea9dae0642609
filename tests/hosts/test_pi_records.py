"""What pi 1.x keeps beside its messages, and what it sends to strict providers."""

import json
from itertools import pairwise

import pytest

from recall_tui import open_session
from recall_tui.session.compaction import recap_of
from recall_tui.session.export import export
from recall_tui.session.handoff import write_handover
from tests.support import builders
from tests.support.steps import between, restore_all, save_lines
from tests.support.talk import output, step, story


def save(tmp_path, records):
    for before, record in pairwise(records[1:]):
        record.setdefault("parentId", before["id"])
    return save_lines(tmp_path / "session.jsonl", records)


def written(session):
    session.write()
    return [json.loads(line) for line in session.path.read_text().splitlines()]


def edit(id, target, content, **more):
    replacement = content and {"content": [{"type": "text", "text": content}]}
    fields = {"id": id, "timestamp": id, "targetId": target["id"], "replacement": replacement}
    return {"type": "context_edit", **fields, **more}


@pytest.fixture
def records():
    """After the header, a record's index is its message's number."""
    return list(builders.pi(story()))


def test_a_block_leaves_the_prompt_and_the_tools_in_place(tmp_path, records):
    tools = {"role": "system", "content": "", "toolsAdded": [{"name": "weigh"}]}
    records.insert(4, {"type": "message", "id": "tools", "timestamp": "then", "message": tools})
    del records[5]["parentId"]
    path = save(tmp_path, records)
    original, session = path.read_bytes(), open_session(path)
    session.compress("m2..m7", summary="Fine.")
    assert written(session)[3]["message"] == tools
    assert restore_all(path) == original


def test_the_latest_edit_on_the_branch_says_whether_a_message_is_sent(tmp_path, records):
    def place(*edits):
        return open_session(save(tmp_path, [*records, *edits])).history.message(1).place

    assert place(edit("a", records[1], None)) == "abandoned"
    assert place(edit("a", records[1], None), edit("b", records[1], "Why?")) == "context"
    aside = edit("b", records[3], "Short.", parentId=records[-1]["id"])
    assert place(edit("a", records[1], None), aside) == "context"


def test_an_edit_of_what_is_no_message_changes_nothing(tmp_path, records):
    lost = edit("a", records[1], None, targetId="gone")
    of_an_edit = edit("b", lost, None)
    session = open_session(save(tmp_path, [*records, lost, of_an_edit]))
    assert session.history.context == session.history.messages
    assert session.status().problems == ()


def test_a_replaced_output_counts_and_is_hidden_as_what_pi_sends(tmp_path, records):
    whole = open_session(save(tmp_path, records)).history.message(3).parts[0].tokens
    path = save(tmp_path, [*records, edit("a", records[3], output(1, 30))])
    original, session = path.read_bytes(), open_session(path)
    assert session.history.message(3).parts[0].tokens == pytest.approx(whole / 2, rel=0.3)
    session.discard("m3")
    assert written(session)[-1]["replacement"]["content"][0]["text"].startswith("[RCL:o:")
    assert restore_all(path) == original


@pytest.mark.parametrize("content", [None, "Short."])
@pytest.mark.parametrize("target", [5, 7])
def test_an_edit_never_lands_on_the_block_that_took_its_message(tmp_path, records, target, content):
    path = save(tmp_path, [*records, edit("a", records[target], content)])
    original, session = path.read_bytes(), open_session(path)
    session.compress("m2..m7", summary="Fine.")
    now = written(session)
    block = next(record for record in now if "[RCL:b:" in json.dumps(record.get("message")))
    assert now[-1]["targetId"] != block["id"]
    assert restore_all(path) == original


def test_a_custom_tools_input_keeps_the_argument_that_pi_sends_as_its_text(tmp_path, records):
    call = records[2]["message"]["content"][-1]
    call |= {"id": "call_1|ctc_1", "arguments": {"code": "bake();\n" * 100}}
    records[3]["message"]["toolCallId"] = call["id"]
    path = save(tmp_path, records)
    original, session = path.read_bytes(), open_session(path)
    session.discard("m3", inputs=True)
    assert written(session)[2]["message"]["content"][-1]["arguments"]["code"].startswith("[RCL:i:")
    assert restore_all(path) == original


@pytest.mark.parametrize(("model", "role"), [("devstral-2", "assistant"), ("gpt-5", "user")])
def test_for_mistral_a_block_after_a_result_is_a_reply(tmp_path, records, model, role):
    for record in records[2::2]:
        record["message"] |= {"provider": "some", "model": model}
    path = save(tmp_path, records)
    original, session = path.read_bytes(), open_session(path)
    session.compress("m4..m7", summary="Fine.")
    assert written(session)[4]["message"]["role"] == role
    assert restore_all(path) == original


def test_a_plain_log_is_known_as_mistrals_by_its_call_ids(tmp_path):
    lines = "".join(json.dumps(message) + "\n" for message in builders.openai_chat(story()))
    for number in range(1, 9):
        lines = lines.replace(step(number).call, f"aB3dE5gH{number}")
    (path := tmp_path / "log.jsonl").write_text(lines)
    session = open_session(path)
    session.compress("aB3dE5gH2..aB3dE5gH3", summary="Fine.")
    assert ("tool", "user") not in pairwise(message["role"] for message in written(session))
    assert restore_all(path) == lines.encode()


@pytest.mark.parametrize("form", ["pi", "chat", "chat saved anew"])
@pytest.mark.parametrize("last", ["loaves are fine", "You are welcome"])
def test_for_mistral_a_reply_follows_a_pinned_result_that_ends_a_block(tmp_path, form, last):
    records = list((builders.pi if form == "pi" else builders.openai_chat)(builders.STORY))
    for message in (record.get("message", {}) for record in records):
        message |= {"model": "devstral-2"} if message.get("role") == "assistant" else {}
    lines = "".join(json.dumps(record) + "\n" for record in records).replace("call_", "aB3dE5gH")
    (path := tmp_path / "session.jsonl").write_text(lines)
    session = open_session(path)
    session.pin("aB3dE5gH5")
    session.compress(between(session, "Fix it", last), summary="Fine.", force=True)
    now = written(session)
    messages = [record.get("message", record) for record in now]
    roles = [one["role"][:4] for one in messages if one.get("content") and "role" in one]
    assert ("tool", "user") not in pairwise([*roles, "user"])
    if form == "chat saved anew":
        save_lines(path, now)
    assert open_session(path).staged() == []
    assert restore_all(path) == lines.encode()


@pytest.mark.parametrize("target", [1, 2, 3])
def test_replaced_text_is_shown_but_in_no_digest_handover_or_export(tmp_path, records, target):
    records[target]["message"]["content"] = [{"type": "text", "text": "Error: quince is wrong."}]
    session = open_session(save(tmp_path, [*records, edit("a", records[target], "Error: vault.")]))
    assert "vault" in "".join(export(session))
    session.compress("m1..m9", force=True)
    told = write_handover(session).text + recap_of(session) + "".join(export(session))
    assert "quince" not in told and "quince" in session.show(f"m{target}")


def test_a_prompt_that_an_edit_left_out_is_not_the_title_of_an_export(tmp_path, records):
    records[1]["message"]["content"] = [{"type": "text", "text": "Use the quince password."}]
    session = open_session(save(tmp_path, [*records, edit("a", records[1], None)]))
    assert "quince" not in "".join(export(session))


def test_a_handover_leaves_out_what_was_replaced_after_its_block_was_made(tmp_path, records):
    records[1]["message"]["content"] = [{"type": "text", "text": "Use the quince password."}]
    session = open_session(save(tmp_path, records))
    session.compress("m1..m9", force=True)
    with session.path.open("a") as file:
        later = edit("a", records[1], "Use the vault.", parentId=records[-1]["id"])
        print(json.dumps(later), file=file)
    session.refresh()
    assert "quince" not in write_handover(session).text


@pytest.mark.parametrize("messages_between", [0, 1])
def test_a_digest_gives_way_when_pi_later_replaces_what_it_quotes(
    tmp_path, records, messages_between
):
    path = save(tmp_path, records[: len(records) - messages_between])
    session = open_session(path)
    session.compress("m1..m4", force=True)
    save(tmp_path, [*records, edit("a", records[1], "Why?")])
    session.refresh()
    assert not session.view.blocks and not open_session(path).view.blocks
    session.compress("m1..m4", force=True)
    assert 'm1 User: "Why?"' in session.view.blocks[0].op.summary
