"""Reading JSON of unknown shape: a value of the wrong type counts as empty."""

from typing import Any

from recall_tui.core.content import Json


def text_of(value: Any) -> str:
    return value if isinstance(value, str) else ""


def object_of(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def count_of(value: Any) -> int:
    return value if isinstance(value, int) and value > 0 else 0


def objects_of(value: Any) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
