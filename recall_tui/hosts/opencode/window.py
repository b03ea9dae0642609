"""The window that OpenCode's sidebar shows, and the size at which it compacts."""

from collections.abc import Mapping
from pathlib import Path

from recall_tui.core.content import Json
from recall_tui.core.history import SessionInfo
from recall_tui.core.json_values import count_of, nested, object_of
from recall_tui.core.models import Window
from recall_tui.hosts.config_files import layered
from recall_tui.hosts.folders import from_environment
from recall_tui.hosts.hook_io import Fill

_NAMES = ("opencode.json", "opencode.jsonc")
_MOST_OUTPUT, _MOST_RESERVED = 32_000, 20_000


def window(about: SessionInfo, env: Mapping[str, str], shown: Fill) -> Window | None:
    own, listed = _limits(about, _settings(about, env))
    size = count_of(own.get("context")) or shown.size or count_of(listed.get("context"))
    return Window(size) if size else None


def compacts_at(about: SessionInfo, env: Mapping[str, str], window: int) -> int | None:
    settings = _settings(about, env)
    compaction = object_of(settings.get("compaction"))
    if compaction.get("auto") is False or env.get("OPENCODE_DISABLE_AUTOCOMPACT") in ("1", "true"):
        return None
    own, listed = _limits(about, settings)
    limits = listed | own
    output = min(count_of(limits.get("output")) or _MOST_OUTPUT, _MOST_OUTPUT)
    if most := count_of(limits.get("input")):
        return most - count_of(compaction.get("reserved", min(_MOST_RESERVED, output)))
    return window - output


def _limits(about: SessionInfo, settings: Json) -> tuple[Json, Json]:
    """The model's, by the settings and by the catalog that OpenCode has fetched."""
    catalog = layered([from_environment("XDG_CACHE_HOME", "~/.cache") / "opencode/models.json"])
    keys = (about.provider, "models", about.model, "limit")
    return object_of(nested(settings, "provider", *keys)), object_of(nested(catalog, *keys))


def _settings(about: SessionInfo, env: Mapping[str, str]) -> Json:
    home = from_environment("XDG_CONFIG_HOME", "~/.config") / "opencode"
    folders: list[Path] = []  # the project's, from its repository's top down
    for folder in (Path(about.cwd), *Path(about.cwd).parents) if about.cwd else ():
        folders.insert(0, folder)
        if any(folder.glob(".git")):
            break
    folders += [folder / ".opencode" for folder in folders]
    folders += map(Path, filter(None, [env.get("OPENCODE_CONFIG_DIR")]))
    files = [
        *(home / name for name in ("config.json", *_NAMES)),
        *map(Path, filter(None, [env.get("OPENCODE_CONFIG")])),
        *(folder / name for folder in folders for name in _NAMES),
    ]
    return layered(files, env.get("OPENCODE_CONFIG_CONTENT", ""))
