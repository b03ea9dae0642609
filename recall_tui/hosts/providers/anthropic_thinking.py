"""What Claude binds a thinking block to, as digests of a request's parts.

Cache markers, the order of tools, the space around a text, and whether it is a string or a block
do not count. Nor does a deferred tool's definition.
"""

import hashlib
import json
from collections.abc import Iterator
from typing import Any

import orjson

from recall_tui.core.content import Json
from recall_tui.core.json_values import object_of, objects_of, text_of, without
from recall_tui.hosts.providers.base import CACHE_MARKER, UNSETTLED_MESSAGES, blocks_of

_SIGNATURE_FIELD = {"thinking": "signature", "redacted_thinking": "data"}


def digest(*values: Any) -> bytes:
    try:
        encoded = orjson.dumps(values, default=_plain, option=orjson.OPT_SORT_KEYS)
    except orjson.JSONEncodeError:  # a big integer, or half of an emoji that a host has cut
        encoded = json.dumps(values, default=bytes.hex, sort_keys=True).encode()
    return hashlib.sha256(encoded).digest()[:16]


def _plain(value: bytes | float) -> str | float:
    return value.hex() if isinstance(value, bytes) else float(value)


def signature_of(block: Any) -> str:
    block = object_of(block)
    return text_of(block.get(_SIGNATURE_FIELD.get(text_of(block.get("type")), "")))


def signatures(message: Any) -> list[str]:
    if object_of(message).get("role") != "assistant":
        return []
    return list(filter(None, map(signature_of, blocks_of(message.get("content")))))


def without_thinking(message: Json) -> Json | None:
    """None if nothing else is in it, since an empty message is refused."""
    blocks = [block for block in message["content"] if not signature_of(block)]
    return {**message, "content": blocks} if blocks else None


def loaded_tools(body: Json) -> list[Json]:
    tools = (tool for tool in objects_of(body.get("tools")) if not tool.get("defer_loading"))
    return sorted(map(_canonical, tools), key=lambda tool: text_of(tool.get("name")))


def declares_tool_changes(body: Json) -> bool:
    """A host that defers tools keeps its first list, and adds or removes by system messages."""
    return any(tool.get("defer_loading") for tool in objects_of(body.get("tools")))


class Prefixes:
    """For each message, the digest of all before it but thinking. It remembers the last request,
    so that one which only adds to it costs only what was added."""

    def __init__(self) -> None:
        self._messages: list[Any] = []
        self._digests = [b""]
        self.signatures: list[list[str]] = []  # of each message of the last request

    def of(self, messages: list[Any]) -> list[bytes]:
        """One more than there are messages: the last is for the reply to come."""
        same = max(0, min(len(messages), len(self._messages) - UNSETTLED_MESSAGES))
        if messages[:same] != self._messages[:same]:
            same = 0
        digests = self._digests[: same + 1]
        for message in messages[same:]:
            rolling = digests[-1]
            for role, block in _bound_blocks(message):
                rolling = digest(rolling, role, block)
            digests.append(rolling)
        self._messages, self._digests = messages, digests
        self.signatures[same:] = map(signatures, messages[same:])
        return digests


def _bound_blocks(message: Any) -> Iterator[tuple[Any, Any]]:
    """Block by block, since the provider joins neighbouring messages of one role."""
    message = object_of(message)
    if message.get("role") == "system":  # it may be empty, and only change a setting
        yield "system", without(message, "content")
    for block in blocks_of(message.get("content")):
        if not signature_of(block):
            yield message.get("role"), _canonical(block)


def _canonical(block: Any) -> Any:
    """Without the differences that do not count."""
    if not isinstance(block, dict):
        return block
    bare = without(block, CACHE_MARKER)
    if bare.get("type") == "text":
        bare["text"] = text_of(bare.get("text")).strip()
    elif bare.get("type") == "tool_result":
        bare["content"] = list(map(_canonical, blocks_of(bare.get("content"))))
        bare["is_error"] = bool(bare.get("is_error"))
    return bare
