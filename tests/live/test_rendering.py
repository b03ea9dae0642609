import json
from dataclasses import replace

import pytest

from recall_tui.core import pointers
from recall_tui.live.proxy.requests import Request
from recall_tui.store.live_state import LiveState
from tests.support import builders
from tests.support.builders import Ask, Step
from tests.support.talk import ROUTES, Steered, messages_of, output, save, step, story, text

TALK = story()
MARKER = {"type": "ephemeral"}


@pytest.fixture(params=ROUTES)
def protocol(request):
    return request.param


@pytest.fixture
def path(tmp_path):
    return save(tmp_path / "session.jsonl", TALK)


@pytest.fixture
def live(path, protocol):
    return Steered(path, protocol)


def without_thinking(message):
    content = message.get("content")
    if not isinstance(content, list):
        return message
    return message | {"content": [block for block in content if block["type"] != "thinking"]}


def test_with_no_plan_the_very_bytes_go_out(live):
    body = json.dumps({"messages": messages_of("anthropic", TALK)}, indent=3).encode()
    assert live.conversations.render(Request("/v1/messages", body)) is body


def test_a_discard_changes_one_message_and_a_restore_changes_it_back(live, protocol):
    original = messages_of(protocol, TALK)
    pointer = live.session.discard("m5").pointers[0]
    sent = live.send(TALK)
    assert pointer in text(sent) and output(2) not in text(sent)
    pairs = zip(map(without_thinking, sent), map(without_thinking, original), strict=True)
    assert sum(a != b for a, b in pairs) == 1
    live.session.restore("m5")
    assert live.send(TALK) == original


@pytest.mark.parametrize("builder", [builders.claude, builders.pi, builders.codex, builders.dsh])
def test_a_block_takes_whole_exchanges_whatever_the_file(tmp_path, protocol, builder):
    live = Steered(save(tmp_path / "session.jsonl", TALK, builder), protocol)
    live.session.compress(f"{TALK[2].call}..{TALK[4].call}", summary="Three batches were fine.")
    said = text(live.send(TALK))
    assert said.index(output(1)) < said.index("Three batches were fine.") < said.index("Baking 5.")
    assert not any(f"{word} {n}" in said for n in (2, 3, 4) for word in ("Baking", "Try", "bake"))


def test_a_pinned_exchange_follows_its_block(live):
    live.session.pin("m7")
    live.session.compress("m4..m9", summary="Two were fine.")
    said = text(live.send(TALK))
    assert said.index("Two were fine.") < said.index(output(3)) < said.index(output(5))
    assert output(2) not in said and output(4) not in said


def test_a_hidden_input_keeps_no_long_argument(tmp_path, protocol):
    talk = [*TALK[:2], replace(step(2), command="./bake " + "--slowly " * 200), *TALK[3:]]
    live = Steered(save(tmp_path / "session.jsonl", talk), protocol)
    live.session.discard(talk[2].call, inputs=True)
    said = text(live.send(talk))
    assert "--slowly" not in said and '"_recall"' in said and output(2) in said


def test_the_prefix_stays_the_same_while_the_file_lags_and_catches_up(live, path):
    live.session.discard("m3")
    live.session.compress("m4..m7", summary="Fine.")
    before, longer = live.send(TALK), story(11)
    lagging = live.send(longer)
    save(path, longer)
    assert lagging[: len(before)] == before
    assert live.send(longer) == lagging


def test_a_repeated_call_id_hides_only_the_call_that_was_meant(tmp_path, protocol):
    if protocol == "anthropic":
        pytest.skip("Anthropic refuses a repeated id")
    talk = [TALK[0], *(replace(one, call="call_0") for one in TALK[1:])]
    live = Steered(save(tmp_path / "session.jsonl", talk), protocol)
    live.session.discard("call_0#3")
    said = text(live.send(talk))
    assert [n for n in range(1, 9) if output(n) not in said] == [3]


