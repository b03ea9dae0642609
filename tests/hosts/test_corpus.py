"""Other people's real sessions, from older hosts, which today's hosts migrate or fork."""

import json
import re
from pathlib import Path

import pytest

from recall_tui import open_session
from tests.hosts.scenes import POINTER, next_request, recall

CLAUDE_SESSIONS = ["37f83ec9", "4379d1bf", "937c6e6b", "cb2e607c", "ef958aa1", "f852ad25"]


def blocks_of(request, kind):
    contents = (message["content"] for message in request.messages)
    blocks = (block for content in contents if isinstance(content, list) for block in content)
    return [block for block in blocks if block["type"] == kind]


def results_of(request):
    return {block["tool_use_id"]: block["content"] for block in blocks_of(request, "tool_result")}


def our_context(path):
    """The calls that we believe the host will send, and the characters in the conversation."""
    session = open_session(path)
    passages = [p for p in session.bodies.passages(session.history.context) if p.role != "system"]
    calls = [passage.call_id for passage in passages if passage.kind == "input"]
    return calls, sum(len(passage.text) for passage in passages)


def prune(host, path):
    """A block with a pinned exchange inside it, and then all that a small budget calls for."""
    rows = recall(host, "timeline", path)["rows"]
    ids = [row["id"] for row in rows if row["kind"] not in ("summary", "system")]
    third = len(ids) // 3
    recall(host, "pin", path, ids[third // 2])
    recall(host, "compress", path, f"{ids[0]}..{ids[third]}", "--summary", "The start.", "--force")
    recall(host, "prune", path, "--budget", "30%", "--write")


def prove(host, server, path, carry_on):
    """`carry_on` has the host add a turn to the session, and gives the file that then holds it."""
    original = path.read_bytes()
    calls, characters = our_context(path)
    with server.trusting(bound=False):
        whole = next_request(host, server, str(path))
    assert sorted(calls) == sorted(block["id"] for block in blocks_of(whole, "tool_use"))
    # The host also tells an old session of today's skills and tools, which is no part of the file.
    said = re.sub(
        r"(?ms)^<system-reminder>\n(?:The following|Available|# Env).*?</system-reminder>",
        "",
        whole.text,
    )
    assert characters == pytest.approx(len(said), rel=0.05, abs=2500)
    path.write_bytes(original)

    prune(host, path)
    path = carry_on(path)
    assert server.faults == []
    assert server.last.tokens < whole.tokens
    assert "b" in POINTER.findall(server.last.text)

    recall(host, "restore", path, "--all", "--write")
    restored = next_request(host, server, str(path))
    assert not POINTER.search(restored.text)
    assert "Where were we?" in restored.text
    assert blocks_of(restored, "tool_use") == blocks_of(whole, "tool_use")
    assert results_of(restored) == results_of(whole)


@pytest.mark.parametrize("host", ["claude"], indirect=True)
@pytest.mark.parametrize("name", CLAUDE_SESSIONS)
def test_a_real_session_survives_a_fork_by_claude_code(host, server, shared, name):
    source = next((shared / "corpus/claude").glob(f"{name}*.jsonl"))
    path = Path(host.start("Hello.")).with_name(source.name)
    path.write_bytes(source.read_bytes())

    def fork(path):
        host.run("--fork-session", *host.arguments("Where were we?", str(path)))
        assert host.sessions()[-1] != str(path)
        return host.sessions()[-1]

    prove(host, server, path, fork)


@pytest.mark.parametrize("host", ["pi"], indirect=True)
@pytest.mark.parametrize("how", ["migration", "fork"])
def test_a_real_session_survives_a_rewrite_by_pi(host, server, copy_of, how):
    path = copy_of("corpus/pi/before-compaction.jsonl")
    header, rest = path.read_bytes().split(b"\n", 1)
    moved = json.loads(header) | {"cwd": str(host.project)}  # pi wants the folder to exist
    path.write_bytes(json.dumps(moved).encode() + b"\n" + rest)

    if how == "fork":
        host.resume(str(path), "Hello.")  # pi forks a version 1 file into an empty session

    def migrate(path):
        host.resume(str(path), "Where were we?")
        assert json.loads(path.read_bytes().split(b"\n")[0])["version"] == 3
        return path

    def fork(path):
        host.run("--fork", str(path), "--print", "Where were we?")
        return host.sessions()[-1]

    prove(host, server, path, migrate if how == "migration" else fork)
