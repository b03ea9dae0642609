"""The scripted server is the judge of every proof, so it is itself on trial here."""

import base64
import json
import struct
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import pytest

from tests.support.provider.protocols import sign
from tests.support.provider.rules import faults_of
from tests.support.provider.server import Call, Reply
from tests.support.provider.signatures import BETA

PATHS = {"anthropic": "messages", "chat": "chat/completions", "responses": "responses"}
ASK = {"role": "user", "content": "List the files."}


def post(server, protocol, messages, beta="", **more):
    body = {"input" if protocol == "responses" else "messages": messages, "tools": [{}]} | more
    url = f"{server.url}/v1/{PATHS[protocol]}"
    request = Request(url, json.dumps(body).encode(), {"anthropic-beta": beta})
    with build_opener(ProxyHandler({})).open(request) as response:
        return response.read().decode()


def exchange(protocol, *, signed="Look first.", arguments=None):
    """A valid conversation that ends with a reply's call and then its result."""
    arguments = {"command": "ls"} if arguments is None else arguments
    function = {"name": "bash", "arguments": json.dumps(arguments)}
    if protocol == "anthropic":
        thinking = {"type": "thinking", "thinking": "Look first.", "signature": sign(signed)}
        call = {"type": "tool_use", "id": "c1", "name": "bash", "input": arguments}
        result = {"type": "tool_result", "tool_use_id": "c1", "content": "a.py"}
        reply = {"role": "assistant", "content": [thinking, call]}
        return [ASK, reply, {"role": "user", "content": [result]}]
    if protocol == "chat":
        reply = {"role": "assistant", "tool_calls": [{"id": "c1", "function": function}]}
        return [ASK, reply, {"role": "tool", "tool_call_id": "c1", "content": "a.py"}]
    summary = [{"type": "summary_text", "text": "Look first."}]
    return [
        ASK,
        {"type": "reasoning", "summary": summary, "encrypted_content": sign(signed)},
        {"type": "function_call", "call_id": "c1"} | function,
        {"type": "function_call_output", "call_id": "c1", "output": "a.py"},
    ]


def refusal(server, protocol, messages, **more):
    with pytest.raises(HTTPError, match="400") as refused:
        post(server, protocol, messages, **more)
    assert json.load(refused.value)["error"]["message"] in server.faults
    return "; ".join(server.take_faults())


@pytest.mark.parametrize("protocol", PATHS)
class TestEveryProtocol:
    @pytest.mark.parametrize("stream", [False, True])
    def test_a_valid_request_is_recorded_and_gets_the_next_reply(self, server, protocol, stream):
        server.script(Reply("Next one.", [Call("bash", {"command": "pwd"})], "Hm.", 4321))
        answer = post(server, protocol, exchange(protocol), stream=stream)
        assert all(said in answer for said in ("Next one.", "pwd", "Hm.", "4321"))
        assert ("data: {" in answer) == stream
        assert server.last.protocol == protocol
        assert "a.py" in server.last.text

    def test_usage_is_in_proportion_to_the_request(self, server, protocol):
        def reported(size):
            usage = json.loads(post(server, protocol, [ASK | {"content": "x" * size}]))["usage"]
            return usage.get("input_tokens") or usage["prompt_tokens"]

        assert reported(8000) - reported(4000) == 1000

    def test_a_request_without_tools_leaves_the_script_alone(self, server, protocol):
        server.script(Reply("Kept."))
        assert "Kept." not in post(server, protocol, [ASK], tools=[])
        assert "Kept." in post(server, protocol, [ASK])

    def test_a_call_without_its_result_is_refused(self, server, protocol):
        assert "c1 has no result" in refusal(server, protocol, [*exchange(protocol)[:-1], ASK])

    def test_a_result_without_its_call_is_refused(self, server, protocol):
        assert "c1 has no call" in refusal(server, protocol, [ASK, exchange(protocol)[-1]])

    def test_empty_text_is_refused(self, server, protocol):
        assert "empty text" in refusal(server, protocol, [ASK | {"content": " \n"}])

    def test_arguments_that_are_no_object_are_refused(self, server, protocol):
        assert "JSON object" in refusal(server, protocol, exchange(protocol, arguments="gone"))


@pytest.mark.parametrize("protocol", ["anthropic", "responses"])
def test_altered_thinking_is_refused_unless_a_real_provider_signed_it(server, protocol):
    messages = exchange(protocol, signed="Something else.")
    assert "altered" in refusal(server, protocol, messages)
    with server.trusting():
        post(server, protocol, messages)
    assert "Noted." in post(server, protocol, messages)


def test_reasoning_without_the_item_after_it_is_refused(server):
    assert "reasoning lacks" in refusal(server, "responses", [*exchange("responses")[:2], ASK])


