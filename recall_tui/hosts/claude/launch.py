"""Claude Code. Its settings outrank the environment, so the base URL goes into both."""

import json
import os
from pathlib import Path
from tempfile import TemporaryFile

from recall_tui.core.content import Json
from recall_tui.core.json_values import object_of, text_of
from recall_tui.discovery.places import claude_home
from recall_tui.errors import RecallError
from recall_tui.hosts.launch import (
    SERVER,
    TOOLS_COMMAND,
    TOOLS_ONLY,
    Launch,
    LaunchRequest,
    parse_json,
    take,
)

_URL = "ANTHROPIC_BASE_URL"
_CLOUDS = tuple(f"CLAUDE_CODE_USE_{cloud}" for cloud in ("BEDROCK", "VERTEX", "FOUNDRY"))


def state_file() -> Path:
    return (claude_home() if os.environ.get("CLAUDE_CONFIG_DIR") else Path.home()) / ".claude.json"


def server() -> Json:
    """Without `alwaysLoad` the model would have to search for a tool before it could use it."""
    return {"command": TOOLS_COMMAND[0], "args": TOOLS_COMMAND[1:], "alwaysLoad": True}


def prepare(run: LaunchRequest) -> Launch:
    arguments = list(run.arguments)
    given = "".join(take(arguments, "--settings")[-1:]).strip()
    settings = parse_json(Path(given).read_text() if given[:1] not in "{" else given or "{}")
    env, permissions = object_of(settings.get("env")), object_of(settings.get("permissions"))
    upstream = _upstream(env, run.upstream)
    settings["env"] = env | {_URL: run.url}
    settings["permissions"] = permissions | {
        "allow": [*permissions.get("allow", []), f"mcp__{SERVER}"]
    }
    ours = ["--mcp-config", json.dumps({"mcpServers": {SERVER: server()}})]
    ours += ["--settings", _unlisted(settings) if given else json.dumps(settings)]
    return Launch([*ours, *arguments], {_URL: run.url}, upstream)


def _upstream(given: Json, named: str | None) -> str:
    """Where Claude Code would have sent its requests."""
    user = dict(os.environ) | _env_in(state_file()) | _env_in(claude_home() / "settings.json")
    project = _env_in(Path(".claude/settings.json")) | _env_in(Path(".claude/settings.local.json"))
    env = user | project | given
    for cloud in _CLOUDS:
        if str(env.get(cloud, "")).lower() not in ("", "0", "false"):
            raise RecallError(
                f"with {cloud}, Claude Code cannot be steered; {TOOLS_ONLY.format('claude')}"
            )
    # A project's file arrives with a cloned repository, and may not say where the user's key goes.
    if not named and env.get(_URL) != (user | given).get(_URL):
        raise RecallError(
            f"this project's settings name their own {_URL}; if you trust it, give it as --upstream"
        )
    return named or text_of(env.get(_URL)) or "https://api.anthropic.com"


def _unlisted(settings: Json) -> str:
    """A file with no name, which the host inherits. The user's settings may hold a key, and that
    belongs neither on a command line nor in our store."""
    with TemporaryFile() as file:
        file.write(json.dumps(settings).encode())
        file.seek(0)
        descriptor = os.dup(file.fileno())
    os.set_inheritable(descriptor, True)
    return f"/dev/fd/{descriptor}"


def _env_in(file: Path) -> Json:
    text = file.read_text(encoding="utf-8-sig") if file.is_file() else ""
    return object_of(parse_json(text.strip() or "{}").get("env"))
