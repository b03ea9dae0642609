"""How many tests passed and failed, by the test runner's own totals."""

import re
from collections import Counter

from recall_tui.core.terminal import printable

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
_GO_FAILURE = re.compile(r"^--- FAIL: ", re.MULTILINE)
_FAILED_OTHERWISE = re.compile(r"^ *(?:FAIL\b|Test (?:Files|Suites):? +\d+ failed)", re.MULTILINE)
_KINDS = {
    "passed": "passed", "passing": "passed", "failed": "failed", "failing": "failed",
    "error": "errors", "errors": "errors",
}  # fmt: skip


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
