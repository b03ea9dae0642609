"""DSH takes patches to its list of plugins. Ours add the tools, and a shim for each request."""

import hashlib
import json
import os
from pathlib import Path

from recall_tui.core.content import Json
from recall_tui.hosts.config_files import read_settings
from recall_tui.hosts.dsh import paths
from recall_tui.hosts.launch import (
    SERVER,
    TOOLS_COMMAND,
    TOOLS_VARIABLES,
    Launch,
    Launcher,
    LaunchRequest,
)
from recall_tui.store import atomic
from recall_tui.store.home import Home

_SHIM = Path(__file__).with_name("shim.js")
TOOLS_ID = "recall-tui-tools"


class DshLauncher(Launcher):
    session_header = "x-deepseek-harness-session-id"

    def prepare(self, request: LaunchRequest) -> Launch:
        plugins = [{"id": "recall-tui", "name": str(_SHIM)}]
        if TOOLS_ID not in read_settings(patch_file()):
            plugins.append(tools_plugin())
        text, home = json.dumps([{"insert": plugins}]).encode(), Home.locate()
        patch = home.prepare(home.cache) / f"dsh-{hashlib.sha256(text).hexdigest()[:12]}.yml"
        atomic.write_file(patch, [text])
        given = request.arguments
        at = given[:1] == ["web"]  # that command takes its options after its name
        return Launch([*given[:at], "--patch", str(patch), *given[at:]])


def patch_file() -> Path:
    """The user's own patches, to which `install` adds the tools."""
    return paths.home() / "cordis.patch.yml"


def tools_plugin() -> Json:
    env = {name: os.environ[name] for name in TOOLS_VARIABLES if name in os.environ}
    config = {"serverName": SERVER, "transport": "stdio", "env": env}
    command = {"command": TOOLS_COMMAND[0], "args": TOOLS_COMMAND[1:]}
    return {"id": TOOLS_ID, "name": "@deepseek-ai/dsh-mcp-client", "config": config | command}
