"""What OpenCode's tools mean."""

import re

from recall_tui.core.actions import Action
from recall_tui.hosts.calls import tools
from recall_tui.hosts.calls.shell import Result, run_command, shell_actions
from recall_tui.hosts.calls.toolset import ToolCall, Toolset, resolve

_REFUSAL = re.compile(
    r"(?:Error: )?The user (?:dismissed this question|rejected permission to use this specific"
    r" tool call(?: with the following feedback:(.*))?)",
    re.DOTALL,
)
# A command that timed out or was aborted has no exit code, and its result ends in this tag.
_STOPPED = ("</bash_metadata>", "</shell_metadata>")


def _bash(call: ToolCall) -> list[Action]:
    if not (call.output or "").rstrip().endswith(_STOPPED):
        return run_command(call)
    return shell_actions(call.text("command"), resolve(call.cwd, call.text("workdir")), Result())


TOOLS = Toolset(
    {
        "bash": _bash,
        "read": tools.read_file,
        "write": tools.write_file,
        **dict.fromkeys(("edit", "multiedit"), tools.edit_file),
        **dict.fromkeys(("apply_patch", "patch"), tools.apply_patch),
        **dict.fromkeys(("grep", "glob", "list", "webfetch", "websearch"), tools.search),
        "todowrite": tools.todo_list,
        "question": tools.quoted_answers,
        "skill": tools.skill,
        "task": tools.delegate,
    },
    _REFUSAL,
    frozenset({"question"}),
    shells=frozenset({"bash"}),
)
