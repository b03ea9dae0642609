"""What a tool call does, whatever its host calls the tool."""

import re
from collections.abc import Iterator
from typing import Literal

from recall_tui.core.content import Json

Action = Literal["read", "write", "edit", "run", "plan", "delegate", "poll", "other"]

_NAMES: dict[Action, str] = {
    "read": "read readfile view viewfile open openfile cat notebookread",
    "write": "write writefile writetofile create createfile",
    "edit": "edit multiedit editfile strreplace replace insert applypatch patch notebookedit",
    "run": "bash shell shellcommand localshell exec execcommand runcommand runshellcommand pwsh",
    "plan": "todowrite updateplan",
    "poll": "bashoutput taskoutput writestdin wait waitagent",  # each gives only what is new
    "delegate": "task agent subagent spawnagent",
}
_ACTIONS = {name: action for action, names in _NAMES.items() for name in names.split()}
_RANGE_WORDS = ("offset", "limit", "range", "line", "start", "end", "page", "head", "tail")
_PATCHED = re.compile(r"^\*\*\* (?:Add|Update|Delete) File: (.+)$", re.MULTILINE)
_CHANGE_FOLDER = re.compile(r"^(?:cd \S+ *(?:&&|;|\n)\s*)?(?:#.*\n\s*)*")
_PAGING = re.compile(r"(?: 2>&1)?(?: \| (?:head|tail)(?: -n)?(?: -?\d+)?)?$")


def action_of(tool: str, arguments: Json | None = None) -> Action:
    if tool.startswith("str_replace") and arguments:
        tool = str(arguments.get("command", tool))  # one editor tool with several verbs
    return _ACTIONS.get(tool.lower().replace("_", ""), "other")


def asks_for_whole_file(arguments: Json) -> bool:
    given = (name.lower() for name, value in arguments.items() if value)
    return not any(word in name for name in given for word in _RANGE_WORDS)


def command_of(arguments: Json) -> str:
    """The command, less what only says where it runs and how much of its output to show."""
    command = arguments.get("command") or arguments.get("cmd") or ""
    if isinstance(command, list):
        words = [str(word) for word in command]
        command = words[-1] if words[1:2] in (["-c"], ["-lc"]) else " ".join(words)
    return _PAGING.sub("", _CHANGE_FOLDER.sub("", str(command)[:1000].strip()))


def patched_files(text: str) -> list[str]:
    return _PATCHED.findall(text) if "*** Begin Patch" in text else []


def unfinished_steps(arguments: Json) -> list[str]:
    steps = arguments.get("todos") or arguments.get("plan")
    return [
        str(step.get("content") or step.get("step") or "")
        for step in (steps if isinstance(steps, list) else ())
        if isinstance(step, dict) and step.get("status") in ("pending", "in_progress")
    ]


def argument_text(arguments: Json) -> str:
    """The strings of a call, free of JSON's escapes."""
    return "\n".join(_strings(arguments))


def _strings(value: object) -> Iterator[str]:
    waiting = [value]
    while waiting:
        value = waiting.pop()
        if isinstance(value, str):
            yield value
        elif isinstance(value, dict | list):
            waiting.extend(reversed(value.values() if isinstance(value, dict) else value))
