"""Files that only look like a host's, hosts' files with new content, and odd but sound files."""

import json
import os
from dataclasses import replace

import pytest

from recall_tui import RecallError, open_session
from recall_tui.session.dropped import compactions_of
from tests.support import builders
from tests.support.builders import Ask, Step, log, text
from tests.support.refusals import objects
from tests.support.shapes import BY_NAME

ASK, OUTPUT = "Why do the loaves burn?", log(1)
CALL = {"type": "tool_use", "id": "c1", "name": "bash", "input": {"command": "./bake"}}


def written(tmp_path, records):
    path = tmp_path / "session.jsonl"
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    os.utime(path, (0, 0))
    return path


def chained(*messages):
    return [
        {"uuid": f"u{n}", "parentUuid": f"u{n - 1}" if n else None, "sessionId": "s"}
        | {"type": kind, "message": message}
        for n, (kind, message) in enumerate(messages)
    ]


def turn(call, result, ask=ASK):
    return [
        {"role": "user", "content": ask},
        {"role": "assistant", "content": [call]},
        {"role": "user", "content": [result]},
        {"role": "assistant", "content": [text("Oven two runs hot.")]},
    ]


RESPONSE = {"functionResponse": {"id": "c1", "name": "bash", "response": {"output": OUTPUT}}}
IFLOW = {"type": "tool_result", "tool_use_id": "c1", "content": {"responseParts": RESPONSE}}
GEMINI = {"sessionId": "s", "projectHash": "ab"}, {"timestamp": builders.stamp(1), "content": ASK}
FOREIGN = {
    "Qwen Code": chained(
        ("user", {"role": "user", "parts": [{"text": ASK}]}),
        ("assistant", {"role": "model", "parts": [{"functionCall": {"id": "c1"}}]}),
        ("tool_result", {"role": "user", "parts": [RESPONSE]}),
    ),
    "fork of Gemini CLI": [
        GEMINI[0],
        GEMINI[1] | {"id": "1", "type": "user"},
        GEMINI[1] | {"id": "2", "type": "qwen"},
    ],
    "iFlow": chained(*((one["role"], one) for one in turn(CALL, IFLOW))),
    "Grok": [
        {"type": "user", "content": [text(ASK)]},
        *[{"type": "reasoning", "id": f"rs_{n}", "summary": []} for n in range(4)],
        {"type": "assistant", "content": "", "tool_calls": [{"id": "c1", "name": "bash"}]},
        {"type": "tool_result", "tool_call_id": "c1", "content": OUTPUT},
    ],
    "Amp": turn(CALL, {"type": "tool_result", "toolUseID": "c1", "run": {"result": OUTPUT}}),
    "Oh My Pi": [{"type": "title", "v": 1, "title": "Loaves"}, *builders.pi(builders.STORY)],
    "CodeBuddy": [
        {"id": "1", "type": "message", "sessionId": "s", "role": "user", "content": [text(ASK)]},
        {"id": "2", "type": "function_call_result", "sessionId": "s", "output": text(OUTPUT)},
    ],
    "AI SDK": turn(
        {"type": "tool-call", "toolCallId": "c1", "toolName": "bash", "input": {}},
        {"type": "tool-result", "toolCallId": "c1", "toolName": "bash", "output": OUTPUT},
    ),
    "goose": turn({"type": "toolRequest", "id": "c1"}, {"type": "toolResponse", "toolResult": {}}),
    "Converse": turn({"toolUse": {"toolUseId": "c1"}}, {"toolResult": {"toolUseId": "c1"}}),
    "Cursor": [{"role": "user", "message": {"content": [text(ASK)]}}],
    "without a screen": [{"type": "system", "subtype": "init", "session_id": "s"}],
    "history of prompts": [{"display": ASK, "pastedContents": {}, "sessionId": "s"}],
    "LangChain": [{"type": "human", "data": {"content": ASK}}],
    "resembles the chat format": turn(text({"value": OUTPUT}), text({"value": ASK}))[1:],
    "resembles the claude format": chained(*[("utterance", {"words": ASK})] * 3),
}


@pytest.mark.parametrize("origin", FOREIGN)
def test_another_agents_file_is_refused_as_what_it_seems_to_be(tmp_path, origin):
    with pytest.raises(RecallError, match=f"{origin}.*; the formats are codex, "):
        open_session(written(tmp_path, FOREIGN[origin]))


def with_a_new_block(records):
    """Beside the text of the last reply."""
    new, last = {"type": "hologram", "frames": OUTPUT}, builders.STORY[-1].text
    for one in list(objects(records)):
        for field in ("content", "parts"):
            held = one.get(field)
            if held == last and one.get("type") == "gemini":
                one[field] = [{"text": last}, {"hologram": OUTPUT}]
            elif held == last:
                one[field] = [text(last), new]
            elif isinstance(held, list) and any(block.get("text") == last for block in held):
                held.append(new)
    return records


