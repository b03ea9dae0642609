"""Claude Code loads our mod, or else gets a proxy as its base URL.

Its settings outrank the environment, so our variables go into both.
"""

import json
import os
from collections.abc import Mapping
from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import Any

from recall_tui.core.content import Json
from recall_tui.core.errors import RecallError
from recall_tui.core.json_values import object_of, without
from recall_tui.hosts.claude import mod, paths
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
from recall_tui.hosts.providers import network
from recall_tui.store import atomic, posix

_URL = "ANTHROPIC_BASE_URL"
_ANTHROPIC = "https://api.anthropic.com"
# On by default at Anthropic's address. For any other, Claude Code turns them off.
_DIRECT_FEATURES = {
    "ENABLE_TOOL_SEARCH": "true",
    "CLAUDE_CODE_ENABLE_FINE_GRAINED_TOOL_STREAMING": "1",
}
# With these, requests do not go to the base URL.
_OTHER_PROVIDERS = (
    "BEDROCK", "VERTEX", "FOUNDRY", "MANTLE", "ANTHROPIC_AWS", "ANTHROPIC_GOOGLE_CLOUD",
)  # fmt: skip
_PROXY_VARIABLES = ("https_proxy", "http_proxy", "all_proxy")  # whatever the URL's scheme
_PROJECT_FILES = (Path(".claude/settings.json"), Path(".claude/settings.local.json"))
_OUR_TOOLS = f"mcp__{SERVER}"
_NO_TOOLS = "your organisation chooses Claude Code's MCP servers, so the agent gets no recall tools"
_UNTRUSTED = "Claude Code does not trust this folder yet, so its network settings are not used"


class ClaudeLauncher(Launcher):
    takes_base_url = True
    session_header = "x-claude-code-session-id"
    call_meta_key = "claudecode/toolUseId"
    batch_words = ("-p", "--print", "--bg", "--background")

    def needs_proxy(self, program: str, arguments: list[str]) -> bool:
        layers = [*map(read_json, _PROJECT_FILES), _take_settings(list(arguments))]
        has_no_hooks = any(layer.get("disableAllHooks") for layer in layers)
        return has_no_hooks or bool(mod.obstacle(program, arguments))

    def prepare(self, request: LaunchRequest) -> Launch:
        arguments = list(request.arguments)
        settings = _take_settings(arguments)
        managed, is_private = _managed_settings(), "env" in settings
        first = _env_of(settings) | _env_of(managed)
        if request.url:
            start = _behind_proxy(request, first, _env_of(managed))
            if start.upstream and _is_anthropic(start.upstream.url):
                # It fetches an organisation's policy only at that address: pass on the last copy.
                settings = _merged(settings, read_json(paths.home() / "remote-settings.json"))
        else:
            _refuse_other_providers(_users_env() | _projects_env() | first)
            start = Launch(["--plugin-dir", str(mod.for_run())])
            settings = _merged(settings, mod.watchdog())
        settings = _merged(settings, {"env": start.env | dict(request.variables)})
        settings = _merged(settings, {"permissions": {"allow": [_OUR_TOOLS]}})
        ours = ["--mcp-config", json.dumps({"mcpServers": {SERVER: tool_server()}})]
        if paths.has_managed_servers() or managed.get("disableSideloadFlags"):
            ours, start = [], replace(start, warnings=(*start.warnings, _NO_TOOLS))
        text = json.dumps(settings)
        if is_private:  # a variable may hold a key, which belongs in no store and no argument
            text = posix.inherited_file(text.encode())
        elif request.settings_file:
            atomic.write_file(request.settings_file, [text.encode()])
            text = str(request.settings_file)
        return replace(start, arguments=[*start.arguments, *ours, "--settings", text, *arguments])

    def finish(self, settings_file: Path) -> None:
        """A background session is woken with the arguments that it had, however much later."""
        jobs = paths.home().glob("jobs/*/state.json")
        if not any(settings_file.name.encode() in job.read_bytes() for job in jobs):
            settings_file.unlink(missing_ok=True)
        elif _URL in _env_of(settings := read_json(settings_file)):
            atomic.write_file(settings_file, [json.dumps(without(settings, "env")).encode()])

    def session_id(self, headers: Mapping[str, str]) -> str:
        agent = headers.get("x-claude-code-agent-id")
        return f"agent-{agent}" if agent else super().session_id(headers)


