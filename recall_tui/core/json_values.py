"""Reading JSON of unknown shape: a value of the wrong type counts as empty."""

from typing import Any

import orjson

from recall_tui.core.content import Json
from recall_tui.errors import raise_if_out_of_memory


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
