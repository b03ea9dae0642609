"""What only one host does with its file."""

import json
import sqlite3
from contextlib import closing as closed
from pathlib import Path
from uuid import UUID

import pytest

from tests.e2e.scenes import (
    POINTER,
    closing,
    make_log,
    meanwhile,
    next_request,
    reading,
    recall,
    restore_all,
    row_of,
    steer,
    write,
)
from tests.support.provider.server import Call, Reply

codex = pytest.mark.parametrize("host", ["codex"], indirect=True)
claude = pytest.mark.parametrize("host", ["claude"], indirect=True)


def records(session):
    return [json.loads(line) for line in Path(session).read_bytes().splitlines()]


def append(session, record):
    with Path(session).open("a") as file:
        file.write(json.dumps(record, separators=(",", ":")) + "\n")


def titles(host, session):
    return "\n".join(row["title"] for row in recall(host, "timeline", session)["rows"])


def codex_screen(host):
    """What Codex would show of its sessions, which it keeps in an index of byte offsets."""
    with closed(sqlite3.connect(host.home / ".codex/thread_history_1.sqlite")) as index:
        return str(index.execute("SELECT item_json FROM thread_items").fetchall())


@codex
def test_a_codex_fork_and_its_screen_survive_the_pruning_of_the_parent(host, server):
    alpha, beta = make_log(host, "alpha"), make_log(host, "beta")
    server.script(reading(alpha), reading(beta), *closing(host))
    parent = host.start("Find the fault.")
    fork = host.fork(parent, "Try another way.")

    row = row_of(host, parent, "beta")
    recall(host, "discard", parent, alpha.call.id)
    recall(host, "compress", parent, f"{row}..{row}", "--summary", "Beta is clean.", "--write")
    assert sorted(POINTER.findall(next_request(host, server, fork).text)) == ["b", "o"]
    next_request(host, server, parent, "Said while pruned.")
    restore_all(host, parent)
    assert beta.line in next_request(host, server, fork).text
    next_request(host, server, parent, "Said once restored.")

    assert "Said while pruned." in codex_screen(host)
    assert "Said once restored." in codex_screen(host)


@codex
def test_a_codex_fork_and_its_screen_survive_a_quote_in_the_parent(host, server):
    alpha = make_log(host, "alpha")
    server.script(reading(alpha), Reply("Nearly full.", input_tokens=host.window - 1000))
    parent = host.start("Find the fault.")
    assert alpha.line not in next_request(host, server, parent).text
    fork = host.fork(parent, "Try another way.")

    recall(host, "restore", parent, alpha.call.id, "--write")
    assert alpha.line in next_request(host, server, parent, "Said with the quote.").text
    assert alpha.line not in next_request(host, server, fork).text
    recall(host, "undo", parent, "--write")
    assert alpha.line not in next_request(host, server, parent).text
    assert "Try another way." in next_request(host, server, fork).text
    assert "Said with the quote." in codex_screen(host)


@codex
def test_codex_shows_every_turn_after_a_quote_is_taken_out(host, server):
    def offsets():
        with closed(sqlite3.connect(host.home / ".codex/thread_history_1.sqlite")) as index:
            turns = "rollout_byte_offset, rollout_end_byte_offset FROM thread_turns"
            state = "next_rollout_byte_offset FROM thread_history_projection_state"
            return [index.execute(f"SELECT {what}").fetchall() for what in (turns, state)]

    alpha = make_log(host, "alpha")
    server.script(reading(alpha), Reply("Nearly full.", input_tokens=host.window - 1000))
    session = host.start("Find the fault.")
    next_request(host, server, session)
    own = offsets()
    recall(host, "restore", session, alpha.call.id, "--write")
    assert offsets() != own
    recall(host, "undo", session, "--write")
    assert offsets() == own

    recall(host, "redo", session, "--write")
    next_request(host, server, session, "Said with the quote.")
    recall(host, "undo", session, "--write")
    next_request(host, server, session, "Said without it.")
    assert "Said with the quote." in codex_screen(host)
    assert "Said without it." in codex_screen(host)


