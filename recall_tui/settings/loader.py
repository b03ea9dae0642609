"""Finding, reading and merging the settings files."""

import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from recall_tui.errors import RecallError
from recall_tui.settings.definitions import Settings
from recall_tui.settings.jsonc import read_file
from recall_tui.settings.keys import KEYS, SECTIONS, Key

PROJECT_FILES = (".opencode/rcl.jsonc", ".recall/settings.jsonc")


@dataclass(frozen=True)
class _Layer:
    origin: str
    values: Mapping[str, object]
    trusted: bool = True


def user_file() -> Path:
    return _config_folder() / "recall-tui" / "settings.jsonc"


def load_settings(
    project: Path | None = None, overrides: Mapping[str, object] | None = None
) -> Settings:
    """The settings in force in `project` (by default the working folder).

    `overrides` maps dotted keys to the values of flags. Lists and `keys` add up across the
    layers, so a project cannot take away a protection that its user chose.
    """
    root = _project_root(project or Path())
    users = (_config_folder() / "opencode" / "rcl.jsonc", user_file())
    layers = [
        *(_Layer(str(path), read_file(path)) for path in users),
        *(_Layer(str(root / name), read_file(root / name), False) for name in PROJECT_FILES),
        _Layer("flag", overrides or {}),
    ]
    settings, warnings, origins = Settings(), [], dict[str, str]()
    for layer in layers:
        for name, value in _flatten(layer.values, layer.origin):
            if not (key := KEYS.get(name)):
                warnings.append(f"{layer.origin}: unknown key {name!r}; {_nearest(name)}")
                continue
            if key.about.user_only and not layer.trusted:
                warnings.append(
                    f"{layer.origin}: {name} is ignored: a project cannot set it; use {user_file()}"
                )
                continue
            check(key, value, layer.origin)
            if key.kind is Path and value is not None:
                value = root / os.path.expanduser(str(value))  # noqa: PTH111 (never raises)
                if not layer.trusted and not _stays_inside(value, root):
                    warnings.append(f"{layer.origin}: {name} is ignored: it leads outside {root}")
                    continue
            elif key.kind is int and value is not None:
                value = int(value)
            settings = _with_value(settings, key.attributes, value)
            adds_up = key.kind in (tuple, Mapping) and name in origins
            origins[name] = f"{origins[name]}, {layer.origin}" if adds_up else layer.origin
    return replace(settings, warnings=tuple(warnings), origins=origins)


def with_project(settings: Settings, folder: str) -> Settings:
    """Add the protections and the store of a session's own project, wherever it is opened from."""
    if not os.path.isabs(folder) or not os.path.isdir(folder):  # noqa: PTH112, PTH117 (never raise)
        return settings
    theirs = load_settings(Path(folder))
    patterns = dict.fromkeys((*settings.protected_file_patterns, *theirs.protected_file_patterns))
    store = settings.store or theirs.store
    return replace(settings, protected_file_patterns=tuple(patterns), store=store)


def check(key: Key, value: object, origin: str) -> None:
    if not key.accepts(value):
        found = json.dumps(value, default=str)[:60]
        raise RecallError(f"{origin}: {key.name} is {found}, but must be {key.allowed}")


def _config_folder() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")


def _project_root(start: Path) -> Path:
    """The nearest folder that has settings or is the top of a repository."""
    start = Path(os.path.realpath(start))
    for folder in (start, *start.parents):
        if any(os.path.lexists(folder / name) for name in (*PROJECT_FILES, ".git")):
            return folder
    return start


def _stays_inside(store: Path, root: Path) -> bool:
    """A repository can hold symbolic links, in the store as well as on the way to it."""
    paths = (store, *store.glob("*"), *store.glob("*/*"))
    return all(Path(os.path.realpath(path)).is_relative_to(root) for path in paths)


def _flatten(
    values: Mapping[str, object], origin: str, prefix: str = ""
) -> Iterator[tuple[str, Any]]:
    for name, value in values.items():
        name = prefix + name
        if name not in SECTIONS:
            if name != "$schema":
                yield name, value
        elif isinstance(value, Mapping):
            yield from _flatten(value, origin, f"{name}.")
        else:
            inside = sorted(
                {key[len(name) :].split(".")[1] for key in KEYS if key.startswith(f"{name}.")}
            )
            raise RecallError(f"{origin}: {name} must be an object with {', '.join(inside)}")


def _nearest(name: str) -> str:
    from difflib import get_close_matches

    known = [*KEYS, *sorted(SECTIONS)]
    misplaced = [key for key in known if key.endswith(f".{name.rpartition('.')[2]}")]
    close = get_close_matches(name, known, 1, 0.8) or get_close_matches(
        name, misplaced or known, 1, 0
    )
    return f"did you mean {close[0]}?"


def _with_value(section: Any, attributes: tuple[str, ...], value: Any) -> Any:
    name, *inner = attributes
    old = getattr(section, name)
    if inner:
        value = _with_value(old, tuple(inner), value)
    elif isinstance(old, tuple):
        value = tuple(dict.fromkeys((*old, *value)))
    elif isinstance(old, Mapping):
        value = {**old, **value}
    return replace(section, **{name: value})
