"""A call in a few words, for its row, a proposal or a digest."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, islice
from typing import assert_never

from msgspec.structs import replace

from recall_tui.core.actions import (
    Action,
    Delegation,
    Edit,
    Other,
    ProposedPlan,
    Question,
    Read,
    Run,
    Search,
    Skill,
    Todo,
    Todos,
    Wait,
)
from recall_tui.core.content import Content
from recall_tui.core.inputs import Program
from recall_tui.core.messages import Call
from recall_tui.core.plain_text import (
    arguments_title,
    script_title,
    short_paths,
    strings_in,
    without_markdown,
)
from recall_tui.hosts.calls.shell_gist import gist_of

_MOST_PLAIN_ACTIONS = 2
_MOST_CALLS_BACK = 300  # how far before an update the text of its to-do is looked for
_LONGEST_TEXT = 2000
_VERBS = {"change": "edit", "write": "write", "delete": "delete"}
_TODO_VERBS = {
    "pending": "to do", "in_progress": "started", "completed": "done", "cancelled": "cancelled",
}  # fmt: skip
_WORD_BREAK = re.compile(r"[_-]+|(?<=[a-z])(?=[A-Z])")
_SCHEME = re.compile(r"\bhttps?://(?:www\.)?")


def call_title(call: Call, given: Content, cwd: str, literal: bool = False) -> str:
    """`given` is the call's input. Paths are relative to `cwd`.

    A long command goes by the agent's own description of it, unless the title is to be `literal`.
    """
    meaning, cwd = call.meaning, cwd.replace("\\", "/")
    if meaning.only(Other) and not (meaning.by_shell and meaning.of(Other)[0].title):
        return _unknown(call, given, cwd)
    actions = list(_without_repeats(meaning.actions))
    if meaning.purpose and not (literal or _is_plain(actions)):
        return without_markdown(meaning.purpose)
    titles: list[str] = []
    for verb, group in groupby(actions, _verb):
        if verb:
            files = _files([one for one in group if isinstance(one, Read | Edit)], cwd)
            # A tool's own name is the verb, unless it is a shell, or a patch that deletes.
            is_implied = not (meaning.by_shell or titles or verb == "delete")
            titles.append(files if is_implied else f"{verb} {files}")
        else:
            titles += (_title(action, call, cwd) for action in group)
    return " · ".join(dict.fromkeys(filter(None, titles))) or _unknown(call, given, cwd)


def named_todos(call: Call, todos: Todos) -> list[Todo]:
    """The items, with their text from an earlier call where an update gives only an id."""
    return [
        item if item.text else replace(item, text=_earlier_text(call, item.id) or f"#{item.id}")
        for item in todos.items
    ]


def progress(items: Sequence[Todo]) -> str:
    wanted = [item for item in items if item.status != "cancelled"]
    done = sum(item.status == "completed" for item in wanted)
    return f"{done} of {len(wanted)} done" if wanted else "nothing to do"


def _earlier_text(call: Call, id: str) -> str:
    unrelated: set[str] = set()  # tools, so that only one call of each is parsed
    for earlier in islice(call.earlier(), _MOST_CALLS_BACK if id else 0):
        if earlier.tool in unrelated:
            continue
        if not (lists := earlier.meaning.of(Todos)):
            unrelated.add(earlier.tool)
        for item in (item for todos in lists for item in todos.items):
            if item.id == id and item.text:
                return item.text
    return ""


def _without_repeats(actions: Sequence[Action]) -> Iterator[Action]:
    """A command's own reads, searches and edits follow it, and its text shows them already."""
    after_command = False
    for action in actions:
        if not (after_command and isinstance(action, Read | Search | Edit)):
            yield action
        after_command = after_command or isinstance(action, Run)


def _is_plain(actions: list[Action]) -> bool:
    """Whether a command says what it does in the room that a title has."""
    commands = (action.command for action in actions if isinstance(action, Run))
    return len(actions) <= _MOST_PLAIN_ACTIONS and all(gist_of(one).is_plain for one in commands)


def _verb(action: Action) -> str:
    if isinstance(action, Edit):
        return _VERBS[action.kind]
    return "read" if isinstance(action, Read) else ""


def _files(actions: list[Read | Edit], cwd: str) -> str:
    """One file goes by its path and lines, and several by their names, if those differ."""
    paths = list(dict.fromkeys(action.path for action in actions))
    if len(paths) == 1:
        spans = ",".join(
            filter(None, (_line_span(one) for one in actions if isinstance(one, Read)))
        )
        return short_paths(paths[0], cwd) + (spans and f":{spans}")
    names = [path.rpartition("/")[2] for path in paths]
    if len(set(names)) < len(names):
        names = [short_paths(path, cwd) for path in paths]
    return (f"{len(names)} files: " if len(names) > _MOST_PLAIN_ACTIONS else "") + ", ".join(names)


def _line_span(read: Read) -> str:
    return f"{read.first}-{read.last or ''}" if read.first and read.ranged else ""


def _title(action: Action, call: Call, cwd: str) -> str:
    match action:
        case Read() | Edit():
            return _files([action], cwd)
        case Run(command, folder):
            where = f" (in {short_paths(folder, cwd)})" if folder not in ("", cwd) else ""
            text = short_paths(gist_of(command).text[:_LONGEST_TEXT], folder or cwd, cwd)
            return text.replace("git -C . ", "git ") + where
        case Search(query) if call.meaning.by_shell:
            return short_paths(gist_of(query).text[:_LONGEST_TEXT], call.cwd or cwd, cwd)
        case Search(query, path):
            place = short_paths(path, cwd)
            query = _SCHEME.sub("", short_paths(query[:_LONGEST_TEXT], cwd))
            return f"{query} in {place}" if query and place not in ("", ".") else query or place
        case ProposedPlan(text):
            return without_markdown(text.lstrip().partition("\n")[0]) or "plan"
        case Todos(items, whole=True):
            current = [item.text for item in items if item.status == "in_progress"]
            return without_markdown(" · ".join([progress(items), *current[:1]]))
        case Todos():
            named = named_todos(call, action)
            return ", ".join(f"{_TODO_VERBS[item.status]}: {item.text}" for item in named)
        case Wait(job, run=run):
            return f"wait for {_title(run, call, cwd) if run else job}"
        case Question(title) | Skill(title) | Delegation(title):
            return without_markdown(title)
        case Other(title):  # of a script: a tool's name, then its arguments or their source
            tool, _, given = title.partition(" ")
            given = strings_in(given) if given.startswith(("{", "[")) else given
            return _tool_with(tool, short_paths(given[:_LONGEST_TEXT], cwd))
        case _:
            assert_never(action)


def _unknown(call: Call, given: Content, cwd: str) -> str:
    """The tool's name in words, then what it was given."""
    what = next(filter(None, (other.title for other in call.meaning.of(Other))), call.path)
    if not what and call.meaning.by_shell:
        programs = (one for one in call.inputs() if isinstance(one, Program))
        what = next((script_title(program.source) for program in programs), "")
    if not what:
        raw = {} if given.text.lstrip().startswith("{") else {"input": given.text}
        what = arguments_title(given.arguments or raw)
    what = _SCHEME.sub("", short_paths(what[:_LONGEST_TEXT], cwd))
    return what if what.partition(":")[0] == "script" else _tool_with(call.tool, what)


def _tool_with(tool: str, what: str) -> str:
    name = _WORD_BREAK.sub(" ", tool.rpartition("__")[2]).lower().strip()
    return f"{name}: {what}" if what else name