@codex
def test_a_hidden_patch_is_still_a_custom_call_that_names_its_file(host, server):
    body = "".join(f"+line {n} of the new module\n" for n in range(100))
    text = f"*** Begin Patch\n*** Add File: new.py\n{body}*** End Patch"
    patch = host.script(f"await tools.apply_patch({json.dumps(text)});")
    server.script(Reply(calls=[patch]), *closing(host))
    session = host.start("Write the module.")
    assert (host.project / "new.py").exists()

    recall(host, "discard", session, patch.id, "--input", "--write")
    request = next_request(host, server, session)
    sent = next(item for item in request.messages if item["type"] == "custom_tool_call")
    assert "new.py" in sent["input"]
    assert "line 50" not in request.text

    restore_all(host, session)
    assert patch.input in next_request(host, server, session).text


@pytest.mark.parametrize("host", ["codex", "claude"], indirect=True)
def test_a_rewound_turn_stays_out_of_the_context_under_a_block_and_after_it(host, server):
    alpha, beta = make_log(host, "alpha"), make_log(host, "beta")
    server.script(reading(alpha), Reply("Nothing there."))
    session = host.start("Find the fault.")
    mark = records(session)
    host.resume(session, "A wrong turn.")
    if host.name == "codex":
        last, event = records(session)[-1], {"type": "thread_rolled_back", "num_turns": 1}
        append(session, last | {"ordinal": last["ordinal"] + 1, "payload": event})
    else:
        last = next(record for record in reversed(mark) if record["type"] == "last-prompt")
        append(session, last | {"explicit": True})
    assert "A wrong turn." not in titles(host, session)

    server.script(reading(beta), *closing(host))
    assert "A wrong turn." not in next_request(host, server, session, "A better idea.").text
    span = f"{row_of(host, session, 'alpha')}..{row_of(host, session, 'beta')}"
    recall(host, "compress", session, span, "--summary", "Both are clean.", "--force", "--write")
    pruned = next_request(host, server, session).text
    assert "Find the fault." in pruned
    assert "Both are clean." in pruned
    assert "A wrong turn." not in pruned

    restore_all(host, session)
    restored = next_request(host, server, session).text
    assert all(back in restored for back in (alpha.line, "A better idea.", beta.line))
    assert "A wrong turn." not in restored


@claude
def test_a_file_that_claude_code_attached_can_be_hidden(host, server):
    alpha = make_log(host, "alpha")
    server.script(*closing(host))
    session = host.start("Look at @alpha.log")
    assert alpha.line in server.last.text

    rows = recall(host, "timeline", session)["rows"]
    attached = max((row for row in rows if row["kind"] == "note"), key=lambda row: row["tokens"])
    recall(host, "discard", session, attached["id"], "--write")
    request = next_request(host, server, session)
    assert POINTER.findall(request.text) == ["o"]
    assert alpha.line not in request.text

    restore_all(host, session)
    assert alpha.line in next_request(host, server, session).text


@claude
def test_claude_code_finds_a_block_in_the_middle_of_a_very_large_file(host, server):
    alpha, beta, omega = (make_log(host, name) for name in ("alpha", "beta", "omega"))
    server.script(reading(alpha), reading(beta), reading(omega), *closing(host))
    session = host.start("Find the fault.")
    written = records(session)
    at, ask = next((at, record) for at, record in enumerate(written) if record["type"] == "user")
    message = {"role": "user", "content": "a branch that was given up " * 40_000}
    branch = {"parentUuid": ask["uuid"], "message": message}
    written[at + 1 : at + 1] = [ask | branch | {"uuid": str(UUID(int=n))} for n in range(12)]
    Path(session).write_text("")
    for record in written:
        append(session, record)

    row = row_of(host, session, "beta")
    recall(host, "compress", session, f"{row}..{row}", "--summary", "Beta is clean.", "--write")
    assert Path(session).stat().st_size > 10 << 20
    text = next_request(host, server, session).text
    assert text.index(alpha.line) < text.index("Beta is clean.") < text.index(omega.line)
    assert beta.line not in text
    assert "given up" not in text


