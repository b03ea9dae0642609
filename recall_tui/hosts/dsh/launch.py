"""DSH takes patches to its list of plugins. Ours add the tools, and a shim for each request."""

import hashlib
import json
import os
import re
from pathlib import Path

from recall_tui.core.content import Json
from recall_tui.hosts.dsh import paths
from recall_tui.hosts.launch import (
    SERVER,
    SIGNATURE,
    TOOLS_COMMAND,
    TOOLS_VARIABLES,
    Insertion,
    Launch,
    Launcher,
    LaunchRequest,
    at_end,
    refuse_if_taken,
)
from recall_tui.store import atomic
from recall_tui.store.home import Home

_SHIM = Path(__file__).with_name("shim.js")
_TOOLS_ID = "recall-tui-tools"


class DshLauncher(Launcher):
    session_header = "x-deepseek-harness-session-id"

    def prepare(self, request: LaunchRequest) -> Launch:
        plugins, installed = [{"id": "recall-tui", "name": str(_SHIM)}], self.settings_file()
        if not (installed.is_file() and _TOOLS_ID in installed.read_text()):
            plugins.append(_tools_plugin())
        text, home = json.dumps([{"insert": plugins}]).encode(), Home.locate()
        patch = home.prepare(home.cache) / f"dsh-{hashlib.sha256(text).hexdigest()[:12]}.yml"
        atomic.write_file(patch, [text])
        given = request.arguments
        at = given[:1] == ["web"]  # that command takes its options after its name
        return Launch([*given[:at], "--patch", str(patch), *given[at:]], request.shim_variables)

    def settings_file(self) -> Path:
        return paths.home() / "cordis.patch.yml"

    def insertion(self, settings: str) -> Insertion:
        """The file is a YAML list, in brackets or in lines."""
        refuse_if_taken(_TOOLS_ID in settings)
        patch = json.dumps({"insert": [_tools_plugin()]})
        if bracket := re.match(r"(?:\s|#.*\n|---)*\[", settings):
            return Insertion(bracket.end(), f"{patch},")
        first = re.search(r"^( *)-\s", settings, re.MULTILINE)
        return at_end(settings, f"{first[1] if first else ''}- {patch}  # {SIGNATURE}")


def _tools_plugin() -> Json:
    env = {name: os.environ[name] for name in TOOLS_VARIABLES if name in os.environ}
    config = {"serverName": SERVER, "transport": "stdio", "env": env}
    command = {"command": TOOLS_COMMAND[0], "args": TOOLS_COMMAND[1:]}
    return {"id": _TOOLS_ID, "name": "@deepseek-ai/dsh-mcp-client", "config": config | command}
