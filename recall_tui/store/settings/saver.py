"""Saving a choice made in the TUI to the user's own file."""

import os
import shutil
from typing import Literal

from recall_tui.core.errors import RecallError
from recall_tui.store.settings.jsonc import parse, read_text, with_choice
from recall_tui.store.settings.keys import KEYS
from recall_tui.store.settings.loader import user_file


def remember(name: Literal["theme", "writer"], value: str) -> None:
    """Set one choice in the user's file, leaving the rest of it, comments included, as it is."""
    path = user_file().resolve()
    KEYS[name].parse(value, str(path))
    text = read_text(path)
    if name in (values := parse(text, path)):
        KEYS[name].parse(values[name], str(path))
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(with_choice(text, name, value).encode())
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    except OSError as error:
        raise RecallError(f"cannot save {name} in {path}: {error.strerror}") from error
