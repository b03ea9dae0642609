"""Other people's real sessions, which today's hosts resume, migrate or fork."""

import json
import re
import shutil
from pathlib import Path

import pytest

from recall_tui import open_session
from tests.e2e.scenes import POINTER, next_request, recall, restore_all, steer, write

RECENT = [
    "claude-attachments", "claude-continued", "claude-manual-compact", "claude-microcompact",
    "claude-result-first", "codex-code-mode", "codex-shell", "pi-v3",
]  # fmt: skip
# Given its default model instead, Codex compacts this session before it asks anything.
OWN_MODELS = {"codex-shell": "gpt-5.5"}
# What pi, and what `doctor --fix`, give a call that has no result.
NO_RESULT = ("No result provided", "This call was interrupted, and its result was never recorded.")


def place(host, source):
    """Copies a session to where the host looks for it."""
    data = source.read_bytes()
    header, rest = data.split(b"\n", 1)
    if host.name == "claude":
        id = re.search(rb'"sessionId": ?"([^"]+)"', data)[1].decode()
        path = host.place_for(id)
    elif host.name == "codex":
        id = json.loads(header)["payload"]["id"]
        path = host.home / f".codex/sessions/2026/07/01/rollout-2026-07-01T00-00-00-{id}.jsonl"
    else:  # pi wants the session's folder to exist
        path, moved = host.home / "session.jsonl", json.loads(header) | {"cwd": str(host.project)}
        data = json.dumps(moved, separators=(",", ":")).encode() + b"\n" + rest
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def unpruned(host, server, source):
    """What the host sends of the original, and a fresh copy of that in an untouched HOME."""
    host.window, host.model = 1_000_000, OWN_MODELS.get(source.stem)
    host.configure(server.url)
    # Thinking from Claude 5 on is taken as bound, which is one release stricter than the API.
    with server.trusting(bound=b'"claude-opus-5' in source.read_bytes()):
        whole = next_request(host, server, str(place(host, source)))
    shutil.rmtree(host.home)
    host.configure(server.url)
    return whole, place(host, source)


def exchanges(request):
    """The calls and results of a request, in order."""
    contents = (message.get("content", [message]) for message in request.messages)
    blocks = (block for content in contents if isinstance(content, list) for block in content)
    ends = ("tool_use", "tool_result", "_call", "_call_output")
    fields = ("call_id", "tool_use_id", "name", "input", "arguments", "content", "output")
    found = (map(block.get, fields) for block in blocks if block["type"].endswith(ends))
    return [[None if value in NO_RESULT else value for value in values] for values in found]


def prune(host, path):
    """A block with a pinned exchange inside it, and all that a small budget calls for.

    Gives the pinned call's id.
    """
    with open_session(path) as session:
        messages = [m for m in session.history.context if not m.anchored]
    third = sorted(messages[: len(messages) // 3], key=lambda message: message.number)
    pinned = next(m for m in third[len(third) // 2 :] if m.role == "tool")
    recall(host, "pin", path, pinned.id)
    span = f"{third[0].id}..{third[-1].id}"
    recall(host, "compress", path, span, "--summary", "The start.", "--force")
    recall(host, "prune", path, "--budget", "30%")
    return pinned.parts[0].call.id.partition("|")[0]


@pytest.mark.parametrize(
    ("host", "name"), [(name.partition("-")[0], name) for name in RECENT], indirect=["host"]
)
def test_a_recent_session_is_pruned_steered_written_resumed_and_restored(
    host, server, shared, name
):
    whole, path = unpruned(host, server, shared / f"corpus/recent/{name}.jsonl")
    original, pinned = path.read_bytes(), prune(host, path)

    steer(host)
    live = next_request(host, server, str(path), "Where were we?")
    steer(host, None)
    write(host, path)
    written = next_request(host, server, str(path))
    assert live.tokens < whole.tokens * 0.8
    assert pinned in json.dumps(exchanges(written))
    assert POINTER.findall(live.text) == POINTER.findall(written.text)
    assert exchanges(live) == exchanges(written)

    warning = recall(host, "restore", path, "--all", "--write")["written"].get("warning")
    assert path.read_bytes().startswith(original)
    if warning:
        recall(host, "doctor", path, "--fix", "--write")
    restored = next_request(host, server, str(path))
    assert not POINTER.search(restored.text) and "Where were we?" in restored.text
    assert exchanges(restored) == exchanges(whole)
    assert server.dropped == []


@pytest.mark.parametrize(
    ("host", "name", "how"),
    [
        *(("claude", f"claude/{id}", "fork") for id in ("37f83ec9", "937c6e6b", "f852ad25")),
        ("pi", "pi/before-compaction", "migration"),
        ("pi", "pi/before-compaction", "fork"),
        ("pi-0.73", "pi/before-compaction", "migration"),
    ],
    indirect=["host"],
)
def test_an_older_session_survives_a_rewrite_by_its_host(host, server, shared, name, how):
    whole, path = unpruned(host, server, next((shared / "corpus").glob(f"{name}*.jsonl")))
    with open_session(path) as session:
        calls = sum(p.kind == "input" for m in session.history.context for p in m.parts)
    assert len(exchanges(whole)) == 2 * calls
    if (host.name, how) == ("pi", "fork"):
        host.resume(str(path), "Hello.")  # pi forks a version 1 file into an empty session

    prune(host, path)
    write(host, path)
    if how == "fork":
        path = Path(host.fork(str(path), "Where were we?"))
    else:
        host.resume(str(path), "Where were we?")
        assert json.loads(path.read_bytes().split(b"\n")[0])["version"] == 3
    assert server.last.tokens < whole.tokens and "b" in POINTER.findall(server.last.text)

    restore_all(host, path)
    restored = next_request(host, server, str(path))
    assert not POINTER.search(restored.text) and "Where were we?" in restored.text
    assert exchanges(restored) == exchanges(whole)