def with_a_new_result(records):
    """The result of call_2 is in a form that a later version of the host might write."""
    for one in list(objects(records)):
        match one:
            case {"type": "tool_result", "tool_use_id": "call_2"} | {"callID": "call_2"}:
                one["type"] = "hologram"
            case {"type": "function_call_output", "call_id": "call_2"}:
                one["type"] = "hologram"
            case {"role": "toolResult", "toolCallId": "call_2"}:
                one["role"] = "hologram"
            case {"role": "tool", "tool_call_id": "call_2"}:
                one["type"] = "hologram"
                del one["role"]
            case {"type": "tool/result", "data": {"message": {"source": {"callId": "call_2"}}}}:
                one["type"] = "hologram"
            case {"type": "gemini", "toolCalls": [{"id": "call_2"}]}:
                one["type"] = "hologram"
    return records


@pytest.mark.parametrize("change", [with_a_new_block, with_a_new_result])
def test_new_content_is_kept_counted_and_named_and_nothing_is_repaired(shape, saved, change):
    usual = open_session(saved(shape.content())).tokens().current
    content = shape.file.pack(shape.plain(change(shape.records())))
    session = open_session(saved(content))
    status = session.status()
    assert [(one.type, one.count) for one in status.unknown] == [("hologram", 1)]
    assert status.tokens.current >= usual + (300 if change is with_a_new_block else 0)
    assert (status.problems, session.repair().targets) == ((), ())
    session.discard("call_1")
    session.compress("m1..m3", summary="Oven one.")
    session.write()
    session.restore_all()
    session.write()
    assert session.path.read_bytes() == content


CHAT_CALL = {"id": "c1", "function": {"name": "bash", "arguments": "{}"}}


@pytest.mark.parametrize(
    ("kind", "reply", "result"),
    [
        ("thinking", {"content": "Hm.", "thinking": OUTPUT}, {"content": "So?"}),
        ("parts", {"content": "Hm.", "parts": [{"result": OUTPUT}]}, {"content": "So?"}),
        ("files", {"content": "Hm."}, {"content": "So?", "files": [{"content": OUTPUT}]}),
        ("toolCallId", {"tool_calls": [CHAT_CALL]},
         {"role": "tool", "toolCallId": "c1", "content": OUTPUT}),
        ("tool_result", {"content": [CALL]},
         {"content": [{"type": "tool_result", "tool_use_id": "c1", "output": OUTPUT}]}),
    ],
)  # fmt: skip
def test_a_chat_logs_odd_field_is_counted_and_nothing_is_repaired(tmp_path, kind, reply, result):
    ask, _, _, answer = turn(CALL, {})
    records = [ask, {"role": "assistant", **reply}, {"role": "user", **result}, answer]
    status = open_session(written(tmp_path, records)).status()
    assert [one.type for one in status.unknown] == [kind]
    assert status.tokens.current > 300 and not status.problems


def test_a_field_that_only_repeats_a_message_is_not_counted_again(tmp_path):
    call = {"id": "c1", "function": {"name": "bash", "arguments": json.dumps({"command": OUTPUT})}}
    reply = {"content": f"So: {log(2)}", "tool_calls": [call], "thought": log(2), "action": OUTPUT}
    records = [{"role": "user", "content": ASK}, {"role": "assistant", **reply}]
    assert open_session(written(tmp_path, records)).status().unknown == ()


@pytest.mark.parametrize("name", ["claude", "pi", "codex", "gemini"])
def test_a_new_kind_of_record_is_counted_whatever_its_fields_are_called(tmp_path, name):
    *records, last = (one for one in BY_NAME[name].records() if "$set" not in one)
    new = {key: value for key, value in last.items() if key not in ("message", "content")}
    new |= {"type": "hologram", "payload": {"frames": [OUTPUT]}}
    status = open_session(written(tmp_path, [*records, new])).status()
    assert [(one.type, one.count) for one in status.unknown] == [("hologram", 1)]


@pytest.mark.parametrize("change", [{"status": "streamed"}, {"output": {"frames": OUTPUT}}])
def test_a_new_state_of_a_call_in_opencode_is_counted_and_no_damage(tmp_path, change):
    shape, path = BY_NAME["opencode"], tmp_path / "session.json"
    records = shape.records()
    records[2]["parts"][-1]["state"] |= change
    path.write_bytes(shape.plain(records))
    status = open_session(path).status()
    assert ([one.type for one in status.unknown], status.problems) == (["tool state"], ())


def test_the_usual_content_is_all_known(path):
    assert open_session(path).status().unknown == ()