@claude
def test_a_block_can_take_the_run_that_claude_code_kept_through_a_compaction(host, server):
    alpha, kept = make_log(host, "alpha"), "The fault is in the retry loop. " * 50
    server.script(reading(alpha), Reply(kept, thinking="So that is it."))
    session = host.start("Find the fault.")
    host.resume(session, "/compact")
    whole = next_request(host, server, session).text
    assert kept.strip() in whole
    assert alpha.line not in whole

    row = row_of(host, session, "The fault is in")
    recall(host, "compress", session, f"{row}..{row}", "--summary", "Found.", "--force", "--write")
    pruned = next_request(host, server, session).text
    assert POINTER.findall(pruned) == ["b"]
    assert kept.strip() not in pruned

    restore_all(host, session)
    assert kept.strip() in next_request(host, server, session).text


@pytest.mark.parametrize("host", ["pi", "claude", "codex"], indirect=True)
def test_a_session_that_the_host_compacts_while_pruned_can_still_be_restored(host, server):
    host.put(".pi/agent/settings.json", json.dumps({"compaction": {"keepRecentTokens": 10}}))
    logs = [make_log(host, name) for name in ("alpha", "beta", "gamma")]
    server.script(*map(reading, logs), Reply("Nothing yet."))
    session = host.start("Find the fault.")
    span = f"{row_of(host, session, 'beta')}..{row_of(host, session, 'Nothing yet')}"
    recall(host, "discard", session, logs[0].call.id, "--force")
    recall(host, "compress", session, span, "--summary", "Two are clean.", "--force", "--write")
    server.script(Reply("Nearly full.", input_tokens=host.window - 1000))
    host.resume(session, "Keep looking.")
    next_request(host, server, session, "After the compaction.")
    assert recall(host, "status", session)["problems"] == []
    assert "summary" in [row["kind"] for row in recall(host, "timeline", session)["rows"]]

    restore_all(host, session)
    assert "After the compaction." in next_request(host, server, session).text
    assert all(log.line in Path(session).read_text() for log in logs)
    assert not POINTER.search(server.last.text) or host.name == "codex"


@pytest.mark.parametrize("host", ["claude", "pi"], indirect=True)
def test_a_fork_of_a_session_with_reasoning_left_out_gets_it_back(host, server):
    alpha, beta = make_log(host, "alpha"), make_log(host, "beta")
    server.script(reading(alpha), reading(beta), Reply("Both read."))
    session = host.start("Find the fault.")
    recall(host, "discard", session, alpha.call.id, "--force", "--write")
    fork = host.fork(session, "Try another way.")
    assert len(server.last.thinking) == 1

    restore_all(host, fork)
    request = next_request(host, server, fork)
    assert alpha.line in request.text
    assert (len(request.thinking), server.dropped) == (3, [])


@claude
def test_a_deferred_tool_stays_loaded_under_a_block_live_and_written(host, server):
    steer(host)
    alpha, beta = make_log(host, "alpha"), make_log(host, "beta")
    load = Reply(calls=[Call("ToolSearch", {"query": "select:CronList", "max_results": 1})])
    compress = meanwhile(host, "compress", f"m1..{beta.call.id}", "--force")
    server.script(reading(alpha), load, reading(beta), compress)
    server.script(Reply(calls=[Call("CronList", {})]), Reply("No jobs."))
    session = host.start("Find the fault.")
    assert alpha.line not in server.last.text and beta.line not in server.last.text

    steer(host, None)
    write(host, session)
    server.script(Reply(calls=[Call("CronList", {})]), Reply("Still none."))
    assert next_request(host, server, session).text.count("No scheduled jobs") == 2
