"""Gives OpenCode our plugins: for good with `install`, or for one start with `run`."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

from recall_tui.core.content import Json
from recall_tui.core.errors import RecallError
from recall_tui.core.json_values import object_of
from recall_tui.hosts.config_files import parse_json
from recall_tui.hosts.folders import from_environment
from recall_tui.hosts.installer import (
    ConfigAddition,
    Feature,
    Installer,
    JsonElements,
    OwnFile,
    extension_lines,
)
from recall_tui.hosts.launch import PROGRAM, Launch, Launcher, LaunchRequest

_FEATURES: tuple[Feature, ...] = ("tools", "steering", "permissions", "recap", "compaction")
_SHIM = Path(__file__).with_name("shim.js")
_CONFIG = "OPENCODE_CONFIG_CONTENT"


class OpenCodeInstaller(Installer):
    """One plugin for its server, and one for its screen."""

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


class OpenCodeLauncher(Launcher):
    """OpenCode loads a plugin, which adds the tools and has each request rendered."""

    session_header = "x-opencode-session-id"
    batch_words = ("run",)

    def prepare(self, request: LaunchRequest) -> Launch:
        if "--pure" in request.arguments or os.environ.get("OPENCODE_PURE") in ("1", "true"):
            raise RecallError(
                "OpenCode is steered by a plugin, which --pure keeps out", "leave that off"
            )
        config = parse_json(os.environ.get(_CONFIG, ""))
        config["plugin"] = [*config.get("plugin", []), _SHIM.as_uri()]
        return Launch(request.arguments, {_CONFIG: json.dumps(config)})
