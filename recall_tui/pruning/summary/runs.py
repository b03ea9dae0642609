"""What can be said of a shell command: which one it was, how it ended, and what it took back."""

import posixpath
import re
from typing import NamedTuple

from msgspec.structs import replace

from recall_tui.core.actions import Meaning, Run, Wait
from recall_tui.core.paths import file_key
from recall_tui.pruning.summary.clipping import clip
from recall_tui.pruning.summary.findings import error_lines, total_lines
from recall_tui.pruning.summary.reading import Reading

_LOOKING = re.compile(
    r"(?:grep|rg|cat|ls|find|sed|nl|head|tail|wc|echo|sleep|pwd|which"
    r"|git (?:diff|show|log|status|grep|branch))\b"
)
_FILTERS = re.compile(r"(?: 2>&1)?(?: \| *(?:head|tail|grep|rg|tee|cat)\b[^;&\n]*)?$")
_COMMITTED = re.compile(r"^\[[^\]\n]+ [0-9a-f]{7,40}\] .*", re.MULTILINE)
_RESTORE = re.compile(r"git (?:restore|checkout(?: HEAD)?)(?: --)?((?: [^\s;&|-][^\s;&|]*)+)")
_STEPS = re.compile(r" *(?:&&|;|\n) *")
_INLINE_PROGRAM = re.compile(r""" -[ce] ["'](?=\n)|(?:python3?|node) (?:- )?<<""")
_TEST_FILE = re.compile(r"(?<= )[\w./-]*(?:test|spec)[\w./-]*\.[a-z]{1,4}(?![\w/])")
_TEST_NAME = re.compile(r""" (?:-k|-t|-run)[ =](?:"[^"]*"|'[^']*'|\S+)|::\S+""")
_OUTPUT_END = 3000
_SHORT_OUTPUT = 240


def runs_in(meaning: Meaning) -> list[Run]:
    """The commands that a call ran, and those whose end it saw."""
    runs = []
    for action in meaning.actions if not meaning.refused else ():
        if isinstance(action, Run):
            runs.append(action)
        elif isinstance(action, Wait) and action.run and action.ended:
            runs.append(replace(action.run, outcome=action.outcome, job=""))
    return runs


def identity(run: Run) -> tuple[str, str]:
    """The same for two runs of one command in one folder, however their output is filtered."""
    if not run.only_tests:
        return run.folder, _FILTERS.sub("", run.command, count=1)
    # Tests that are named by their files are the same from any folder.
    tests, files = _TEST_FILE.subn(
        lambda file: posixpath.normpath(posixpath.join(run.folder, file[0])), " && ".join(run.tests)
    )
    return "" if files and len(run.tests) == 1 else run.folder, tests


def made_good(failed: Run, later: Run) -> str:
    """What a later command that passed, and is not the same one, shows of one that failed."""
    if later.outcome != "passed" or later.folder != failed.folder:
        return ""
    if (steps := _chain(failed)) and steps <= _chain(later):
        return "passed"
    passed, failing = ([_selection(test) for test in run.tests] for run in (later, failed))
    if not failing or not all(any(one.includes(test) for one in passed) for test in failing):
        return ""
    # A run that names no files need not find the same ones, so less is claimed of it.
    named = all(one.files for one in passed) or {*failing} <= {*passed}
    return "its tests passed" if named else "a wider run passed"


class _Selection(NamedTuple):
    """The tests that a command asks for."""

    runner: str  # the command without the two below
    files: frozenset[str]  # with no ending, so that a test renamed from .ts to .tsx is the same
    names: frozenset[str]

    def includes(self, other: "_Selection") -> bool:
        files = not self.files or bool(other.files and other.files <= self.files)
        return self.runner == other.runner and files and self.names in (frozenset(), other.names)


def _selection(test: str) -> _Selection:
    words = _TEST_FILE.sub("", unnamed := _TEST_NAME.sub("", test)).split()
    files = (posixpath.splitext(file)[0] for file in _TEST_FILE.findall(unnamed))
    runner = " ".join(word for word in words if word != "--")
    return _Selection(runner, frozenset(files), frozenset(_TEST_NAME.findall(test)))


