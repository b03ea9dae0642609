"""What Codex's tools mean, called directly or from the JavaScript of `exec`."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from recall_tui.core.actions import Action, Other, Question, Wait
from recall_tui.core.content import Json
from recall_tui.core.inputs import Program
from recall_tui.core.json_values import object_of, objects_of, text_of
from recall_tui.hosts.calls import tools
from recall_tui.hosts.calls.shell import Result, outcome_of_exit, patch_in, script_in, shell_actions
from recall_tui.hosts.calls.tools import json_in
from recall_tui.hosts.calls.toolset import ToolCall, ToolReader, Toolset, other, resolve
from recall_tui.hosts.codex.script import Script, ToolUse, read_script

_REFUSAL = r"(?:exec command|patch) rejected by user|.{0,80}Rejected\(\\?\"rejected by user"
# Codex has no error flag, so these openings are all that tells of a call that went wrong.
ERROR = re.compile(
    rf"Script failed|apply_patch verification failed|\w+ failed(?: for|:) |aborted|{_REFUSAL}"
)
_HEADER_END = "Output:\n"
_HEADER_CHARS = 300
# Some versions open the header with the command, however long that is.
_REPEATED_COMMAND = re.compile(r"Command: .*?\n(?=Chunk ID: |Wall time: )", re.DOTALL)
_EXIT_CODE = re.compile(r"^(?:Process exited with code|Exit code:) (-?\d+)$", re.MULTILINE)
_SESSION = re.compile(r"^Process running with session ID (\d+)$", re.MULTILINE)
_CELL = re.compile(r"Script running with cell ID (\S+)")
_RESULT_LINE = re.compile(r'^\{"(?:chunk_id|wall_time_seconds)":.*', re.MULTILINE)
_INTERRUPT = "\x03"  # Ctrl+C: the exit code is then no verdict on the command's work
_COMMANDS = ("exec_command", "shell_command", "shell", "container.exec", "write_stdin")


def _split(output: str) -> tuple[str, str]:
    """Codex's own lines about a command or script, and what that printed."""
    if repeated := _REPEATED_COMMAND.match(output):
        output = output[repeated.end() :]
    at = output.find(_HEADER_END, 0, _HEADER_CHARS)
    return (output[:at], output[at + len(_HEADER_END) :]) if at >= 0 else ("", output)


def _printed(output: str) -> str:
    def unwrapped(result: str) -> str:
        return text_of(json_in(result).get("output", result))

    if "metadata" in json_in(output):
        return unwrapped(output)
    return _RESULT_LINE.sub(lambda line: unwrapped(line[0]), _split(output)[1])


def _result(call: ToolCall) -> Result:
    if call.output is None:
        return Result()
    if metadata := object_of((older := json_in(call.output)).get("metadata")):
        return _json_result(older | metadata)
    header, printed = _split(call.output)
    code, session = _EXIT_CODE.search(header), _SESSION.search(header)
    shown = printed if header or not call.is_error else None
    return Result(outcome_of_exit(code[1] if code else None), shown, session[1] if session else "")


def _json_result(result: Json) -> Result:
    code = result.get("exit_code")
    job = str(result.get("session_id") or "") if code is None else ""
    return Result(outcome_of_exit(code), text_of(result.get("output")), job)


def _command(call: ToolCall, result: Result | None = None) -> list[Action]:
    result = result or _result(call)
    if call.tool == "write_stdin":
        job = str(call.arguments.get("session_id") or "")
        typed = call.text("chars")
        outcome = "unknown" if _INTERRUPT in typed else result.status
        wait = Wait(job, outcome, result.status != "unknown", result.job)
        return [wait, Other(f"typed {typed!r}")] if typed else [wait]
    folder = resolve(call.cwd, call.text("workdir", "working_directory"))
    command = call.arguments.get("cmd") or call.arguments.get("command")
    if patch := patch_in(command):
        return list(tools.patch_edits(patch, folder))
    return shell_actions(script_in(command), folder, result)