def tool_server() -> Json:
    """Without `alwaysLoad` the model would have to search for a tool before it could use it."""
    return {"command": TOOLS_COMMAND[0], "args": TOOLS_COMMAND[1:], "alwaysLoad": True}


def _take_settings(arguments: list[str]) -> Json:
    given = "".join(take_option(arguments, "--settings")[-1:]).strip()
    is_file = given and not given.startswith("{")
    return parse_json(Path(given).read_text(errors="surrogateescape") if is_file else given)


def _behind_proxy(request: LaunchRequest, first: dict[str, str], managed: dict[str, str]) -> Launch:
    env, warnings = _environment(first, request.upstream)
    _refuse_other_providers(env)
    if _URL in managed:
        raise _unsteerable(f"{_URL} in its managed settings")
    url = request.upstream or env.get(_URL) or _ANTHROPIC
    # The switch that treats another address as Anthropic's stays off: with it, each request
    # carries a checksum of its body, which a changed request would not match.
    changes = {_URL: request.url, **network.loopback_exemption(_projects_env() | env, managed)}
    if _is_anthropic(url):
        changes |= {name: on for name, on in _DIRECT_FEATURES.items() if name not in env}
    # Claude Code itself ignores a SOCKS proxy.
    usable = {name: value for name, value in env.items() if not value.startswith("socks")}
    upstream = network.Upstream.at(network.checked(url), usable, _PROXY_VARIABLES)
    return Launch([], changes, upstream, warnings)


def _is_anthropic(url: str) -> bool:
    return f"{url}/".startswith(f"{_ANTHROPIC}/")


def _environment(
    first: dict[str, str], named: str | None
) -> tuple[dict[str, str], tuple[str, ...]]:
    """The variables that Claude Code would run with, and a warning if some are left out.

    `first` outrank the others. A project's file arrives with a cloned repository, so until the
    user has trusted it, it may not say where their key goes.
    """
    user, project = _users_env(), _projects_env()
    if _is_trusted(read_json(paths.state_file())):
        return user | project | first, ()
    changed = [name for name in project if name not in first and project[name] != user.get(name)]
    if _URL in changed and not named:
        raise RecallError(
            f"this project's settings name their own {_URL}; if you trust it, give it as --upstream"
        )
    kept = {name: value for name, value in project.items() if not network.is_network_variable(name)}
    return user | kept | first, (_UNTRUSTED,) if set(changed) - set(kept) else ()


def _is_trusted(state: Json) -> bool:
    projects, here = object_of(state.get("projects")), Path.cwd()
    for folder in (here, *here.parents):
        if object_of(projects.get(str(folder))).get("hasTrustDialogAccepted") is True:
            return True
        if (folder / ".git").exists():  # trust in a folder does not reach a repository inside it
            break
    return False


def _refuse_other_providers(env: Mapping[str, str]) -> None:
    for switch in (f"CLAUDE_CODE_USE_{provider}" for provider in _OTHER_PROVIDERS):
        if env.get(switch, "").lower() in ("1", "true", "yes", "on"):
            raise _unsteerable(switch)


def _unsteerable(cause: str) -> RecallError:
    return RecallError(f"with {cause}, Claude Code cannot be steered", TOOLS_ONLY.format("claude"))


def _managed_settings() -> Json:
    folder = paths.managed_folder()
    files = [folder / "managed-settings.json", *sorted(folder.glob("managed-settings.d/*.json"))]
    return reduce(_merged, map(read_json, files))


def _users_env() -> dict[str, str]:
    state, settings = read_json(paths.state_file()), read_json(paths.settings_file())
    return dict(os.environ) | _env_of(state) | _env_of(settings)


def _projects_env() -> dict[str, str]:
    shared, local = _PROJECT_FILES
    return _env_of(read_json(shared)) | _env_of(read_json(local))


def _env_of(settings: Json) -> dict[str, str]:
    return {name: str(value) for name, value in object_of(settings.get("env")).items()}


def _merged(lower: Any, higher: Any) -> Any:
    """Two layers of settings, joined as Claude Code joins them."""
    if isinstance(lower, dict) and isinstance(higher, dict):
        return lower | {name: _merged(lower.get(name), value) for name, value in higher.items()}
    return lower + higher if isinstance(lower, list) and isinstance(higher, list) else higher
