"""`Toolset`: how a host says what its tools mean."""

import posixpath
import re
from collections.abc import Callable, Iterable, Mapping

from msgspec import Struct
from msgspec.structs import replace

from recall_tui.core.actions import (
    Action,
    Meaning,
    Other,
    ProposedPlan,
    Run,
    Wait,
)
from recall_tui.core.content import Json, path_in
from recall_tui.core.inputs import Program
from recall_tui.core.json_values import text_of

_ABSOLUTE = re.compile(r"[/~]|[A-Za-z]:/")
_GIT_BASH_DRIVE = re.compile(r"/([a-z])/")
_TELLING_ARGUMENTS = ("command", "cmd", "pattern", "query", "url", "description", "prompt")


class ToolCall(Struct, frozen=True):
    """A call and its result, as recorded."""

    tool: str
    arguments: Json
    output: str | None = None  # None while there is no result
    is_error: bool = False
    cwd: str = ""
    body: str = ""  # what a later message added to the result

    @property
    def succeeded(self) -> bool:
        return self.output is not None and not self.is_error

    @property
    def path(self) -> str:
        return resolve(self.cwd, path) if (path := path_in(self.arguments)) else ""

    def text(self, *names: str) -> str:
        """The first of these arguments that holds any."""
        return next(filter(None, (text_of(self.arguments.get(name)) for name in names)), "")

    def number(self, name: str) -> int | None:
        value = str(self.arguments.get(name))
        return int(value) if value.isdecimal() and len(value) < 12 else None


ToolReader = Callable[[ToolCall], Iterable[Action]]


class Toolset(Struct, frozen=True):
    """A host's tools by name. A tool with no reader, or whose reader gives nothing, is `Other`."""

    readers: Mapping[str, ToolReader] = {}
    # Matches the start of an error that is the user's refusal. Its group, if any, is their reason.
    refusal: re.Pattern[str] | None = None
    # The tools whose results hold the user's answers.
    questions: frozenset[str] = frozenset()
    # What a command printed, given a result in which the host has wrapped it.
    printed: Callable[[str], str] = str
    # The tools that run a shell command, or a script that calls other tools.
    shells: frozenset[str] = frozenset()
    # The calls that such a script makes, or the script itself if they cannot all be told.
    inner_calls: Callable[[ToolCall], list[ToolCall] | Program] = lambda call: []
    # Whether its shell stays in the folder that a command has moved to.
    keeps_folder: bool = False

    def read(self, call: ToolCall) -> Meaning:
        refusal = self.refusal and call.is_error and self.refusal.match(call.output or "")
        reader = self.readers.get(call.tool)
        if refusal:  # nothing ran, so there is no outcome to read
            call = ToolCall(call.tool, call.arguments, None, True, call.cwd)
        actions = tuple(reader(call) if reader else ()) or (other(call),)
        by_shell = call.tool in self.shells
        purpose = call.text("description") if by_shell else ""
        if refusal:
            # Another program's tool words its own errors, and could put words in the user's mouth.
            reason = next(filter(None, refusal.groups()), "") if reader else ""
            actions = tuple(
                replace(a, approved=False) if isinstance(a, ProposedPlan) else a for a in actions
            )
            return Meaning(
                actions, refused=True, reason=reason.strip(), by_shell=by_shell, purpose=purpose
            )
        failed = any(isinstance(a, Run | Wait) and a.outcome == "failed" for a in actions)
        failed = failed or call.is_error
        return Meaning(actions, call.succeeded, failed, by_shell=by_shell, purpose=purpose)


def other(call: ToolCall) -> Other:
    return Other(call.text(*_TELLING_ARGUMENTS))


def is_absolute(path: str) -> bool:
    return bool(_ABSOLUTE.match(path))


def resolve(folder: str, path: str) -> str:
    folder, path = folder.replace("\\", "/"), path.replace("\\", "/")
    if folder[1:3] == ":/" and (drive := _GIT_BASH_DRIVE.match(path)):
        path = f"{drive[1].upper()}:/{path[drive.end() :]}"
    joined = path if is_absolute(path) else posixpath.join(folder, path)
    return posixpath.normpath(joined) if joined else ""
