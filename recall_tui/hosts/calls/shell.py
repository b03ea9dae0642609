"""What a shell command did: the files that it read or changed, and how it went."""

import re
import shlex
from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from recall_tui.core.actions import Action, Edit, Outcome, Read, Run, Search
from recall_tui.hosts.calls import shell_programs as programs
from recall_tui.hosts.calls.shell_steps import Pipeline, steps_of
from recall_tui.hosts.calls.tools import is_cut
from recall_tui.hosts.calls.toolset import ToolCall, resolve

_LONGEST_SCRIPT = 100_000
_ERROR_CHARS = 2000
_PRINTERS = ("echo", "printf", "pwd", "true")
_COMPARERS = ("grep", "egrep", "rg", "diff", "test")  # their status is an answer, not a failure
_MOVES = re.compile(r"\b(?:cd|pushd|popd)\b")
_OPENS_WITH_MOVE = re.compile(r"(?i)\s*(?:cd|pushd|set-location|push-location) ([^;&|\n]*)")
_NO_FOLDER = re.compile(
    r"(?i)^\S*(?: line \d+:| \d+:)? ?cd:.*(?:no such file|can't cd)", re.MULTILINE
)
_FILE_ERROR = re.compile(
    r"^(?:cat|sed|nl|head|tail|\S*sh|\(eval\)):.*(?i:no such|denied|is a directory)", re.MULTILINE
)


class Result(Struct, frozen=True):
    """What the host recorded of a command."""

    status: Outcome = "unknown"  # by its exit code
    output: str | None = None  # None if the model was not shown it as it was printed
    job: str = ""  # if it is still running


def status_of(call: ToolCall) -> Outcome:
    """For a host that reports an error whenever the exit code is not zero."""
    return "unknown" if call.output is None else "failed" if call.is_error else "passed"


def outcome_of_exit(code: object) -> Outcome:
    """From an exit code as a number or as digits, or None if there is none."""
    return "unknown" if code is None else "passed" if str(code) == "0" else "failed"


def run_command(call: ToolCall) -> list[Action]:
    """The shell tool of such a host."""
    folder = resolve(call.cwd, call.text("workdir", "cwd"))
    return shell_actions(call.text("command"), folder, Result(status_of(call), call.output))


def script_in(command: object) -> str:
    """A command given as a script or as a list of words."""
    match command:
        case [str(), "-c" | "-lc", str(script)] | str(script):
            return script
        case list():
            return shlex.join(map(str, command))
    return ""


def patch_in(command: object) -> str:
    """The patch of a command that only runs `apply_patch`."""
    match command:
        case ["apply_patch", str(patch)]:
            return patch
    script = script_in(command)
    return script if script.startswith("apply_patch <<") else ""


def opening_move(script: str) -> str:
    """The folder that a script in any shell begins by moving to, as it is written."""
    found = _OPENS_WITH_MOVE.match(script)
    return found[1].strip().strip("'\"") if found else ""


def unparsed_run(script: str, folder: str, result: Result) -> Run:
    """A command in another shell, or one that could not be parsed."""
    masked = any(mark in script.strip() for mark in ";|\n")
    outcome = "unknown" if masked and result.status == "passed" else result.status
    folder = "" if _OPENS_WITH_MOVE.match(script) else folder
    return Run(script.strip(), folder, outcome, job=result.job, masked=masked)


def shell_actions(script: str, folder: str, result: Result) -> list[Action]:
    """Its reads, searches and edits, after one `Run` for the whole if it does anything else."""
    if not script.strip():
        return []
    steps = steps_of(script) if len(script) <= _LONGEST_SCRIPT else None
    if not steps:
        return [unparsed_run(script, folder, result)]
    if _NO_FOLDER.search(result.output or "", 0, _ERROR_CHARS) and any(map(_cd_target, steps)):
        # What ran after a failed `cd`, and where, cannot be told.
        commits = any(programs.is_commit(step.commands[0]) for step in steps)
        return [replace(unparsed_run(script, folder, result), is_commit=commits)]
    while len(steps) > 1 and steps[1].after in ("&&", ";") and (target := _cd_target(steps[0])):
        folder, steps = resolve(folder, target), steps[1:]
    placed = list(_placed(steps, folder))
    found = [_file_actions(step, where) for step, where in placed]
    actions = list(_as_shown(steps, found, result))
    others = [step for step, own in zip(steps, found, strict=True) if not own and not _idle(step)]
    if actions and not others and not result.job:
        return actions
    command = script.encode(errors="replace")[steps[0].start :].decode(errors="replace").strip()
    tests = [(step, where) for step, where in placed if programs.is_test(step.commands[0])]
    run = Run(
        command, folder, result.status,
        tuple(_test_name(step, where, folder) for step, where in tests if where is not None),
        bool(tests) and not actions and all(map(_is_plain_test, others)),
        any(programs.is_commit(step.commands[0]) for step in steps),
        result.job, _is_masked(steps, others),
    )  # fmt: skip
    return [replace(run, outcome=_outcome(run, steps[-1], result)), *actions]


