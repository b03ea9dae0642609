"""Claude Code. Its settings outrank the environment, so the base URL goes into both."""

import json
import os
from collections.abc import Mapping
from pathlib import Path

from recall_tui.core.content import Json
from recall_tui.core.errors import RecallError
from recall_tui.core.json_values import object_of, text_of
from recall_tui.hosts.claude import paths
from recall_tui.hosts.config_files import parse_json, read_json
from recall_tui.hosts.launch import (
    SERVER,
    TOOLS_COMMAND,
    TOOLS_ONLY,
    Launch,
    Launcher,
    LaunchRequest,
    take_option,
)
from recall_tui.store import atomic, posix

_URL = "ANTHROPIC_BASE_URL"
_ANTHROPIC = "https://api.anthropic.com"
_TOOL_SEARCH = "ENABLE_TOOL_SEARCH"
_CLOUDS = tuple(f"CLAUDE_CODE_USE_{cloud}" for cloud in ("BEDROCK", "VERTEX", "FOUNDRY"))


class ClaudeLauncher(Launcher):
    takes_base_url = True
    session_header = "x-claude-code-session-id"
    call_meta_key = "claudecode/toolUseId"
    batch_words = ("-p", "--print", "--bg", "--background")

    def prepare(self, request: LaunchRequest) -> Launch:
        arguments = list(request.arguments)
        given = "".join(take_option(arguments, "--settings")[-1:]).strip()
        is_file = given and not given.startswith("{")
        settings = parse_json(Path(given).read_text(errors="surrogateescape") if is_file else given)
        env, permissions = object_of(settings.get("env")), object_of(settings.get("permissions"))
        upstream = _upstream(env, request.upstream)
        # The switch that treats another address as Anthropic's stays off: with it, each request
        # carries a checksum of its body, which a changed request would not match.
        changes = {_URL: request.url, **_tool_search_kept(upstream, env)}
        settings["env"] = env | changes | dict(request.variables)
        settings["permissions"] = permissions | {
            "allow": [*permissions.get("allow", []), f"mcp__{SERVER}"]
        }
        ours = ["--mcp-config", json.dumps({"mcpServers": {SERVER: tool_server()}})]
        text = json.dumps(settings)
        if given:  # they may hold a key, which belongs on no command line and in no store
            text = posix.inherited_file(text.encode())
        elif request.settings_file:
            atomic.write_file(request.settings_file, [text.encode()])
            text = str(request.settings_file)
        return Launch([*ours, "--settings", text, *arguments], changes, upstream)

    def finish(self, settings_file: Path) -> None:
        """A background session is woken with the arguments that it had, however much later."""
        jobs = paths.home().glob("jobs/*/state.json")
        if any(settings_file.name.encode() in job.read_bytes() for job in jobs):
            atomic.write_file(settings_file, [b"{}"])
        else:
            settings_file.unlink(missing_ok=True)

    def session_id(self, headers: Mapping[str, str]) -> str:
        agent = headers.get("x-claude-code-agent-id")
        return f"agent-{agent}" if agent else super().session_id(headers)


def tool_server() -> Json:
    """Without `alwaysLoad` the model would have to search for a tool before it could use it."""
    return {"command": TOOLS_COMMAND[0], "args": TOOLS_COMMAND[1:], "alwaysLoad": True}


def _tool_search_kept(upstream: str, given: Json) -> dict[str, str]:
    """Older releases turn it off for any other base URL, in case that cannot pass it on."""
    is_anthropic = f"{upstream}/".startswith(f"{_ANTHROPIC}/")
    is_chosen = any(_TOOL_SEARCH in env for env in (_users_env(), _projects_env(), given))
    return {_TOOL_SEARCH: "true"} if is_anthropic and not is_chosen else {}


def _users_env() -> Json:
    return dict(os.environ) | _env_in(paths.state_file()) | _env_in(paths.settings_file())


def _projects_env() -> Json:
    return _env_in(Path(".claude/settings.json")) | _env_in(Path(".claude/settings.local.json"))


def _upstream(given: Json, named: str | None) -> str:
    """Where Claude Code would have sent its requests."""
    user = _users_env()
    env = user | _projects_env() | given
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
    return named or text_of(env.get(_URL)) or _ANTHROPIC


def _env_in(file: Path) -> Json:
    return object_of(read_json(file).get("env"))
