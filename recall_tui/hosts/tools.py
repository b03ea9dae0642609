"""How a host says what its tools mean, and readers for the tools that many hosts have."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

import orjson
from msgspec.structs import replace

from recall_tui.core.actions import (
    Action,
    Delegation,
    Edit,
    Meaning,
    Option,
    Other,
    ProposedPlan,
    Question,
    Read,
    Run,
    Search,
    Skill,
    Todo,
    Todos,
    TodoStatus,
    Wait,
)
from recall_tui.core.content import Json, path_in
from recall_tui.core.inputs import Program
from recall_tui.core.json_values import object_of, objects_of, text_of
from recall_tui.hosts import diffs

PATCH_ARGUMENTS = ("input", "patch", "patchText")
CONTENT_ARGUMENTS = ("content", "file_text")

_ABSOLUTE = re.compile(r"[/~]|[A-Za-z]:/")
_GIT_BASH_DRIVE = re.compile(r"/([a-z])/")
_CUT_NOTICE = re.compile(
    r"(?i)truncated|more lines|use '?offset|showing lines|response clipped|output too large"
)
_NOTICE_CHARS = 400  # a host says that it has cut an output at one of its ends, or mid-way:
_CUT_IN_THE_MIDDLE = re.compile(
    r"\d+ (?:lines|tokens|chars|characters|bytes) (?:truncated|omitted)"
)
_UNCHANGED = re.compile(r"(?i)unchanged since|has not changed since")
_LINE_LIMIT = 2000  # where hosts stop reading, some without saying so
_TELLING_ARGUMENTS = ("command", "cmd", "pattern", "query", "url", "description", "prompt")
_AFTER_ANSWERS = re.compile(r"(?:, |\. (?:You can now continue|Read the answers)[^\n]*)\Z")
_STATUSES: dict[str, TodoStatus] = {
    "in_progress": "in_progress", "completed": "completed", "cancelled": "cancelled",
    "deleted": "cancelled",
}  # fmt: skip


@dataclass(frozen=True, slots=True)
class ToolCall:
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


@dataclass(frozen=True, slots=True)
class Toolset:
    """A host's tools by name. A tool with no reader, or whose reader gives nothing, is `Other`."""

    readers: Mapping[str, ToolReader] = field(default_factory=dict)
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
            reason = next(filter(None, refusal.groups()), "")
            actions = tuple(
                replace(a, approved=False) if isinstance(a, ProposedPlan) else a for a in actions
            )
            return Meaning(
                actions, refused=True, reason=reason.strip(), by_shell=by_shell, purpose=purpose
            )
        failed = any(isinstance(a, Run | Wait) and a.outcome == "failed" for a in actions)
        failed = failed or call.is_error
        return Meaning(actions, call.succeeded, failed, by_shell=by_shell, purpose=purpose)


def is_absolute(path: str) -> bool:
    return bool(_ABSOLUTE.match(path))


def resolve(folder: str, path: str) -> str:
    folder, path = folder.replace("\\", "/"), path.replace("\\", "/")
    if folder[1:3] == ":/" and (drive := _GIT_BASH_DRIVE.match(path)):
        path = f"{drive[1].upper()}:/{path[drive.end() :]}"
    joined = path if is_absolute(path) else posixpath.join(folder, path)
    return posixpath.normpath(joined) if joined else ""


def json_in(text: str) -> Json:
    """The object that a text is, if it is one."""
    try:
        return object_of(orjson.loads(text)) if text.startswith("{") else {}
    except orjson.JSONDecodeError:
        return {}


def refers_back(output: str) -> bool:
    """A second read of a file may only refer to the first."""
    return len(output) < _NOTICE_CHARS and bool(_UNCHANGED.search(output))


def is_cut(output: str) -> bool:
    """Whether the host may have left out some of this output."""
    opening = output[:_NOTICE_CHARS].split("\n")[:2]
    ending = output[-_NOTICE_CHARS:].rstrip().split("\n")[-3:]
    return bool(
        output.count("\n") >= _LINE_LIMIT - 1
        or refers_back(output)
        or _CUT_NOTICE.search("\n".join(opening + ending))
        or (("truncated" in output or "omitted" in output) and _CUT_IN_THE_MIDDLE.search(output))
    )


def other(call: ToolCall) -> Other:
    return Other(call.text(*_TELLING_ARGUMENTS))


def read_file(call: ToolCall) -> Iterator[Read]:
    """A path, with an optional `offset` that counts from 1 and a `limit` in lines."""
    if not call.path:
        return
    first, limit = call.number("offset") or 1, call.number("limit")
    complete = call.succeeded and not is_cut(call.output or "")
    given = {name for name, value in call.arguments.items() if value and value != 1}
    if len(given) > 1 + (first > 1) + bool(limit and limit > 1):  # pages, or some other range
        yield Read(call.path, None)
    else:
        yield Read(call.path, first, first + limit - 1 if limit else None, complete)


