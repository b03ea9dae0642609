"""What every host is told of our tools, and help in reading its command line."""

import json
import sys
from dataclasses import dataclass, field

from recall_tui.core.content import Json
from recall_tui.core.json_values import object_of
from recall_tui.errors import RecallError

SERVER = "recall"
# -P, or a project's own modules would be imported in place of ours.
TOOLS_COMMAND = [sys.executable, "-P", "-m", "recall_tui", "mcp"]
# Codex and DSH start a tool server with few variables, and these say where things are.
TOOLS_VARIABLES = (
    "RECALL_HOME", "RECALL_OFFLINE", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME",
    "CODEX_HOME", "DSH_HOME", "HF_HOME", "TIKTOKEN_CACHE_DIR",
)  # fmt: skip
TOOLS_ONLY = "`recall-tui install {}` gives it the tools, and `write` prunes between runs"


@dataclass(frozen=True, slots=True)
class LaunchRequest:
    program: str
    arguments: list[str]
    url: str  # the proxy as a base URL
    hook: str  # and as a shim calls it
    upstream: str | None  # if the user has named one


@dataclass(frozen=True, slots=True)
class Launch:
    arguments: list[str]
    env: dict[str, str] = field(default_factory=dict)
    upstream: str = ""


def take(arguments: list[str], *names: str) -> list[str]:
    """Remove an option wherever it stands before `--`, and give its values."""
    values, at = [], 0
    while at < len(arguments) and arguments[at] != "--":
        name, equals, value = arguments[at].partition("=")
        if name in names and (equals or at + 1 < len(arguments)):
            values.append(value if equals else arguments.pop(at + 1))
            del arguments[at]
        else:
            at += 1
    return values


def parse_json(text: str) -> Json:
    try:
        return object_of(json.loads(text))
    except ValueError as error:
        raise RecallError(f"the host's settings are not valid JSON: {error}; mend them") from None
