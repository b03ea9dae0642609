"""What came of a call, in the few cells that end its row."""

import re
from collections import Counter
from collections.abc import Callable, Sequence

from recall_tui.core.actions import Edit, Meaning, ProposedPlan, Question, Run, Wait
from recall_tui.core.plain_text import without_markdown
from recall_tui.core.terminal import printable
from recall_tui.core.wording import counted
from recall_tui.hosts.calls.tools import is_cut

_READ_CHARS = 100_000  # from the output's end
_COUNT = r"\d{1,9} [a-z]+"
# One line for the whole run: pytest's, Jest's or Vitest's, and Mocha's two.
_WHOLE_RUN = re.compile(
    rf"^=* ?((?:{_COUNT}, )*{_COUNT}) in [\d.]+s\b"
    rf"|^ *Tests:? +((?:{_COUNT}(?:,| \|) )*{_COUNT})(?: \(\d+\))? *$"
    r"|^ *(\d{1,9} passing \(\w+\)(?:\n+ *\d{1,9} (?:pending|failing))*)",
    re.MULTILINE,
)
_CARGO_PACKAGE = re.compile(r"^test result: \w+\. (\d{1,9} passed; \d{1,9} failed)", re.MULTILINE)
_ANY_TOTAL = re.compile(f"{_WHOLE_RUN.pattern}|{_CARGO_PACKAGE.pattern}", re.MULTILINE)
_GO_FAILURE = re.compile(r"^--- FAIL: ", re.MULTILINE)
_FAILED_OTHERWISE = re.compile(r"^ *(?:FAIL\b|Test (?:Files|Suites):? +\d+ failed)", re.MULTILINE)
_KINDS = {
    "passed": "passed", "passing": "passed", "failed": "failed", "failing": "failed",
    "error": "errors", "errors": "errors",
}  # fmt: skip


def call_outcome(meaning: Meaning, printed: Callable[[], str]) -> str:
    """Empty where the record does not show it. `printed` reads the result, if that is needed."""
    if meaning.refused:
        return "✗ refused"
    totals = _test_totals(meaning, printed)
    if totals["failed"]:
        return f"✗ {totals['failed']:,} failed"
    if totals["errors"]:
        return f"✗ {counted(totals['errors'], 'error')}"
    if meaning.failed or not meaning.done:
        return "✗" if meaning.failed else ""
    if totals["passed"]:
        return f"{totals['passed']:,} passed"
    if answers := [question.answer for question in meaning.of(Question) if question.answer]:
        return f"→ {without_markdown('; '.join(answers))}"
    if any(plan.approved for plan in meaning.of(ProposedPlan)):
        return "✓ approved"
    commands: list[Run | Wait] = [*meaning.of(Run), *meaning.of(Wait)]
    if not commands:
        return line_counts(meaning.of(Edit))
    if any(run.job for run in meaning.of(Run)):
        return "started"
    # Most commands succeed, so it is news only of a test, a commit, or one that was waited for.
    is_news = any(isinstance(one, Wait) or one.is_test or one.is_commit for one in commands)
    return "✓" if is_news and all(one.outcome == "passed" for one in commands) else ""


def line_counts(edits: Sequence[Edit]) -> str:
    """Such as "+12 −3". What a written or deleted file held before is not known."""
    match edits:
        case [Edit(kind="write", added=int(lines), removed=None)]:
            return counted(lines, "line")
    if any(edit.added is None or edit.removed is None for edit in edits):
        return ""
    added, removed = sum(e.added or 0 for e in edits), sum(e.removed or 0 for e in edits)
    return " ".join(f"{sign}{n:,}" for sign, n in (("+", added), ("−", removed)) if n)


def _test_totals(meaning: Meaning, printed: Callable[[], str]) -> Counter[str]:
    """Only of one test command that has ended, and where no file was printed along with it."""
    match meaning.actions:
        case [Run(tests=[_], job="") as run]:
            is_whole = not run.masked
        case [Wait(run=Run(tests=[_]), ended=True)]:
            is_whole = False  # a poll holds only what is new
        case _:
            return Counter()
    output = printed()
    return totals_in(output, is_whole and not is_cut(output))


def runner_totals(output: str) -> list[str]:
    """The counts of each run of tests in the output, such as "3 passed; 1 failed"."""
    found = _ANY_TOTAL.findall(printable(output[-_READ_CHARS:]))
    return [" ".join("".join(groups).split()) for groups in found]


def totals_in(output: str, is_whole: bool) -> Counter[str]:
    """The counts of "passed", "failed" and "errors", for the output of one test command.

    Empty unless they speak for all of its run. Cargo and Go report each package apart, and those
    are added up only if the output `is_whole`: neither cut nor filtered.
    """
    text = printable(output[-_READ_CHARS:])
    lines = ["".join(groups) for groups in _WHOLE_RUN.findall(text)]
    totals: Counter[str] = Counter()
    if len(lines) > 1:  # several runs, which may be of the same tests
        return totals
    if not lines and is_whole and len(output) <= _READ_CHARS:
        lines = _CARGO_PACKAGE.findall(text)
        totals["failed"] = len(_GO_FAILURE.findall(text))
    for number, word in re.findall(r"(\d+) ([a-z]+)", " ".join(lines)):
        if word in _KINDS:
            totals[_KINDS[word]] += int(number)
    if _FAILED_OTHERWISE.search(text):  # a file that did not load has no failed test to count
        del totals["passed"]
    return +totals
