"""Reading JSON of unknown shape: a value of the wrong type counts as empty."""

from collections.abc import Iterator
from typing import Any

import orjson

from recall_tui.core.content import Json
from recall_tui.core.errors import raise_if_out_of_memory


def loads(text: bytes | str) -> Any:
    """For wherever invalid JSON counts as damage, which a lack of memory must never do."""
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError as error:
        raise_if_out_of_memory(error)
        raise


def text_of(value: Any) -> str:
    return value if isinstance(value, str) else ""


def object_of(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def count_of(value: Any) -> int:
    return value if isinstance(value, int) and value > 0 else 0


def objects_of(value: Any) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def texts_of(value: Any) -> list[str]:
    return [text_of(item) for item in value] if isinstance(value, list) else []


def nested_strings(value: object) -> Iterator[str]:
    """Every string at any depth, in order. Keys do not count."""
    waiting = [value]
    while waiting:
        value = waiting.pop()
        if isinstance(value, str):
            yield value
        elif isinstance(value, dict | list):
            waiting.extend(reversed(value.values() if isinstance(value, dict) else value))


def only(fields: Json, *names: str) -> Json:
    """Those of these fields that are there, in the order of `names`."""
    return {name: fields[name] for name in names if name in fields}


def without(fields: Json, *names: str) -> Json:
    return {name: value for name, value in fields.items() if name not in names}
