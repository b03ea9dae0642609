"""JSON that hosts and providers wrote: parsing it, encoding it again, and reading values of unknown
shape, where a value of the wrong type counts as empty.

Which JSON library to use:

- `loads` and `dumps` here, for a session's records, a request, and any value taken from them. They
  keep every number as it was written. orjson alone would round a big integer, or refuse it.
- msgspec, for our own files and messages that have a declared type.
- orjson, for our own files that have none, and to look into a host's record that is not kept.
- `json`, for settings, and for what a person or another program reads from us.
"""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any

import msgspec
import orjson

from recall_tui.core.content import Json
from recall_tui.core.errors import raise_if_out_of_memory

_LAST_SECOND = 2**35  # far beyond today, and well within what `datetime` takes


class _SpelledFloat(float):
    """A number that would be written differently as a float, such as 1.50 or one of 30 digits."""

    def __init__(self, text: str) -> None:
        self.text = text


def _parse_float(text: str) -> float:
    number = float(text)
    return number if orjson.dumps(number).decode() == text else _SpelledFloat(text)


_decode = msgspec.json.Decoder(float_hook=_parse_float).decode


def loads(text: bytes | str) -> Any:
    """Raises `json.JSONDecodeError` for invalid JSON, but never for a lack of memory."""
    try:
        return _decode(text)
    except (msgspec.DecodeError, ValueError, RecursionError):
        pass  # orjson's error tells a bad character and too deep a nesting from other damage
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError as error:
        raise_if_out_of_memory(error)
        raise


def dumps(value: Any, option: int | None = None) -> bytes:
    """`option` is one of orjson's. Raises `orjson.JSONEncodeError` if it is nested too deep."""
    try:
        return orjson.dumps(value, _as_written, option)
    except orjson.JSONEncodeError as error:
        if "64-bit" not in str(error):
            raise
    return orjson.dumps(_with_numbers(value, _as_written), option=option)


def loads_leniently(text: bytes | str) -> Any:
    """Also takes half of a surrogate pair, as when a host cuts an emoji. NaN becomes null."""
    return json.loads(text, parse_float=_parse_float, parse_constant=lambda _: None)


def dumps_leniently(value: Any, errors: str = "backslashreplace") -> bytes:
    """For what `loads_leniently` gave. `errors` says what becomes of half of a surrogate pair."""
    if isinstance(value, dict):
        members = (b":".join(dumps_leniently(x, errors) for x in item) for item in value.items())
        return b"{%s}" % b",".join(members)
    if isinstance(value, list):
        return b"[%s]" % b",".join(dumps_leniently(inner, errors) for inner in value)
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=False).encode(errors=errors)
    return dumps(value)


def rounded(value: Any) -> Any:
    """With plain floats for such numbers, to compare it with a copy that a host has re-encoded."""
    return _with_numbers(value, lambda number: float(_spelling(number)))


def _spelling(number: Any) -> str:
    if not isinstance(number, _SpelledFloat | int):
        raise TypeError(f"{type(number).__name__} is not JSON")
    return number.text if isinstance(number, _SpelledFloat) else str(number)


def _as_written(number: Any) -> orjson.Fragment:
    return orjson.Fragment(_spelling(number))


def _with_numbers(value: Any, convert: Callable[[Any], Any]) -> Any:
    """A copy, in which each number that orjson cannot write is converted."""
    if isinstance(value, dict):
        return {name: _with_numbers(inner, convert) for name, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_with_numbers(inner, convert) for inner in value]
    is_big = isinstance(value, int) and not -(1 << 63) <= value < 1 << 64
    return convert(value) if is_big or isinstance(value, _SpelledFloat) else value


def text_of(value: Any) -> str:
    return value if isinstance(value, str) else ""


def object_of(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def nested(value: Any, *keys: str) -> Any:
    """The value under these keys, each inside the last. None if there is none."""
    for key in keys:
        value = object_of(value).get(key)
    return value


def count_of(value: Any) -> int:
    return value if isinstance(value, int) and 0 < value < 1 << 64 else 0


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


def argument_text(arguments: Json) -> str:
    """The strings of a call, free of JSON's escapes."""
    return "\n".join(nested_strings(arguments))


def seconds(stamp: object) -> float:
    """From an ISO time or from milliseconds; 0 for anything else."""
    time = stamp / 1000 if isinstance(stamp, int | float) else 0.0
    if isinstance(stamp, str):
        with suppress(ValueError, OverflowError):
            time = datetime.fromisoformat(stamp).timestamp()
    return time if 0 < time < _LAST_SECOND else 0.0
