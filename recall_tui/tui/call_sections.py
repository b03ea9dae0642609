"""A call in the detail pane: its commands, diffs, plan, to-dos or questions, then its result."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import assert_never

from rich.text import Text

from recall_tui.core.actions import Edit, Meaning, ProposedPlan, Question, Read, Todos, Wait
from recall_tui.core.content import PATH_ARGUMENTS, Content
from recall_tui.core.inputs import Argument, FileChange, Input, Program, ShellCommand
from recall_tui.core.messages import Call, Part
from recall_tui.core.plain_text import is_code, short_paths
from recall_tui.transcript.call_outcomes import line_counts
from recall_tui.transcript.call_titles import named_todos, progress
from recall_tui.tui.row_titles import draw_outcome
from recall_tui.tui.text import MUTED
from recall_tui.tui.text_layout import Section

_IS_DIFF = re.compile(r"(?m)^(?:diff --git |@@ -\d|\*\*\* Begin Patch)")
_DIFF_CHARS = 2000
_LONGEST_SHORT_ARGUMENT = 200
_TODO_MARKS = {
    "completed": ("✓", "green"), "in_progress": ("▶", "bold yellow"), "pending": ("○", ""),
    "cancelled": ("✗", f"strike {MUTED}"),
}  # fmt: skip
_EDIT_NOTES = {"change": "", "write": "written", "delete": "deleted"}


def input_sections(call: Call | None, content: Content, cwd: str) -> Iterator[Section]:
    if not call or not content.arguments:
        yield _log(content.text) if content.text != "{}" else Section("(no arguments)", style=MUTED)
        return
    for at, one in enumerate(_with_short_arguments_joined(call.inputs())):
        if at and isinstance(one, FileChange | Question | ShellCommand):
            yield Section("", "prose")
        if isinstance(one, str):
            yield Section(one, "prose", MUTED)
        else:
            yield from _input(one, call, cwd.replace("\\", "/"))


def _with_short_arguments_joined(inputs: list[Input]) -> Iterator[Input | str]:
    for are_short, group in groupby(inputs, lambda one: bool(_short_form(one))):
        alike = list(group)
        yield from [" · ".join(map(_short_form, alike))] if are_short else alike


def _short_form(one: Input) -> str:
    """Empty for all but an argument that fits in a line or two."""
    if not isinstance(one, Argument) or one.name in PATH_ARGUMENTS or "\n" in one.text:
        return ""
    return f"{one.name}: {one.text}" if len(one.text) <= _LONGEST_SHORT_ARGUMENT else ""


def result_heading(part: Part) -> Section:
    """The rule between a call and its result."""
    meaning = part.call.meaning if part.call and part.kind == "output" else None
    failed = part.is_error or (meaning and meaning.failed)
    words = "refused" if meaning and meaning.refused else "failed" if failed else ""
    return Section(words, "heading", "bold red")


def output_section(part: Part, content: Content) -> Section:
    call = part.call
    meaning = call.meaning if call else Meaning()
    text = (call.printed(content.text) if call else content.text).lstrip("\n")
    # A script may print the empty object that these tools return.
    if any(isinstance(action, Edit | Todos) for action in meaning.actions):
        text = text.removeprefix("{}").lstrip("\n")
    if not text.strip():
        return Section("(an image)" if content.fixed_tokens else "(no output)", "prose", MUTED)
    if meaning.only(Read) and len(meaning.paths) == 1 and not part.is_error:
        return Section(text, "code", file=meaning.paths[0])
    # These results only confirm what is shown above them.
    if meaning.done and meaning.only(Todos, Question, ProposedPlan):
        return Section(text, "prose", MUTED)
    return Section(text, style=MUTED) if meaning.done and meaning.only(Edit) else _log(text)


def _log(text: str) -> Section:
    return Section(text, "diff" if _IS_DIFF.search(text, 0, _DIFF_CHARS) else "log")


def _input(one: Input, call: Call, cwd: str) -> Iterator[Section]:
    match one:
        case ShellCommand(text, folder):
            if folder not in ("", cwd):
                yield Section(f"in {short_paths(folder, cwd)}", "prose", MUTED)
            yield Section(f"$ {text}", "command", "bold", "command.sh")
        case Program(source, file):
            yield Section(source, "command", file=file)
        case FileChange():
            yield from _change(one, cwd)
        case Read(path):
            yield Section(short_paths(path, cwd), style="bold")
        case ProposedPlan(text):
            yield Section(text or "(the plan is not in the record)", "markdown")
        case Todos(items, whole):
            if whole:
                yield Section(progress(items), "prose", "bold")
            for item in named_todos(call, one):
                mark, style = _TODO_MARKS[item.status]
                yield Section(item.text, "prose", style, bullet=f"{mark} ")
        case Question():
            yield from _question(one)
        case Wait(job, run=run):
            yield Section(f"waits for {run.command if run else job}", "command", "bold")
        case Argument():
            yield from _argument(one, call, cwd)
        case _:
            assert_never(one)


def _change(change: FileChange, cwd: str) -> Iterator[Section]:
    edit = change.edit
    about = Text("  ").join(
        filter(None, [
            Text(short_paths(edit.path, cwd), "bold"), Text(_EDIT_NOTES[edit.kind], MUTED),
            draw_outcome(line_counts([edit])),
        ])
    )  # fmt: skip
    yield Section(about.plain, "prose", spans=tuple(about.spans))
    if change.text:
        yield Section(change.text, "code" if change.is_content else "patch", file=edit.path)


def _question(question: Question) -> Iterator[Section]:
    yield Section(question.text, "prose", "bold")
    chosen = question.chosen
    for option in question.options:
        mark, style = ("● ", "bold green") if option in chosen else ("○ ", "")
        yield Section(option.label, "prose", style, bullet=mark)
        if option.description:
            yield Section(option.description, "prose", MUTED, bullet="  ")
    if not question.answer:
        yield Section("not answered", "prose", MUTED, bullet="→ ")
    else:
        yield Section(question.answer, "prose", "bold green", bullet="→ ")


def _argument(argument: Argument, call: Call, cwd: str) -> Iterator[Section]:
    name, text = argument.name, argument.text
    if name in PATH_ARGUMENTS:
        yield Section(short_paths(text, cwd), style="bold")
    else:
        yield Section(name, "heading")
        if _IS_DIFF.search(text, 0, _DIFF_CHARS):
            yield Section(text, "diff")
        else:
            yield Section(
                text, "command" if call.path or is_code(text) else "prose", file=call.path
            )
