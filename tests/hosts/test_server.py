"""The scripted server is the judge of every proof, so it is itself on trial here."""

import json
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

import pytest

from tests.hosts.protocols import sign
from tests.hosts.server import Call, Reply

PATHS = {"anthropic": "messages", "chat": "chat/completions", "responses": "responses"}
ASK = {"role": "user", "content": "List the files."}


def post(server, protocol, messages, **more):
    body = {"input" if protocol == "responses" else "messages": messages, "tools": [{}]} | more
    url = f"{server.url}/v1/{PATHS[protocol]}"
    with build_opener(ProxyHandler({})).open(url, json.dumps(body).encode()) as response:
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


def refusal(server, protocol, messages):
    with pytest.raises(HTTPError, match="400") as refused:
        post(server, protocol, messages)
    assert json.load(refused.value)["error"]["message"] in server.faults
    return "; ".join(server.faults)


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
    server.trusted.add(("Look first.", sign("Something else.")))
    assert "Noted." in post(server, protocol, messages)


def test_reasoning_without_the_item_after_it_is_refused(server):
    assert "reasoning lacks" in refusal(server, "responses", [*exchange("responses")[:2], ASK])
