"""The definitions as a flat table of dotted keys, and as a JSON Schema."""

import json
from collections.abc import Iterator
from functools import reduce
from pathlib import Path
from typing import Any, get_args

import msgspec
from msgspec import inspect

from recall_tui.core.errors import RecallError
from recall_tui.store.settings.definitions import (
    LARGEST_NUMBER,
    Settings,
    SettingsFile,
    SettingsGroup,
)


class Key(msgspec.Struct, frozen=True):
    name: str
    attributes: tuple[str, ...]
    annotation: Any

    @property
    def user_only(self) -> bool:
        return bool(get_args(self.annotation)[-1].extra["user_only"])

    def value_in(self, settings: Settings) -> object:
        """The value as a file would give it."""
        value: object = reduce(getattr, self.attributes, settings)
        if isinstance(value, tuple):
            return list(value)
        return str(value) if isinstance(value, Path) else value

    def parse(self, value: object, origin: str) -> object:
        """The value as its attribute holds it."""
        whole = int(value) if isinstance(value, float) and value.is_integer() else value
        try:
            return msgspec.convert(whole, self.annotation, dec_hook=_path)
        except msgspec.ValidationError:
            found = json.dumps(value, default=str)[:60]
            allowed = _in_words(inspect.type_info(self.annotation))
            raise RecallError(f"{origin}: {self.name} is {found}, but must be {allowed}") from None


def _path(_: type, value: Any) -> Path:
    if "\0" in str(value):
        raise ValueError(value)
    return Path(value)


def _in_words(kind: inspect.Type) -> str:
    match kind:
        case inspect.Metadata():
            return _in_words(kind.type)
        case inspect.UnionType():
            return ", or ".join(map(_in_words, kind.types))
        case inspect.LiteralType():
            return f"one of {', '.join(map(str, kind.values))}"
        case inspect.DictType(value_type=inspect.TypedDictType()):
            return 'like {"a-model": {"input": 3, "output": 15}}'
        case inspect.IntType() | inspect.FloatType():
            number = "whole number" if isinstance(kind, inspect.IntType) else "number"
            most = "2^53" if kind.le == LARGEST_NUMBER else kind.le
            return f"a {number} from {kind.ge} to {most}"
    return {
        inspect.NoneType: "null",
        inspect.BoolType: "true or false",
        inspect.StrType: "a string",
        inspect.CustomType: "a folder's path",
        inspect.VarTupleType: "a list of strings",
        inspect.DictType: "an object of strings",
    }[type(kind)]


def _keys(section: Any, prefix: str = "", parents: tuple[str, ...] = ()) -> Iterator[Key]:
    for field in msgspec.structs.fields(section):
        name, attributes = prefix + field.encode_name, (*parents, field.name)
        if isinstance(field.default, SettingsGroup):
            yield from _keys(field.type, f"{name}.", attributes)
        else:
            yield Key(name, attributes, field.type)


KEYS = {key.name: key for key in _keys(SettingsFile)}
SECTIONS = {name.rsplit(".", cut)[0] for name in KEYS for cut in (1, 2)} - set(KEYS)


def json_schema() -> str:
    """The text of the published schema."""
    sections = msgspec.json.schema(SettingsFile, schema_hook=lambda _: {"type": "string"})["$defs"]
    root = sections.pop(SettingsFile.__name__)
    root["title"] = "recall-tui settings"
    root["properties"]["$schema"] = {"type": "string"}
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return json.dumps({**dialect, **root, "$defs": sections}, indent=2) + "\n"
