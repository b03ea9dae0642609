"""What is particular to OpenCode: its sessions live in a store that we change from outside."""

import json

import pytest

from tests.e2e.scenes import (
    POINTER,
    attempt,
    closing,
    make_log,
    next_request,
    reading,
    recall,
    restore_all,
    row_of,
)
from tests.support.provider.server import Call, Reply

pytestmark = pytest.mark.parametrize("host", ["opencode"], indirect=True)


@pytest.fixture
def alpha(host):
    return make_log(host, "alpha")


def compress_opening(host, session):
    span = f"m1..{row_of(host, session, 'alpha')}"
    recall(host, "compress", session, span, "--summary", "Alpha is clean.", "--force", "--write")


def test_a_write_keeps_subagents_and_a_restore_gives_the_same_export(host, server, alpha):
    task = {"description": "Look around", "prompt": "List the files.", "subagent_type": "general"}
    server.script(
        reading(alpha), Reply(calls=[Call("task", task)]), Reply("One log."), *closing(host)
    )
    session = host.start("Find the fault.")
    original = host.run("export", session)
    parts = [part for message in json.loads(original)["messages"] for part in message["parts"]]
    [child] = [
        part["state"]["metadata"]["sessionId"] for part in parts if part.get("tool") == "task"
    ]

    compress_opening(host, session)
    assert alpha.line not in host.run("export", session)
    assert "One log." in recall(host, "timeline", child)["rows"][-1]["title"]

    assert recall(host, "restore", session, "--all", "--write")
    assert host.run("export", session) == original


def test_a_fork_of_a_pruned_session_restores_by_itself(host, server, alpha):
    server.script(reading(alpha), *closing(host))
    session = host.start("Find the fault.")
    compress_opening(host, session)
    fork = host.fork(session, "Try another way.")

    restore_all(host, fork)
    restored = next_request(host, server, fork).text

    assert not POINTER.search(restored)
    places = [restored.index(text) for text in ("Find the fault.", alpha.line, "Try another way.")]
    assert places == sorted(places)
    assert recall(host, "status", session)["blocks"] == 1


def test_without_the_command_the_way_out_is_named(host, server):
    session = host.start("Hello.")
    host.env["PATH"] = host.env["PATH"].partition(":")[2]
    refused = attempt(host, "status", session)
    assert refused.returncode == 1
    assert "exported file" in refused.stderr


def test_a_search_of_all_sessions_finds_one_in_the_database(host, server):
    server.script(Reply("The walrus did it."))
    host.start("Find the fault.")
    for _ in ("cold", "warm"):
        hit = recall(host, "search", "walrus", "--scope", "all")["hits"][0]
        assert (hit["host"], hit["snippet"]) == ("opencode", "The walrus did it.")


def test_a_session_in_another_channels_store_is_read_and_written_there(host, server, alpha):
    server.script(reading(alpha), *closing(host))
    session = host.start("Find the fault.")
    original, folder = host.run("export", session), host.home / ".local/share/opencode"
    for file in folder.glob("opencode.db*"):
        file.rename(folder / file.name.replace("opencode", "opencode-beta"))

    def exported():
        host.env["OPENCODE_DB"] = "opencode-beta.db"
        said = host.run("export", session)
        del host.env["OPENCODE_DB"]
        return said

    compress_opening(host, session)
    assert alpha.line not in exported()
    recall(host, "restore", session, "--all", "--write")
    assert exported() == original
    assert not (folder / "opencode.db").exists()
