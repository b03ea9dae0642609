"""The rollouts that Codex leaves after a revert, and those that it has compressed."""

import json
import subprocess
from pathlib import Path

import pytest
import zstandard

from tests.e2e.scenes import POINTER, closing, make_log, next_request, reading, recall
from tests.support.provider.server import Reply

pytestmark = pytest.mark.parametrize("host", ["codex"], indirect=True)


def revert_last_turn(host, session):
    records = [json.loads(line)["payload"] for line in Path(session).read_bytes().splitlines()]
    thread, turn = records[0]["id"], [r["turn_id"] for r in records if "turn_id" in r][-1]
    client = {"clientInfo": {"name": "test", "version": "1"}}
    with host.running("app-server", stdin=subprocess.PIPE) as process:
        for id, (method, params) in enumerate([
            ("initialize", client | {"capabilities": {"experimentalApi": True}}),
            ("thread/resume", {"threadId": thread}),
            ("thread/revert", {"threadId": thread, "beforeTurnId": turn}),
        ]):  # fmt: skip
            print(
                json.dumps({"id": id, "method": method, "params": params}),
                file=process.stdin,
                flush=True,
            )
            answer = next(one for one in map(json.loads, process.stdout) if one.get("id") == id)
            assert "result" in answer, answer
        process.communicate(timeout=60)
    return thread


def test_a_reverted_thread_is_found_by_its_id_and_can_be_pruned(host, server):
    alpha = make_log(host, "alpha")
    server.script(Reply("Hello."), Reply("A wrong turn."), reading(alpha), *closing(host))
    first = host.start("Find the fault.")
    host.resume(first, "Go astray.")
    thread = revert_last_turn(host, first)
    [listed] = recall(host, "sessions")["sessions"]
    assert (listed["id"], listed["title"]) == (thread, "Find the fault.")
    assert f"{thread}_" in listed["path"]
    host.resume(first, "Read the log.")
    original = Path(listed["path"]).read_bytes()

    recall(host, "discard", thread, alpha.call.id)
    assert recall(host, "write", thread)["resume"] == f"codex resume {thread}"
    written = Path(listed["path"]).read_bytes()
    pruned = next_request(host, server, first).text
    assert POINTER.findall(pruned) == ["o"] and "Go astray." not in pruned
    appended = Path(listed["path"]).read_bytes().removeprefix(written)
    recall(host, "restore", thread, "--all", "--write")
    assert Path(listed["path"]).read_bytes() == original + appended


def test_a_compressed_rollout_resumes_pruned(host, server):
    alpha = make_log(host, "alpha")
    server.script(reading(alpha), *closing(host))
    plain = Path(host.start("Find the fault."))
    thread, original = plain.stem[-36:], plain.read_bytes()
    Path(f"{plain}.zst").write_bytes(zstandard.compress(original))
    plain.unlink()

    recall(host, "discard", thread, alpha.call.id, "--write")
    assert POINTER.findall(next_request(host, server, str(plain)).text) == ["o"]
    recall(host, "restore", thread, "--all", "--write")
    assert plain.read_bytes().startswith(original)  # Codex unpacks a rollout to carry it on
