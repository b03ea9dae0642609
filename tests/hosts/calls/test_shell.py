import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recall_tui.core.actions import Edit, Read, Run, Search
from recall_tui.hosts.calls.shell import Result, shell_actions
from recall_tui.hosts.codex.script import read_script


def read(script, status="passed", output="some text\n", folder="/app"):
    return shell_actions(script, folder, Result(status, output))


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("cat a.py", [("/app/a.py", 1, None)]),
        ("cat -n a.py 'b c.py'", [("/app/a.py", 1, None), ("/app/b c.py", 1, None)]),
        ("sed -n '10,20p' a.py", [("/app/a.py", 10, 20)]),
        ("sed -n '1,5p;30,$p' a.py", [("/app/a.py", 1, 5), ("/app/a.py", 30, None)]),
        ("nl -ba a.py | sed -n 3,9p", [("/app/a.py", 3, 9)]),
        ("head -n 40 a.py", [("/app/a.py", 1, 40)]),
        ("cat a.py | head -5", [("/app/a.py", 1, 5)]),
        ("tail -20 a.py", [("/app/a.py", None, None)]),
        ("sed -n 5,50p a.py | head -3", [("/app/a.py", None, None)]),
        (
            "cd lib && cat a; echo ---; cd .. && cat b",
            [("/app/lib/a", 1, None), ("/app/b", 1, None)],
        ),
    ],
)
def test_shell_reads_have_their_files_and_lines(script, expected):
    assert read(script) == [Read(*one, complete=True) for one in expected]


@pytest.mark.parametrize(
    "script",
    [
        "npm run build | tail -5",
        "git diff a.py | sed -n 1,50p",
        "cat $FILE",
        "cat *.py",
        'cat "$(which a)"',
        "cat a.py | python",
        "cat a.py &",
        "tail -f a.log",
        "sed -n '/def/p' a.py",
        "cd $HOME && cat a.py",
        "if true; then cd lib; fi; cat a.py",
        "true || cat a.py",
        r"cat src\a.py",
        "cat 'a.py",
        "find . -name a -delete",
        "rm -rf build",
        "tail +5 a.log",
        "sed -i -r 's/a/b/' a.py",
        "sed -i '' -e 's/a/b/' a.py",
        "sed -i '' -E 's/a/b/' a.py",
        "sed -i $FLAGS 's/a/b/' a.py",
    ],
)
def test_what_is_unsure_is_only_a_command(script):
    assert [type(action) for action in read(script)] == [Run]


@pytest.mark.parametrize(
    ("script", "status", "output"),
    [
        ("cat a", "failed", "cat: a: No such file or directory"),
        ("cat a; echo done", "passed", "cat: a: No such file or directory\ndone"),
        ("rg x && cat a", "unknown", "text"),
        ("cat a", "passed", "one\n…812 tokens truncated…\n" + "line\n" * 200),
        ("cat a", "passed", None),
    ],
)
def test_a_read_that_may_not_have_shown_everything_is_not_complete(script, status, output):
    assert read(script, status, output)[-1] == Read("/app/a", complete=False)


@pytest.mark.parametrize("backup", ["", "''", ".bak"])
def test_sed_edits_its_files_and_not_its_script(backup):
    assert read(f"sed -i {backup} 's/a/b/' a.py b.py") == [Edit("/app/a.py"), Edit("/app/b.py")]


def test_a_filtered_read_is_a_search():
    assert read("cat a | grep x") == [Search("cat a | grep x")]


def test_a_compound_command_is_a_run_and_then_its_files():
    run, *files = read("cat > a.py <<'EOF'\none\ntwo\nEOF\npython a.py && cat out")
    assert run.outcome == "passed"
    assert files == [Edit("/app/a.py", "write", 2), Read("/app/out", complete=True)]


@pytest.mark.parametrize(
    ("script", "folder", "expected"),
    [
        ("cd backend && npm test", "/app", "/app/backend"),
        ("cd /d/work/src && npm test", "D:/work", "D:/work/src"),
    ],
)
def test_a_command_keeps_its_folder(script, folder, expected):
    (run,) = read(script, folder=folder)
    assert (run.command, run.folder, run.tests) == ("npm test", expected, ("npm test",))


@pytest.mark.parametrize(
    ("script", "status", "output", "outcome"),
    [
        ("make && make install", "passed", "", "passed"),
        ("make", "failed", "", "failed"),
        ("make", "unknown", "fine", "unknown"),
        ("make 2>&1 | tail -3", "passed", "", "unknown"),
        ("make; echo done", "passed", "", "unknown"),
        ("make || true", "passed", "", "unknown"),
        ("make | grep error", "failed", "", "unknown"),
        ("pytest | tail -1", "passed", "1 failed, 3 passed in 0.1s", "failed"),
        ("pytest | tail -1", "passed", "=== 3 passed in 0.1s ===", "passed"),
        ("pytest | tail -1", "passed", "3 passed, 1 error in 0.1s", "unknown"),
        ("go test ./... | tail -1", "passed", "ok  \tlast/package\t0.1s", "unknown"),
    ],
)
def test_an_outcome_is_known_only_where_nothing_hides_it(script, status, output, outcome):
    assert read(script, status, output)[0].outcome == outcome


@pytest.mark.parametrize(
    ("script", "tests", "only"),
    [
        ("uv run pytest -q 2>&1 | tail -5", ("uv run pytest -q",), True),
        (".venv/bin/python -m pytest", (".venv/bin/python -m pytest",), True),
        ("cargo fmt && cargo test a", ("cargo test a",), False),
        ("pytest --collect-only", (), False),
        ("pytest -h", (), False),
        ("pip install pytest", (), False),
    ],
)
def test_test_runs_are_recognised(script, tests, only):
    (run,) = read(script)
    assert (run.tests, run.only_tests) == (tests, only)


@pytest.mark.parametrize("flag", ["--dry-run", "--help", "-h"])
def test_git_commit_may_commit_nothing(flag):
    assert not read(f"git commit {flag}")[0].is_commit


def test_a_commit_is_a_command_and_not_a_mention():
    assert read("git add . && git -C lib commit -m 'x'")[0].is_commit
    assert not read("gh pr comment --body 'git commit'")[0].is_commit


SHELL = "cat sed -n -i 1,2p head tail rm cd a .. && || ; | & > >> < <<E E ( ) { } ' \" ` $x \n"
JAVASCRIPT = r"const = => [ ] , text( tools.x( .map( .output for of await \u{d800} \ud83d é"
PIECES = f"{SHELL} {JAVASCRIPT}".split(" ")


@settings(max_examples=500, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=9))
def test_any_text_can_be_read_as_a_command_or_a_script(pieces):
    text = " ".join(pieces)
    assert read(text) or not text.strip()
    assert all(use.tool == "x" for use in read_script(text).uses)
