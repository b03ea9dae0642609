"""The fields that a provider attaches to content, such as ids and signatures."""

from collections.abc import Iterator
from typing import Any

# These hold a tool's own data, in which any name may occur.
_DATA = frozenset({"input", "arguments", "args", "action", "response", "output", "toolUseResult"})
_NAMING = frozenset(
    {"id", "itemId", "call_id", "tool_use_id", "tool_name", "textSignature", "thinkingSignature"}
    | {"signature", "encrypted_content", "reasoningEncryptedContent", "file_id"}
)


def without_field(value: Any, *names: str) -> Any:
    """At any depth, in snake case or camel case."""
    if isinstance(value, list):
        return [without_field(inner, *names) for inner in value]
    if not isinstance(value, dict):
        return value
    unwanted = set(map(_folded, names))
    return {
        key: inner if key in _DATA else without_field(inner, *names)
        for key, inner in value.items()
        if _folded(key) not in unwanted
    }


def identifiers(value: Any) -> Iterator[str]:
    """The values by which a provider's error may name something in a record or a block."""
    if isinstance(value, list):
        for inner in value:
            yield from identifiers(inner)
    elif isinstance(value, dict):
        for key, inner in value.items():
            if key in _NAMING and isinstance(inner, str):
                yield inner
            elif key not in _DATA:
                yield from identifiers(inner)


def _folded(name: str) -> str:
    return name.replace("_", "").lower()