def said(role, text):
    return {"role": role, "content": [{"type": "text", "text": text}]}


class TestBoundThinking:
    TOOLS = ({"name": "bash"}, {"name": "read"})

    @pytest.fixture
    def talk(self, server):
        """Three questions, each with a reply that thinks, and then a fourth."""
        messages = [said("user", "Question 0.")]
        for _ in range(3):
            self.go_on(server, messages)
        return messages

    def go_on(self, server, messages, **more):
        answer = json.loads(post(server, "anthropic", messages, **{"tools": self.TOOLS} | more))
        messages += [{"role": "assistant", "content": answer["content"]}, said("user", "More.")]
        return answer

    def refused_at(self, server, messages, **more):
        return refusal(server, "anthropic", messages, **{"tools": self.TOOLS} | more).split(":")[0]

    def test_an_edit_invalidates_the_thinking_after_it(self, server, talk):
        talk[2] = said("user", "Edited.")
        assert self.refused_at(server, talk) == "messages.3.content.0"

    @pytest.mark.parametrize("change", [{"system": "Be brief."}, {"tools": TOOLS[:1]}])
    def test_the_system_prompt_and_the_tools_count(self, server, talk, change):
        assert self.refused_at(server, talk, **change) == "messages.1.content.0"

    def test_markers_order_wrapping_and_unused_deferred_tools_do_not_count(self, server, talk):
        talk[0]["content"][0]["cache_control"] = {"type": "ephemeral"}
        talk[2]["content"] = " More.\n"
        self.go_on(server, talk, tools=[{"name": "late", "defer_loading": True}, *self.TOOLS[::-1]])
        assert len(server.last.thinking) == 3

    @pytest.mark.parametrize("gone", [[1], [5], [1, 5], [1, 3, 5]])
    def test_thinking_may_go_from_either_end(self, server, talk, gone):
        for at in gone:
            del talk[at]["content"][0]
        self.go_on(server, talk)
        self.go_on(server, talk)
        assert len(server.last.thinking) == 4 - len(gone)

    def test_thinking_may_not_go_from_the_middle(self, server, talk):
        del talk[3]["content"][0]
        assert self.refused_at(server, talk) == "messages.5.content.0"

    @pytest.mark.parametrize("at", [1, 5])
    def test_putting_one_back_invalidates_those_made_while_it_was_gone(self, server, talk, at):
        block = talk[at]["content"].pop(0)
        self.go_on(server, talk)
        talk[at]["content"].insert(0, block)
        assert self.refused_at(server, talk) == "messages.7.content.0"

    def test_drop_block_needs_its_beta_and_drops_only_what_is_invalid(self, server, talk):
        thinking = {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}}
        talk[2] = said("user", "Edited.")
        assert self.refused_at(server, talk, thinking=thinking) == "thinking.block_binding"
        for _ in range(2):
            told = self.go_on(server, talk, thinking=thinking, beta=BETA)["input_transformations"]
            assert [e["path"] for e in told] == ["messages.3.content.0", "messages.5.content.0"]
        assert len(server.dropped) == 4

    def test_an_older_model_does_not_bind(self, server):
        talk = [ASK]
        self.go_on(server, talk, model="claude-sonnet-4-6")
        self.go_on(server, talk, model="claude-opus-5-5", system="Changed.")
        assert len(server.last.thinking) == 1

    def test_trusted_thinking_is_bound_to_where_it_was_first_seen(self, server):
        messages = exchange("anthropic", signed="By a real provider.")
        with server.trusting():
            self.go_on(server, messages)
        assert self.refused_at(server, [said("user", "Edited."), *messages[1:]]).endswith(
            "1.content.0"
        )


EFFORT = {"role": "system", "content": [], "output_config": {"effort": "low"}}


@pytest.mark.parametrize(
    ("roles", "valid"),
    [("us", 1), ("usau", 1), ("ussau", 1), ("euaeu", 1), ("su", 0), ("usu", 0), ("uasau", 0)],
)
def test_a_system_message_stands_between_a_user_and_an_assistant(roles, valid):
    names = {"u": "user", "s": "system", "a": "assistant"}
    messages = [EFFORT if role == "e" else said(names[role], "Words.") for role in roles]
    assert (faults_of("anthropic", {"messages": messages}) == []) == valid


def image(width, media_type="image/png"):
    data = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">II", width, 1) + bytes(16)
    source = {"type": "base64", "media_type": media_type, "data": base64.b64encode(data).decode()}
    return {"type": "image", "source": source}


