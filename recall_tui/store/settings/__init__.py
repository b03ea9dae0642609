"""Settings: defaults, then the user's files, then the project's, then flags.

definitions   every key, with its type, default and meaning: the one source for the rest
keys          the definitions as a flat table: checking a value, the JSON Schema
jsonc         reading a file; changing one value in its text
loader        finding and merging the files; what a project may not set
saver         changing one choice in the user's file, comments kept
"""

from recall_tui.store.settings.definitions import Mode, ModelSettings, Settings, Writer
from recall_tui.store.settings.keys import json_schema
from recall_tui.store.settings.loader import load_settings, user_file, with_project, working_folder
from recall_tui.store.settings.saver import remember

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
