"""What DSH's tools mean."""

import re
from collections.abc import Iterator

from recall_tui.core.actions import Action, ProposedPlan, Question, Wait
from recall_tui.core.json_values import objects_of, text_of
from recall_tui.hosts.calls import tools
from recall_tui.hosts.calls.shell import (
    Result,
    outcome_of_exit,
    shell_actions,
    status_of,
    unparsed_run,
)
from recall_tui.hosts.calls.tools import json_in
from recall_tui.hosts.calls.toolset import ToolCall, Toolset, resolve

_REFUSAL = re.compile(
    r"(?:Error: )?(?:the user rejected tool|The user chose to keep planning"
    r"(?:; their feedback:(.*))?)",
    re.DOTALL,
)
_BACKGROUND = re.compile(r"started background job (\S+)")
_STOPPED = re.compile(r"\[(?:timed out after|killed by signal)[^\]]*\]\s*\Z")
_JOB_END = re.compile(r"\[status: (?:completed|killed|failed)(?:, exit code: (-?\d+))?[^\]]*\]\Z")
_ENDING_CHARS = 200


def _result(call: ToolCall) -> Result:
    output = call.output or ""
    if job := _BACKGROUND.match(output):
        return Result(job=job[1])
    stopped = _STOPPED.search(output[-_ENDING_CHARS:])
    return Result() if stopped else Result(status_of(call), call.output)


def _command(call: ToolCall) -> list[Action]:
    script, folder = call.text("command"), resolve(call.cwd, call.text("workdir"))
    if call.tool == "pwsh":
        return [unparsed_run(script, folder, _result(call))]
    return shell_actions(script, folder, _result(call))


def _poll(call: ToolCall) -> list[Wait]:
    end = _JOB_END.search((call.output or "")[-_ENDING_CHARS:].rstrip())
    outcome = outcome_of_exit(end[1] if end else None)
    return [Wait(call.text("job_id"), outcome, ended=bool(end))]


def _questions(call: ToolCall) -> Iterator[Question]:
    answers = objects_of(json_in(call.output or "").get("answers"))
    for asked in objects_of(call.arguments.get("questions")):
        answer = next((one for one in answers if one.get("id") == asked.get("id")), {})
        selected = answer.get("selected")
        words = [*(selected if isinstance(selected, list) else ()), answer.get("custom")]
        yield tools.question(asked, "; ".join(filter(None, map(text_of, words))))


TOOLS = Toolset(
    {
        **dict.fromkeys(("bash", "pwsh"), _command),
        "job_output": _poll,
        **dict.fromkeys(("read", "read_image"), tools.read_file),
        "write": tools.write_file,
        "edit": tools.edit_file,
        "str_replace_editor": tools.text_editor,
        **dict.fromkeys(("grep", "glob", "web_search", "web_fetch"), tools.search),
        "exit_plan_mode": lambda call: [ProposedPlan(call.text("plan"), call.succeeded or None)],
        "todo_write": tools.todo_list,
        "ask_user_question": _questions,
        "skill": tools.skill,
        **dict.fromkeys(("subagent", "subagent_fork"), tools.delegate),
    },
    _REFUSAL,
    frozenset({"ask_user_question"}),
    shells=frozenset({"bash", "pwsh"}),
)