def write_file(call: ToolCall) -> Iterator[Edit]:
    if call.path:
        yield Edit(call.path, "write", len(call.text(*CONTENT_ARGUMENTS).splitlines()))


def edit_file(call: ToolCall) -> Iterator[Edit]:
    """One replacement of an old text by a new one, or a list of them under `edits`."""
    if not call.path:
        return
    pairs = diffs.replacements(call.arguments)
    edits = objects_of(call.arguments.get("edits")) or [call.arguments]
    everywhere = any(edit.get("replace_all") or edit.get("replaceAll") for edit in edits)
    if everywhere or not pairs or not all(diffs.is_comparable(*pair) for pair in pairs):
        yield Edit(call.path)
    else:
        marks = Counter(line[0] for pair in pairs for line in diffs.diff_lines(*pair))
        yield Edit(call.path, "change", marks["+"], marks["-"])


def text_editor(call: ToolCall) -> Iterable[Action]:
    """Anthropic's editor tool, whose `command` says what it does."""
    match call.text("command"), call.arguments.get("view_range"):
        case "view", [int(first), int(last)] if call.path:
            complete = call.succeeded and not is_cut(call.output or "")
            return [Read(call.path, first, last if last > 0 else None, complete)]
        case "view", None:
            plain = {"path": call.path}
            return read_file(ToolCall(call.tool, plain, call.output, call.is_error))
        case "create", _:
            return write_file(call)
        case "str_replace" | "insert" | "undo_edit", _:
            return edit_file(call)
    return ()


def apply_patch(call: ToolCall) -> list[Edit]:
    return patch_edits(call.text(*PATCH_ARGUMENTS), call.cwd)


def patch_edits(patch: str, folder: str) -> list[Edit]:
    """The files of a patch in OpenAI's `*** Begin Patch` format."""
    edits = []
    for verb, path, lines in diffs.patch_files(patch):
        marks, file = Counter(line[:1] for line in lines), resolve(folder, path)
        edits.append(
            Edit(file, "delete")
            if verb == "Delete File"
            else Edit(file, "write" if verb == "Add File" else "change", marks["+"], marks["-"])
        )
    return edits


def search(call: ToolCall) -> list[Search]:
    return [Search(call.text("pattern", "query", "url"), call.path)]


def todo_status(value: object) -> TodoStatus:
    return _STATUSES.get(text_of(value), "pending")


def todo_list(call: ToolCall) -> Iterator[Todos]:
    """A whole list, under `todos` or `plan`."""
    listed = call.arguments.get("todos", call.arguments.get("plan"))
    if isinstance(listed, list):
        yield Todos(tuple(map(_todo, objects_of(listed))))


def _todo(item: Json) -> Todo:
    text = item.get("content") or item.get("step") or item.get("description")
    return Todo(text_of(text), todo_status(item.get("status")))


def question(asked: Json, answer: str) -> Question:
    """From an object with a `question` and its `options`."""
    options = (
        Option(text_of(option.get("label")), text_of(option.get("description")))
        for option in objects_of(asked.get("options"))
    )
    return Question(text_of(asked.get("question")), answer, tuple(options))


def quoted_answers(call: ToolCall) -> Iterator[Question]:
    """Questions whose result lists `"question"="answer"`. Quotes in either are not escaped."""
    asked = objects_of(call.arguments.get("questions"))
    rest = (call.succeeded and call.output) or ""
    answers: list[str] = []
    for one in reversed(asked):
        before, found, quoted = rest.rpartition(f'"{text_of(one.get("question"))}"="')
        rest = before if found else rest
        answers.append(_answer(quoted) if found else "")
    return map(question, asked, reversed(answers))


def _answer(quoted: str) -> str:
    """From the text after an answer's opening quote, which may go on with a preview and notes."""
    quoted = _AFTER_ANSWERS.sub("", quoted)
    quoted, _, notes = quoted.partition(" user notes: ")
    chosen = (
        quoted.partition('" selected preview:')[0]
        if '" selected preview:' in quoted
        else (quoted.rpartition('"')[0] or quoted)
    )
    return "; ".join(filter(None, (chosen if chosen != "Unanswered" else "", notes)))


def delegate(call: ToolCall) -> list[Delegation]:
    prompt = call.text("prompt", "message", "task")
    return [Delegation(call.text("description", "summary", "task_name") or prompt, prompt)]


def skill(call: ToolCall) -> list[Skill]:
    """A skill whose body is the call's result."""
    return [Skill(call.text("name", "skill"), (call.succeeded and call.output) or "")]
