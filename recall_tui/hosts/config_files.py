"""Reading a host's own settings."""

import json
import stat
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache, reduce
from pathlib import Path

from recall_tui.core.content import Json
from recall_tui.core.errors import RecallError
from recall_tui.core.json_values import object_of
from recall_tui.store.settings import jsonc

_LARGEST_FILE = 32 << 20  # a catalog of models has a few megabytes


def read_settings(path: Path) -> str:
    """Empty if there is no file. Encoded in the same way, the text gives back the same bytes."""
    return path.read_bytes().decode(errors="surrogateescape") if path.exists() else ""


def read_json(path: Path) -> Json:
    return parse_json(read_settings(path), path) if path.is_file() else {}


def parse_json(text: str, path: Path | None = None) -> Json:
    """A blank text counts as an empty object."""
    try:
        return object_of(json.loads(text.lstrip("\ufeff").strip() or "{}"))
    except ValueError as error:
        where = f" in {path}" if path else ""
        raise RecallError(
            f"the host's settings{where} are not valid JSON: {error}", "correct them"
        ) from None


def layered(files: Iterable[Path], last: str = "") -> Json:
    """The settings of JSON, JSONC or TOML files, each laid over those before it, and then `last`.

    A missing or damaged file sets nothing. One is read again only once it has changed, so the
    values are shared and must not be changed.
    """
    layers = []
    for file in files:
        with suppress(OSError, ValueError):
            status = file.stat()
            if stat.S_ISREG(status.st_mode) and status.st_size <= _LARGEST_FILE:
                layers.append(_layer(file, status.st_mtime_ns, status.st_size))
    return reduce(_merged, [*layers, _parsed(last)], {})


@lru_cache(maxsize=128)
def _layer(file: Path, modified: int, size: int) -> Json:
    text = file.read_bytes().decode("utf-8-sig")
    if file.suffix != ".toml":
        return _parsed(text)
    import tomllib  # slow to load

    return tomllib.loads(text)


def _parsed(text: str) -> Json:
    with suppress(RecallError, RecursionError):
        return parse_json(text)  # far quicker, where there are no comments
    with suppress(RecallError):
        return jsonc.parse(text, Path()) if len(text) <= jsonc.LARGEST_FILE else {}
    return {}


def _merged(under: Json, over: Json) -> Json:
    both = [key for key in under if isinstance(under[key], dict) and object_of(over.get(key))]
    return under | over | {key: _merged(under[key], over[key]) for key in both}
