"""Picks some lines of a text: by a range of line numbers, by a pattern, or by both."""

import math
import re
import time
from collections.abc import Callable
from typing import cast

from msgspec import Struct

from recall_tui.core.errors import RecallError
from recall_tui.core.terminal import printable
from recall_tui.core.wording import counted, first_few, one_line

CONTEXT_LINES = 3  # on each side of a match
HEADING = re.compile(r"\[lines? [0-9–]+\]")  # of a run of lines
_LONGEST_LINE = 600  # characters; of a longer line, a pattern gives only the stretch at its match
_MATCH_SECONDS = 2.0
_LONGEST_PATTERN = 1000  # characters
_MOST_REPEATS = 20_000  # the compiler writes out counted repeats, and has no time limit
_COUNTED_REPEAT = re.compile(r"\{\s*([0-9]+)\s*[,}]")
_BETWEEN_WORDS = re.compile(r"""[\s"',;<>(){}]""")
_RANGE = re.compile(r"([0-9]{0,12})(?:(:)([0-9]{0,12}))?")


class Excerpt(Struct, frozen=True):
    """Runs of lines, each under the number of its first line. Lines count from 1."""

    runs: dict[int, list[str]]
    total: int  # lines in the whole text

    @property
    def place(self) -> str:
        """Such as "lines 3–9, 40–46 of 602"."""
        ranges = [_span(first, len(run)) for first, run in self.runs.items()]
        noun = "line" if sum(map(len, self.runs.values())) == 1 else "lines"
        return f"{noun} {first_few(ranges, 5)} of {self.total}"

    def text(self, headed: bool = False) -> str:
        """Several runs always get headings, which mark the cuts between them."""
        lines = []
        for first, run in self.runs.items():
            if headed or len(self.runs) > 1:
                lines.append(f"[{'line' if len(run) == 1 else 'lines'} {_span(first, len(run))}]")
            lines += run
        return "\n".join(lines)


class LineSelection(Struct, frozen=True):
    """`lines` is "A:B", "A:", ":B" or "A". `grep` is looked for as it is, and as a pattern."""

    lines: str | None = None
    grep: str | None = None

    def __bool__(self) -> bool:
        return self.lines is not None or self.grep is not None

    def shown(self, text: str, name: str) -> str:
        """The text for `show`: all of it, a bare range, or matches under their line numbers."""
        return self.of(text, name).text(headed=self.grep is not None) if self else text

    def of(self, text: str, name: str) -> Excerpt:
        """`name` is what an error calls the text."""
        lines = text.removesuffix("\n").split("\n")
        wanted = self._indexes(len(lines), name)
        if self.grep is None:
            return Excerpt({wanted.start + 1: lines[wanted.start : wanted.stop]}, len(lines))
        find, fault = _finder(self.grep)
        matches = {at: column for at in wanted if (column := find(_bare(lines[at]))) >= 0}
        if not matches:
            where = name if self.lines is None else f"lines {self.lines} of {name}"
            quoted = f"'{one_line(self.grep, 60)}'"
            raise RecallError(
                f"{quoted} is no valid pattern ({fault}), and is not in {where} as plain text"
                if fault
                else f"no line matches {quoted} in {where}"
            )
        near = {at + step for at in matches for step in range(-CONTEXT_LINES, CONTEXT_LINES + 1)}
        runs: dict[int, list[str]] = {}
        for at in sorted(at for at in near if at in wanted):
            if not runs or at - 1 not in near:
                run = runs[at + 1] = []
            run.append(_clipped(lines[at], matches.get(at, 0)))
        return Excerpt(runs, len(lines))

    def _indexes(self, total: int, name: str) -> range:
        if self.lines is None:
            return range(total)
        found = _RANGE.fullmatch(self.lines.strip())
        if not found or not (found[1] or found[3]):
            raise RecallError(f"'{one_line(self.lines, 40)}' is no range of lines", "write 10:20")
        first = int(found[1] or 1)
        last = int(found[3] or max(first, total)) if found[2] else first
        if 0 in (first, last):
            raise RecallError("there is no line 0", "lines count from 1")
        if first > last:
            raise RecallError(f"lines {first}:{last} run backwards", f"write {last}:{first}")
        if first > total:
            raise RecallError(f"there is no line {first}: {name} has {counted(total, 'line')}")
        return range(first - 1, min(last, total))


WHOLE = LineSelection()


def _finder(wanted: str) -> tuple[Callable[[str], int], str]:
    """A function for the column of a line's match, or -1; and why `wanted` is no pattern, if so.

    Case matters only if there is a capital.
    """
    if not wanted.strip():
        raise RecallError("the pattern is empty", "give some text to look for")
    any_case = not any(map(str.isupper, re.sub(r"\\.", "", wanted)))
    literal = re.compile(re.escape(wanted), re.IGNORECASE if any_case else 0)
    search, fault = None, ""
    try:
        search = pattern_search(wanted, any_case=any_case)
    except ValueError as error:
        fault = str(error)

    def find(line: str) -> int:
        found = literal.search(line) or (search(line) if search else None)
        return found.start() if found else -1

    return find, fault


def pattern_search(
    wanted: str, *, any_case: bool = False, seconds: float = _MATCH_SECONDS
) -> Callable[[str], re.Match[str] | None]:
    """Gives up after so many `seconds` of matching in all. ValueError if it is no pattern."""
    import regex  # slow to load. Unlike `re`, it can give up on a pattern that backtracks

    repeats = (max(1, int(count[:12])) for count in _COUNTED_REPEAT.findall(wanted))
    if len(wanted) > _LONGEST_PATTERN or math.prod(repeats) > _MOST_REPEATS:
        raise ValueError("it is too large")
    try:
        pattern = regex.compile(wanted, regex.MULTILINE | (regex.IGNORECASE if any_case else 0))
    except (regex.error, RecursionError, ValueError, KeyError, OverflowError) as error:
        raise ValueError(one_line(str(error), 60)) from None

    def search(text: str) -> re.Match[str] | None:
        nonlocal seconds
        began = time.process_time()
        try:
            return cast("re.Match[str] | None", pattern.search(text, timeout=max(0.0, seconds)))
        except (TimeoutError, MemoryError):
            raise RecallError("the pattern takes too long", "try a simpler one") from None
        finally:
            seconds -= time.process_time() - began

    return search


def _bare(line: str) -> str:
    """Without its line end and colour codes, which would come between the words looked for."""
    line = line.removesuffix("\r")
    return printable(line) if "\x1b" in line else line


def _clipped(line: str, column: int) -> str:
    if len(line) <= _LONGEST_LINE:
        return line
    line = _bare(line)
    start = max(0, column - _LONGEST_LINE // 3)
    end = start + _LONGEST_LINE
    # A cut within a word could leave part of a secret, which `redact` would not recognise.
    if start and (gap := _BETWEEN_WORDS.search(line, start, column)):
        start = gap.end()
    if gap := _BETWEEN_WORDS.search(line, end, end + _LONGEST_LINE):
        end = gap.start()
    elif len(line) <= end + _LONGEST_LINE:
        end = len(line)
    return ("[…]" if start else "") + line[start:end] + ("[…]" if end < len(line) else "")


def _span(first: int, count: int) -> str:
    return f"{first}–{first + count - 1}" if count > 1 else str(first)
