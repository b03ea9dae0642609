"""The window that pi's footer shows, and the size at which it compacts."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from recall_tui.core.content import Json
from recall_tui.core.history import SessionInfo
from recall_tui.core.json_values import count_of, nested, object_of, objects_of
from recall_tui.core.models import Window
from recall_tui.hosts.config_files import layered
from recall_tui.hosts.hook_io import Fill
from recall_tui.hosts.pi import paths

_RESERVE = 16_384
_OF_A_CUSTOM_MODEL = 128_000  # that names no window
_CATALOG = "node_modules/@earendil-works/pi-ai/dist/providers/data"


def window(about: SessionInfo, shown: Fill) -> Window | None:
    provider, model = about.provider, about.model
    own = object_of(nested(layered([paths.home() / "models.json"]), "providers", provider))
    size = count_of(nested(own, "modelOverrides", model, "contextWindow"))
    for one in objects_of(own.get("models")):
        if one.get("id") == model:
            size = size or count_of(one.get("contextWindow")) or _OF_A_CUSTOM_MODEL
    listed = (one.get("contextWindow") for one in _catalog(provider) if one.get("id") == model)
    size = size or shown.size or count_of(next(listed, 0))
    return Window(size) if size else None


def compacts_at(about: SessionInfo, window: int) -> int | None:
    own = [Path(about.cwd, ".pi", "settings.json")] if about.cwd else []
    chosen = object_of(layered([paths.home() / "settings.json", *own]).get("compaction"))
    if chosen.get("enabled") is False:
        return None
    chosen = chosen | object_of(nested(chosen, "modelOverrides", f"{about.provider}/{about.model}"))
    return window - count_of(chosen.get("reserveTokens", _RESERVE))


def _catalog(provider: str) -> Iterator[Json]:
    """The models that pi has fetched, and then those that its package came with."""
    yield from objects_of(nested(layered([paths.home() / "models-store.json"]), provider, "models"))
    program = shutil.which("pi")
    for folder in Path(program).resolve().parents if program else ():
        for file in (folder / _CATALOG).glob("*.json"):
            if file.stem == provider:
                for models in layered([file]).values():
                    yield from objects_of(list(object_of(models).values()))
                return
