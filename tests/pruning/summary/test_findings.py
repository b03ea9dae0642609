import pytest

from recall_tui.pruning.summary.findings import findings

NOISE = "".join(f"compiling module {number}\n" for number in range(500))


@pytest.mark.parametrize(
    "line",
    [
        "src/a.ts(12,5): error TS2339: Property 'x' does not exist on type 'Y'.",
        "main.c:3:9: error: unknown type name 'foo'",
        "error[E0308]: mismatched types",
        "FAILED tests/test_a.py::test_b - assert 1 == 2",
        "--- FAIL: TestParse (0.00s)",
        "ModuleNotFoundError: No module named 'yaml'",
        "npm ERR! code ELIFECYCLE",
        "bash: frob: command not found",
        "错误：无法连接数据库",
    ],
)
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_an_error_is_found_deep_in_a_log(line, ending):
    assert findings(f"{NOISE}\x1b[31m{line}\x1b[0m\n{NOISE}".replace("\n", ending)) == line


def test_totals_are_kept_beside_the_errors():
    log = f"FAILED a.py::test_x\n{NOISE}=== 1 failed, 40 passed in 2.1s ===\n"
    assert findings(log) == "FAILED a.py::test_x\n=== 1 failed, 40 passed in 2.1s ==="


def test_an_exception_keeps_the_place_where_it_arose():
    log = "Traceback:\n  File \"app.py\", line 7, in main\n    load()\nKeyError: 'port'\n"
    assert findings(log) == "KeyError: 'port' (File \"app.py\", line 7, in main)"


def test_lines_that_differ_only_in_time_are_one_finding():
    log = "".join(f"12:00:{second:02} ERROR pool exhausted\n" for second in range(60))
    assert findings(log) == "12:00:00 ERROR pool exhausted"


def test_an_output_with_nothing_wrong_keeps_its_ends():
    assert findings(NOISE) == "compiling module 0\ncompiling module 499"
    assert findings("") == ""


@pytest.mark.parametrize(
    "text",
    ["error: " * 300_000, "".join(f"error: in file{n}\n" for n in range(20_000)), "1" * 2_000_000],
    ids=["one line", "many lines", "digits"],
)
def test_findings_are_short_whatever_the_output(text):
    assert 0 < len(findings(text)) < 3000