def test_damage_far_from_unknown_content_is_still_repaired(tmp_path):
    story = [replace(s, output=None) if s == builders.STORY[1] else s for s in builders.STORY]
    session = open_session(written(tmp_path, with_a_new_block(BY_NAME["claude"].records(story))))
    assert [problem.kind for problem in session.problems()] == ["call-without-result"]


def test_calls_and_results_without_ids_are_no_damage(tmp_path):
    calls = [{"function": {"name": "bash", "arguments": {"command": "./bake"}}}] * 2
    results = [{"role": "tool", "tool_name": "bash", "content": log(n)} for n in (1, 2)]
    records = [{"role": "user", "content": ASK}, {"role": "assistant", "tool_calls": calls}]
    assert open_session(written(tmp_path, records + results)).problems() == []


def billed(records):
    for size, record in enumerate(records):
        if record["type"] == "assistant":
            record["message"]["usage"] = {"input_tokens": 50_000 + 500 * size}
    return records


@pytest.mark.parametrize("kept", [slice(0, None), slice(9, None), slice(11, 13)], ids=str)
def test_a_compaction_by_a_mod_leaves_the_copies_that_it_kept(tmp_path, kept):
    records = billed(BY_NAME["claude"].records())
    originals = records[kept]
    records.append({"type": "system", "subtype": "compact_boundary", "uuid": "cut"})
    for record in originals:
        is_result = "tool_use_id" in json.dumps(record)
        parent = record["parentUuid"] if is_result else records[-1]["uuid"]
        records.append(record | {"uuid": f"copy-{record['uuid']}", "parentUuid": parent})
    session = open_session(written(tmp_path, records))
    assert session.problems() == []
    assert session.history.context == session.history.messages[-len(originals) :]
    assert not any(message.usage for message in session.history.context)


def test_replies_are_told_apart_though_a_relay_gives_all_one_id(tmp_path):
    records = billed(BY_NAME["claude"].records())
    usual = [m.exchange for m in open_session(written(tmp_path, records)).history.messages]
    for record in records:
        record["message"]["id"] = "relay"
    assert [m.exchange for m in open_session(written(tmp_path, records)).history.messages] == usual


RULES = {"type": "message", "role": "developer", "content": [text("Bake well.", "input_text")]}


@pytest.mark.parametrize("left", [[], [RULES]], ids=len)
def test_after_a_reset_with_no_summary_only_what_codex_kept_is_sent(tmp_path, left):
    before = BY_NAME["codex"].records()
    reset = {"type": "compacted", "payload": {"message": "", "replacement_history": left}}
    later = BY_NAME["codex"].records([Ask("And the rolls?"), Step("Golden.")])[1:]
    model = {"type": "turn_context", "payload": {"model": "claude-sonnet-4-5"}}
    session = open_session(written(tmp_path, [*before, model, reset, *later]))
    sent = [session.bodies.text(message) for message in session.history.context]
    assert sent == ["Bake well."] * len(left) + ["And the rolls?", "Golden."]
    assert session.problems() == []
    (compaction,) = compactions_of(session.rows)
    assert compaction.gone[0].id == "m1"


def test_a_new_kind_of_record_in_a_rollout_is_counted(tmp_path):
    records = BY_NAME["codex"].records()
    records.insert(2, {"type": "hologram", "payload": {"author": "oven", "content": OUTPUT}})
    status = open_session(written(tmp_path, records)).status()
    assert [(one.type, one.count) for one in status.unknown] == [("hologram", 1)]


@pytest.mark.parametrize("event", ["user_message", "agent_message", "item_completed"])
def test_a_rollout_with_only_its_screens_events_is_refused(tmp_path, event):
    begun = [
        {"type": "session_meta", "payload": {"id": "s"}},
        {"type": "event_msg", "payload": {"type": "task_started"}},
    ]
    assert open_session(written(tmp_path, begun)).history.messages == []
    shown = {"type": "event_msg", "payload": {"type": event, "message": ASK}}
    with pytest.raises(RecallError, match="only what Codex showed on its screen"):
        open_session(written(tmp_path, [*begun, shown]))


@pytest.mark.parametrize("at, role", [(0, "usr"), (1, "asistant"), (2, "toool"), (3, "critic")])
def test_a_role_that_no_provider_has_is_named_and_nothing_is_repaired(tmp_path, at, role):
    call = {"id": "c1", "function": {"name": "bash", "arguments": "{}"}}
    records = [
        {"role": "user", "content": ASK},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c1", "content": "Smoke."},
        {"role": "assistant", "content": "Oven two runs hot."},
    ]
    records[at]["role"] = role
    session = open_session(written(tmp_path, records))
    status = session.status()
    assert [(one.type, one.line) for one in status.unknown] == [(f"role {role}", at + 1)]
    assert status.problems == ()
    assert records[at].get("content", "bash") in session.show(f"m{at + 1}")
