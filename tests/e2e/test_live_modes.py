"""Long and unusual runs of real hosts under `recall-tui run`."""

import json
from itertools import pairwise

import pytest
from rapidfuzz.distance import Prefix

from recall_tui import open_session
from recall_tui.store.live_state import LiveState
from recall_tui.store.settings import Settings
from tests.e2e.harness import SECONDS
from tests.e2e.scenes import (
    POINTER,
    closing,
    make_log,
    meanwhile,
    next_request,
    reading,
    recall,
    row_of,
    steer,
    write,
)
from tests.support.provider.server import Call, Refusal, Reply

NOTE = "<recall-note>"


def prompt_bytes(request):
    """In the order in which a provider caches them."""
    return json.dumps(
        [request.body.get("tools"), request.body.get("system"), request.messages]
    ).encode()


@pytest.mark.parametrize("host", ["codex", "pi"], indirect=True)
def test_300_calls_in_auto_mode_stay_valid_small_and_cached(host, server, monkeypatch):
    monkeypatch.setattr("tests.e2e.harness.SECONDS", 600)
    steer(host, "auto")
    # About 2,900 characters a call, which is the mean of the real sessions that we have.
    logs = [make_log(host, f"log{n}", lines=15 + n * 7 % 40) for n in range(300)]
    server.script(*map(reading, logs), Reply("All read."))
    session = host.start("Find the fault.")

    assert server.faults == []
    assert len(server.requests) == 301, "the host never compacted"
    limit, peak = host.window * Settings().tiers.hard_limit, max(r.tokens for r in server.turns)
    unsteered = recall(host, "status", session)["tokens"]["original"]
    prompts = list(map(prompt_bytes, server.turns))
    repeated = sum(Prefix.similarity(*pair) for pair in pairwise(prompts)) / sum(map(len, prompts))
    print(f"peak {peak} of {unsteered} tokens; {repeated:.1%} of the bytes repeat")
    assert peak < limit < host.window < unsteered
    assert repeated >= 0.95


@pytest.mark.parametrize("host", ["claude", "codex", "pi"], indirect=True)
def test_the_hosts_compaction_stays_valid_and_is_followed_by_an_anchor(host, server):
    steer(host)
    logs = [make_log(host, f"part{letter}", lines=250) for letter in "abcdefgh"]
    server.script(
        *map(reading, logs), *closing(host)[:-1], meanwhile(host, "discard", logs[0].call.id),
        Reply("Full.", input_tokens=host.window - 1000),
    )  # fmt: skip
    session = host.start("Find the fault in the oven's logs.")
    assert POINTER.findall(server.last.text) == ["o"]
    request = next_request(host, server, session)

    assert logs[1].line not in request.text
    assert "Find the fault in the oven's logs." in request.text.partition("<recall-recap>")[2]


@pytest.mark.parametrize("host", ["claude"], indirect=True)
def test_claudes_default_model_is_nudged_and_its_subagent_is_not(host, server):
    host.put("mine.json", json.dumps({"env": {"FLAVOUR": "rye"}}))
    host.put(".config/recall-tui/settings.jsonc", json.dumps({"tiers": {"step": 20_000}}))
    steer(host, "agent")
    logs = [make_log(host, f"part{letter}", lines=60) for letter in "abcdefghijkl"]
    task = {"description": "Look", "prompt": "Read it again.", "run_in_background": False}
    span = f"{logs[1].call.id}..{logs[3].call.id}"
    server.script(
        *map(reading, logs), meanwhile(host, "compress", span, "--summary", "Three are clean."),
        Reply(calls=[Call("Agent", task)]), Reply("Nothing new."),
        Reply(calls=[host.shell("echo flavour $FLAVOUR")]),
    )  # fmt: skip
    host.run("--settings", str(host.home / "mine.json"), "--print", "Find the fault.")

    assert server.faults == []
    assert server.turns[12].text.count(NOTE) == 1
    subagent, last = server.turns[14], server.last
    assert "Read it again." in subagent.text and "Find the fault." not in subagent.text
    assert NOTE not in subagent.text
    assert "Three are clean." in last.text and logs[2].line not in last.text
    assert "flavour rye" in last.text


@pytest.mark.parametrize("host", ["pi"], indirect=True)
@pytest.mark.parametrize(
    ("api", "model"),
    [
        ("openai-completions", "gpt-5"),
        ("openai-responses", "gpt-5"),
        ("openai-completions", "devstral"),
    ],
)
def test_a_hosts_other_ways_to_a_model_are_steered_and_written_too(host, server, api, model):
    steer(host)
    host.use(server.url, api, model)
    first, second = make_log(host, "first"), make_log(host, "second")

    def span(session):
        return "{0}..{0}".format(row_of(host, session, "Reading second"))

    compress = meanwhile(host, "compress", span, "--summary", "Clean.", "--force")
    server.script(reading(first), reading(second), compress, Reply("Done."))
    session = host.start("Find the fault.")
    assert [second.line in request.text for request in server.turns[-2:]] == [True, False]

    steer(host, None)
    write(host, session)
    request = next_request(host, server, session)
    assert POINTER.findall(request.text) == ["b"] and request.model == model


@pytest.mark.parametrize("host", ["codex", "pi", "dsh"], indirect=True)
def test_the_refusal_of_a_changed_request_is_recorded_with_its_cause(host, server):
    """Each of these reaches us in its own way: a base URL, an extension, and a wrapped fetch."""
    steer(host)
    log = make_log(host, "first")
    discard = meanwhile(host, "discard", log.call.id, "--force")
    server.script(reading(log), discard, Refusal("messages.2: a rule of tomorrow"))
    with host.running(*host.arguments("Find the fault.", None)) as process:
        process.communicate(timeout=SECONDS)
    with open_session(host.sessions()[-1]) as session:
        assert LiveState(session.path).refusal().cause == "400 messages.2: a rule of tomorrow"
