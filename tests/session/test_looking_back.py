"""The histories of files and commands, earlier moments, and what a compaction dropped."""

import json
import random

import pytest

from recall_tui import RecallError, open_session
from recall_tui.session.histories import Subject
from recall_tui.session.log import log_of
from recall_tui.session.moments import session_at
from recall_tui.transcript import touches
from recall_tui.transcript.events import FileEdit
from tests.support.call_logs import ClaudeLog, CodexLog, debugged
from tests.support.fixtures import SHARED

CORPUS = sorted(
    str(path.relative_to(SHARED))
    for folder in ("claude", "compacted", "pi", "recent", "chat")
    for path in SHARED.glob(f"corpus/{folder}/*.jsonl")
)


@pytest.fixture
def path(tmp_path):
    return debugged(tmp_path / "session.jsonl").path


def results(log, text):
    entries = log_of(log.open(), Subject("command", text))
    return [entry.result for entry in entries if entry.kind == "run"]


def test_a_files_history_has_its_edits_with_their_diffs_and_requests(path, recall):
    entries = json.loads(recall("log", path, "--file", "scales.py", "--json").stdout)["entries"]
    assert [(e["id"], e["request"][:9], e["hidden"]) for e in entries] == [
        ("m5", "Speed up ", True), ("m10", "Then mend", True),
    ]  # fmt: skip
    assert entries[0]["diff"].splitlines() == ["-wait = 60", "+wait = 3"]


def test_a_script_or_a_formatter_is_said_to_have_perhaps_changed_the_file(tmp_path):
    log = ClaudeLog(tmp_path / "session.jsonl")
    log.ask("Tidy up.")
    log.call("Read", "x = 1", file_path="/app/a.py")
    for command in ("python fix.py a.py", "ruff format", "ruff format --check", "wc -l a.py"):
        log.call("Bash", "done", command=command)
    entries = log_of(log.open(), Subject("file", "a.py"))
    assert [e.title for e in entries if not e.certain] == ["python fix.py a.py", "ruff format"]


def test_a_namesake_in_another_folder_is_not_the_file(tmp_path):
    log = ClaudeLog(tmp_path / "session.jsonl")
    log.ask("Read them.")
    for command in ("cat src/a/mod.rs", "cat src/b/mod.rs", "cd src/a && cat mod.rs"):
        log.call("Bash", "fn main() {}", command=command)
    assert [entry.id for entry in log_of(log.open(), Subject("file", "a/mod.rs"))] == ["m3", "m7"]


@pytest.mark.parametrize("name", ["pytest", "test_tare"])
def test_a_command_or_test_turns_after_the_edits_since_its_last_run(path, name):
    entries = log_of(open_session(path), Subject("command", name))
    assert [(e.id, e.result) for e in entries] == [
        ("m3", "passed"), ("m5", None), ("m7", "failed"), ("m10", None), ("m12", "passed"),
    ]  # fmt: skip
    assert entries[2].turned == "first failure, 1 edit after m3 passed"


def test_a_test_has_not_passed_before_it_is_written_once_it_is_removed_or_when_skipped(tmp_path):
    log = ClaudeLog(tmp_path / "session.jsonl")
    log.ask("Test the tare.")

    def edit_and_run(old, new, output):
        log.call("Edit", "ok", file_path="/app/test_scales.py", old_string=old, new_string=new)
        log.call("Bash", output, "failed" in output, command="pytest -q")

    test, failure = "def test_tare():", "FAILED test_scales.py::test_tare\n1 failed in 1.0s"
    edit_and_run("import os", "import sys", "11 passed in 1.0s")
    edit_and_run("# end", f"{test}\n# end", failure)
    edit_and_run(test, f"@skip\n{test}", "11 passed, 1 skipped in 1.0s")
    edit_and_run(f"@skip\n{test}", f"{test}  # mended", "12 passed in 1.0s")
    edit_and_run(f"{test}  # mended", "", "11 passed in 1.0s")
    for name in ("test_tare", "test_scales.py::test_tare"):
        assert results(log, name) == [None, "failed", None, "passed", None]


def test_a_failure_under_a_launcher_turns_and_only_a_pass_under_it_turns_back(tmp_path):
    log = ClaudeLog(tmp_path / "session.jsonl")
    log.ask("Is it flaky?")
    plain, on_one_core = "npm test", "taskset -c 0 npm test"
    for command, fails in [(plain, False), (on_one_core, True)] * 2 + [(on_one_core, False)]:
        log.call("Bash", "Exit code 1" if fails else "ok", fails, command=command)
    turned = [e.turned.split(",")[0] for e in log_of(log.open(), Subject("command", "test"))]
    assert turned == ["", "first failure", "", "", "passes again"]


def test_behind_a_pipe_only_the_runners_totals_prove_a_result(tmp_path):
    log = ClaudeLog(tmp_path / "session.jsonl")
    log.ask("Test it.")
    for output in ("collected 3 items", "1 failed, 2 passed in 1.0s", "3 passed in 1.0s"):
        log.call("Bash", output, command="pytest | tail -1")
    log.call("Bash", "", command="make lint; echo done")
    assert results(log, "pytest") == [None, "failed", "passed"]
    assert results(log, "make lint") == [None]


