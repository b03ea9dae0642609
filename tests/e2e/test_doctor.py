"""Sessions that a provider refuses, before and after `doctor --fix`."""

import json
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest

from tests.e2e.scenes import next_request, recall
from tests.support.provider.objections import FOREIGN, strictly
from tests.support.provider.server import Refusal, Reply


def resume_anyhow(host, session):
    with suppress(AssertionError):  # a host that gives up exits with an error
        host.resume(session, "Are you there?")


def kinds(host, session):
    return [problem["kind"] for problem in recall(host, "doctor", session)["problems"]]


@pytest.mark.parametrize("host", ["claude"], indirect=True)
@pytest.mark.parametrize(
    ("case", "refused", "lost"),
    [
        ("not-an-image", "image", ""),
        ("unsigned-thinking", "signature", ""),
        # Today's Claude Code drops these two pairs by itself, and their content with them.
        ("duplicate-call-id", "", "lot2 crate 3"),
        ("split-server-tool", "", "Put heavy crates near the door."),
    ],
)
def test_a_reported_case_resumes_after_its_repair(host, server, shared, case, refused, lost):
    original = (shared / "cases" / f"{case}.jsonl").read_text()
    name = json.loads(original.partition("\n")[0])["sessionId"]
    place = host.place_for(name)
    place.write_text(original)
    [session] = host.sessions()
    resume_anyhow(host, session)
    faults = server.take_faults()
    assert refused in faults[0] if refused else lost not in server.last.text

    place.write_text(original)
    assert recall(host, "doctor", session, "--fix", "--write")["remaining"] == []
    sent = next_request(host, server, session).text
    assert lost in sent
    assert "[Tool use interrupted]" not in sent
    assert kinds(host, session) == []
    recall(host, "restore", session, "--all", "--write")
    assert place.read_text().startswith(original)


@pytest.mark.parametrize(
    ("host", "refusal"),
    [
        ("pi", None),
        ("opencode", None),
        ("codex", "Invalid 'input[9].call_id': string too long. Expected maximum length 64."),
        ("dsh", "`tool_use` ids must be unique"),
    ],
    indirect=["host"],
)
def test_a_host_that_got_stuck_on_a_call_id_goes_on(host, server, refusal):
    id = "call_" + "0" * 64
    calls = [replace(host.shell(f"echo crate {n}{n}"), id=id) for n in (1, 2)]
    server.script(*(Reply(calls=[call]) for call in calls), *[Refusal(refusal)] * bool(refusal))
    with suppress(AssertionError):
        host.start("Count the crates.")
    assert refusal or "used twice" in server.take_faults()[0]
    [session] = host.sessions()
    assert kinds(host, session)[-2:] in (
        ["duplicate-call-id", "provider-error"],
        ["long-call-id", "provider-error"],
    )

    recall(host, "doctor", session, "--fix", "--write")
    request = next_request(host, server, session)
    assert server.dropped == []
    assert request.text.count("crate 22") == 2
    assert request.raw.count(id.encode()) == (0 if host.name == "codex" else 2)
    assert kinds(host, session) == []


def rescue(host, server, session, step=strictly):
    """The request that the provider accepts, after it has refused one and `doctor` has acted."""
    server.script(*[step] * 50)  # Claude Code tries again with fewer features, and other models
    resume_anyhow(host, session)
    assert isinstance(step(server.last), Refusal)
    server.take_faults()  # some of those tries are invalid in other ways
    assert recall(host, "doctor", session, "--fix", "--write")["remaining"] == []
    request = next_request(host, server, session)
    assert isinstance(step(request), Reply)
    return request


def test_the_result_at_the_position_that_is_refused_goes_and_no_other(host, server):
    words = ["fresh cream", "sour milk", "salted butter"]
    commands = ["echo " + pair.replace(" ", "  ") for pair in words]  # only a result has the pair
    server.script(*(Reply(calls=[host.shell(command)]) for command in commands), Reply("Tasted."))
    host.start("Taste them.")
    [session] = host.sessions()
    sent = rescue(host, server, session).text
    assert [sent.count(pair) for pair in words] == [1, 0, 1]


@pytest.mark.parametrize("host", ["codex", "dsh", "pi"], indirect=True)
def test_reasoning_goes_if_the_error_names_nothing(host, server):
    """Claude Code tries that by itself, and OpenCode retries for over a minute first."""

    def step(request):
        is_there = b"A foreign idea" in request.raw
        return Refusal("Provider returned error") if is_there else Reply("Ok")

    server.script(Reply("One.", [host.shell("echo crate")], "A foreign idea."), Reply("Counted."))
    host.start("Count the crates.")
    [session] = host.sessions()
    assert "echo crate" in rescue(host, server, session, step).text


@pytest.mark.parametrize("host", ["codex"], indirect=True)
@pytest.mark.parametrize(
    ("old", "new"),
    [
        (r'"id":"msg_', '"id":"item_'),
        (r'"encrypted_content":"[^"]+"', f'"encrypted_content":"{FOREIGN}"'),
        (r'"encrypted_content":"[^"]+"', '"content":[{"type":"reasoning_text","text":"Hm."}]'),
    ],
)
def test_codex_goes_on_after_another_provider(host, server, old, new):
    server.script(Reply("One.", [host.shell("echo crate")]), Reply("Counted."))
    host.start("Count the crates.")
    [session] = host.sessions()
    path = Path(session)
    path.write_text(re.sub(old, new, path.read_text()))
    with server.trusting():
        assert "Counted." in rescue(host, server, session).text
