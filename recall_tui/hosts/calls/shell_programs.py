"""What well-known programs do with their arguments. Anything unusual is left unread."""

import re

from msgspec.structs import replace

from recall_tui.core.actions import Edit, Outcome, Read, Search
from recall_tui.hosts.calls.shell_steps import Command

_SEARCHERS = ("rg", "grep", "egrep", "ag", "find", "fd", "ls", "tree", "wc")
_FILTERS = ("head", "tail", "sort", "uniq", "cut", "tr", "wc", "nl", "cat", "grep", "egrep", "rg")
_ACTING_FLAGS = ("-exec", "-execdir", "-ok", "-delete", "--exec", "--exec-batch")
_NUMBERING_FLAGS = {"cat": ("-n", "--"), "nl": ("-ba", "-b", "a")}
_ALL_LINES, _SOME_LINES = Read(""), Read("", None)  # of a file that is not yet named
_SED_RANGE = re.compile(r"(\d{1,9})(?:,(\d{1,9}|\$))?p")
_LINE_COUNT = re.compile(r"(?:-n ?|-|--lines=)(\d{1,9})")
_LAUNCHER = (
    r"(?:time|env(?: \w+=\S*)*|timeout \S+|npx|bunx|(?:uv|poetry|pdm|hatch|pipenv) run"
    r"|taskset(?: -c)? \w[\w,-]*|nice(?: -n \d+)?|sudo|stdbuf|xvfb-run"
    r"|(?:pnpm|yarn|bundle|npm) exec|python[\d.]* -m|mise (?:x|exec) --)(?: -[\w=-]+)* "
)
# These three are slow to compile, so that waits until they are used.
_TEST = (
    rf"(?:{_LAUNCHER})*"
    r"(?:pytest|unittest|tox|jest|vitest|mocha|rspec|phpunit|ctest|node --test|cargo nextest run"
    r"|(?:go|cargo|deno|dotnet|swift|mix|mvnw?|gradlew?|playwright|flutter|bazel) test"
    r"|(?:npm|pnpm|yarn|bun|mise|make|just|task|rake)(?: run)? test(?:[:_-]\S+)?)(?: |$)"
)
_NO_RUN_FLAGS = (
    "-h", "--help", "--version", "--collect-only", "--co", "--no-run", "--list", "-list",
    "--markers", "--fixtures",
)  # fmt: skip
_NO_COMMIT_FLAGS = ("-h", "--help", "--dry-run")
_TESTS_FAILED = (
    r"(?m)^(?:[= ]*|\s*Tests:? +)[1-9]\d* fail(?:ed)?\b|^(?:--- )?FAIL\b|^test result: FAILED"
)
# Only totals that speak for the whole run: Go and Cargo print one for each package.
_TESTS_PASSED = (
    r"(?m)^[= ]*\d+ passed(?:, \d+ (?:skipped|deselected|xfailed|warnings?))* in [\d.]+s"
    r"|^ *[1-9]\d* pass\n(?: *\d+ (?:skip|todo)\n)* *0 fail\n(?! *\d+ error)"
    r"|^ *Test (?:Files|Suites):? +\d+ passed\b.*\n *Tests:? +\d+ passed\b.*\n(?! *Errors)"
)


def reads(pipeline: list[Command]) -> list[Read]:
    """The lines that a pipeline prints, if it does nothing else. Paths are as written."""
    if any(command.redirects or command.heredoc for command in pipeline):
        return []
    ranges, files = _selection(pipeline[0])
    for command in pipeline[1:]:
        narrower, others = _selection(command)
        if others or not narrower:
            return []
        if narrower != [_ALL_LINES]:
            ranges = narrower if ranges == [_ALL_LINES] and len(files) == 1 else [_SOME_LINES]
    if len(files) > 1 and pipeline[0].words[0] == "sed":  # it numbers all their lines as one
        ranges = ranges and [_SOME_LINES]
    return [replace(lines, path=file) for file in files for lines in ranges]


