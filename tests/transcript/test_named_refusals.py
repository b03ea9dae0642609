"""`doctor` finds the part that a provider's error names, in each protocol and each format."""

import json
import re

import pytest

from recall_tui import open_session
from recall_tui.hosts.providers.provider_errors import ProviderError
from recall_tui.session.diagnosis import next_step
from tests.support.builders import Ask, Step, text
from tests.support.media import png
from tests.support.provider.objections import FOREIGN, objections
from tests.support.provider.rules import faults_of
from tests.support.refusals import ASKED, CLAUDE, GPT, attach, failing, objects, story
from tests.support.shapes import BY_NAME
from tests.transcript.test_refused_requests import kinds, loaded, mended, save  # noqa: F401

# ruff: noqa: F811

EVERY = ["claude", "pi", "codex", "opencode", "dsh", "gemini", "gemini-json"]
THINKERS = ["claude", "pi", "codex", "opencode", "dsh"]
TALK = (
    Ask("Why do the loaves burn?"),
    *(Step(f"Oven {n}.", f"call_{n}", f"./bake {n}", f"tray {n} is done", f"Idea {n}.")
      for n in (1, 2, 3)),
    Step("Oven two runs hot."),
    Ask("Are you there?"),
)  # fmt: skip


def refusals(name, records):
    """What the scripted provider says of the request that the host makes of these records."""
    if name == "codex":
        protocol, items = (
            "responses",
            [r["payload"] for r in records if r["type"] == "response_item"],
        )
    else:
        sent = (r for r in records if "message" in r and not r.get("isApiErrorMessage"))
        protocol, items = "anthropic", [r["message"] for r in sent]
    body = {"messages": items, "input": items, "tools": [{"name": "bash"}]}
    usual = [fault for fault in faults_of(protocol, body) if "was altered" not in fault]
    return objections(protocol, body) + usual


def replies(records):
    return [one["content"] for one in objects(records) if one.get("role") == "assistant"]


def of_type(records, kind):
    return [one for one in objects(records) if one.get("type") == kind]


def changed(kind, *which, **fields):
    return lambda records: [of_type(records, kind)[at].update(fields) for at in which]


def added(*blocks):
    return lambda records: replies(records)[1].__setitem__(slice(1, 1), blocks)


def with_item(item, before):
    return lambda records: records.insert(before, {**records[1], "payload": item})


def bound_pair(records):
    changed("reasoning", 1, id="rs_before", encrypted_content=FOREIGN)(records)
    changed("message", 2, id="msg_after")(records)


GONE = {"type": "tool_reference", "tool_name": "mcp__oven__open"}
SEARCH = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "tool_search", "input": {}}
FOUND = {"type": "tool_search_tool_search_result", "tool_references": [GONE]}
SEARCHED = {"type": "tool_search_tool_result", "tool_use_id": "srvtoolu_1", "content": FOUND}
OTHERS = {"type": "web_search_tool_result", "tool_use_id": "call_9", "content": []}
DANGLING = {"type": "reasoning", "id": "rs_0123abcd", "summary": [], "encrypted_content": "c2Vh"}
PLAIN = {"encrypted_content": None, "content": [text("Hm.", "reasoning_text")]}
# The format, the damage, and what else has to go with it.
CASES = {
    "redacted": ("claude", added({"type": "redacted_thinking", "data": FOREIGN}), ""),
    "signature": ("claude", changed("thinking", 1, 2, signature=FOREIGN), "Idea 2.|Idea 3."),
    "server id": ("claude", added({**SEARCH, "id": "call_9"}, OTHERS), ""),
    "extra": ("claude", changed("tool_use", 0, 2, provider_specific_fields=None), ""),
    "citation": ("claude", changed("text", 1, citations=[{"encrypted_index": FOREIGN}]), ""),
    "empty error": ("claude", changed("tool_result", 1, content="", is_error=True), "tray 2"),
    "unheard of": ("claude", changed("tool_result", 1, content="sour milk"), "tray 2"),
    "block type": ("claude", added({"type": "hologram", "shape": "loaf"}), ""),
    "searched tool": ("claude", added(SEARCH, SEARCHED), ""),
    "loaded tool": ("claude", changed("tool_result", 1, content=[GONE]), "tray 2"),
    "plain reasoning": ("codex", changed("reasoning", 0, 2, **PLAIN), "Idea 1.|Idea 3."),
    "unstored": ("codex", changed("reasoning", 1, id="rs_77aa", encrypted_content=None), "Idea 2."),
    "ciphertext": ("codex", bound_pair, "Idea 2.|Idea 3."),
    "dangling": ("codex", with_item(DANGLING, -1), ""),
    "message id": ("codex", changed("message", 1, 3, id="item_0a1b2c"), ""),
    "call's item id": ("codex", changed("function_call", 1, id="ctc_0a1b2c"), ""),
    "reasoning id": ("codex", changed("reasoning", 1, id="item_0a1b2c"), "Idea 2."),
    "parameter": ("codex", changed("message", 1, 2, phase="musing"), ""),
    "item type": ("codex", with_item({"type": "hologram_call", "shape": "loaf"}, 3), ""),
    "arguments": ("codex", changed("function_call", 1, arguments='{"command": "./b'), "./bake 2"),
}


