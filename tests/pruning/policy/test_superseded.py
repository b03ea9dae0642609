import pytest

from recall_tui import open_session
from recall_tui.pruning.policy.proposals import propose
from recall_tui.store.settings import load_settings
from tests.support.call_logs import ClaudeLog, CodexLog
from tests.support.story import bulk


@pytest.fixture
def codex(tmp_path):
    log = CodexLog(tmp_path / "codex.jsonl")
    log.ask("Mend it.")
    return log


@pytest.fixture
def claude(tmp_path):
    log = ClaudeLog(tmp_path / "claude.jsonl")
    log.ask("Mend it.")
    return log


def test_a_compound_read_is_stale_only_if_all_of_it_is(codex):
    stale = codex.shell("sed -n 1,60p a.py && cat b.py", bulk("a"))
    codex.shell("cat a.py c.py", bulk("b"))
    codex.shell("git log && head -9 a.py", bulk("c"))
    codex.shell("cd lib && cat a.py", bulk("d"))
    codex.patch("a.py")
    codex.patch("b.py")
    codex.chat()
    assert codex.hidden() == {stale}


def test_a_patch_that_failed_makes_nothing_stale(codex):
    codex.shell("cat a.py", bulk("a"))
    source = r'await tools.apply_patch("*** Begin Patch\n*** Update File: a.py\n+b")'
    codex.script(source, "Script error:\nverification failed", status="failed")
    codex.chat()
    assert codex.hidden() == set()


@pytest.mark.parametrize(
    ("first", "between", "second", "output", "hides"),
    [
        ("sed -n 10,20p a", "ls", "cat a", bulk("b"), True),
        ("sed -n 10,20p a", "ls", "sed -n 1,30p a", bulk("b"), True),
        ("sed -n 10,20p a", "git checkout x", "sed -n 1,30p a", bulk("b"), False),
        ("cat a", "ls", "sed -n 1,900p a", bulk("b"), False),
        ("sed -n 10,20p a", "ls", "tail -90 a", bulk("b"), False),
        ("sed -n 10,20p a", "ls", "cat a", "Warning: truncated output\n" + bulk("b"), False),
    ],
    ids=lambda value: str(value)[:16],
)
def test_a_read_is_superseded_only_by_one_that_shows_all_its_lines(
    codex, first, between, second, output, hides
):
    old = codex.shell(first, bulk("a"))
    codex.shell(between, "ok")
    codex.shell(second, output)
    codex.chat()
    assert codex.hidden() == ({old} if hides else set())


def test_the_same_command_in_another_folder_is_another_command(claude):
    for claude.cwd in ("/app/backend", "/app/frontend"):
        claude.call("Bash", bulk("a"), command="npm test")
    claude.call("Bash", bulk("a"), command="cd ../docs && npm test")
    claude.chat()
    assert claude.hidden() == set()


@pytest.mark.parametrize(
    ("first", "second", "result", "hides"),
    [
        ("pytest a | tail -50", "pytest a", {"exit_code": 0}, True),
        ("pytest a | tail -50", "pytest a", {"session_id": 1}, False),
        ("pytest a && pytest b", "pytest a", {"exit_code": 0}, False),
        ("pytest b", "pytest a && pytest b", {"exit_code": 1}, False),
        ("git diff && pytest a", "pytest a", {"exit_code": 0}, False),
        ("pytest a", "git stash && pytest a", {"exit_code": 0}, False),
    ],
)
def test_a_test_run_is_superseded_only_by_a_finished_run_of_all_its_tests(
    codex, first, second, result, hides
):
    old = codex.shell(first, bulk("a"), exit_code=1)
    codex.shell(second, bulk("b"), **result)
    codex.chat()
    assert codex.hidden() == ({old} if hides else set())


def test_finished_polls_leave_their_errors_and_the_last_news(codex):
    codex.shell("make", "", session_id=1)
    early = codex.poll(1, bulk("a") + "error: no rule\n")
    codex.poll(1, bulk("b"))
    codex.poll(1, "", exit_code=2)
    codex.chat()
    assert codex.notes() == {early: "error: no rule"}


def test_polls_stay_while_the_agent_is_waiting(codex):
    codex.shell("make", "", session_id=1)
    for word in "abcdef":
        codex.poll(1, bulk(word))
    assert codex.hidden() == set()


@pytest.mark.parametrize("name", ["supersedeTodos", "finishedPolls", "rerunTests"])
def test_each_can_be_switched_off(codex, name):
    for word in "ab":
        codex.call("update_plan", "Saved.", plan=[{"step": bulk(word)}, {"step": word}])
        codex.shell(f"pytest | grep -v {word}", bulk(word) + "1 failed in 1s")
    codex.shell("make", "", session_id=1)
    codex.poll(1, bulk("a"))
    codex.poll(1, bulk("b"), exit_code=0)
    codex.chat()
    settings = load_settings(codex.path.parent, {f"strategies.{name}.enabled": False})
    assert len(codex.hidden()) == 3
    assert len(propose(open_session(codex.path, settings=settings).draft("policy")).rows) == 2


def test_only_an_accepted_list_replaces_a_todo_list(claude):
    def todos(word):
        return [{"content": line, "status": "pending"} for line in bulk(word, 20).splitlines()]

    old = claude.call("TodoWrite", "Saved.", todos=todos("a"))
    claude.call("TodoWrite", "Saved.", todos=todos("b"))
    claude.call("TaskUpdate", "Updated.", taskId="1", status="completed")
    claude.call("TodoWrite", "Invalid.", failed=True, todos=[])
    claude.chat()
    assert claude.hidden() == {old}
