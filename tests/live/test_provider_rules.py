"""What stands around our edits in a request, judged by the scripted provider's own rules."""

import json

import pytest

from recall_tui import open_session
from recall_tui.hosts.providers.anthropic import AnthropicWire
from recall_tui.hosts.providers.base import Wire
from recall_tui.hosts.providers.provider_errors import ProviderError
from recall_tui.live.proxy.requests import Request
from recall_tui.store.live_state import LiveState
from tests.support.provider.rules import faults_of
from tests.support.talk import (
    ROUTES,
    Steered,
    messages_of,
    output,
    records_in,
    save,
    step,
    story,
    text,
    write,
)

TALK = story()
EFFORT = {"role": "system", "content": [], "output_config": {"effort": "low"}}


@pytest.fixture
def path(tmp_path):
    return save(tmp_path / "session.jsonl", TALK)


def log(tmp_path, messages):
    return write(tmp_path / "log.jsonl", messages)


def before_each_reply(make):
    messages = []
    for number, message in enumerate(messages_of("anthropic", TALK)):
        messages += [make(number), message] if message["role"] == "assistant" else [message]
    return messages


def roles(messages):
    return "".join(message["role"][0] for message in messages)


@pytest.mark.parametrize(
    "make",
    [lambda _: EFFORT, lambda n: {"role": "system", "content": f"{9000 - n} tokens left"}],
)
def test_what_a_host_repeats_before_each_reply_does_not_pile_up_under_a_block(path, make):
    live, messages = Steered(path), before_each_reply(make)
    live.session.compress("m2..m11", summary="Fine.")
    sent = live.render(messages)
    assert roles(sent) == "usa" * 3 + "u"
    assert sent[1] == make(11)


def test_instructions_and_changes_of_tools_stay_and_follow_the_block(path):
    removal = {"type": "tool_removal", "tool": {"type": "tool_reference", "name": "bash"}}
    said = {1: "Never use port 80.", 3: "Never use port 443.", 5: [removal]}
    messages = before_each_reply(
        lambda n: {"role": "system", "content": said[n]} if n in said else EFFORT
    )
    live = Steered(path)
    live.session.compress("m2..m11", summary="Fine.")
    sent = live.render(messages)
    assert "Fine." in text(sent[:1])
    assert [message["content"] for message in sent[1:5]] == [*said.values(), []]


def test_a_block_takes_its_notes_out_of_a_system_message_and_leaves_the_rest(tmp_path):
    def attachment(id, parent, kind, words):
        rendered = [{"content": f"<system-reminder>\n{words}\n</system-reminder>"}]
        links = {"uuid": id, "parentUuid": parent, "timestamp": id, "rendered": rendered}
        return {"type": "attachment", "attachment": {"type": kind}} | links

    notes = {
        "todo_reminder": "The list of things to do is getting old.",
        "date": "The date has changed, and it is Monday now.",
        "diagnostics": "oven.py has two new warnings from the linter.",
    }
    path = save(tmp_path / "session.jsonl", TALK)
    records = records_in(path)
    at = next(at for at, record in enumerate(records) if output(1) in text(record)) + 1
    parent = records[at - 1]["uuid"]
    for kind, words in notes.items():
        records.insert(at, attachment(kind, parent, kind, words))
        at, parent = at + 1, kind
    records[at]["parentUuid"] = parent
    live, messages = Steered(log(tmp_path, records)), messages_of("anthropic", TALK)
    messages.insert(3, {"role": "system", "content": "\n\n".join(notes.values())})

    live.session.compress(f"m2..{step(3).call}", summary="Fine.")
    sent = live.render(messages)
    assert roles(sent).startswith("usa")
    assert text(sent[1:2]) == notes["date"]


def test_mistral_gets_a_reply_between_a_result_and_our_text(path):
    live = Steered(path, "chat")
    live.session.compress("m4..m7", summary="Fine.")
    body = {"model": "devstral-medium", "messages": messages_of("chat", TALK)}
    sent = json.loads(live.conversations.render(Request(ROUTES["chat"], json.dumps(body).encode())))
    assert faults_of("chat", sent) == []
    assert roles(sent["messages"]).startswith("suatauat")
    assert roles(live.send(TALK)).startswith("suatuat"), "other providers need none"


def with_notices():
    """A script that reports twice before it ends, the second time after a later call."""
    items, script = messages_of("responses", TALK), {"call_id": f"call_{'s' * 24}", "name": "exec"}
    result = script | {"type": "custom_tool_call_output"}
    items[1:1] = [
        script | {"type": "custom_tool_call", "input": "notify(report());\n" * 50},
        result | {"output": output(91)},
        {"type": result["type"], "call_id": script["call_id"], "output": output(92)},
    ]
    items.insert(8, result | {"output": output(93)})
    return items, script["call_id"]


