"""How shell commands bear on each other and on files: reruns, wider test runs, and reverts."""

import posixpath
import re
from typing import NamedTuple

from recall_tui.core.actions import Run
from recall_tui.core.paths import file_key

_LOOKING = re.compile(
    r"(?:grep|rg|cat|ls|find|sed|nl|head|tail|wc|echo|sleep|pwd|which"
    r"|git (?:diff|show|log|status|grep|branch))\b"
)
_FILTERS = re.compile(r"(?: 2>&1)?(?: \| *(?:head|tail|grep|rg|tee|cat)\b[^;&\n]*)?$")
_RESTORE = re.compile(r"git (?:restore|checkout(?: HEAD)?)(?: --)?((?: [^\s;&|-][^\s;&|]*)+)")
_STEPS = re.compile(r" *(?:&&|;|\n) *")
_TEST_FILE = re.compile(r"(?<= )[\w./-]*(?:test|spec)[\w./-]*\.[a-z]{1,4}(?![\w/])")
_TEST_NAME = re.compile(r""" (?:-k|-t|-run)[ =](?:"[^"]*"|'[^']*'|\S+)|::\S+""")


def identity(run: Run) -> tuple[str, str]:
    """The same for two runs of one command in one folder, however their output is filtered."""
    if not run.only_tests:
        return run.folder, _FILTERS.sub("", run.command, count=1)
    # Tests that are named by their files are the same from any folder.
    tests, files = _TEST_FILE.subn(
        lambda file: posixpath.normpath(posixpath.join(run.folder, file[0])), " && ".join(run.tests)
    )
    return "" if files and len(run.tests) == 1 else run.folder, tests


def passed_later(failed: Run, later: Run) -> str:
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


def is_read_only(run: Run) -> bool:
    """What such a command prints is a file's text, and its status is no verdict on the work."""
    return all(map(_LOOKING.match, _STEPS.split(run.command)))


def reverts(run: Run, path: str) -> bool:
    """Whether the command certainly threw away the uncommitted changes to a tracked file."""
    if run.outcome != "passed" or "git " not in run.command:
        return False
    path = file_key(path)
    for step in _STEPS.split(run.command):
        if step.startswith("cd "):
            break
        if step.startswith("git reset --hard"):
            return path.startswith(file_key(f"{run.folder}/"))
        found = _RESTORE.fullmatch(step)
        for name in found[1].split() if found else ():
            named = file_key(posixpath.normpath(posixpath.join(run.folder, name.strip("'\""))))
            if path == named or (name.endswith((".", "/")) and path.startswith(f"{named}/")):
                return True
    return False
