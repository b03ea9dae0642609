"""OpenCode gets a plugin for its server, and one for its screen."""

from dataclasses import dataclass
from pathlib import Path

from recall_tui.core.content import Json
from recall_tui.core.errors import RecallError
from recall_tui.core.json_values import object_of
from recall_tui.hosts.folders import from_environment
from recall_tui.hosts.installer import (
    ConfigAddition,
    Feature,
    Installer,
    JsonElements,
    OwnFile,
    extension_lines,
)
from recall_tui.hosts.launch import PROGRAM

_FEATURES: tuple[Feature, ...] = ("tools", "steering", "permissions", "recap", "compaction")


class OpenCodeInstaller(Installer):
    def additions(self) -> list[ConfigAddition]:
        home = from_environment("XDG_CONFIG_HOME", "~/.config") / "opencode"
        lines = extension_lines(Path(__file__).with_name("plugin.js"), "export const Recall =")
        screen = [Path(__file__).with_name("status.js").as_uri(), {"command": PROGRAM}]
        return [
            OwnFile(_FEATURES, home / "plugins/recall-tui.js", lines),
            _ScreenPlugin(("status line",), home / "tui.json", ("plugin",), [screen]),
        ]


@dataclass(frozen=True)
class _ScreenPlugin(JsonElements):
    def parse(self, settings: str) -> Json:
        """It allows comments."""
        import json5  # slow to load

        try:
            return object_of(json5.loads(settings.strip() or "{}"))
        except ValueError as error:
            raise RecallError(f"{self.path} is not valid JSON: {error}", "correct it") from None
