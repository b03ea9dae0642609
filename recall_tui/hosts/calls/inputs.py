"""Reads a call's arguments into the commands, diffs, plans and questions that they stand for."""

from collections.abc import Iterator

from recall_tui.core.actions import Edit, Meaning, ProposedPlan, Question, Read, Todos, Wait
from recall_tui.core.content import PATH_ARGUMENTS
from recall_tui.core.inputs import Argument, FileChange, Input, Program, ShellCommand
from recall_tui.core.json_values import dumps
from recall_tui.hosts.calls import diffs, tools
from recall_tui.hosts.calls.shell import patch_in, script_in
from recall_tui.hosts.calls.toolset import ToolCall, Toolset, resolve

_COMMAND = ("command", "cmd")
_FOLDER = ("workdir", "working_directory", "cwd", "dir_path", "directory")
_LISTS = ("plan", "todos", "questions")


def inputs_of(toolset: Toolset, call: ToolCall, meaning: Meaning) -> list[Input]:
    """`meaning` is the call's own. Every argument is in one of the inputs."""
    inner = toolset.inner_calls(call)
    if isinstance(inner, Program):
        return [inner]
    if not inner:
        return _direct(toolset, call, meaning)
    found = [one for own in inner for one in _direct(toolset, own, toolset.read(own))]
    # Only the script's own meaning says what its polls wait for.
    known = iter([action for action in meaning.actions if isinstance(action, Wait)])
    found = [next(known, one) if isinstance(one, Wait) else one for one in found]
    return [*found, Argument("called by", "a script")]


def _direct(toolset: Toolset, call: ToolCall, meaning: Meaning) -> list[Input]:
    found, used = _understood(toolset, call, meaning)
    rest = [
        Argument(name, value if isinstance(value, str) else dumps(value).decode())
        for name, value in call.arguments.items()
        if name not in used and value != ""
    ]
    # A long body would push the short arguments out of sight.
    return [*rest, *found] if any(isinstance(one, FileChange) for one in found) else found + rest


def _understood(
    toolset: Toolset, call: ToolCall, meaning: Meaning
) -> tuple[list[Input], tuple[str, ...]]:
    """The inputs that the meaning explains, and the names of the arguments that they show."""
    if call.tool in toolset.shells:
        command = call.arguments.get("cmd") or call.arguments.get("command")
        folder = resolve(call.cwd, call.text(*_FOLDER))
        if meaning.only(Edit) and (patch := patch_in(command)):
            return [*_patch(patch, folder)], _COMMAND + _FOLDER
        if script := script_in(command):
            return [ShellCommand(script, folder)], _COMMAND + _FOLDER
    match meaning.actions:
        case [Edit() as edit, *_]:
            return _changes(call, edit)
        case [Read() as read] if call.path:
            return [read], PATH_ARGUMENTS
        case [Wait() as wait, *_]:
            return [wait], ()
        case [Todos(whole=False) as update]:
            return [update], ("subject", "status")
    listed: list[Input] = [*meaning.of(ProposedPlan), *meaning.of(Todos), *meaning.of(Question)]
    return listed, _LISTS if listed else ()


def _changes(call: ToolCall, edit: Edit) -> tuple[list[Input], tuple[str, ...]]:
    if files := [*_patch(call.text(*tools.PATCH_ARGUMENTS), call.cwd)]:
        return [*files], PATH_ARGUMENTS + tools.PATCH_ARGUMENTS
    if edit.kind == "write":
        change = FileChange(edit, call.text(*tools.CONTENT_ARGUMENTS), is_content=True)
        return [change], PATH_ARGUMENTS + tools.CONTENT_ARGUMENTS
    hunks = ["\n".join(diffs.diff_lines(*pair)) for pair in diffs.replacements(call.arguments)]
    shown = [name for name in call.arguments if hunks and name.startswith(("old", "new", "edits"))]
    return [FileChange(edit, "\n@@\n".join(hunks))], (*PATH_ARGUMENTS, *shown)


def _patch(patch: str, folder: str) -> Iterator[FileChange]:
    edits = tools.patch_edits(patch, folder)
    for edit, file in zip(edits, diffs.patch_files(patch), strict=True):
        yield FileChange(edit, "\n".join(file.lines).removeprefix("@@\n"))
