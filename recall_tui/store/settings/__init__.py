"""Settings: defaults, then the user's files, then the project's, then flags."""

from recall_tui.store.settings.definitions import Mode, ModelSettings, Settings, Writer
from recall_tui.store.settings.keys import json_schema
from recall_tui.store.settings.loader import (
    load_settings,
    remember,
    user_file,
    with_project,
    working_folder,
)

__all__ = [
    "Mode",
    "ModelSettings",
    "Settings",
    "Writer",
    "json_schema",
    "load_settings",
    "remember",
    "user_file",
    "with_project",
    "working_folder",
]
