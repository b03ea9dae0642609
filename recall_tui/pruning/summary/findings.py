"""The lines that matter in a tool's output: errors, failing tests and totals."""

import re
from collections.abc import Iterator

from recall_tui.core.actions import Read
from recall_tui.core.messages import Part
from recall_tui.hosts.additions import without_host_notes
from recall_tui.store.masking import masked_line

MOST_ERRORS = 8
MOST_TOTALS = 3
LINE_WIDTH = 200

# Finding these by plain search first keeps the patterns below off nearly every line of a log.
_HINTS = (
    *("err", "fail", "fatal", "exception", "panic", "not ", "no such", "cannot", "denied"),
    *("expected", "received", "timed out", "fault", "undefined ref", "\ne  ", "warning"),
    *("❌", "✗", "✕", "✖", "×", "●", "错误", "失败", "异常"),
)
_ERROR = re.compile(
    r"(?i:\b(?:error|fatal|panic|exception)(?: ?\[?[A-Z]{1,4}\d+\]?)?:"
    r"(?! ?(?:string|any|unknown)\b(?! \w)))"
    r"|(?:^|[\s.])(?:[A-Z]\w{0,40})?(?:Error|Exception)(?::|$| \[)"
    r"|\b(?:ERROR|FATAL|FAIL|FAILED|FAILURE|CRITICAL)\b|\bERR!|^E {2,}\S|^not ok\b|^[❌✗✕✖×●] "
    r"|^(?:Expected|Received)\b|\bpanicked at\b|\bError \d+$|\s error \s"
    r"|(?i:\b(?:command not found|no such file|permission denied|segmentation fault|timed out"
    r"|undefined reference|cannot find|could not (?:find|resolve)|failed (?:to|with)"
    r"|(?:build|compilation) failed)\b)|错误[:：]|异常[:：]|失败"
)
# Code that only mentions an error, as a traceback, a diff or a search shows it.
_SOURCE = re.compile(
    r"[;{]$|^>? *\d+ +[|│]"
    r"|^(?:[\w./-]+[:-])?(?:\d+[:\t→-])?[-+>]?\s*"  # a file's name, a line's number, a diff's sign
    r"(?://|/?\* |# (?!FAIL)|(?:raise|throw|except|catch|return|if|elif|case|class|def|echo)\b"
    r"|[\w.]+\([\"'`f]|(?:const |let |var )?[\w.]+ :?= )"
)
_WARNING = re.compile(r"(?i)warning(?:\[\w+\])?:")
_TOTAL = re.compile(
    r"(?i)(?<![\w:.])\d+ (?:tests? |files? |examples?, \d+ )?"
    r"(?:pass(?:ed|ing)?|fail(?:ed|ing)?|errors?|warnings?|problems?|failures?|changed)\b"
    r"|^(?:ran|found|checked|added) \d+ |^(?:tests?|test result|total):? .*\d"
    r"|^ok(?:$|\s+\w)|^--- PASS"
    r"|\bexit(?:ed with)? (?:code|status):? \d|\ball (?:checks|tests) passed|^success\b"
    r"|\b(?:build|built|compiled) (?:succe|in \d)|\d+ ?个?(?:通过|失败|错误)"
)
_PLACE = re.compile(r'^(?:File ".+", line \d+|--> \S+:\d+|at .*:\d+:\d+\)?$)')
_ESCAPE = re.compile(r"\x1b\[[0-9;?]{0,30}[A-Za-z]")
DEFINED_NAME = (
    r"(?:(?:export|pub|default|async|public|abstract) ){0,3}"
    r"(?:def|class|function|interface|struct|enum|trait|fn|func(?: \([^()]*\))?|type) "
    r"(\w{1,60})(?=[(<:]| [{=ei])"
)
# At the start of a line, after the number that some hosts put there.
_DEFINITION = re.compile(r"^(?: {0,6}\d{1,6}(?:→|\t|: ))?" + DEFINED_NAME, re.MULTILINE)
_TAIL_CHARS = 2000
_MOST_SOURCE = 200_000


def findings_in(part: Part, text: str) -> str:
    """Of a source file that was read, what it defines: its error messages never happened."""
    call = part.call
    text = call.printed(text) if call and part.kind == "output" else text
    is_read = call and part.kind == "output" and not part.is_error and call.meaning.only(Read)
    if is_read and (defined := _DEFINITION.findall(text[:_MOST_SOURCE])):
        return masked_line(f"Defines {', '.join(dict.fromkeys(defined))}", LINE_WIDTH)
    return findings(text)


def findings(text: str) -> str:
    """The errors and totals of an output; where it has none, its first and last lines."""
    text = without_host_notes(text)
    lines = [*error_lines(text), *total_lines(text)] or _lines_where(text, _WARNING, 3)
    if not lines:
        head, tail = _clean_lines(text[:_TAIL_CHARS]), _clean_lines(text[-_TAIL_CHARS:])
        lines = [masked_line(line, LINE_WIDTH // 2) for line in (*head[:1], *tail[-1:])]
    return "\n".join(dict.fromkeys(lines))


def error_lines(text: str, most: int = MOST_ERRORS) -> list[str]:
    return _lines_where(text, _ERROR, most)


def total_lines(text: str) -> list[str]:
    """Tools sum up at the end, so only the end is read."""
    lines = [masked_line(line, LINE_WIDTH) for line in _clean_lines(text[-_TAIL_CHARS:])[-12:]]
    return [line for line in lines if _TOTAL.search(line)][-MOST_TOTALS:]


def _lines_where(text: str, pattern: re.Pattern[str], most: int) -> list[str]:
    """Distinct matching lines: the first ones name the cause, and the last ones the result."""
    found: dict[str, str] = {}
    lines = text.split("\n")
    for number in sorted(set(_hinted_lines(text))):
        line = _clean(lines[number])
        if pattern.search(line) and not _SOURCE.search(line):
            # Lines that differ only in a time or a counter are one finding.
            shape = re.sub(r"(?<![^\s\[])\d[\d:.,TZ-]*", "", line)
            if shape not in found:
                found[shape] = masked_line(line, LINE_WIDTH) + _place(lines, number)
    kept = list(found.values())
    last = most // 4
    return kept if len(kept) <= most else kept[: most - last] + kept[len(kept) - last :]


def _hinted_lines(text: str) -> Iterator[int]:
    lowered = "\n" + text.lower()
    for hint in _HINTS:
        number, counted = -1, 0
        while (at := lowered.find(hint, counted)) >= 0:
            number += lowered.count("\n", counted, at + 1)
            yield number
            if (counted := lowered.find("\n", at + 1)) < 0:
                break


def _place(lines: list[str], number: int) -> str:
    """Where the error arose, if a stack trace or a compiler says so on a line nearby."""
    for line in map(_clean, lines[number + 1 : number + 2]):
        if _PLACE.match(line) and not line.startswith("File"):
            return f" ({masked_line(line, 100)})"
    for line in map(_clean, reversed(lines[max(number - 3, 0) : number])):
        if _PLACE.match(line) and line.startswith("File"):
            return f" ({masked_line(line, 100)})"
    return ""


def _clean(line: str) -> str:
    return _ESCAPE.sub("", line[: 2 * LINE_WIDTH]).strip()


def _clean_lines(text: str) -> list[str]:
    return [line for line in map(_clean, text.split("\n")) if line]
