"""OpenCode loads a plugin, which adds the tools and has each request rendered."""

import json
import os
from pathlib import Path

from recall_tui.core.errors import RecallError
from recall_tui.hosts.config_files import parse_json
from recall_tui.hosts.launch import Launch, Launcher, LaunchRequest

_SHIM = Path(__file__).with_name("shim.js")
_CONFIG = "OPENCODE_CONFIG_CONTENT"


class OpenCodeLauncher(Launcher):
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