def _selection(command: Command) -> tuple[list[Read], list[str]]:
    """The ranges that a command prints of its input, and the files that it takes that from."""
    if None in command.words:
        return [], []
    program, *words = [word or "" for word in command.words]
    ranges = [_ALL_LINES]
    if program in _NUMBERING_FLAGS:
        while words and words[0] in _NUMBERING_FLAGS[program]:
            words.pop(0)
    elif program == "sed" and len(words) > 1 and words[0] == "-n":
        found = [_SED_RANGE.fullmatch(one.strip()) for one in words[1].rstrip(";").split(";")]
        ranges = [
            Read("", int(m[1]), None if m[2] == "$" else int(m[2] or m[1])) for m in found if m
        ]
        ranges, words = ranges if all(found) else [], words[2:]
    elif program in ("head", "tail"):
        taken = 2 if words[:1] == ["-n"] else 1
        count = _LINE_COUNT.fullmatch(" ".join(words[:taken]))
        ranges = [Read("", 1, int(count[1]) if count else 10) if program == "head" else _SOME_LINES]
        words = words[taken:] if count else words
    else:
        ranges = []
    understood = ranges and not any(word.startswith(("-", "+")) for word in words)
    return (ranges, words) if understood else ([], [])


def search(pipeline: list[Command]) -> Search | None:
    """A pipeline that only searches or lists files."""
    first = pipeline[0]
    looks = first.words[0] in _SEARCHERS or first.words[:2] == ["git", "grep"] or reads([first])
    acts = any(word in _ACTING_FLAGS for word in first.words) or bool(first.redirects)
    acts = acts or (first.words[0] == "fd" and ("-x" in first.words or "-X" in first.words))
    if looks and not acts and all(map(is_filter, pipeline[1:])):
        return Search(" | ".join(command.text for command in pipeline))
    return None


def is_filter(command: Command) -> bool:
    return not command.redirects and (command.words[0] in _FILTERS or bool(_selection(command)[0]))


def edits(pipeline: list[Command]) -> list[Edit]:
    """The files that a pipeline plainly changes. Paths are as written."""
    command = pipeline[0]
    if len(pipeline) > 1:
        return []
    match command.words, command.redirects:
        case ["cat" | "echo" | "printf", *_], [(">" | ">>" as how, str(path))]:
            lines = len(command.heredoc.splitlines()) if command.heredoc else None
            edit = Edit(path, "write", lines) if how == ">" else Edit(path, "change", lines, 0)
            return [] if path.startswith("/dev/") else [edit]
        case ["sed", "-i", *words], _:
            return [Edit(file) for file in _edited_by_sed(words) if file]
        case ((["rm", "-f", *files] | ["rm", *files]), _) if _plain(files):
            return [Edit(file, "delete", forced="-f" in command.words) for file in files if file]
    return []


def _edited_by_sed(words: list[str | None]) -> list[str | None]:
    """Given the words after `-i`. On macOS, the first of them is the suffix of a backup."""
    if words and (words[0] == "" or (words[0] or "").startswith(".")):
        words = words[1:]
    # After an option or an unknown word, we cannot tell the script from the files.
    return words[1:] if _plain(words) else []


def _plain(files: list[str | None]) -> bool:
    return all(file and not file.startswith("-") for file in files)


def is_test(command: Command) -> bool:
    program, *words = [word or "?" for word in command.words]
    line = " ".join([program.rpartition("/")[2], *words])
    return bool(re.match(_TEST, line)) and not any(word in _NO_RUN_FLAGS for word in words)


def is_commit(command: Command) -> bool:
    program, *words = command.words
    while words[:1] in (["-C"], ["-c"]):
        words = words[2:]
    commits = program == "git" and words[:1] == ["commit"]
    return commits and not any(word in _NO_COMMIT_FLAGS for word in words)


def reported_outcome(output: str) -> Outcome:
    """What a test runner itself says, for when a pipe has hidden its exit status."""
    if re.search(_TESTS_FAILED, output):
        return "failed"
    return "passed" if re.search(_TESTS_PASSED, output) else "unknown"
