"""Codex gets the tools in its config, and hooks that it runs once the user has trusted them."""

import hashlib
import json
from dataclasses import dataclass

from recall_tui.core.content import Json
from recall_tui.core.json_values import object_of, objects_of
from recall_tui.hosts.codex import paths
from recall_tui.hosts.codex.launch import parse_toml, tool_server
from recall_tui.hosts.config_files import read_json, read_settings
from recall_tui.hosts.installer import (
    HOOK_SECONDS,
    SIGNATURE,
    ConfigAddition,
    Feature,
    Installer,
    JsonElements,
    append_command,
    at_end,
    has_appending_hook,
    refuse_if_taken,
    shell_command,
)
from recall_tui.hosts.launch import SERVER
from recall_tui.store.json_edits import Insertion

_HOOK_TOKENS = 12_000  # above this, Codex gives the model a file's name in place of a hook's output
# For each feature its hook's event, as the file of hooks and as the record of trust name it.
_EVENTS: dict[Feature, tuple[str, str]] = {
    "recap": ("SessionStart", "session_start"),
    "restores": ("UserPromptSubmit", "user_prompt_submit"),
    "mid-turn": ("PostToolUse", "post_tool_use"),
}


class CodexInstaller(Installer):
    append_bytes = 40_000  # it counts four to a token

    def additions(self) -> list[ConfigAddition]:
        hooks = paths.home() / "hooks.json"
        return [
            _Tools(("tools", "permissions"), paths.home() / "config.toml"),
            *(
                JsonElements((feature,), hooks, ("hooks", event), [_group(feature)])
                for feature, (event, _) in _EVENTS.items()
            ),
        ]

    def obstacle(self, feature: Feature) -> str:
        """Trust is the user's to give, in Codex. It is recorded by the hook's file and position."""
        if feature not in _EVENTS:
            return ""
        event, recorded = _EVENTS[feature]
        config = parse_toml(read_settings(paths.home() / "config.toml"))
        if object_of(config.get("features")).get("hooks") is False:
            return "features.hooks is off in its config"
        hooks = object_of(read_json(paths.home() / "hooks.json").get("hooks"))
        groups = objects_of(hooks.get(event))
        at = groups.index(ours) if (ours := _group(feature)) in groups else len(groups)
        states = object_of(object_of(config.get("hooks")).get("state"))
        files = (home / "hooks.json" for home in (paths.home(), paths.home().resolve()))
        found = (states.get(f"{file}:{recorded}:{at}:0") for file in files)
        state = object_of(next(filter(None, found), None))
        if state.get("enabled") is False:
            return "its hook is turned off; turn it on with /hooks in Codex"
        trusted = state.get("trusted_hash") == _fingerprint(ours, recorded)
        return "" if trusted else "trust its hooks when Codex asks, or with /hooks"

    def appends(self) -> bool:
        is_there = has_appending_hook(
            read_json(paths.home() / "hooks.json"), _EVENTS["restores"][0]
        )
        return is_there and not self.obstacle("restores")


@dataclass(frozen=True)
class _Tools(ConfigAddition):
    def insertion(self, settings: str) -> Insertion:
        refuse_if_taken(SERVER in object_of(parse_toml(settings).get("mcp_servers")))
        values = (f"{name} = {value}" for name, value in tool_server().items())
        insertion = at_end(settings, f"[mcp_servers.{SERVER}]  # {SIGNATURE}", *values)
        parse_toml(settings + insertion.text)  # an inline `mcp_servers` table takes no more keys
        return insertion


def _fingerprint(group: Json, event: str) -> str:
    """What Codex records of a hook that is trusted. A changed command has to be trusted again."""
    hooks = [hook | {"async": False} for hook in group["hooks"]]
    identity = group | {"event_name": event, "hooks": hooks}
    text = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return f"sha256:{hashlib.sha256(text.encode(errors='replace')).hexdigest()}"


def _group(feature: Feature) -> Json:
    if feature == "recap":
        only, command = {"matcher": "compact"}, shell_command("hook", "codex", "recap")
    else:
        only, command = {}, append_command("codex", confirms=feature == "restores")
    hook = {"type": "command", "command": command, "timeout": HOOK_SECONDS}
    return only | {"hooks": [hook | {"additionalContextLimit": _HOOK_TOKENS}]}
