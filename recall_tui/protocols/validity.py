"""The providers' rules for the order and pairing of a request's messages.

A fault is worded without its position, so that those of two versions of a request compare.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby, pairwise
from typing import Any

from recall_tui.core.content import Json
from recall_tui.core.json_values import object_of, objects_of, text_of

_MOST_CACHE_MARKERS = 4
_JSON_OBJECT = re.compile(r'\s*\{\s*"[^"]*"\s*:')


def anthropic(messages: list[Any]) -> Iterator[str]:
    turns = _turns(objects_of(messages))
    waiting: list[str] = []
    for role, blocks in turns:
        results = _ids(blocks, "tool_result", "tool_use_id")
        yield from _unpaired(waiting, results)
        if len(_ids(blocks[: len(results)], "tool_result", "tool_use_id")) < len(results):
            yield "a result comes after other content"
        waiting = _ids(blocks, "tool_use", "id") if role == "assistant" else []
    yield from _unpaired(waiting, [])
    for before, role in pairwise(["", *(role for role, _ in turns)]):
        if (role == "system" and before != "user") or (before == "system" and role != "assistant"):
            yield "a system message is not between a user's message and a reply"
    blocks = [block for _, blocks in turns for block in blocks]
    calls = Counter(_ids(blocks, "tool_use", "id"))
    yield from (f"the call id {id} is used twice" for id, uses in calls.items() if uses > 1)
    yield from _server_tools(blocks)
    yield from _blank(blocks)
    if sum("cache_control" in block for block in blocks) > _MOST_CACHE_MARKERS:
        yield "there are too many cache markers"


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
        if kind == "reasoning" and not _is_reply(following):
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
    spoken = (m for m in messages if m.get("content") or m.get("role") != "system")
    return [
        (role, [block for message in run for block in _blocks(message.get("content"))])
        for role, run in groupby(spoken, lambda message: text_of(message.get("role")))
    ]


def _blocks(content: Any) -> list[Json]:
    return objects_of(content) or [{"type": "text", "text": text_of(content)}]


def _ids(blocks: list[Json], kind: str, field: str) -> list[str]:
    return [text_of(block.get(field)) for block in blocks if block.get("type") == kind]


def _unpaired(calls: list[str], results: list[str]) -> Iterator[str]:
    if calls != results:
        yield from (f"the call {id} has no result" for id in Counter(calls) - Counter(results))
        yield from (f"the result of {id} has no call" for id in Counter(results) - Counter(calls))


def _server_tools(blocks: list[Json]) -> Iterator[str]:
    def ids(ending: str, field: str) -> list[str]:
        return [text_of(b.get(field)) for b in blocks if text_of(b.get("type")).endswith(ending)]

    return _unpaired(ids("_tool_use", "id"), ids("_tool_result", "tool_use_id"))


def _blank(blocks: list[Json]) -> Iterator[str]:
    for block in blocks:
        if block.get("type") == "text" and not text_of(block.get("text")).strip():
            yield "a text is empty"


def _not_raw(call: Json) -> Iterator[str]:
    if _JSON_OBJECT.match(text_of(call.get("input"))):
        yield "a custom tool's input is JSON, not raw text"


def _is_reply(item: Json) -> bool:
    kind = text_of(item.get("type"))
    return item.get("role") == "assistant" or kind.endswith(("_call", "reasoning"))