def test_an_id_that_the_host_shortens_for_its_provider_is_still_found(tmp_path):
    stored = [TALK[0], *(replace(one, call=f"{one.call}|fc_a/b+c") for one in TALK[1:])]
    live = Steered(save(tmp_path / "session.jsonl", stored, builders.pi), "responses")
    live.session.discard("m3")
    assert output(1) not in text(live.send(TALK))


def test_other_conversations_are_left_alone(tmp_path, protocol):
    long_ask = Ask("Why do the loaves burn? " * 100)
    talk = [long_ask, *(replace(one, call=f"call_{n}") for n, one in enumerate(TALK[1:]))]
    live = Steered(save(tmp_path / "session.jsonl", talk), protocol)
    live.session.discard("m1", "m3", force=True)
    title = [long_ask]
    same_ids = [Ask("Fix the till."), Step("Looking.", "call_0", "./till", output(1))]
    for other in (title, same_ids):
        assert live.send(other) == messages_of(protocol, other)


def test_a_request_that_ends_inside_a_block_is_sent_whole_and_the_tui_is_told(live, protocol):
    live.session.compress("m4..m11", summary="Fine.")
    rewound = [*TALK[:4], Ask("Start again.")]
    assert live.send(rewound) == messages_of(protocol, rewound)
    assert "b1 could not be found" in LiveState(live.session.path).presence().notice.text
    live.send(TALK)
    assert LiveState(live.session.path).presence().notice is None


@pytest.mark.parametrize("route", ["/count_tokens", "/compact"])
def test_counting_and_compacting_see_the_plan(live, route):
    live.session.discard("m3")
    assert live.send(TALK, route) == live.send(TALK)


def test_markers_unknown_blocks_and_the_hosts_own_notes_survive(path):
    live, messages = Steered(path), messages_of("anthropic", TALK)
    unknown = {"type": "server_tool_use", "id": "srv_1", "name": "search", "input": {}}
    note = "<system-reminder>The user says: mind the rolls.</system-reminder>"
    found = {"type": "web_search_tool_result", "tool_use_id": "srv_1", "content": []}
    messages[1]["content"][1:1] = [unknown, found]
    messages[2]["content"][0] |= {"cache_control": MARKER, "content": f"{output(1)}\n\n{note}"}
    messages[5]["content"][1:1] = [unknown | {"id": "srv_2"}, found | {"tool_use_id": "srv_2"}]
    messages[6]["content"][0]["cache_control"] = MARKER
    messages[6]["content"].append({"type": "hologram", "depth": 3})
    live.session.discard("m3")
    live.session.compress("m6..m9", summary="Fine.")
    sent = live.render(messages)
    assert sent[1] == messages[1]
    assert sent[2]["content"][0]["cache_control"] == MARKER
    assert sent[2]["content"][0]["content"].endswith(note) and output(1) not in text(sent)
    assert "srv_2" not in json.dumps(sent), "it goes with its reply"
    _, block, hologram = sent[4]["content"]
    assert (block["cache_control"], hologram["depth"]) == (MARKER, 3)


def pruned_talk(session):
    """What a host sends once it has loaded the file in which m3 is hidden and m6..m11 a block."""
    hide, block = next(iter(session.view.hidden.values())), session.view.blocks[0]
    first = replace(TALK[1], output=pointers.hide_text(hide))
    return [TALK[0], first, TALK[2], Ask(pointers.block_text(block.op)), *TALK[6:]]


@pytest.fixture
def resumed(live):
    live.session.discard("m3")
    live.session.compress("m6..m11", summary="Three were fine.")
    live.session.write(force=True)
    return pruned_talk(live.session)


def shown(messages):
    said = text(messages)
    return sorted(
        (n for n in range(1, 9) if output(n) in said), key=lambda n: said.index(output(n))
    )


def test_a_pruned_file_that_was_resumed_needs_no_edit(live, resumed, protocol):
    assert live.send(resumed) == messages_of(protocol, resumed)


