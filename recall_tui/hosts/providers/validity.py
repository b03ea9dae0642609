"""The providers' rules for the order and pairing of a request's messages.

A fault is worded without its position, so that those of two versions of a request compare.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

from recall_tui.core.content import Json
from recall_tui.core.json_values import object_of, objects_of, text_of
from recall_tui.hosts.providers.base import CACHE_MARKER, MOST_CACHE_MARKERS
from recall_tui.hosts.providers.responses_items import is_reply

_JSON_OBJECT = re.compile(r'\s*\{\s*"[^"]*"\s*:')


def anthropic(messages: list[Any]) -> Iterator[str]:
    turns = _turns(objects_of(messages))
    waiting: list[str] = []
    for role, blocks in turns:
        calls, results, misplaced = _exchanged(blocks)
        if waiting != results:
            yield from _unpaired(waiting, results)
        if misplaced:
            yield "a result comes after other content"
        waiting = calls if role == "assistant" else []
    yield from _unpaired(waiting, [])
    for before, role in pairwise(["", *(role for role, _ in turns)]):
        if (role == "system" and before != "user") or (before == "system" and role != "assistant"):
            yield "a system message is not between a user's message and a reply"
    yield from _in_blocks([block for _, blocks in turns for block in blocks])


def chat(messages: list[Any]) -> Iterator[str]:
    calls: list[str] = []
    results: list[str] = []
    for message in objects_of(messages):
        if message.get("role") == "tool":
            results.append(text_of(message.get("tool_call_id")))
            continue
        yield from _unpaired(calls, results)
        made = objects_of(message.get("tool_calls"))
        calls, results = [text_of(call.get("id")) for call in made], []
        for call in made:
            yield from _not_raw(object_of(call.get("custom")))
        if not made and not message.get("content"):
            yield "a message is empty"
    yield from _unpaired(calls, results)


def mistral(messages: list[Any]) -> Iterator[str]:
    yield from chat(messages)
    for before, role in pairwise(message.get("role") for message in objects_of(messages)):
        if before == "tool" and role in ("user", "system"):
            yield f"a {role} message directly follows a tool's result"


def responses(messages: list[Any]) -> Iterator[str]:
    calls, answered = set(), set()
    for item, following in pairwise([*objects_of(messages), {}]):
        kind, id = text_of(item.get("type")), text_of(item.get("call_id"))
        if kind == "reasoning" and not is_reply(following):
            yield "reasoning lacks the item that followed it"
        elif id and kind.endswith("_call"):
            calls.add(id)
            yield from _not_raw(item) if kind == "custom_tool_call" else ()
        elif id and kind.endswith("_output"):  # a call may have several
            answered.add(id)
            yield from () if id in calls else _unpaired([], [id])
    yield from _unpaired(sorted(calls - answered), [])


def _turns(messages: Iterable[Json]) -> list[tuple[str, list[Json]]]:
    """Anthropic joins neighbours of one role. A system message that says nothing is no turn."""
    turns: list[tuple[str, list[Json]]] = []
    for message in messages:
        role, content = text_of(message.get("role")), message.get("content")
        if content or role != "system":
            blocks = objects_of(content) or [{"type": "text", "text": text_of(content)}]
            if turns and turns[-1][0] == role:
                turns[-1][1].extend(blocks)
            else:
                turns.append((role, blocks))
    return turns


def _exchanged(blocks: list[Json]) -> tuple[list[str], list[str], bool]:
    """The ids of a turn's calls and of its results, and whether a result follows anything else."""
    calls: list[str] = []
    results: list[str] = []
    misplaced = False
    for at, block in enumerate(blocks):
        if (kind := block.get("type")) == "tool_use":
            calls.append(text_of(block.get("id")))
        elif kind == "tool_result":
            misplaced = misplaced or at > len(results)
            results.append(text_of(block.get("tool_use_id")))
    return calls, results, misplaced


def _in_blocks(blocks: list[Json]) -> Iterator[str]:
    """The rules that hold across all turns."""
    by_type: defaultdict[str, list[Json]] = defaultdict(list)
    for block in blocks:
        by_type[text_of(block.get("type"))].append(block)

    def of_server(ending: str, field: str) -> list[str]:
        kinds = (kind for kind in by_type if kind.endswith(ending))
        return [text_of(block.get(field)) for kind in kinds for block in by_type[kind]]

    calls = Counter([text_of(block.get("id")) for block in by_type["tool_use"]])
    yield from (f"the call id {id} is used twice" for id, uses in calls.items() if uses > 1)
    yield from _unpaired(of_server("_tool_use", "id"), of_server("_tool_result", "tool_use_id"))
    yield from ("a text is empty" for b in by_type["text"] if not text_of(b.get("text")).strip())
    if sum([CACHE_MARKER in block for block in blocks]) > MOST_CACHE_MARKERS:
        yield "there are too many cache markers"


def _unpaired(calls: list[str], results: list[str]) -> Iterator[str]:
    if calls != results:
        yield from (f"the call {id} has no result" for id in Counter(calls) - Counter(results))
        yield from (f"the result of {id} has no call" for id in Counter(results) - Counter(calls))


def _not_raw(call: Json) -> Iterator[str]:
    if _JSON_OBJECT.match(text_of(call.get("input"))):
        yield "a custom tool's input is JSON, not raw text"
