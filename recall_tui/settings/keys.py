"""The definitions as a flat table of dotted keys, and the JSON Schema made from it."""

import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, is_dataclass
from functools import reduce
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, get_args, get_origin

from recall_tui.settings.definitions import About, Settings

_TEXT: dict[str, object] = {"type": "string"}
# For each kind of value: how a message describes it, and its schema.
_KINDS: dict[object, tuple[str, dict[str, object]]] = {
    bool: ("true or false", {"type": "boolean"}),
    int: ("a whole number", {"type": "integer"}),
    float: ("a number", {"type": "number"}),
    str: ("a string", _TEXT),
    Path: ("a folder's path", _TEXT),
    tuple: ("a list of strings", {"type": "array", "items": _TEXT}),
    Mapping: ("an object of strings", {"type": "object", "additionalProperties": _TEXT}),
}


@dataclass(frozen=True)
class Key:
    name: str
    attributes: tuple[str, ...]
    about: About
    kind: object
    choices: tuple[str, ...]
    nullable: bool

    def value_in(self, settings: Settings) -> object:
        """The value as a file would give it."""
        value: object = reduce(getattr, self.attributes, settings)
        if isinstance(value, tuple):
            return list(value)
        return str(value) if isinstance(value, Path) else value

    def accepts(self, value: object) -> bool:
        if value is None:
            return self.nullable
        if self.choices:
            return value in self.choices
        if self.kind is bool or isinstance(value, bool):
            return type(value) is self.kind
        if self.kind in (int, float):
            return (
                isinstance(value, int | float)
                and self.about.least <= value <= (self.about.most or 2**53)
                and (self.kind is float or value == math.floor(value))
            )
        if self.kind is tuple:
            return isinstance(value, list | tuple) and all(map(_is_text, value))
        if self.kind is Mapping:
            return isinstance(value, Mapping) and all(map(_is_text, value.values()))
        return _is_text(value) or (self.kind is Path and isinstance(value, Path))

    @property
    def allowed(self) -> str:
        words = f"one of {', '.join(self.choices)}" if self.choices else _KINDS[self.kind][0]
        if self.kind in (int, float):
            most = self.about.most or "2^53"
            words += f" from {self.about.least} to {most}"
        return words + (", or null" if self.nullable else "")

    @property
    def schema(self) -> dict[str, object]:
        schema = {"enum": list(self.choices)} if self.choices else {**_KINDS[self.kind][1]}
        result: dict[str, object] = {"description": self.about.meaning, **schema}
        if self.nullable:
            result["type"] = [result["type"], "null"]
        if self.kind in (int, float):
            result["minimum"] = self.about.least
        if self.about.most:
            result["maximum"] = self.about.most
        return {**result, "default": self.value_in(Settings())}


def _is_text(value: object) -> bool:
    return isinstance(value, str) and "\0" not in value


def _camel_case(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(map(str.capitalize, rest))


def _keys(section: Any, parents: tuple[str, ...] = ()) -> Iterator[Key]:
    for field in fields(section):
        attributes = (*parents, field.name)
        if is_dataclass(field.type):
            yield from _keys(field.type, attributes)
        elif get_origin(field.type) is Annotated:
            hint, about = get_args(field.type)
            nullable = isinstance(hint, UnionType) and NoneType in get_args(hint)
            hint = get_args(hint)[0] if nullable else hint
            choices = get_args(hint) if get_origin(hint) is Literal else ()
            name = ".".join(map(_camel_case, attributes))
            yield Key(name, attributes, about, get_origin(hint) or hint, choices, nullable)


KEYS = {key.name: key for key in _keys(Settings)}
SECTIONS = {name.rsplit(".", cut)[0] for name in KEYS for cut in (1, 2)} - set(KEYS)


def json_schema() -> str:
    """The text of the published schema."""
    root: dict[str, Any] = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "recall-tui settings",
        "type": "object",
        "additionalProperties": False,
        "properties": {"$schema": _TEXT},
    }
    for key in KEYS.values():
        *sections, leaf = key.name.split(".")
        node = root
        for section in sections:
            empty = {"type": "object", "additionalProperties": False, "properties": {}}
            node = node["properties"].setdefault(section, empty)
        node["properties"][leaf] = key.schema
    return json.dumps(root, indent=2) + "\n"