def test_restoring_puts_back_what_the_host_no_longer_has(live, resumed):
    live.session.restore("m9")
    assert shown(sent := live.send(resumed)) == [2, 4, 6, 7, 8]
    assert "Three were fine." in text(sent)
    live.session.restore_all()
    assert shown(sent := live.send(resumed)) == [1, 2, 3, 4, 5, 6, 7, 8]
    assert "[RCL:" not in text(sent)


def test_a_new_block_may_cover_part_of_a_written_one(live, resumed):
    live.session.restore("b1")
    live.session.compress("m10..m13", summary="Five and six.", force=True)
    said = text(sent := live.send(resumed))
    assert shown(sent) == [2, 3, 4, 7, 8]
    assert said.index(output(4)) < said.index("Five and six.") < said.index("Baking 7.")


def test_a_higher_tier_takes_the_place_of_a_written_block(live, resumed):
    live.session.compress("m2..m11", summary="All five.")
    said = text(live.send(resumed))
    assert said.count("[RCL:") == 1 and "All five." in said


def test_when_our_code_fails_the_original_goes_out_and_the_tui_is_told(live, protocol, monkeypatch):
    def fail(*_):
        raise KeyError("sk-secret")

    live.session.discard("m3")
    monkeypatch.setattr("recall_tui.live.proxy.conversation.RequestRenderer", fail)
    assert live.send(TALK) == messages_of(protocol, TALK)
    notice = LiveState(live.session.path).presence().notice
    assert notice.failed and "KeyError" in notice.text and "secret" not in notice.text


def test_with_debug_a_failure_logs_where_it_happened_but_not_its_words(live, monkeypatch, caplog):
    def fail(*_):
        raise KeyError("sk-secret".upper())

    live.session.discard("m3")
    monkeypatch.setattr("recall_tui.live.proxy.conversation.RequestRenderer", fail)
    caplog.set_level("DEBUG", "recall_tui.live")
    live.send(TALK)
    assert "conversation.py" in caplog.text and "in fail" in caplog.text
    assert "SK-SECRET" not in caplog.text


def test_what_is_restored_between_two_replies_returns_to_its_place(tmp_path, protocol):
    talk = [*TALK[:2], Step("Done."), Ask("Go on."), step(2), Step("All good."), *TALK[3:]]
    live = Steered(save(tmp_path / "session.jsonl", talk), protocol)
    live.session.pin("m4")
    live.session.compress("m2..m7", summary="Fine.", force=True)
    live.session.write(force=True)
    block = Ask(pointers.block_text(live.session.view.blocks[0].op))
    live.session.restore_all()
    said = text(live.send([talk[0], block, talk[2], *talk[5:]]))
    assert said.index("Done.") < said.index(output(2)) < said.index("All good.")


def test_what_the_user_typed_during_a_call_outlives_the_block_that_takes_the_call(tmp_path):
    live = Steered(save(tmp_path / "session.jsonl", [*TALK[:3], Ask("Stop!"), *TALK[3:]]))
    noted = f"{output(2)}\n\n<system-reminder>The user says: Stop!</system-reminder>"
    live.session.compress("m2..m5", summary="Fine.")
    said = text(live.send([*TALK[:2], replace(TALK[2], output=noted), *TALK[3:]]))
    assert output(2) not in said and said.index("Fine.") < said.index("Stop!")


def test_two_messages_that_the_host_has_joined_are_not_dropped_for_one(tmp_path, protocol):
    asks = [
        Ask("Check the thermostat of the second oven."),
        Ask("And never open the third oven's door."),
    ]
    live = Steered(save(tmp_path / "session.jsonl", [*TALK[:3], *asks, *TALK[3:]]), protocol)
    live.session.compress("m2..m6", summary="Fine.")
    joined = Ask("\n".join(ask.text for ask in asks))
    assert asks[1].text in text(live.send([*TALK[:3], joined, *TALK[3:]]))


def test_half_an_emoji_in_one_output_does_not_stop_the_plan(live):
    live.session.discard("m3")
    said = text(live.send([*TALK, replace(step(9), output="cut short \ud83d")]))
    assert output(1) not in said and said.endswith("cut short \ud83d")
