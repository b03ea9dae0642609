"""What Claude Code's tools mean."""

import re
from collections.abc import Iterator

from recall_tui.core.actions import (
    Action,
    ProposedPlan,
    Skill,
    Todo,
    Todos,
    Wait,
)
from recall_tui.hosts.calls import tools
from recall_tui.hosts.calls.shell import (
    Result,
    outcome_of_exit,
    shell_actions,
    status_of,
    unparsed_run,
)
from recall_tui.hosts.calls.toolset import ToolCall, Toolset, resolve

_REFUSAL = re.compile(
    r"(?:The user doesn't want to (?:proceed with this tool use|take this action)"
    r"|Permission for this tool use was denied\.(?=.*The user said:))"
    r"(?:.*?(?:[Tt]he user said|reason for the rejection):(.*?)"
    r"(?:\n\nNote: The user's next message.*|\s*<system-reminder>.*)?\Z)?",
    re.DOTALL,
)
_BACKGROUND = re.compile(r"Command [^\n]{0,120}background[^\n]{0,40}?ID: ([\w-]+)")
_NEVER_ENDED = ("<tool_use_error>", "[Request interrupted", "Permission ")
_POLL_STATUS = re.compile(r"<status>(\w+)</status>(?:\s*<exit_code>(-?\d+)</exit_code>)?")
_TASK_NUMBER = re.compile(r"Task #(\w+)")
_APPROVED_PLAN = re.compile(r"^## Approved Plan[^\n]*\n(.*)", re.DOTALL | re.MULTILINE)


def _result(call: ToolCall) -> Result:
    if job := _BACKGROUND.match(call.output or ""):
        return Result(job=job[1])
    if call.arguments.get("run_in_background") or (call.output or "").startswith(_NEVER_ENDED):
        return Result()
    return Result(status_of(call), call.output)


def _bash(call: ToolCall) -> list[Action]:
    """The shell keeps its folder from call to call, and each record says which it is."""
    return shell_actions(call.text("command"), resolve(call.cwd, ""), _result(call))


def _powershell(call: ToolCall) -> list[Action]:
    return [unparsed_run(call.text("command"), resolve(call.cwd, ""), _result(call))]


def _poll(call: ToolCall) -> list[Wait]:
    job = call.text("bash_id", "task_id", "shell_id")
    found = _POLL_STATUS.search(call.output or "", 0, 400)
    if not found or found[1] not in ("completed", "failed", "killed"):
        return [Wait(job)]
    return [Wait(job, outcome_of_exit(found[2]), ended=True)]


def _plan(call: ToolCall) -> list[ProposedPlan]:
    """The result repeats the plan if it was kept in a file, or if the user edited it."""
    repeated = _APPROVED_PLAN.search(call.output or "")
    approved = (call.output or "").startswith("User has approved") or None
    return [ProposedPlan(repeated[1].strip() if repeated else call.text("plan"), approved)]


def _new_task(call: ToolCall) -> Iterator[Todos]:
    number = _TASK_NUMBER.match(call.output or "")
    yield Todos((Todo(call.text("subject"), id=number[1] if number else ""),), whole=False)


def _task_update(call: ToolCall) -> Iterator[Todos]:
    if status := call.text("status"):
        item = Todo(call.text("subject"), tools.todo_status(status), call.text("taskId"))
        yield Todos((item,), whole=False)


TOOLS = Toolset(
    {
        "Bash": _bash,
        "PowerShell": _powershell,
        **dict.fromkeys(("BashOutput", "TaskOutput"), _poll),
        **dict.fromkeys(("Read", "NotebookRead"), tools.read_file),
        "Write": tools.write_file,
        **dict.fromkeys(("Edit", "MultiEdit", "NotebookEdit"), tools.edit_file),
        **dict.fromkeys(("Grep", "Glob", "LS", "WebSearch", "WebFetch"), tools.search),
        **dict.fromkeys(("ExitPlanMode", "exit_plan_mode"), _plan),
        "TodoWrite": tools.todo_list,
        "TaskCreate": _new_task,
        "TaskUpdate": _task_update,
        "AskUserQuestion": tools.quoted_answers,
        "Skill": lambda call: [Skill(call.text("skill", "command"), call.body)],
        **dict.fromkeys(("Task", "Agent"), tools.delegate),
    },
    _REFUSAL,
    frozenset({"AskUserQuestion"}),
    shells=frozenset({"Bash", "PowerShell"}),
    keeps_folder=True,
)
