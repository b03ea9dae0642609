"""What stays whole by default: the goal, the plan, the to-do list, skills and instructions."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal
from weakref import WeakKeyDictionary

from msgspec import structs

from recall_tui.core.actions import Edit, Meaning, ProposedPlan, Read, Skill, Todo, Todos
from recall_tui.core.history import History
from recall_tui.core.messages import Call, Message, Part
from recall_tui.core.titles import is_plan
from recall_tui.hosts.additions import (
    INSTRUCTION_FILES,
    attached_goal,
    attached_instructions,
    attached_skill,
    is_instruction_file,
)
from recall_tui.pruning.summary.reading import Reading
from recall_tui.store.masking import masked_line

VerbatimKind = Literal["goal", "plan", "to-dos", "skill", "instructions"]

_PARSED_MESSAGES = 500
_SHORT_TOKENS = 100
# A skill longer than this is taken to be out of use after so many of the user's messages.
_SHORT_SKILL_CHARS, _SKILL_TURNS = 4000, 3
_PROMISING_TOOL = re.compile(r"(?i)plan|todo|task|skill")
# For each history: how many messages have been searched, and each candidate's message and part.
_found: WeakKeyDictionary[History, tuple[int, list[tuple[int, int]]]] = WeakKeyDictionary()


@dataclass(frozen=True, slots=True)
class VerbatimText:
    """A text that the agent needs word for word, so that no summary may stand in for it."""

    kind: VerbatimKind
    name: str
    text: str
    parts: tuple[Part, ...]  # those that hold it; the last gives its id
    items: tuple[Todo, ...] = ()
    edited_in: str = ""  # of a file: a later message that changed it

    @property
    def message(self) -> Message:
        return self.parts[-1].message

    @property
    def reason(self) -> str:
        return {
            "goal": "the session's goal",
            "plan": "the plan in force",
            "to-dos": "the latest to-do list",
            "skill": f"the loaded skill {self.name}",
            "instructions": f"the instructions in {self.name}",
        }[self.kind]


def verbatim_texts(reading: Reading, until: int | None = None) -> list[VerbatimText]:
    """Those in force as of a message, oldest first."""
    return [kept for kept in _latest(reading, until) if not _is_idle(reading, kept)]


def idle_skills(reading: Reading, until: int) -> list[VerbatimText]:
    """Long skills from earlier requests, which are only named."""
    return [kept for kept in _latest(reading, until) if _is_idle(reading, kept)]


def _is_idle(reading: Reading, kept: VerbatimText) -> bool:
    is_skill = kept.kind == "skill" or kept.name.endswith("SKILL.md")
    age = reading.view.history.turns_since(kept.message.number)
    return is_skill and len(kept.text) > _SHORT_SKILL_CHARS and age >= _SKILL_TURNS


def _latest(reading: Reading, until: int | None) -> list[VerbatimText]:
    """The latest of each, oldest first. If that was discarded, there is none."""
    latest: dict[tuple[str, str], VerbatimText] = {}
    for part in _candidates(reading):
        if part.message.place == "abandoned" or (until and part.message.number > until):
            continue
        if not part.call:
            found = list(_given(reading, part))
        else:
            found = list(_from_call(reading, part.call, part, latest.get(("to-dos", ""))))
            for edit in part.call.meaning.of(Edit):
                if read := latest.get(key := ("instructions", reading.relative(edit.path))):
                    latest[key] = replace(read, edited_in=part.message.id)
        for kept in found:
            latest[kept.kind, "" if kept.kind == "plan" else kept.name] = kept
    wanted = (w for w in latest.values() if w.text and not any(map(reading.withheld, w.parts)))
    return sorted(wanted, key=lambda kept: kept.message.number)


def verbatim_parts(reading: Reading) -> set[Part]:
    return {part for kept in verbatim_texts(reading) for part in kept.parts}


def _candidates(reading: Reading) -> list[Part]:
    """The parts that may hold one. Older ones are cached, as a live session asks at every batch."""
    history = reading.view.history
    seen, places = _found.get(history, (0, []))
    old = max(seen, len(history.messages) - _PARSED_MESSAGES)

    def found_in(messages: list[Message], is_recent: bool) -> list[tuple[int, int]]:
        return [
            (message.number, part.index)
            for message in messages
            for part in message.parts
            if _may_count(reading, part, is_recent)
        ]

    places = places + found_in(history.messages[seen:old], is_recent=False)
    _found[history] = (old, places)
    recent = found_in(history.messages[old:], is_recent=True)
    return [history.message(number).parts[index] for number, index in (*places, *recent)]


def _may_count(reading: Reading, part: Part, is_recent: bool) -> bool:
    if part.kind == "text":
        long = is_recent or part.tokens > _SHORT_TOKENS
        return long and part.message.role in ("user", "note") and any(_given(reading, part))
    if part.kind != "output" or not (call := part.call):
        return False
    if not (is_recent or _looks_promising(call)) or not call.meaning.done:
        return False
    return any(
        is_instruction_file(action.path)
        if isinstance(action, Read | Edit)
        else isinstance(action, ProposedPlan | Todos | Skill)
        for action in call.meaning.actions
    )


def _looks_promising(call: Call) -> bool:
    """Far back in a huge session, only these calls are parsed."""
    if call.path:
        return is_instruction_file(call.path)
    if _PROMISING_TOOL.search(call.tool):
        return True
    record = call.input.message.record.body()
    return b"_plan" in record or (
        b".md" in record and any(name.encode() in record for name in INSTRUCTION_FILES)
    )


def _given(reading: Reading, part: Part) -> Iterator[VerbatimText]:
    """What came as a message: a plan that the user pasted, or a text that the host attached."""
    content = reading.contents(part.message)[part.index]
    if is_plan(said := part.said(content)):
        yield VerbatimText("plan", "", said.strip(), (part,))
    elif not said and (goal := attached_goal(content.text)):
        yield VerbatimText("goal", "", goal, (part,))
    elif skill := attached_skill(content.text):
        yield VerbatimText("skill", masked_line(skill, 80), content.text.strip(), (part,))
    elif not said and (path := attached_instructions(content.text)):
        yield VerbatimText("instructions", reading.relative(path), content.text.strip(), (part,))


def _from_call(
    reading: Reading, call: Call, output: Part, todos: VerbatimText | None
) -> Iterator[VerbatimText]:
    meaning, parts = call.meaning, (call.input, output)
    for action in meaning.actions:
        if isinstance(action, ProposedPlan) and action.approved:
            yield VerbatimText("plan", "", action.text.strip(), parts)
        elif isinstance(action, Skill):
            body = call.body.parts if call.body else ()
            yield VerbatimText(
                "skill", masked_line(action.name, 80), action.body.strip(), (*parts, *body)
            )
        elif isinstance(action, Todos):
            yield (todos := _updated(todos, action, parts))
    if _reads_instructions(meaning):
        reads = meaning.of(Read)
        name = ", ".join(map(reading.relative, meaning.paths))
        if not any(read.first == 1 and (read.last or 100) >= 100 for read in reads):
            return  # a look at a few lines does not load the instructions
        yield VerbatimText("instructions", name, reading.printed(call).strip(), parts)


def _updated(before: VerbatimText | None, todos: Todos, parts: tuple[Part, ...]) -> VerbatimText:
    items = list(todos.items)
    if before and not todos.whole:
        merged = {item.id or item.text: item for item in before.items}
        for item in items:
            old = merged.get(item.id or item.text, item)
            merged[item.id or item.text] = structs.replace(item, text=item.text or old.text)
        items, parts = list(merged.values()), (*before.parts, *parts)
    lines = (f"- [{item.status.replace('_', ' ')}] {item.text or f'#{item.id}'}" for item in items)
    return VerbatimText("to-dos", "", "\n".join(lines), parts, tuple(items))


def _reads_instructions(meaning: Meaning) -> bool:
    return meaning.only(Read) and all(map(is_instruction_file, meaning.paths))