def _cd_target(step: Pipeline) -> str:
    match [command.words for command in step.commands]:
        case [["cd", str(target)]] if not target.startswith("-") and not step.background:
            return target
    return ""


def _idle(step: Pipeline) -> bool:
    """It only changes the folder, or prints a heading between the outputs of others."""
    command, *piped = step.commands
    heading = command.words[0] in _PRINTERS and None not in command.words
    return bool(_cd_target(step)) or (heading and not piped and not command.redirects)


def _placed(steps: list[Pipeline], start: str) -> Iterator[tuple[Pipeline, str | None]]:
    """Each step with its folder, which is None once that cannot be told."""
    folder: str | None = start
    for step in steps:
        yield step, folder
        command = step.commands[0]
        if (target := _cd_target(step)) and folder is not None and step.after != "||":
            folder = resolve(folder, target)
        elif command.words[0] in (None, "cd", "pushd", "popd") and _MOVES.search(command.text):
            folder = folder if command.text.startswith("(") else None


def _file_actions(step: Pipeline, folder: str | None) -> list[Read | Edit | Search]:
    if folder is None or step.background or step.after == "||":
        return []
    on_files: list[Read | Edit] = [*programs.reads(step.commands), *programs.edits(step.commands)]
    if on_files:
        return [replace(action, path=resolve(folder, action.path)) for action in on_files]
    return [search] if (search := programs.search(step.commands)) else []


def _as_shown(
    steps: list[Pipeline], found: list[list[Read | Edit | Search]], result: Result
) -> Iterator[Action]:
    """A read is complete if the output is whole and no earlier step can have stopped it."""
    output = result.output
    reads = any(isinstance(action, Read) for actions in found for action in actions)
    intact = bool(reads and output and not result.job and not is_cut(output))
    intact = intact and not _FILE_ERROR.search(output or "")
    reached = True
    for at, (step, actions) in enumerate(zip(steps, found, strict=True)):
        reached = reached or step.after == ";"
        decides = all(later.after == "&&" for later in steps[at + 1 :])
        ran = result.status == "passed" if decides else False
        complete = intact and (ran or (reached and result.status != "failed"))
        for action in actions:
            yield replace(action, complete=complete) if isinstance(action, Read) else action
        reached = reached and (_idle(step) or any(isinstance(a, Read) for a in actions))


def _test_name(step: Pipeline, folder: str, start: str) -> str:
    text = step.commands[0].text
    return text if folder == start else f"cd {shlex.quote(folder)} && {text}"


def _is_plain_test(step: Pipeline) -> bool:
    first, *filters = step.commands
    return programs.is_test(first) and not first.redirects and all(map(programs.is_filter, filters))


def _is_masked(steps: list[Pipeline], others: list[Pipeline]) -> bool:
    """Whether the script can end well although one of these commands of it has failed."""
    if not others:
        return False
    first = next(at for at, step in enumerate(steps) if step is others[0])
    return (
        any(step.after != "&&" for step in steps[first + 1 :])
        or any(len(step.commands) > 1 or step.background for step in others)
        or any(step.commands[0].words == [None] for step in others)
        or steps[-1].commands[-1].words[0] in _COMPARERS
    )


def _outcome(run: Run, last: Pipeline, result: Result) -> Outcome:
    if result.status == "failed" and last.commands[-1].words[0] not in _COMPARERS:
        return "failed"
    if not run.masked and result.status != "unknown":
        return result.status
    # A test that is run twice, as without a fix and then with it, may have ended both ways.
    if run.tests and len(set(run.tests)) == len(run.tests) and result.output and not result.job:
        reported = programs.reported_outcome(result.output)
        if reported == "failed" or (run.only_tests and len(run.tests) == 1):
            return reported
    return "unknown"
