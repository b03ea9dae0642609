"""Reading a host's own settings."""

import json
from pathlib import Path

from recall_tui.core.content import Json
from recall_tui.core.errors import RecallError
from recall_tui.core.json_values import object_of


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
