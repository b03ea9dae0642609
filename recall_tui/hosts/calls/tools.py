"""Readers for the tools that many hosts have, and for what their results say."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

import orjson

from recall_tui.core.actions import (
    Action,
    Delegation,
    Edit,
    Option,
    Question,
    Read,
    Search,
    Skill,
    Todo,
    Todos,
    TodoStatus,
)
from recall_tui.core.content import Json
from recall_tui.core.json_values import loads, object_of, objects_of, text_of
from recall_tui.hosts.calls import diffs
from recall_tui.hosts.calls.toolset import ToolCall, resolve

PATCH_ARGUMENTS = ("input", "patch", "patchText")
CONTENT_ARGUMENTS = ("content", "file_text")

# Notices are looked for in lower case, which is several times quicker than ignoring case.
_CUT_NOTICE = re.compile(
    r"truncated|more lines|use '?offset|showing lines|response clipped|output too large"
)
_NOTICE_CHARS = 400  # a host says that it has cut an output at one of its ends, or mid-way:
_CUT_IN_THE_MIDDLE = re.compile(
    r"\d+ (?:lines|tokens|chars|characters|bytes) (?:truncated|omitted)"
)
_UNCHANGED = re.compile(r"unchanged since|has not changed since")
_LINE_LIMIT = 2000  # where hosts stop reading, some without saying so
_AFTER_ANSWERS = re.compile(r"(?:, |\. (?:You can now continue|Read the answers)[^\n]*)\Z")
_STATUSES: dict[str, TodoStatus] = {
    "in_progress": "in_progress", "completed": "completed", "cancelled": "cancelled",
    "deleted": "cancelled",
}  # fmt: skip


def json_in(text: str) -> Json:
    """The object that a text is, if it is one."""
    try:
        return object_of(loads(text)) if text.startswith("{") else {}
    except orjson.JSONDecodeError:
        return {}


def refers_back(output: str) -> bool:
    """A second read of a file may only refer to the first."""
    return len(output) < _NOTICE_CHARS and bool(_UNCHANGED.search(output.lower()))


def is_cut(output: str) -> bool:
    """Whether the host may have left out some of this output."""
    opening = output[:_NOTICE_CHARS].split("\n")[:2]
    ending = output[-_NOTICE_CHARS:].rstrip().split("\n")[-3:]
    return bool(
        output.count("\n") >= _LINE_LIMIT - 1
        or refers_back(output)
        or _CUT_NOTICE.search("\n".join(opening + ending).lower())
        or (("truncated" in output or "omitted" in output) and _CUT_IN_THE_MIDDLE.search(output))
    )


def read_file(call: ToolCall) -> Iterator[Read]:
    """A path, with an optional `offset` that counts from 1 and a `limit` in lines."""
    if not call.path:
        return
    first, limit = call.number("offset") or 1, call.number("limit")
    complete = call.succeeded and not is_cut(call.output or "")
    given = {name for name, value in call.arguments.items() if value and value != 1}
    understood = 1 + (first > 1) + bool(limit and limit > 1)  # the path, the offset and the limit
    if len(given) > understood:  # another argument selects pages, or some other range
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
    chosen, has_preview, _ = quoted.partition('" selected preview:')
    if not has_preview:
        chosen = quoted.rpartition('"')[0] or quoted
    return "; ".join(filter(None, (chosen if chosen != "Unanswered" else "", notes)))


def delegate(call: ToolCall) -> list[Delegation]:
    prompt = call.text("prompt", "message", "task")
    title = call.text("description", "summary", "task_name") or prompt
    return [Delegation(title, prompt, (call.output or "").startswith("Async agent launched"))]


def skill(call: ToolCall) -> list[Skill]:
    """A skill whose body is the call's result."""
    return [Skill(call.text("name", "skill"), (call.succeeded and call.output) or "")]
