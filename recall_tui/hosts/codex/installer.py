"""Codex gets the tools in its config, and a hook that it runs once the user has trusted it."""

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
    at_end,
    refuse_if_taken,
    shell_command,
)
from recall_tui.hosts.launch import SERVER
from recall_tui.store.json_edits import Insertion

_HOOK_TOKENS = 12_000  # above this, Codex gives the model a file's name in place of a hook's output


class CodexInstaller(Installer):
    def additions(self) -> list[ConfigAddition]:
        hooks = paths.home() / "hooks.json"
        return [
            _Tools(("tools", "permissions"), paths.home() / "config.toml"),
            JsonElements(("recap",), hooks, ("hooks", "SessionStart"), [_after_compaction()]),
        ]

    def obstacle(self, feature: Feature) -> str:
        """Trust is the user's to give, in Codex. It is recorded by the hook's file and position."""
        if feature != "recap":
            return ""
        config = parse_toml(read_settings(paths.home() / "config.toml"))
        if object_of(config.get("features")).get("hooks") is False:
            return "features.hooks is off in its config"
        hooks = object_of(read_json(paths.home() / "hooks.json").get("hooks"))
        groups = objects_of(hooks.get("SessionStart"))
        at = groups.index(ours) if (ours := _after_compaction()) in groups else len(groups)
        states = object_of(object_of(config.get("hooks")).get("state"))
        files = (home / "hooks.json" for home in (paths.home(), paths.home().resolve()))
        found = (states.get(f"{file}:session_start:{at}:0") for file in files)
        state = object_of(next(filter(None, found), None))
        if state.get("enabled") is False:
            return "its hook is turned off; turn it on with /hooks in Codex"
        trusted = state.get("trusted_hash") == _fingerprint(ours)
        return "" if trusted else "trust its hook when Codex asks, or with /hooks"


@dataclass(frozen=True)
class _Tools(ConfigAddition):
    def insertion(self, settings: str) -> Insertion:
        refuse_if_taken(SERVER in object_of(parse_toml(settings).get("mcp_servers")))
        values = (f"{name} = {value}" for name, value in tool_server().items())
        insertion = at_end(settings, f"[mcp_servers.{SERVER}]  # {SIGNATURE}", *values)
        parse_toml(settings + insertion.text)  # an inline `mcp_servers` table takes no more keys
        return insertion


def _fingerprint(group: Json) -> str:
    """What Codex records of a hook that is trusted. A changed command has to be trusted again."""
    hooks = [hook | {"async": False} for hook in group["hooks"]]
    identity = group | {"event_name": "session_start", "hooks": hooks}
    text = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return f"sha256:{hashlib.sha256(text.encode(errors='replace')).hexdigest()}"


def _after_compaction() -> Json:
    command = shell_command("hook", "codex", "recap")
    hook = {"type": "command", "command": command, "timeout": HOOK_SECONDS}
    return {"matcher": "compact", "hooks": [hook | {"additionalContextLimit": _HOOK_TOKENS}]}
