# ruff: noqa: E501

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recall_tui.core.plain_text import short_paths, without_markdown, without_tags
from recall_tui.hosts.calls.shell_gist import gist_of
from recall_tui.transcript.call_outcomes import totals_in
from tests.support.call_logs import printed


def last_row(log):
    row = log.open().timeline()[-1]
    return row.title, row.outcome


def todos(*statuses):
    return [{"content": f"Step {at}", "status": status} for at, status in enumerate(statuses)]


@pytest.mark.parametrize(
    ("command", "title"),
    [
        ("cd /app && CI=1 TZ='a b' npm test 2>&1 | tail -20", "npm test"),
        ("cd /app/web && make /app/web/out /app/lib/x", "make out …/lib/x (in web)"),
        ("cd /home/ann/other && make", "make (in ~/other)"),
        ('echo "=== a ==="; X=1; export Y=2\ngit status; echo; git log', "git status; git log"),
        ("echo hello", "echo hello"),
        ("make || true", "make"),
        ("git -C /app fetch", "git fetch"),
        ("git add a b && git commit -m \"$(cat <<'E'\nShorten the retry delay\n\nWhy.\nE\n)\"", "git commit: Shorten the retry delay"),
        ("git commit -qF - <<'E'\nFix it\n\nWhy.\nE", "git commit: Fix it"),
        ("git commit --amend -m 'Fix it'", "git commit --amend: Fix it"),
        ("ruff format src tests && ruff check src tests && pytest -q && ls", "… pytest -q …"),
        ("python3 - <<'E'\nimport json\nprint(json.load(open('rates.json')))\nE", "python3 script: rates.json"),
        ('node -e "// Count the users\nconsole.log(1)"', "node script: Count the users"),
        ("for f in *.png; do echo $f; optipng $f; done", "loop: optipng $f"),
        ("bash -lc 'cd x; make'", "make"),
        ("sed -n 5,9p src/a.py", "read src/a.py:5-9"),
        ("cat src/a.py lib/b.py c.py", "read 3 files: a.py, b.py, c.py"),
        ("cat a/mod.rs b/mod.rs", "read a/mod.rs, b/mod.rs"),
        ("rg -n token /app/src | head", "rg -n token src"),
        ("cat > a.txt <<'E'\nx\nE\nmake", "write a.txt; make"),
    ],
)  # fmt: skip
def test_a_command_is_titled_by_what_it_does(claude, command, title):
    claude.call("Bash", "ok", command=command)
    assert last_row(claude)[0] == title


def test_the_agents_description_names_only_a_command_that_is_hard_to_read(claude):
    claude.call("Bash", "ok", command="make", description="Build")
    claude.call("Bash", "ok", command="for f in *; do du $f; done", description="Size each file")
    assert [row.title for row in claude.open().timeline()] == ["make", "Size each file"]


QUESTION = {"questions": [{"question": "Which `db`?", "options": [{"label": "Redis"}]}]}
REFUSED = "The user doesn't want to proceed with this tool use."


@pytest.mark.parametrize(
    ("tool", "arguments", "output", "expected"),
    [
        ("Edit", {"file_path": "/app/a.py", "old_string": "a\nb", "new_string": "a\nc\nd"}, "ok", ("a.py", "+2 −1")),
        ("Edit", {"file_path": "a.py", "old_string": "a\nb", "new_string": "b\na"}, "ok", ("a.py", "+1 −1")),
        ("Edit", {"file_path": "a.py", "old_string": "a", "new_string": "b", "replace_all": True}, "ok", ("a.py", "")),
        ("Write", {"file_path": "/app/a.py", "content": "a\nb\n"}, "ok", ("a.py", "2 lines")),
        ("Grep", {"pattern": "a => b", "path": "/app/src"}, "", ("a => b in src", "")),
        ("TodoWrite", {"todos": todos("completed", "in_progress", "cancelled")}, "ok", ("1 of 2 done · Step 1", "")),
        ("ExitPlanMode", {"plan": "## Move the **cache**\n- a"}, "User has approved", ("Move the cache", "✓ approved")),
        ("AskUserQuestion", QUESTION, '"Which `db`?"="Redis"', ("Which db?", "→ Redis")),
        ("PowerShell", {"command": "Set-Location C:\\a; $env:A = 'b'; npm ci"}, "", ("npm ci", "")),
        ("Bash", {"command": "make"}, "Command running in background with ID: b1", ("make", "started")),
        ("Bash", {"command": "pytest"}, "==== 41 passed, 2 skipped in 1.2s ====", ("pytest", "41 passed")),
        ("Bash", {"command": "npm test | tail"}, "Tests: 2 failed, 3 passed, 5 total", ("npm test", "✗ 2 failed")),
        ("Bash", {"command": "npm test | tail"}, "done", ("npm test", "")),
        ("Bash", {"command": "go test ./..."}, "ok  a 1s", ("go test ./...", "✓")),
        ("Bash", {"command": "cat old.log | sort -r"}, "3 failed in 1.0s", ("cat old.log | sort -r", "")),
        ("Bash", {"command": "pytest a; pytest b"}, "3 passed in 1.0s", ("pytest a; pytest b", "")),
        ("mcp__web__resize_window", {"tabId": "t1", "width": 80}, "", ("resize window: width: 80", "")),
        ("mcp__web__run", {"action": "exec", "text": "const a = find('.menu');"}, "", ("script: .menu", "")),
        ("SendMessage", {"summary": "Use a.b() now", "more": {"a": 1}}, "", ("send message: Use a.b() now", "")),
        ("TaskList", {}, "", ("task list", "")),
    ],
)  # fmt: skip
def test_a_call_reads_as_what_it_did(claude, tool, arguments, output, expected):
    claude.call(tool, output, **arguments)
    assert last_row(claude) == expected