@pytest.mark.parametrize("operation", ["discard", "compress"])
def test_the_outputs_of_notify_go_and_come_back_with_their_call(tmp_path, operation):
    items, call = with_notices()
    live = Steered(log(tmp_path, items), "responses")
    getattr(live.session, operation)(call)
    assert not any(output(n) in text(live.render(items)) for n in (91, 92, 93))

    live.session.write()
    written = records_in(live.session.path)
    assert faults_of("responses", {"input": written}) == []
    live.session.restore(call)
    assert all(output(n) in text(live.render(written)) for n in (91, 92, 93))


def test_a_custom_input_is_raw_text_when_hidden_and_when_back(tmp_path):
    items, call = with_notices()
    live = Steered(log(tmp_path, items), "responses")
    live.session.discard(call, inputs=True)
    hidden = live.render(items)[1]["input"]
    assert hidden.startswith("[RCL:i:")

    live.session.write()
    written = records_in(live.session.path)
    assert written[1]["input"] == hidden
    live.session.restore_all()
    assert live.render(written) == items


def test_a_custom_input_that_version_0_1_hid_as_json_is_restored(tmp_path):
    items, call = with_notices()
    path = log(tmp_path, items)
    original, session = path.read_bytes(), open_session(path)
    session.discard(call, inputs=True)
    session.write()
    written = records_in(path)
    written[1]["input"] = json.dumps({"_recall": written[1]["input"]}, separators=(",", ":"))

    session = open_session(log(tmp_path, written))
    session.restore_all()
    session.write()
    assert path.read_bytes() == original


@pytest.mark.parametrize(
    ("protocol", "extra"),
    [
        ("responses", {"namespace": "ovens"}),
        ("chat", {"extra_content": {"google": {"thought_signature": "c2lnbmVk"}}}),
    ],
)
def test_a_call_that_comes_back_live_has_what_its_provider_gave_it(tmp_path, protocol, extra):
    def calls(messages):
        found = (call for message in messages for call in message.get("tool_calls") or [message])
        return [call for call in found if "function" in call or "arguments" in call]

    messages = messages_of(protocol, TALK)
    for call in calls(messages):
        call |= extra
    live = Steered(log(tmp_path, messages), protocol)
    live.session.compress(f"{step(1).call}..{step(3).call}", summary="Fine.")
    live.session.write()
    written = records_in(live.session.path)
    live.session.restore_all()
    assert [call.items() >= extra.items() for call in calls(live.render(written))] == [True] * 8


class TestARenderingThatBreaksARule:
    @pytest.fixture
    def break_rendering(self, monkeypatch):
        def without_the_first_result(wire, *arguments):
            return [m for at, m in enumerate(Wire.edited(wire, *arguments)) if at != 2]

        return lambda: monkeypatch.setattr(AnthropicWire, "edited", without_the_first_result)

    def test_gives_way_to_the_original(self, path, break_rendering):
        live = Steered(path)
        live.session.discard("m5")
        break_rendering()
        assert live.send(TALK) == messages_of("anthropic", TALK)
        notice = LiveState(live.session.path).presence().notice
        assert notice.failed and f"the call {step(1).call} has no result" in notice.text

    def test_gives_way_to_the_last_valid_one_with_the_new_messages(self, path, break_rendering):
        live = Steered(path)
        live.session.discard("m5")
        live.send(TALK)
        live.session.discard("m7")
        break_rendering()
        sent = text(live.send([*TALK, step(9)]))
        assert [output(n) in sent for n in (2, 3, 9)] == [False, True, True]
        assert "without the newest changes" in LiveState(live.session.path).presence().notice.text

    def test_is_not_blamed_for_a_fault_of_the_hosts_own(self, path):
        live, messages = Steered(path), messages_of("anthropic", TALK)[:-1]
        live.session.discard("m5")
        request = Request(ROUTES["anthropic"], json.dumps({"messages": messages}).encode())
        assert output(2) not in text(json.loads(live.conversations.render(request)))
        assert LiveState(live.session.path).presence().notice is None


@pytest.mark.parametrize(("status", "recorded"), [(400, "400 Too odd."), (429, None)])
def test_a_refusal_is_recorded_but_not_a_full_quota(path, status, recorded):
    live = Steered(path)
    error = ProviderError(json.dumps({"error": {"message": "Too odd."}}), status)
    live.conversations.report_refusal(Request(ROUTES["anthropic"], b""), error)
    live.conversations.close()
    refusal = LiveState(live.session.path).refusal()
    assert (refusal and refusal.cause) == recorded
