"""What Gemini CLI's tools mean."""

import re
from collections.abc import Iterator

from recall_tui.core.actions import Action, Edit, Question, Read, Search
from recall_tui.core.json_values import object_of, objects_of, text_of
from recall_tui.hosts.calls import tools
from recall_tui.hosts.calls.shell import Result, shell_actions
from recall_tui.hosts.calls.toolset import ToolCall, Toolset, resolve
from recall_tui.hosts.jsonl import decode

_REFUSAL = re.compile(r"\[Operation Cancelled\] Reason: User (?:denied|did not allow)")
_BACKGROUND = re.compile(r"Command (?:is running in|moved to) background\W+PID: (\d+)")
# The host lists these below a command's output, and most versions only when something went wrong.
_FAILURE = re.compile(r"^(?:Exit Code: -?[1-9]\d*|Signal: (?!\(none\)).+)$", re.MULTILINE)
_ENDED = re.compile(r"^Process Group PGID: ", re.MULTILINE)
_STATUS_CHARS = 300


def _shell(call: ToolCall) -> list[Action]:
    output, result = call.output or "", Result()
    status = output[-_STATUS_CHARS:]
    if job := _BACKGROUND.search(output, 0, _STATUS_CHARS):
        result = Result(job=job[1])
    elif _FAILURE.search(status):
        result = Result("failed", output)
    elif call.succeeded and _ENDED.search(status):
        result = Result("passed", output)
    folder = resolve(call.cwd, call.text("dir_path", "directory"))
    return shell_actions(call.text("command"), folder, result)


def _path(call: ToolCall) -> str:
    return call.path or (call.text("absolute_path") and resolve("", call.text("absolute_path")))


def _read_file(call: ToolCall) -> Iterator[Read]:
    """Older versions take an `offset` that counts from 0, and a `limit`."""
    first = call.number("start_line") or (call.number("offset") or 0) + 1
    last = first + limit - 1 if (limit := call.number("limit")) else call.number("end_line")
    if path := _path(call):
        yield Read(path, first, last, call.succeeded and not tools.is_cut(call.output or ""))


def _replace(call: ToolCall) -> Iterator[Edit]:
    several = (
        call.arguments.get("allow_multiple") or (call.number("expected_replacements") or 1) > 1
    )
    return tools.edit_file(
        ToolCall(call.tool, {**call.arguments, "replace_all": several}, cwd=call.cwd)
    )


def _search(call: ToolCall) -> list[Search]:
    folder = call.text("dir_path", "path")
    return [Search(call.text("pattern", "query", "prompt"), folder and resolve(call.cwd, folder))]


def _ask_user(call: ToolCall) -> Iterator[Question]:
    """The answers are keyed by the questions' positions."""
    answers = object_of((decode((call.output or "").encode())[0] or {}).get("answers"))
    for at, asked in enumerate(objects_of(call.arguments.get("questions"))):
        yield tools.question(asked, text_of(answers.get(str(at))))


TOOLS = Toolset(
    {
        "run_shell_command": _shell,
        "read_file": _read_file,
        "write_file": tools.write_file,
        "replace": _replace,
        **dict.fromkeys(("glob", "grep_search", "search_file_content", "list_directory"), _search),
        **dict.fromkeys(("google_web_search", "web_fetch"), _search),
        "write_todos": tools.todo_list,
        "ask_user": _ask_user,
        "activate_skill": tools.skill,
        "invoke_agent": tools.delegate,
    },
    _REFUSAL,
    frozenset({"ask_user"}),
    shells=frozenset({"run_shell_command"}),
)