def test_a_polled_run_counts_once_with_the_result_at_its_end(tmp_path):
    log = CodexLog(tmp_path / "session.jsonl")
    log.ask("Test it.")
    log.shell("cargo test", "running", session_id=7)
    log.poll(7, "")
    log.poll(7, "boom", exit_code=101)
    log.shell("cargo test", "running", session_id=8)
    assert results(log, "cargo test") == ["failed", None]


def test_a_subagents_reads_are_in_the_history(shared):
    session = open_session(next(shared.glob("corpus/claude/ef958aa1*.jsonl")))
    files = sorted(shared.glob("corpus/claude/ef958aa1*/subagents/*.jsonl"))
    rows = (row for file in files for row in open_session(file).timeline())
    read = next(row.path for row in rows if row.tool == "Read" and not row.is_error)
    assert any(entry.subagent for entry in log_of(session, Subject("file", read)))


def test_with_a_scope_the_history_covers_every_session(scratch_home, recall):
    folder = scratch_home / ".claude/projects/-app"
    folder.mkdir(parents=True)
    debugged(folder / "first.jsonl")
    ClaudeLog(folder / "idle.jsonl").chat()
    log = ClaudeLog(folder / "second.jsonl")
    log.ask("Look at it again.")
    log.call("Read", "wait = 45", file_path="/app/scales.py")
    found = json.loads(recall("log", "--file", "scales.py", "--scope", "all", "--json").stdout)
    assert sorted(entry["kind"] for entry in found["entries"]) == ["edit", "edit", "read"]


def test_a_diff_of_two_outputs(path, recall):
    lines = recall("diff", path, "m3", "m7").stdout.splitlines()
    assert "-12 passed in 1.0s" in lines
    assert "+1 failed, 11 passed in 3.0s" in lines


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["log", "--file", "ledger.py"], "read or edited ledger.py"),
        (["log", "--command", "cargo"], "has 'cargo' in it"),
        (["diff", "m3..m7", "m12"], "more than one output"),
        (["status", "--at", "m900"], "m900"),
    ],
)
def test_what_cannot_be_answered_gets_one_line(path, recall, words, cause):
    (line,) = recall(words[0], path, *words[1:], expect=1).stderr.splitlines()
    assert cause in line


def test_a_compaction_lists_first_what_its_summary_does_not_name(path, recall):
    (compaction,) = json.loads(recall("dropped", path, "--json").stdout)["compactions"]
    assert [(item["id"], item["kind"], item["in_summary"]) for item in compaction["items"]] == [
        ("m1", "user", False), ("m8", "user", False), ("m7", "failure", False),
        ("m10", "file", True),
    ]  # fmt: skip
    assert compaction["before"] > compaction["after"]


def test_a_moment_has_our_steps_as_they_were_then(tmp_path):
    log = ClaudeLog(tmp_path / "session.jsonl")
    log.ask("Build it.")
    for word in ("quince", "medlar"):
        log.call("Bash", f"compiled {word}\n" * 200, command=f"make {word}")
    with log.open() as session:
        session.discard("m3", force=True)
    log.chat()
    session = log.open()
    session.discard("m5", force=True)
    session.write(force=True)

    def hidden(target):
        with session_at(session, target) as then:
            return [row.id for row in then.timeline() if row.state == "hidden"]

    assert [hidden(target) for target in ("m3", "m7", "m11")] == [[], ["m3"], ["m3", "m5"]]
    with session_at(session, "m7") as then, pytest.raises(RecallError, match="cannot change"):
        then.restore("m3")


@pytest.mark.parametrize("name", ["codex-shell", "codex-code-mode", "claude-continued", "pi-v3"])
def test_the_quick_look_at_a_calls_bytes_misses_no_edit(name, shared):
    with open_session(shared / f"corpus/recent/{name}.jsonl", count=False) as session:
        log = touches.event_log(session.history, session.bodies)
        events = [e for call in touches.calls_between(session.history) for e in log.of(call)]
        edits = [event for event in events if isinstance(event, FileEdit)]
        assert [touch.event for touch in touches.edits_between(log)] == edits != []


@pytest.mark.parametrize("name", CORPUS or ["none"])
def test_a_moment_of_an_untouched_session_equals_its_file_cut_there(name, shared, tmp_path):
    content = (shared / name).read_bytes()
    with open_session(shared / name, count=False) as session:
        messages = session.history.messages
        around = [m for s in messages if s.role == "summary" for m in messages[s.number - 2 :][:2]]
        for message in [*random.Random(name).sample(messages, 2), *around[:2]]:
            cut = tmp_path / f"{message.id}.jsonl"
            cut.write_bytes(content[: message.record.end].rstrip(b"\n") + b"\n")
            with session_at(session, message.id) as then, open_session(cut) as expected:
                assert then.timeline() == expected.timeline(), message.id
                assert then.tokens() == expected.tokens(), message.id


@pytest.mark.parametrize("name", ["gemini", "opencode-a", "opencode-compacted"])
def test_a_moment_of_a_document_equals_its_list_cut_there(name, shared, tmp_path):
    document = json.loads((path := shared / f"corpus/recent/{name}.json").read_bytes())
    with open_session(path, count=False) as session:
        for kept in random.Random(name).sample(range(2, len(document["messages"])), 4):
            cut = tmp_path / f"{kept}.json"
            cut.write_text(json.dumps(document | {"messages": document["messages"][:kept]}))
            expected = open_session(cut)
            with expected, session_at(session, expected.history.messages[-1].id) as then:
                assert then.timeline() == expected.timeline(), kept
                assert then.tokens() == expected.tokens(), kept
