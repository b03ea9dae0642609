"""Finding, reading and merging the settings files, and saving a choice in the user's."""

import os
import stat
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Literal

from msgspec.structs import replace

from recall_tui.core.errors import RecallError
from recall_tui.store import atomic
from recall_tui.store.settings.definitions import Settings
from recall_tui.store.settings.jsonc import parse, read_file, read_text, with_choice
from recall_tui.store.settings.keys import KEYS, SECTIONS

PROJECT_FILES = (".opencode/rcl.jsonc", ".recall/settings.jsonc")
_FLAG = "flag"  # the origin of a value from the command line


def user_file() -> Path:
    return _config_folder() / "recall-tui" / "settings.jsonc"


def user_files() -> tuple[Path, ...]:
    """All that hold for every project, the one that wins last."""
    return _config_folder() / "opencode" / "rcl.jsonc", user_file()


def load_settings(
    project: Path | None = None, overrides: Mapping[str, object] | None = None
) -> Settings:
    """The settings in force in `project` (by default the working folder).

    `overrides` maps dotted keys to the values of flags. Lists and `keys` add up across the
    files, so a project cannot take away a protection that its user chose.
    """
    folder = project or working_folder()
    root = _project_root(folder) if folder else None
    settings = Settings()
    for path in user_files():
        settings = _merged(settings, read_file(path), str(path), root or Path(), trusted=True)
    if root:
        for path in (root / name for name in PROJECT_FILES):
            settings = _merged(settings, read_file(path), str(path), root, trusted=False)
    return _merged(settings, overrides or {}, _FLAG, root or Path(), trusted=True)


def with_project(settings: Settings, folder: str) -> Settings:
    """Add the settings of the project that a session ran in, wherever it is opened from.

    Flags still win. What is wrong in that project's files is left out with a warning, since it
    must not keep anyone from restoring the session.
    """
    if not os.path.isabs(folder) or not os.path.isdir(folder):  # noqa: PTH112, PTH117 (never raise)
        return settings
    root = _project_root(Path(folder))
    fixed = {name for name, origin in settings.origins.items() if origin == _FLAG}
    for path in (root / name for name in PROJECT_FILES):
        try:
            values = [pair for pair in _flatten(read_file(path)) if pair[0] not in fixed]
        except RecallError as error:
            settings, values = _warned(settings, f"{error}; the file is ignored"), []
        for name, value in values:
            try:
                settings = _with_setting(settings, name, value, str(path), root, trusted=False)
            except RecallError as error:
                settings = _warned(settings, f"{error}; it is ignored")
    return settings


def remember(name: Literal["theme", "writer", "archive"], value: str | bool) -> None:
    """Set one choice in the user's file, leaving the rest of it, comments included, as it is."""
    path = user_file().resolve()
    KEYS[name].parse(value, str(path))
    text = read_text(path)
    if name in (values := parse(text, path)):
        KEYS[name].parse(values[name], str(path))
    with atomic.explained(f"save {name} in {path}", "check the file's folder"):
        path.parent.mkdir(parents=True, exist_ok=True)
        mode = stat.S_IMODE(path.stat().st_mode) if path.exists() else 0o600
        atomic.write_file(path, [with_choice(text, name, value).encode()], mode)


def working_folder() -> Path | None:
    """None if it has been deleted."""
    try:
        return Path.cwd()
    except FileNotFoundError:
        return None


def _merged(
    settings: Settings, values: Mapping[str, object], origin: str, root: Path, trusted: bool
) -> Settings:
    for name, value in _flatten(values):
        settings = _with_setting(settings, name, value, origin, root, trusted)
    return settings


def _with_setting(
    settings: Settings, name: str, value: object, origin: str, root: Path, trusted: bool
) -> Settings:
    if name in SECTIONS:
        inside = {key[len(name) :].split(".")[1] for key in KEYS if key.startswith(f"{name}.")}
        raise RecallError(f"{origin}: {name} must be an object with {', '.join(sorted(inside))}")
    if not (key := KEYS.get(name)):
        return _warned(settings, f"{origin}: unknown key {name!r}; {_nearest(name)}")
    if key.user_only and not trusted:
        if name == "store" and (store := _existing_store(value, root)):
            stores = dict.fromkeys((*settings.project_stores, store))
            return replace(settings, project_stores=tuple(stores))
        ignored = f"{origin}: {name} is ignored"
        return _warned(settings, f"{ignored}: a project cannot set it; use {user_file()}")
    value = key.parse(value, origin)
    if isinstance(value, Path):
        value = root / os.path.expanduser(value)  # noqa: PTH111 (never raises)
    if isinstance(value, tuple | dict) and (earlier := settings.origins.get(name)):
        origin = earlier if origin in earlier else f"{earlier}, {origin}"
    changed: Settings = _with_value(settings, key.attributes, value)
    return replace(changed, origins={**settings.origins, name: origin})


def _warned(settings: Settings, warning: str) -> Settings:
    return replace(settings, warnings=tuple(dict.fromkeys((*settings.warnings, warning))))


def _config_folder() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")


def _project_root(start: Path) -> Path:
    """The nearest folder that has settings or is the top of a repository."""
    start = Path(os.path.realpath(start))
    for folder in (start, *start.parents):
        if any(os.path.lexists(folder / name) for name in (*PROJECT_FILES, ".git")):
            return folder
    return start


def _existing_store(named: object, root: Path) -> Path | None:
    """The store that a project names, if it has blobs and no symbolic link leads out of `root`."""
    if not isinstance(named, str) or not os.path.isdir(root / named / "blobs"):  # noqa: PTH112
        return None
    store = root / named
    paths = (store, *store.glob("*"), *store.glob("*/*"))
    inside = all(Path(os.path.realpath(path)).is_relative_to(root) for path in paths)
    return store if inside else None


def _flatten(values: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, object]]:
    for name, value in values.items():
        if prefix + name in SECTIONS and isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{name}.")
        elif prefix + name != "$schema":
            yield prefix + name, value


def _nearest(name: str) -> str:
    from difflib import get_close_matches  # slow to load

    known = [*KEYS, *sorted(SECTIONS)]
    misplaced = [key for key in known if key.endswith(f".{name.rpartition('.')[2]}")]
    misspelt = get_close_matches(name, known, n=1, cutoff=0.8)
    close = misspelt or get_close_matches(name, misplaced or known, n=1, cutoff=0)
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
