"""What to call a call, and a request, in a list."""

import re
from collections.abc import Iterable
from itertools import groupby
from typing import assert_never

from recall_tui.core.actions import (
    Action,
    Delegation,
    Edit,
    Meaning,
    Other,
    ProposedPlan,
    Question,
    Read,
    Run,
    Search,
    Skill,
    Todos,
    Wait,
)

_BARE_COMMAND = re.compile(r"/[\w:-]+")
_PLAN_LEAD_IN = re.compile(r"(?i)\A(?:please )?implement (?:the following|this) plan:\s*(?:#+ *)?")
_OWN_TAG = re.compile(r"\A<([\w-]+)>\s*(.*?)\s*</\1>", re.DOTALL)


def request_title(words: str) -> str:
    """The part of the user's words that can name them. Empty for a bare command like `/model`."""
    words = _PLAN_LEAD_IN.sub("", words.strip())
    if tagged := _OWN_TAG.match(words):
        words = tagged[2] + words[tagged.end() :]
    return "" if _BARE_COMMAND.fullmatch(words) else words


def is_plan(words: str) -> bool:
    """Whether the words are an approved plan, which hosts hand on as the user's message."""
    return bool(_PLAN_LEAD_IN.match(words[:100].lstrip()))


def session_title(requests: Iterable[str]) -> str:
    """The first request that says something, or else the first command."""
    first = ""
    for words in requests:
        if title := request_title(words):
            return title
        first = first or words
    return first


def call_title(meaning: Meaning, cwd: str) -> str:
    """Empty if nothing is known of the call. Paths are relative to `cwd`."""
    cwd = cwd.replace("\\", "/")
    titles: list[str] = []
    command = ""
    for path, group in groupby(meaning.actions, lambda a: isinstance(a, Read) and a.path):
        if path:
            spans = ",".join(filter(None, (line_span(a) for a in group if isinstance(a, Read))))
            if not command:
                titles.append(_relative(path, cwd) + (spans and f":{spans}"))
            continue
        for action in group:
            # A command's own searches and edits follow it, and its text shows them already.
            if not (command and isinstance(action, Search | Edit)):
                titles.append(_title(action, cwd))
            command = action.command if isinstance(action, Run) else command
    return " · ".join(dict.fromkeys(filter(None, titles)))


def _title(action: Action, cwd: str) -> str:
    match action:
        case Read(path) | Edit(path):
            return _relative(path, cwd)
        case Run(command, folder):
            return command if folder in ("", cwd) else f"cd {_relative(folder, cwd)} && {command}"
        case Search(query, path):
            return f"{query} {'' if path == cwd else _relative(path, cwd)}".strip()
        case ProposedPlan(text):
            return text.lstrip("# \n").partition("\n")[0] or "plan"
        case Todos(items, whole=True):
            return f"{sum(item.status == 'completed' for item in items)} of {len(items)} done"
        case Todos(items):
            named = ((item.text or f"#{item.id}", item.status.replace("_", " ")) for item in items)
            return ", ".join(f"{name}: {status}" for name, status in named)
        case Question(text, answer):
            return f"{text} → {answer}" if answer else text
        case Wait(job, run=run):
            return f"wait for {_title(run, cwd) if run else job}"
        case Skill(title) | Delegation(title) | Other(title):
            return title
        case _:
            assert_never(action)


def line_span(read: Read) -> str:
    return f"{read.first}-{read.last or ''}" if read.first and read.ranged else ""


def _relative(path: str, cwd: str) -> str:
    return path.removeprefix(f"{cwd}/") if cwd else path