@pytest.mark.parametrize(
    ("content", "fault"),
    [
        ([image(8000)], ""),
        ([image(8001)], "exceeds 8000"),
        ([image(2001)] * 21, "exceeds 2000"),
        ([image(10, "image/jpeg")], "is not image/jpeg"),
        ([{"type": "tool_reference", "tool_name": "gone"}], "not found"),
    ],
)
def test_what_a_result_holds_is_checked(content, fault):
    messages = exchange("anthropic")
    messages[-1]["content"][0]["content"] = content
    faults = faults_of("anthropic", {"messages": messages})
    assert fault in faults[0] if fault else faults == []


def test_a_server_tools_call_and_result_stay_together():
    call = {"type": "server_tool_use", "id": "s1", "name": "web_search", "input": {}}
    result = {"type": "web_search_tool_result", "tool_use_id": "s1", "content": []}

    def faults(*replies):
        turns = [turn for r in replies for turn in ({"role": "assistant", "content": r}, ASK)]
        return faults_of("anthropic", {"messages": [ASK, *turns]})

    assert faults([call, result]) == []
    assert faults([call], [result]) == [
        "server call s1 has no result",
        "server result s1 has no call",
    ]


def test_a_deferred_tool_can_be_called_only_while_a_reference_loads_it(server):
    tools, loading = (
        [{"name": "bash"}, {"name": "late", "defer_loading": True}],
        exchange("anthropic"),
    )
    loading[-1]["content"][0]["content"] = [{"type": "tool_reference", "tool_name": "late"}]
    for messages, faults in ((loading, 0), (exchange("anthropic"), 1)):
        server.script(Reply(calls=[Call("late", {})]))
        post(server, "anthropic", messages, tools=tools)
        assert len(server.take_faults()) == faults


def test_a_custom_call_has_raw_text_and_may_have_more_outputs(server):
    call = {"type": "custom_tool_call", "call_id": "c1", "name": "exec", "input": "notify(1)"}
    output = {"type": "custom_tool_call_output", "call_id": "c1", "output": "1"}
    post(server, "responses", [ASK, call, output, ASK, output])
    assert "no call" in refusal(server, "responses", [ASK, output])
    assert "raw text" in refusal(server, "responses", [ASK, call | {"input": "{}"}, output])


def test_a_call_keeps_its_namespace(server):
    server.script(Reply(calls=[Call("bash", {}, "c1", "shells")]))
    post(server, "responses", [ASK])
    assert "namespace" in refusal(server, "responses", exchange("responses"))


def test_mistral_takes_no_user_message_after_a_tool_message(server):
    messages = [*exchange("chat"), ASK]
    post(server, "chat", messages, model="gpt-5")
    assert "after role 'tool'" in refusal(server, "chat", messages, model="devstral-2")


def test_a_call_keeps_its_thought_signature(server):
    server.script(Reply(calls=[Call("bash", {}, "c1")]))
    reply = json.loads(post(server, "chat", [ASK], model="gemini-4"))["choices"][0]["message"]
    post(server, "chat", [ASK, reply, exchange("chat")[-1]], model="gemini-4")
    assert "thought_signature" in refusal(server, "chat", exchange("chat"), model="gemini-4")


class TestCache:
    def ask(self, server, count, ttl="5m", marked=()):
        """`count` blocks, with a breakpoint on the last and on those that are `marked`."""
        blocks = [{"type": "text", "text": f"{n:03} " * 100} for n in range(count)]
        for at in (*marked, -1):
            blocks[at]["cache_control"] = {"type": "ephemeral", "ttl": ttl}
        usage = json.loads(post(server, "anthropic", [ASK | {"content": blocks}]))["usage"]
        counts = (usage["cache_read_input_tokens"], usage["cache_creation_input_tokens"])
        return tuple(round(tokens / server.last.tokens * count) for tokens in counts)

    def test_a_prefix_is_found_only_20_positions_back_from_a_breakpoint(self, server):
        assert self.ask(server, 10) == (0, 10)
        assert self.ask(server, 29) == (10, 19)
        assert self.ask(server, 49) == (0, 49)
        assert self.ask(server, 80, marked=[50]) == (49, 31)

    @pytest.mark.parametrize(("ttl", "seconds"), [("5m", 300), ("1h", 3600)])
    def test_an_entry_expires_after_its_last_use(self, server, ttl, seconds):
        read = []
        for now in (0, seconds - 1, 2 * seconds - 2, 3 * seconds):
            server.clock = lambda now=now: now
            read.append(self.ask(server, 10, ttl)[0])
        assert read == [0, 10, 10, 0]

    def test_five_breakpoints_are_refused(self, server):
        with pytest.raises(HTTPError, match="400"):
            self.ask(server, 10, marked=range(4))
        assert server.take_faults() == ["more than 4 blocks with cache_control"]
