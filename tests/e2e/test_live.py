"""Real hosts under `recall-tui run`. The scripted server receives what a model would see."""

import json
import re
from pathlib import Path

import pytest

from tests.e2e.scenes import (
    POINTER,
    closing,
    make_log,
    meanwhile,
    next_request,
    reading,
    recall,
    row_of,
    tool,
)
from tests.support.provider.server import Reply


@pytest.fixture
def steered(host):
    host.wrapper = ["recall-tui", "run", "--"]
    return host


def last_result(request):
    return json.dumps([m for m in request.messages if m.get("role") != "system"][-1])


@pytest.mark.parametrize("host", ["codex", "dsh"], indirect=True)
def test_a_change_from_another_process_shows_in_the_next_request(steered, server):
    """`test_no_wrapper` shows it for the other hosts."""
    host = steered
    first, second, third = (make_log(host, name) for name in ("first", "second", "third"))

    def span(session):
        return "{0}..{0}".format(row_of(host, session, "Reading third"))

    server.script(
        reading(first, second), reading(third), *closing(host)[:-1],
        meanwhile(host, "discard", first.call.id, second.call.id),
        meanwhile(host, "restore", second.call.id),
        meanwhile(host, "compress", span, "--summary", "The third log is clean."),
        Reply("Done."),
    )  # fmt: skip
    session = host.start("Find the fault.")

    def shown(request):
        return [log.name for log in (first, second, third) if log.line in request.text]

    assert server.faults == []
    assert list(map(shown, server.turns[-4:])) == [
        ["first", "second", "third"], ["third"], ["second", "third"], ["second"],
    ]  # fmt: skip
    assert POINTER.findall(server.last.text) == ["o", "b"]
    assert recall(host, "status", session)["staged"] == 2, "the host's file is not touched"


@pytest.mark.parametrize("host", ["claude", "codex", "dsh", "pi"], indirect=True)
def test_the_model_compresses_recalls_and_restores_through_the_tools(steered, server):
    host = steered
    first, second = make_log(host, "first"), make_log(host, "second")

    def compress(_):
        row = row_of(host, host.sessions()[-1], "Reading first")
        summary = "Read first.log with cat: each entry is about the cache, queue or worker."
        return tool(host, "compress", range=f"{row}..{row}", summary=summary)

    def restore(request):
        pointer = re.search(r"\[RCL:o:\w+\]", request.text)[0]
        return tool(host, "rcl_restore", target=pointer, force=True)

    server.script(
        reading(first), reading(second), *closing(host)[:-1],
        tool(host, "context_status"), compress, tool(host, "discard", targets=[second.call.id]),
        tool(host, "recall", query="first entry 77:"), restore,
        tool(host, "decompress", block="b1"), Reply("Done."),
    )  # fmt: skip
    host.start("Find the fault.")

    assert server.faults == []
    status, compressed, discarded, recalled, restored, opened = server.turns[-6:]
    assert "context_status" in json.dumps(server.turns[0].tools)
    assert "second.log" in last_result(status)
    assert first.line not in compressed.text and "Read first.log" in compressed.text
    assert second.line not in discarded.text
    assert "first entry 77" in last_result(recalled) and "in b1" in last_result(recalled)
    assert "recall, visible" not in last_result(recalled), "the query does not find itself"
    assert second.line in restored.text
    assert first.line in opened.text


def test_installed_tools_read_back_what_was_pruned(host, server):
    log = make_log(host, "first")
    server.script(reading(log), *closing(host))
    session = host.start("Find the fault.")
    pointer = recall(host, "discard", session, log.call.id, "--write")["pointers"][0]
    changed = Path(recall(host, "install", host.name)["path"])
    if host.name == "claude":
        host.put(".claude/settings.json", json.dumps({"permissions": {"allow": ["mcp__recall"]}}))
    if host.name == "codex":  # a scripted model is faster than the tools are to start
        changed.write_text(f"mcp_optional_startup_grace_ms = 30000\n{changed.read_text()}")

    server.script(tool(host, "rcl_restore", target=pointer, force=True), Reply("Seen."))
    request = next_request(host, server, session)
    assert log.line not in server.turns[-2].text
    assert log.line in last_result(request)

    host.wrapper = ["recall-tui", "run", "--"]
    server.script(tool(host, "context_status"), Reply("Seen."))
    assert "The conversation is" in last_result(next_request(host, server, session, "With both."))

    recall(host, "uninstall", host.name)
    assert not changed.exists() or "recall_tui" not in changed.read_text()


@pytest.mark.parametrize("host", ["claude", "pi"], indirect=True)
def test_a_plain_resume_is_accepted_straight_after_a_scripts_run(steered, server):
    host, log = steered, make_log(steered, "first")
    hide = meanwhile(host, "discard", log.call.id, "--force")
    server.script(reading(log), hide, *closing(host))
    session = host.start("Find the fault.")
    assert log.line not in server.last.text

    host.wrapper = []
    assert log.line in next_request(host, server, session).text
    assert (server.faults, server.dropped) == ([], [])
    assert recall(host, "status", session)["staged"] == 1, "the plan is still not written"