@pytest.mark.parametrize("status", [400, 502])
@pytest.mark.parametrize("case", CASES)
def test_what_the_provider_refused_it_accepts_after_one_repair(save, case, status):
    name, damage, lost = CASES[case]
    records = story(name, TALK)
    damage(records)
    said = refusals(name, records)[0]
    body = json.dumps(
        {"error": {"message": f"upstream: {json.dumps({'error': {'message': said}})}"}}
    )
    repaired = mended(save(name, failing(name, records, body, status)))
    assert refusals(name, loaded(name, repaired)) == []
    written = repaired.read_text()
    everything = [
        one for n in (1, 2, 3) for one in (f"Idea {n}.", f"Oven {n}.", f"./bake {n}", f"tray {n}")
    ]
    assert "|".join(one for one in everything if one not in written) == lost


def rescued(save, name, records, said):
    return BY_NAME[name].sent(mended(save(name, failing(name, records, said))))


@pytest.mark.parametrize("name", EVERY)
@pytest.mark.parametrize(
    "said",
    [
        "messages.4.content.0: This is new",
        "messages.5.content.0.tool_result: The host has added a turn",
        "The format of the value at messages.4.content.0.toolResult.content.0.json is invalid.",
        "Value at 'messages.5.member.content.1.member.toolResult' failed to satisfy constraint",
        "Invalid 'messages[5].content': this is new.",
        '{"detail": [{"loc": ["body", "messages", 5, "tool", "content"], "msg": "This is new"}]}',
        '{"error": {"message": "This is new", "param": "input[7].output"}}',
        "* GenerateContentRequest.contents[4].parts[0].function_response: this is new",
        "The tool_result of call_2 is too odd.",
        "body/messages/4/content/0 must match a schema in anyOf",
        "The request has an invalid value: '2 is done'",
    ],
)
def test_each_protocols_path_leads_to_the_same_result(save, name, said):
    sent = rescued(save, name, story(name, TALK), said)
    assert re.findall(r"tray \d", sent) == ["tray 1", "tray 3"]


@pytest.mark.parametrize("name", EVERY)
def test_a_position_counts_what_was_sent_and_not_what_is_in_a_block(save, name):
    path = save(name, story(name, ASKED))
    session = open_session(path)
    session.compress(f"m1..{session.history.calls['call_3'][0].output.message.id}", summary="Hot.")
    session.write()
    shape = BY_NAME[name]
    later = failing(name, story(name, [*ASKED, Ask("Hello?")]), "messages.4.content.0: This is new")
    bodies = [json.dumps(one).encode() for one in later[len(story(name, ASKED)) :]]
    path.write_bytes(shape.file.append(path.read_bytes(), bodies))
    cause, _ = open_session(path).problems()
    assert cause.message.endswith(session.history.calls["call_4"][0].output.id)


