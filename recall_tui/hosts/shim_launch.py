"""pi, OpenCode and DSH. Each speaks to many providers, so no one base URL would do. They load a
shim that has each request rendered, and then send it themselves."""

import hashlib
import json
import os
from pathlib import Path

from recall_tui.core.content import Json
from recall_tui.errors import RecallError
from recall_tui.hosts.launch import (
    SERVER,
    TOOLS_COMMAND,
    TOOLS_VARIABLES,
    Launch,
    LaunchRequest,
    parse_json,
)
from recall_tui.store import atomic
from recall_tui.store.home import Home

SHIMS = Path(__file__).parent


def prepare_pi(run: LaunchRequest) -> Launch:
    return Launch(["--extension", str(SHIMS / "pi/shim.js"), *run.arguments], _for_shims(run))


def prepare_opencode(run: LaunchRequest) -> Launch:
    if "--pure" in run.arguments or os.environ.get("OPENCODE_PURE") in ("1", "true"):
        raise RecallError("OpenCode is steered by a plugin, which --pure keeps out; leave that off")
    config = parse_json(os.environ.get("OPENCODE_CONFIG_CONTENT") or "{}")
    config["plugin"] = [*config.get("plugin", []), (SHIMS / "opencode/shim.js").as_uri()]
    return Launch(run.arguments, _for_shims(run) | {"OPENCODE_CONFIG_CONTENT": json.dumps(config)})


def prepare_dsh(run: LaunchRequest) -> Launch:
    plugins, patches = [{"id": "recall-tui", "name": str(SHIMS / "dsh/shim.js")}], dsh_patches()
    if not (patches.is_file() and dsh_server()["id"] in patches.read_text()):
        plugins.append(dsh_server())
    text, home = json.dumps([{"insert": plugins}]).encode(), Home.locate()
    patch = home.prepare(home.cache) / f"dsh-{hashlib.sha256(text).hexdigest()[:12]}.yml"
    atomic.write_file(patch, [text])
    at = run.arguments[:1] == ["web"]  # that command takes its options after its name
    return Launch(
        [*run.arguments[:at], "--patch", str(patch), *run.arguments[at:]], _for_shims(run)
    )


def dsh_patches() -> Path:
    return Path(os.environ.get("DSH_HOME") or "~/.dsh").expanduser() / "cordis.patch.yml"


def dsh_server() -> Json:
    env = {name: os.environ[name] for name in TOOLS_VARIABLES if name in os.environ}
    config = {"serverName": SERVER, "transport": "stdio", "env": env}
    command = {"command": TOOLS_COMMAND[0], "args": TOOLS_COMMAND[1:]}
    return {
        "id": "recall-tui-tools",
        "name": "@deepseek-ai/dsh-mcp-client",
        "config": config | command,
    }


def _for_shims(run: LaunchRequest) -> dict[str, str]:
    return {"RECALL_HOOK": run.hook, "RECALL_TOOLS": json.dumps(TOOLS_COMMAND)}
