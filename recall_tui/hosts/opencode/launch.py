"""OpenCode loads a plugin, which adds the tools and has each request rendered."""

import json
import os
from pathlib import Path

from recall_tui.errors import RecallError
from recall_tui.hosts.folders import from_environment
from recall_tui.hosts.launch import (
    SERVER,
    SIGNATURE,
    TOOLS_COMMAND,
    Insertion,
    Launch,
    Launcher,
    LaunchRequest,
    at_end,
    parse_json,
    refuse_if_taken,
)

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
        config = parse_json(os.environ.get(_CONFIG) or "{}")
        config["plugin"] = [*config.get("plugin", []), _SHIM.as_uri()]
        return Launch(request.arguments, request.shim_variables | {_CONFIG: json.dumps(config)})

    def settings_file(self) -> Path:
        return from_environment("XDG_CONFIG_HOME", "~/.config") / "opencode/plugins/recall-tui.js"

    def insertion(self, settings: str) -> Insertion:
        refuse_if_taken(bool(settings))
        return at_end(
            settings,
            f"// {SIGNATURE}",
            f"const {SERVER} = {json.dumps({'type': 'local', 'command': TOOLS_COMMAND})};",
            "export const Recall = async () => ({",
            f"  config: async (config) => void (config.mcp = {{ ...config.mcp, {SERVER} }}),",
            "});",
        )
