import pytest

from recall_tui.pruning.summary import facts
from recall_tui.pruning.summary.reading import Reading
from recall_tui.transcript.events import CommandRun, Commit, FileEdit, FileRead, Poll
from tests.support.call_logs import ClaudeLog, CodexLog

COMMITTED = "[main 1a2b3c4] Use UTC"


@pytest.fixture
def claude(tmp_path):
    return ClaudeLog(tmp_path / "claude.jsonl")


@pytest.fixture
def codex(tmp_path):
    return CodexLog(tmp_path / "codex.jsonl")


def reading(log):
    session = log.open()
    return Reading(session.view, session.bodies.contents)


def events(log, kind=object):
    read = reading(log)
    found = read.events.backwards(len(read.view.history.messages))
    return [event for event in found if isinstance(event, kind)][::-1]


def test_each_event_has_its_message_its_time_and_the_request_behind_it(claude):
    claude.ask("Look at the clock.")
    claude.call("Read", "1\tzone = local", file_path="/app/clock.py")
    claude.ask("Use UTC.")
    claude.call("Edit", "Done.", file_path="/app/clock.py", old_string="local", new_string="utc")
    claude.call("Bash", COMMITTED, command="git commit -am 'Use UTC'")
    found = events(claude)
    assert [(type(e), e.message.id, e.request.id) for e in found] == [
        (FileRead, "m3", "m1"),
        (FileEdit, "m6", "m4"),
        (CommandRun, "m8", "m4"),
        (Commit, "m8", "m4"),
    ]
    assert 0 < found[0].time < found[1].time and found[3].subject == "Use UTC"


def test_a_failed_edit_or_commit_is_none_and_a_substitution_is_uncertain(claude):
    claude.call("Edit", "No match.", True, file_path="/app/a.py", old_string="a", new_string="b")
    claude.call("Bash", "Exit code 1\nnothing to commit", True, command="git commit -m x")
    claude.call("Bash", "", command="sed -i s/a/b/ b.py")
    assert [(e.edit.path, e.is_certain) for e in events(claude, FileEdit)] == [("/app/b.py", False)]
    assert not events(claude, Commit)


def test_a_result_is_given_only_where_the_record_proves_it(codex):
    codex.shell("make", "", exit_code=2)
    codex.shell("make | tail -1", "done")
    codex.shell("make", "", session_id=7)
    codex.poll(7, "compiling")
    codex.poll(7, "", exit_code=0)
    assert [(type(e), e.run.outcome) for e in events(codex)] == [
        (CommandRun, "failed"),
        (CommandRun, "unknown"),
        (CommandRun, "unknown"),
        (Poll, "unknown"),
        (CommandRun, "passed"),
    ]


@pytest.mark.parametrize("printed_in", [(0,), (1,), (2,), (1, 2)])
def test_a_commit_that_is_waited_for_counts_once(codex, printed_in):
    outputs = [COMMITTED if at in printed_in else "" for at in range(3)]
    codex.shell("git commit -am 'Use UTC' && git push", outputs[0], session_id=7)
    codex.poll(7, outputs[1])
    codex.poll(7, outputs[2], exit_code=0)
    assert [commit.line for commit in events(codex, Commit)] == [COMMITTED]


def test_a_skimmed_range_tells_only_of_the_edits_that_were_made(claude):
    claude.ask("Use UTC.")
    claude.call("Read", "zone = local", file_path="/app/notes.py")
    claude.call("Edit", "Done.", file_path="/app/clock.py", old_string="local", new_string="utc")
    claude.call("Edit", "Not found.", True, file_path="/app/a.py", old_string="a", new_string="b")
    claude.call("Grep", "zone", pattern="zone", path="/app/zones.py")
    claude.call("Bash", "", command="rm /app/old.py", path="/app")
    read = reading(claude)
    account = facts.gather(read, read.view.history.messages, closely=0)
    told = [piece.text for fact in account.facts for piece in fact.pieces]
    assert told == ["Use UTC.", "edited clock.py", "deleted old.py"]
    assert account.turns[-1].read == ["/app/notes.py"]


def test_the_facts_of_a_huge_range_do_not_depend_on_what_was_looked_at_first(claude):
    claude.ask("Use UTC.")
    claude.call("Bash", "Exit code 1\n1 failed", True, command="pytest")
    claude.call("Write", "Done.", file_path="/app/clock.py", content="zone = utc")
    claude.call("Bash", COMMITTED, command="git commit -am 'Use UTC'")
    read = reading(claude)

    def skimmed():
        account = facts.gather(read, read.view.history.messages, closely=0)
        return [piece.text for fact in account.facts for piece in fact.pieces]

    before = skimmed()
    facts.gather(read, read.view.history.messages)
    assert skimmed() == before == ["Use UTC.", "wrote clock.py", f"committed {COMMITTED}"]