@pytest.mark.parametrize("name", EVERY)
@pytest.mark.parametrize(
    "said",
    [
        "`tool_use` ids were found without `tool_result` blocks immediately after: call_2.",
        "Something new is wrong with call_2.",
        "messages.3: Expected `thinking` or `redacted_thinking`, but found `tool_use`.",
        "thinking is enabled but reasoning_content is missing in tool call message at index 4",
        "Unknown tool 'knead'.",
        "Unknown tool: knead",
        "Invalid value: 'knead'.",
        "messages.4.content.0: unexpected `tool_use_id` found in `tool_result` blocks: call_2.",
        "messages.4.content.0: each tool_use must have a single result. Found multiple: call_2",
        "The `content[].thinking` in the thinking mode must be passed back to the API.",
    ],
)
def test_an_exchange_that_cannot_be_sent_is_retold_as_text(save, name, said):
    if name.startswith("gemini") and "thinking" in said:
        pytest.skip("Gemini CLI sends no reasoning")
    steps = [*TALK[:2], Step("Oven 2.", "call_2", "./bake 2", "tray 2 is done"), *TALK[3:]]
    records = story(name, steps)
    for one in objects(records):
        if "call_2" in one.values():
            one.update({key: "knead" for key in ("name", "tool") if key in one})
    path = mended(save(name, failing(name, records, said)))
    calls = [s.call for s in BY_NAME[name].reading(loaded(name, path)) if s.kind == "call"]
    assert calls == ["call_1", "call_3"]
    assert "tray 2 is done" in BY_NAME[name].sent(path)


@pytest.mark.parametrize("name", ["claude", "pi", "codex", "opencode", "dsh"])
def test_mistral_gets_ids_of_nine_characters(save, name):
    said = "Tool call id was call_1 but must be a-z, A-Z, 0-9, with a length of 9."
    path = mended(save(name, failing(name, story(name, TALK, "devstral"), said)))
    calls = [s.call for s in BY_NAME[name].reading(loaded(name, path)) if s.kind == "call"]
    assert [bool(re.fullmatch(r"[a-z0-9]{9}", id)) for id in calls] == [True] * 3


@pytest.mark.parametrize("name", ["claude", "pi", "codex", "opencode"])
def test_a_model_that_takes_no_images_is_sent_none(save, name):
    records = attach(story(name, TALK), ("image/png", png()))
    said = "Failed to deserialize: messages[9]: unknown variant `image_url`, expected `text`"
    written = mended(save(name, failing(name, records, said))).read_text()
    assert "image/png" not in written
    assert "tray 1 is done" in written


@pytest.mark.parametrize("name", ["pi", "opencode", "gemini-json"])
def test_a_corrupt_thought_signature_goes_and_its_call_stays(save, name):
    records = story(name, TALK, "gemini-3-pro")
    call = next(one for one in objects(records) if "call_2" in one.values())
    signed = {"thoughtSignature": FOREIGN}
    call.update({"metadata": {"google": signed}} if name == "opencode" else signed)
    path = mended(save(name, failing(name, records, "Corrupted thought signature.")))
    assert FOREIGN not in path.read_text()
    assert "./bake 2" in BY_NAME[name].sent(path)


@pytest.mark.parametrize("name", ["claude", "pi", "opencode"])
def test_if_nothing_is_named_another_providers_reasoning_is_the_first_guess(save, name):
    records = story(name, TALK)
    for one in objects(records):
        if one.get("type") in ("thinking", "reasoning"):
            one |= {"thinkingSignature": "c2ln", "metadata": {"anthropic": {"signature": "c2ln"}}}
    at = next(at for at, record in enumerate(records) if "Idea 2." in json.dumps(record))
    records[at] = json.loads(json.dumps(records[at]).replace(CLAUDE, GPT))
    path = save(name, failing(name, records, "Provider returned error"))
    guesses = next_step(open_session(path), live=False).guesses
    assert guesses == ("reasoning from another provider", "the other reasoning")
    assert re.findall(r"Idea \d", mended(path).read_text()) == ["Idea 1", "Idea 3"]


@pytest.mark.parametrize("name", THINKERS)
def test_each_refusal_gets_the_next_guess(save, name):
    model = CLAUDE if name == "claude" else "kimi-k2"
    records = story(name, TALK[:4], model)
    path = save(name, failing(name, records, "Bad Request"))
    session = open_session(path)
    assert next_step(session, live=False).guesses[0].startswith("results")
    session.repair()
    session.write()
    asked = story(name, [*TALK[:4], Ask("Again.")], model)[len(records) :]
    if name == "dsh":
        asked = [{**one, "seq": one["seq"] + 1} for one in asked]
    more = json.dumps(failing(name, asked, "Bad Request")).replace("failed", "failed-again")
    bodies = [json.dumps(one).encode() for one in json.loads(more.replace("9999", "9999b"))]
    path.write_bytes(BY_NAME[name].file.append(path.read_bytes(), bodies))
    again = open_session(path)
    assert next_step(again, live=False).guesses[0].startswith("reasoning")
    again.repair()
    again.write()
    assert "Idea" not in json.dumps(loaded(name, path))


