"""Gemini CLI resumes what we write, in both forms of its file."""

import hashlib
import json
from pathlib import Path

import pytest

from tests.e2e import test_resuming
from tests.e2e.scenes import (
    POINTER,
    closing,
    expected_tokens,
    make_log,
    next_request,
    reading,
    recall,
    row_of,
)
from tests.support.provider.server import Reply

pytestmark = pytest.mark.parametrize("host", ["gemini"], indirect=True)

test_a_block_can_take_whole_turns = (
    test_resuming.test_a_block_can_take_whole_turns_up_to_the_last_message
)


def recorded(call):
    """The host puts the tool's name before the id that the model gave."""
    return f"{call.name}__{call.id}"


def test_a_pruned_log_resumes_and_restores_to_what_the_host_wrote(host, server):
    alpha, beta, gamma, omega = (
        make_log(host, name) for name in ("alpha", "beta", "gamma", "omega")
    )
    draft = "a long line of the draft " * 100
    writing = host.shell(f"echo {draft} > draft.txt")
    server.script(reading(alpha, beta), Reply(calls=[writing]), reading(gamma), reading(omega))
    server.script(*closing(host))
    session = host.start("Find the fault.")
    original = Path(session).read_bytes()
    [listed] = recall(host, "sessions", "--here")["sessions"]
    assert (listed["title"], listed["path"]) == ("Find the fault.", session)

    row = row_of(host, session, "gamma")
    recall(host, "discard", listed["id"], recorded(alpha.call))
    recall(host, "discard", session, recorded(writing), "--input")
    recall(host, "compress", session, f"{row}..{row}", "--summary", "Gamma is clean.")
    assert recall(host, "write", session)["resume"] == f"gemini --resume {listed['id']}"
    written, expected = Path(session).read_bytes(), expected_tokens(host, session)
    pruned = next_request(host, server, session, "What did you find?")

    assert sorted(POINTER.findall(pruned.text)) == ["b", "i", "o"]
    assert beta.line in pruned.text and omega.line in pruned.text
    assert not any(gone in pruned.text for gone in (draft, alpha.line, gamma.line))
    assert expected == pytest.approx(pruned.tokens, rel=0.03)

    appended = Path(session).read_bytes().removeprefix(written)
    recall(host, "restore", session, "--all", "--write")
    assert Path(session).read_bytes() == original + appended
    restored = next_request(host, server, session).text
    assert not POINTER.search(restored)
    places = [
        restored.index(text) for text in (alpha.line, draft, gamma.line, "What did you find?")
    ]
    assert places == sorted(places)


def test_a_session_is_live_while_the_host_runs(host, server):
    alpha = make_log(host, "alpha")

    def reply(_):
        [listed] = recall(host, "sessions")["sessions"]
        return Reply(f"{listed['live']} and {recall(host, 'status', listed['id'])['live']}")

    server.script(reading(alpha), reply)
    assert "True and True" in host.run(*host.arguments("Find the fault.", None))
    assert not recall(host, "status", host.sessions()[-1])["live"]


def test_a_real_json_session_keeps_its_pointers_when_the_host_migrates_it(host, server, shared):
    content = (shared / "corpus/recent/gemini.json").read_text()
    chat = json.loads(content)
    project = hashlib.sha256(bytes(host.project)).hexdigest()
    place = f".gemini/tmp/project/chats/session-2026-04-14T15-30-{chat['sessionId'][:8]}.json"
    host.put(".gemini/tmp/project/.project_root", str(host.project))
    host.put(place, content.replace(chat["projectHash"], project))
    session, calls = (
        str(host.home / place),
        [c for m in chat["messages"] for c in m.get("toolCalls", [])],
    )
    outputs = [
        next(iter(call["result"][0]["functionResponse"]["response"].values())) for call in calls
    ]

    recall(host, "compress", session, "m3..m9", "--summary", "Looked for the icon.")
    recall(host, "discard", session, calls[0]["id"], "--write")
    pruned = next_request(host, server, session, "What did you find?")
    assert sorted(POINTER.findall(pruned.text)) == ["b", "o"]
    assert "Looked for the icon." in pruned.text and outputs[0] not in pruned.text

    [listed] = recall(host, "sessions")["sessions"]
    assert listed["path"] == f"{session}l"
    status = recall(host, "status", listed["id"])
    assert (status["blocks"], status["staged"], status["problems"]) == (1, 0, [])
    recall(host, "restore", listed["id"], "--all", "--write")
    restored = next_request(host, server, session)
    parts = [part for message in restored.messages for part in message["parts"]]
    results = [part["functionResponse"]["response"] for part in parts if "functionResponse" in part]
    assert [next(iter(result.values())) for result in results] == outputs
    assert "What did you find?" in restored.text and not POINTER.search(restored.text)


def test_what_the_host_has_compacted_is_history_and_comes_back_as_a_quote(host, server):
    alpha, beta = make_log(host, "alpha", 400), make_log(host, "beta", 20)
    server.script(reading(alpha), Reply("Nothing there."), reading(beta), Reply("Nor there."))
    session = host.start("Find the fault.")
    host.resume(session, "Try the other log.")
    settings = json.loads((host.home / ".gemini/settings.json").read_text())
    host.put(
        ".gemini/settings.json", json.dumps(settings | {"model": {"compressionThreshold": 0.001}})
    )
    compacted = next_request(host, server, session, "And now?")
    assert "Noted." in compacted.text and alpha.line not in compacted.text
    host.put(".gemini/settings.json", json.dumps(settings))

    rows = recall(host, "timeline", session)["rows"]
    assert "Noted." in rows[0]["title"]
    [hit, *_] = recall(host, "search", session, alpha.line)["hits"]
    recall(host, "restore", session, hit["id"], "--write")
    quoted = next_request(host, server, session).text
    assert quoted.index("Noted.") < quoted.index("And now?") < quoted.index(alpha.line)