def _exec(call: ToolCall) -> list[Action]:
    script = read_script(call.text("input"))
    results = _script_results(script, call)
    return [a for use in script.uses for a in _use(use, call, results.get(use, Result()))]


def _script_results(script: Script, call: ToolCall) -> dict[ToolUse, Result]:
    """Each command's result, as far as the script's output can be told apart."""
    commands = [use for use in script.uses if use.tool in _COMMANDS]
    if cell := _CELL.match(call.output or ""):
        return {commands[0]: Result(job=f"cell {cell[1]}")} if len(commands) == 1 else {}
    if not call.succeeded:
        return {}
    printed = _split(call.output or "")[1].lstrip("\n")
    results = {use: Result(output=printed) for use in script.printed_outputs}
    whole = [use for use in script.printed_results if use in commands]
    lines = _RESULT_LINE.findall(printed)
    if len(lines) == len(whole):
        for use, line in zip(whole, lines, strict=True):
            results[use] = _json_result(json_in(line))
    return results


def _as_call(use: ToolUse, script: ToolCall) -> ToolCall:
    given = {"input": use.argument} if isinstance(use.argument, str) else object_of(use.argument)
    return ToolCall(use.tool, given, None, cwd=script.cwd)


def _inner_calls(call: ToolCall) -> list[ToolCall] | Program:
    if call.tool != "exec" or not (source := call.text("input")):
        return []
    uses = read_script(source).uses
    known = all(use.certain and use.tool in _READERS and _is_known(use.argument) for use in uses)
    return [_as_call(use, call) for use in uses] if uses and known else Program(source, "exec.js")


def _is_known(value: object) -> bool:
    if isinstance(value, dict):
        return all(map(_is_known, value.values()))
    return all(map(_is_known, value)) if isinstance(value, list) else isinstance(value, str | int)


def _use(use: ToolUse, script: ToolCall, result: Result) -> list[Action]:
    call = _as_call(use, script)
    actions: list[Action] = []
    if use.certain and call.arguments.get("workdir", "") is not None:
        if use.tool in _COMMANDS:
            actions = _command(call, result)
        elif reader := _READERS.get(use.tool):
            actions = list(reader(call))
    return actions or [Other(f"{use.tool} {other(call).title or use.source[:200]}")]


def _wait(call: ToolCall) -> list[Wait]:
    """A script that was still running. Its end is the command's only if it prints an exit code."""
    wait = Wait(f"cell {call.arguments.get('cell_id')}")
    printed = _split(call.output or "")[1].strip()
    if _CELL.match(call.output or "") or not _RESULT_LINE.fullmatch(printed):
        return [wait]
    result = _json_result(json_in(printed))
    ended = result.status != "unknown"
    return [replace(wait, outcome=result.status, ended=ended, next_job=result.job)]


def _questions(call: ToolCall) -> Iterator[Question]:
    answers = object_of(json_in(call.output or "").get("answers"))
    for asked in objects_of(call.arguments.get("questions")):
        chosen = object_of(answers.get(text_of(asked.get("id")))).get("answers")
        words = map(text_of, chosen if isinstance(chosen, list) else ())
        answer = "; ".join(word.removeprefix("user_note: ") for word in words)
        yield tools.question(asked, answer)


_READERS: dict[str, ToolReader] = {
    **dict.fromkeys(_COMMANDS, _command),
    "apply_patch": tools.apply_patch,
    "read_file": tools.read_file,
    "view_image": tools.read_file,
    "grep_files": tools.search,
    "update_plan": tools.todo_list,
    "request_user_input": _questions,
    "spawn_agent": tools.delegate,
    "wait_agent": lambda call: [Wait("agents")],
}
TOOLS = Toolset(
    _READERS
    | {"exec": _exec, "wait": lambda call: _wait(call) if "cell_id" in call.arguments else ()},
    re.compile(_REFUSAL),
    frozenset({"request_user_input"}),
    _printed,
    frozenset({*_COMMANDS, "exec"}),
    _inner_calls,
)