@pytest.mark.parametrize(
    "said",
    [
        "tools.3.custom.input_schema: JSON schema is invalid.",
        "Unsupported parameter: 'temperature' is not supported with this model.",
        "`max_tokens` must be greater than `thinking.budget_tokens`.",
        "tools: Tool names must be unique.",
        "system: text content blocks must be non-empty",
        "A maximum of 4 blocks with cache_control may be provided. Found 5.",
    ],
)
def test_an_error_about_the_settings_changes_nothing(save, said):
    path = save("claude", failing("claude", story("claude", TALK), said))
    assert kinds(path) == ["provider-error"]
    assert not open_session(path).repair().targets


@pytest.mark.parametrize(
    ("text", "is_refusal"),
    [
        ("API Error: 424 messages.1.content.0: Invalid `data`", True),
        ("404 Item with id 'rs_0a' not found.", True),
        ('500 {"error":{"message":"x","metadata":{"raw":"Invalid `thinking` block"}}}', True),
        ("500 litellm.BadRequestError: prompt is too long", True),
        ('429 {"error":{"type":"invalid_request_error","message":"Slow down"}}', False),
        ('401 {"error":{"type":"invalid_request_error","message":"Incorrect API key"}}', False),
        ("400 Your credit balance is too low", False),
        ("400 This organization has been disabled.", False),
        ("500 Range of input length should be [1, 129024]", True),
        ("404 Nothing at https://host/v1/messages/12", False),
        ("502 Bad Gateway: invalid response from upstream", False),
    ],
)
def test_the_words_tell_a_refusal_whatever_the_status(text, is_refusal):
    assert ProviderError(text).is_refusal == is_refusal


def test_a_reply_with_no_content_is_replaced(save):
    records = story("claude", TALK)
    replies(records)[-1].clear()
    assert "empty content" in refusals("claude", records)
    said = "messages.7: all messages must have non-empty content"
    repaired = mended(save("claude", failing("claude", records, said)))
    assert refusals("claude", loaded("claude", repaired)) == []


@pytest.mark.parametrize("at_failure, place", [(True, 6), (False, 4)])
def test_a_position_counts_the_efforts_that_pi_sends(save, at_failure, place):
    records = failing("pi", story("pi", TALK), f"messages.{place}.content.0: This is new")
    sent = [one for one in objects(records) if one.get("role") == "assistant"]
    for reply in sent if at_failure else sent[:-1]:
        reply["providerThinkingLevel"] = "medium"
    repaired = mended(save("pi", records)).read_text()
    assert re.findall(r"tray \d", repaired) == ["tray 1", "tray 3"]


def test_a_position_counts_the_item_that_declares_codexs_tools(save):
    records = story("codex", TALK)
    with_item({"type": "additional_tools", "role": "developer", "tools": []}, 1)(records)
    changed("function_call_output", 1, output="sour milk")(records)
    refused = failing("codex", records, refusals("codex", records)[0])
    sent = mended(save("codex", refused)).read_text()
    assert "sour milk" not in sent and "Idea 3." in sent


def test_a_position_counts_the_system_messages_that_claude_code_has_logged(save):
    """Its last try has none, but the error is that of the first."""
    *talk, failed = failing("claude", story("claude", TALK), "messages.5.content.0: This is new")
    request = {"type": "api-request", "params": {"model": CLAUDE}}
    blob = {"type": "api-request-blob", "hash": "s", "message": {"role": "system", "content": "."}}
    earlier = [blob, request | {"id": "1", "keep": 0, "tail": ["a", "s"]}]
    tries = [
        request | {"id": "2", "base": "1", "keep": 2, "tail": list("bcdefghi")},
        request | {"id": "3", "keep": 0, "tail": list("abcdefghi")},
    ]
    repaired = mended(save("claude", [talk[0], *earlier, *talk[1:], *tries, failed]))
    assert re.findall(r"tray \d", repaired.read_text()) == ["tray 1", "tray 3"]


@pytest.mark.parametrize("name", EVERY)
@pytest.mark.parametrize("said", ["messages.4.content.0: New", "The tool_result of call_2 is odd."])
def test_a_refusal_outlasts_a_step_that_left_its_cause_in_place(save, name, said):
    session = open_session(save(name, failing(name, story(name, ASKED), said)))
    session.discard("call_1")
    cause, _ = session.problems()
    assert cause.message.endswith(session.history.calls["call_2"][0].output.id)
    session.repair()
    assert session.problems() == []
