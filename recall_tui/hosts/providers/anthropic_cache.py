"""A cache breakpoint of our own in a request to Anthropic, beside those of the host."""

from collections.abc import Iterator
from typing import Any

from recall_tui.core.content import Json
from recall_tui.core.json_values import object_of, objects_of, text_of
from recall_tui.hosts.providers.base import (
    CACHE_MARKER,
    MOST_CACHE_MARKERS,
    blocks_of,
    marker_in,
    unmarked,
)


def with_breakpoint(body: Json, messages: list[Any], text: str) -> list[Any]:
    """The messages with a marker on the block that holds `text`; the same list if none fits.

    Ours copies the host's next marker, since a longer lifetime may not follow a shorter. If the
    host has used all four, its first among the messages is removed. A later marker still finds
    the prefix that this one would have.
    """
    place = next(_places_of(text, messages), None)
    if place is None:
        return messages
    marked = [(where, marker) for where, block in _blocks(messages) if (marker := marker_in(block))]
    if marker := body.get(CACHE_MARKER):  # this stands for one on the last block
        marked.append(((len(messages), 0), marker))
    following = next((marker for where, marker in marked if where > place), None)
    if following is None or any(where == place for where, _ in marked):
        return messages
    fixed = [*objects_of(body.get("tools")), *objects_of(body.get("system"))]
    result = list(messages)
    if len(marked) + sum(bool(block.get(CACHE_MARKER)) for block in fixed) >= MOST_CACHE_MARKERS:
        if len(marked) < 2:
            return messages
        _replace(result, marked[0][0], None)
    _replace(result, place, following)
    return result


def _blocks(messages: list[Any]) -> Iterator[tuple[tuple[int, int], Any]]:
    for at, message in enumerate(messages):
        for index, block in enumerate(blocks_of(object_of(message).get("content"))):
            yield (at, index), block


def _places_of(text: str, messages: list[Any]) -> Iterator[tuple[int, int]]:
    for (at, index), block in _blocks(messages):
        if messages[at].get("role") == "user" and text in text_of(object_of(block).get("text")):
            yield at, index


def _replace(messages: list[Any], place: tuple[int, int], marker: Json | None) -> None:
    at, index = place
    blocks = list(blocks_of(messages[at]["content"]))
    blocks[index] = {**blocks[index], CACHE_MARKER: marker} if marker else unmarked(blocks[index])
    messages[at] = {**messages[at], "content": blocks}
