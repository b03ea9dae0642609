"""The arguments of a call as text. What a call did is in `actions`."""

from collections.abc import Iterator

from recall_tui.core.content import Json


def argument_text(arguments: Json) -> str:
    """The strings of a call, free of JSON's escapes."""
    return "\n".join(_strings(arguments))


def _strings(value: object) -> Iterator[str]:
    waiting = [value]
    while waiting:
        value = waiting.pop()
        if isinstance(value, str):
            yield value
        elif isinstance(value, dict | list):
            waiting.extend(reversed(value.values() if isinstance(value, dict) else value))