@pytest.mark.parametrize(("output", "outcome"), [("not found", "✗"), (REFUSED, "✗ refused")])
def test_an_edit_that_did_not_happen_has_no_line_counts(claude, output, outcome):
    claude.call("Edit", output, failed=True, file_path="a", old_string="a", new_string="b")
    assert last_row(claude) == ("a", outcome)


def test_passing_tests_do_not_hide_a_later_step_that_failed(claude):
    claude.call("Bash", "3 passed in 1.0s\nlint: no", failed=True, command="pytest && lint")
    assert last_row(claude)[1] == "✗"


def test_an_update_of_a_to_do_names_it(claude):
    claude.call("TaskCreate", "Task #7 created", subject="Rotate the keys")
    claude.call("Bash", "ok", command="make")
    claude.call("TaskUpdate", "ok", taskId="7", status="completed")
    assert last_row(claude) == ("done: Rotate the keys", "")


def test_the_calls_in_a_script_read_like_any_other(codex):
    codex.patch("src/a.py")
    codex.shell("pytest", "..", session_id=4)
    codex.poll(4, "1 failed, 1 passed in 2.0s", exit_code=1)
    codex.script('text(await tools.mcp__docs__look_up({topic: "retries"}))', printed("x"))
    codex.script('text(ALL_TOOLS.filter(t => t.name.includes("issue")))', "[]")
    assert [(row.title, row.outcome) for row in codex.open().timeline()] == [
        ("edit src/a.py", "+2 −1"),
        ("pytest", "started"),
        ("wait for pytest", "✗ 1 failed"),
        ("look up: retries", ""),
        ("script: issue", ""),
    ]


CARGO = "test result: ok. 2 passed; 0 failed; 0 ignored\ntest result: ok. 5 passed; 0 failed;"


@pytest.mark.parametrize(
    ("output", "is_whole", "expected"),
    [
        ("= 1 failed, 9 passed, 2 errors in 3.10s =", False, {"failed": 1, "passed": 9, "errors": 2}),
        ("\x1b[2m  Tests \x1b[22m 1 failed | 3 passed (4)", False, {"failed": 1, "passed": 3}),
        (" Test Files  1 failed | 1 passed (2)\n  Tests  3 passed (3)", True, {}),
        ("  52 passing (8s)\n  1 pending\n  2 failing", False, {"passed": 52, "failed": 2}),
        ("2 failed in 1.0s\n2 passed in 1.0s", True, {}),
        (CARGO, True, {"passed": 7}),
        (CARGO, False, {}),
        ("--- FAIL: TestA\n    --- FAIL: TestA/b\nFAIL", True, {"failed": 1}),
        ("    assert log == '3 failed in 1.0s'", True, {}),
    ],
)  # fmt: skip
def test_totals_are_given_only_where_they_speak_for_the_run(output, is_whole, expected):
    assert totals_in(output, is_whole) == expected


@pytest.mark.parametrize(
    ("text", "plain"),
    [
        ("## Summary\n\nFixed **the `ttl`** in [auth](a.py).", "Summary: Fixed the ttl in auth."),
        ("- *really* done", "really done"),
        ("Match **/*.go and **/*.ts, 2 * 3 * 4, __init__", None),
        ("#12 needs `**kwargs, **more`", "#12 needs **kwargs, **more"),
    ],
)
def test_markdown_marks_go_and_look_alikes_stay(text, plain):
    assert without_markdown(text) == (plain or text)


@pytest.mark.parametrize(
    ("text", "folder", "short"),
    [
        ("ls /app /app/a /apple /x/app/b", "/app", "ls . a /apple /x/app/b"),
        ("ls /home/ann/b /home/bob/c", "/home/ann/a", "ls ~/b /home/bob/c"),
        ("ls D:\\app\\a /d/app/b D:/app/c", "D:/app", "ls a b c"),
        ("curl http://host/home/page", "/app", "curl http://host/home/page"),
    ],
)
def test_a_path_is_shortened_only_where_it_stays_clear(text, folder, short):
    assert short_paths(text, folder) == short


def test_a_hosts_note_is_titled_by_the_words_in_its_tags(claude):
    claude.ask("<task-notification><id>a1</id><summary>Build ended</summary></task-notification>")
    assert last_row(claude) == ("Build ended", "")


PIECES = ["cd a", "A=b ", "echo ", "git commit -m ", "for a in b; do ", "; done", "python -c "]
PIECES += [*"'\"(){}|;&\n<>#*` ", "<<E", "pytest", "## ", "<a>"]


@settings(max_examples=150, deadline=None)
@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=12).map("".join))
def test_any_text_has_a_title(text):
    assert gist_of(text).text
    assert len(without_markdown(text)) <= 2 * len(text)
    assert without_tags(text) or not text.strip()


def test_arguments_of_the_wrong_type_still_give_a_row(claude):
    wrong = json.loads('{"command": 1, "todos": [3], "questions": [{"options": 2}], "edits": 4}')
    tools = ("Bash", "TodoWrite", "AskUserQuestion", "MultiEdit", "ExitPlanMode", "TaskOutput")
    for tool in tools:
        claude.call(tool, "ok", file_path="a", **wrong)
    session = claude.open()
    assert [bool(row.title) for row in session.timeline()] == [True] * len(tools)
    assert all(call.inputs() for calls in session.history.calls.values() for call in calls)