def _chain(run: Run) -> set[str]:
    """The commands that `&&` joins, where nothing else can be meant by it."""
    plain = not re.search(r"""[\n"'`(]|\bcd |\|\|""", run.command)
    return set(run.command.split(" && ")) if plain else set()


def only_looks(run: Run) -> bool:
    """What such a command prints is a file's text, and its status is no verdict on the work."""
    return all(map(_LOOKING.match, _STEPS.split(run.command)))


def described(reading: Reading, run: Run, width: int = 160) -> str:
    cwd = reading.view.history.about.cwd.replace("\\", "/")
    here = run.folder in ("", cwd)
    where = "" if here else f" (in {clip(reading.relative(run.folder), 200)}/)"
    shortens = here and len(cwd) > 1 and "cd " not in run.command
    command = run.command.replace(f" {cwd}/", " ./") if shortens else run.command
    # The opening of a program given inline is its imports, which say nothing of it.
    inline = _INLINE_PROGRAM.search(command[:100]) if not run.is_commit else None
    lines = f"{inline.string[: inline.end()]}…" if inline else command.strip()
    lines = lines if len(lines) <= 4 * width else f"{lines[: 4 * width]}…"
    command = clip(re.sub(r"\s*\n\s*", " ⏎ ", lines), width)
    if unseen := [test for test in run.tests if command.endswith("…") and test[:20] not in command]:
        where += f" (with `{clip(unseen[-1], width // 2)}`)"
    return f"`{command}`{where} {_verdict(run)}"


def _verdict(run: Run) -> str:
    if run.outcome == "unknown":
        return "was started" if run.job else "ran, outcome unknown"
    return "succeeded" if run.outcome == "passed" and not run.is_test else run.outcome


def commit_lines(printed: str) -> list[str]:
    """Git's own word of each commit that it made, with the branch, the hash and the subject."""
    return [clip(line, 200) for line in _COMMITTED.findall(printed)]


def errors_of(run: Run, printed: str) -> list[str]:
    return [] if run.outcome == "passed" or only_looks(run) else error_lines(_ends(printed), 3)


def gist(run: Run, printed: str) -> str:
    """A short output whole; of a long one its errors and totals, or else how it ends."""
    if len(printed) <= _SHORT_OUTPUT:
        return " | ".join(filter(None, (clip(line, _SHORT_OUTPUT) for line in printed.split("\n"))))
    if only_looks(run):
        return clip(printed, _SHORT_OUTPUT // 2)
    lines = dict.fromkeys((*errors_of(run, printed), *total_lines(printed)[-2:]))
    last = [line for line in printed[-600:].split("\n")[1:] if line.strip()][-2:]
    shown = [line.strip("= ") for line in lines] or [clip(line, 120) for line in last]
    return f"… {' | '.join(shown)}" if shown else ""


def opening(printed: str) -> str:
    """More of a long output, for a digest with room to spare."""
    return clip(printed, 2 * _SHORT_OUTPUT) if len(printed) > _SHORT_OUTPUT else ""


def reverts(run: Run, path: str) -> bool:
    """Whether the command certainly threw away the uncommitted changes to a tracked file."""
    if run.outcome != "passed" or "git " not in run.command:
        return False
    path = file_key(path)
    for step in _STEPS.split(run.command):
        if step.startswith("cd "):
            break
        if step in ("git reset --hard", "git reset --hard HEAD"):
            return path.startswith(file_key(f"{run.folder}/"))
        found = _RESTORE.fullmatch(step)
        for name in found[1].split() if found else ():
            named = file_key(posixpath.normpath(posixpath.join(run.folder, name.strip("'\""))))
            if path == named or (name.endswith((".", "/")) and path.startswith(f"{named}/")):
                return True
    return False


def _ends(text: str) -> str:
    long = len(text) > 2 * _OUTPUT_END
    return f"{text[:_OUTPUT_END]}\n{text[-_OUTPUT_END:]}" if long else text
