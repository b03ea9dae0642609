"""Our breakpoint, and the replay's bill against the scripted provider's own cache."""

import json
from datetime import UTC, datetime
from email.message import Message
from uuid import UUID

import pytest

from recall_tui import open_session
from recall_tui.hosts.providers.anthropic_cache import with_breakpoint
from recall_tui.live.proxy import requests
from recall_tui.session.costs import replay_policy
from recall_tui.store.settings import load_settings
from tests.support.provider.cache import breakpoints
from tests.support.provider.server import Call, ModelServer, Reply, Request
from tests.support.talk import ROUTES, output

MODEL, HOUR, SHORT = "claude-opus-5", {"type": "ephemeral", "ttl": "1h"}, {"type": "ephemeral"}
RATES = {"input": 5, "cacheRead": 0.5, "cacheWrite": 6.25, "cacheWrite1h": 10, "output": 0}


def said(words, marker=None):
    return {"type": "text", "text": words} | ({"cache_control": marker} if marker else {})


@pytest.mark.parametrize(
    ("system", "later", "expected"),
    [
        ([HOUR], [None, HOUR], ["1h", "1h", "1h"]),
        ([HOUR, HOUR], [None, SHORT], ["1h", "1h", "5m", "5m"]),
        ([SHORT, SHORT], [SHORT, SHORT], ["5m"] * 4),
        ([HOUR, HOUR, HOUR], [None, HOUR], None),
        ([HOUR], [None, None], None),
    ],
)
def test_our_breakpoint_keeps_to_four_and_to_the_order_of_lifetimes(system, later, expected):
    blocks = [said("The block."), said("Go on."), said("Yes.", later[0]), said("Now.", later[1])]
    roles = ["user", "user", "assistant", "user"]
    messages = [{"role": role, "content": [one]} for role, one in zip(roles, blocks, strict=True)]
    body = {"system": [said("Bake.", marker) for marker in system], "messages": messages}
    before = json.dumps(body)
    marked = with_breakpoint(body, messages, "The block.")
    assert json.dumps(body) == before
    if expected is None:
        assert marked is messages
    else:
        assert breakpoints({**body, "messages": marked}) == expected
        assert "cache_control" in marked[0]["content"][0] and marked[-1] == messages[-1]


class Agent:
    """Keeps a file and makes requests as Claude Code does, with no process and no network."""

    def __init__(self, path, provider, settings):
        self.path, self.provider, self.settings = path, provider, settings
        self.now, self.messages, self.usd, self.proxy = 1_780_000_000, [], 0, None
        provider.clock = lambda: self.now

    def add(self, role, content, **more):
        self.messages.append({"role": role, "content": content})
        number, self.now = len(self.messages), self.now + 3
        record = {
            "type": role,
            "uuid": str(UUID(int=number)),
            "parentUuid": str(UUID(int=number - 1)) if number > 1 else None,
            "sessionId": self.path.stem,
            "timestamp": datetime.fromtimestamp(self.now, UTC).isoformat(),
            "message": {**more, **self.messages[-1]},
        }
        with self.path.open("a") as file:
            print(json.dumps(record), file=file)

    def call(self, reply):
        *earlier, last = self.messages
        content = [{**last["content"][0], "cache_control": SHORT}]
        body = {
            "model": MODEL,
            "max_tokens": 4096,
            "thinking": {"type": "adaptive"},
            "tools": [{"name": "Bash", "input_schema": {"type": "object"}}],
            "system": [said("You run a bakery. " * 400, SHORT)],
            "messages": [*earlier, {**last, "content": content}],
        }
        raw = json.dumps(body).encode()
        if self.proxy:
            raw = self.proxy.render(requests.Request(ROUTES["anthropic"], raw))
        request = Request("anthropic", ROUTES["anthropic"], Message(), raw, json.loads(raw))
        if self.proxy:
            self.provider.judge(request)
        assert request.faults == []
        answer, usage = self.provider.answer(request, reply)[0], request.usage
        spent = {"input": usage.fresh, "cacheRead": usage.read, "cacheWrite": usage.written}
        self.usd += sum(RATES[kind] * tokens for kind, tokens in spent.items()) / 1e6
        self.add(
            "assistant", answer["content"], id=answer["id"], model=MODEL, usage=answer["usage"]
        )

    def work(self, steered):
        """Ten turns of thirty calls, with a pause before every third turn."""
        for number in range(300):
            if number % 30 == 0:
                self.now += 600 if number % 90 == 0 else 20
                self.add("user", [said(f"Bake round {number}.")])
            if steered and not self.proxy:
                session = open_session(self.path, settings=self.settings, count=False)
                self.proxy = requests.Conversations(self.settings, session)
            thought = f"Oven {number} may run hot. " * 10 if number % 5 == 0 else ""
            call = Call("Bash", {"command": f"./bake {number}"})
            if number % 30 == 29:
                self.call(Reply("The round is done.", thinking=thought))
                continue
            self.call(Reply(calls=[call], thinking=thought))
            result = output(number, 15 + number * 7 % 40)
            self.add("user", [{"type": "tool_result", "tool_use_id": call.id, "content": result}])


def test_over_300_calls_replay_agrees_with_the_providers_own_cache(tmp_path, monkeypatch):
    settings, agents = load_settings(None, {"mode": "auto", "prices": {MODEL: RATES}}), []
    monkeypatch.setattr("recall_tui.session.costs.time", lambda: agents[-1].now)
    for steered in (False, True):
        with ModelServer() as provider:
            agents.append(Agent(tmp_path / f"{UUID(int=steered)}.jsonl", provider, settings))
            agents[-1].work(steered)
    plain, live = agents
    live.proxy.close()
    replay = replay_policy(open_session(plain.path, settings=settings, count=False))
    print(f"provider ${plain.usd:.3f} and ${live.usd:.3f}; replay {replay.usd}")
    assert replay.usd.recorded == pytest.approx(plain.usd, abs=1e-3)
    assert replay.usd.modelled == pytest.approx(plain.usd, rel=0.02)
    assert replay.usd.steered == pytest.approx(live.usd, rel=0.05)
    assert replay.reasoning and live.usd < plain.usd / 2
    assert len(open_session(live.path).steps) == pytest.approx(replay.batches, abs=1)
