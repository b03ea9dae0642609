"""Codex, which takes every setting on its command line."""

import json
import os
import subprocess
import tomllib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from recall_tui.core.content import Json
from recall_tui.core.errors import RecallError
from recall_tui.core.json_values import text_of
from recall_tui.hosts.codex import paths
from recall_tui.hosts.config_files import read_settings
from recall_tui.hosts.launch import (
    SERVER,
    TOOLS_COMMAND,
    TOOLS_ONLY,
    TOOLS_VARIABLES,
    Launch,
    Launcher,
    LaunchRequest,
    take_option,
)

_CHATGPT_PATH = "/backend-api/codex"


class CodexLauncher(Launcher):
    takes_base_url = True
    session_header = "thread-id"
    session_meta_key = "threadId"
    moves_sessions = True  # at a rewind
    batch_words = ("exec", "e", "review")

    def prepare(self, request: LaunchRequest) -> Launch:
        arguments = list(request.arguments)
        given = take_option(arguments, "-c", "--config")
        config = _config(take_option(list(arguments), "-p", "--profile"), given)
        provider = "oss" if "--oss" in arguments else config.get("model_provider", "openai")
        key = "openai_base_url" if provider == "openai" else f"model_providers.{provider}.base_url"
        if provider != "openai" and key not in config:
            raise RecallError(
                f"Codex's provider {provider!r} has no base_url in its config, "
                f"so it cannot be steered; {TOOLS_ONLY.format('codex')}"
            )
        upstream = (
            request.upstream or text_of(config.get(key)) or _default_upstream(request.program)
        )
        # It offers ChatGPT's own routes only where the base URL ends as theirs does.
        url = request.url + _CHATGPT_PATH * upstream.rstrip("/").endswith(_CHATGPT_PATH)
        settings = [*given, f'{key}="{url}"', "features.enable_request_compression=false"]
        # It gives a server that is not required one second, and then starts the turn without it.
        tools = tool_server() | {"required": "true", "startup_timeout_sec": "60"}
        tools["cwd"] = json.dumps(str(Path.cwd()), ensure_ascii=False)  # a session's may be gone
        settings += [f"mcp_servers.{SERVER}.{name}={value}" for name, value in tools.items()]
        return Launch([*config_flags(settings), *arguments], {}, upstream)


def config_flags(settings: Iterable[str]) -> list[str]:
    return [word for setting in settings for word in ("-c", setting)]


def tool_server() -> dict[str, str]:
    """Each value is TOML."""
    values = {"command": TOOLS_COMMAND[0], "args": TOOLS_COMMAND[1:], "env_vars": TOOLS_VARIABLES}
    values |= {"default_tools_approval_mode": "approve", "omit_tools_from": ["deferred"]}
    return {name: json.dumps(value, ensure_ascii=False) for name, value in values.items()}


def parse_toml(text: str) -> Json:
    try:
        return tomllib.loads(text)
    except ValueError as error:
        raise RecallError(f"Codex's config is not valid TOML: {error}; correct it") from None


def _config(profiles: list[str], overrides: list[str]) -> Json:
    """By dotted key, the settings that Codex would run with."""
    names = ["config.toml", *(f"{profile}.config.toml" for profile in profiles)]
    files = [Path("/etc/codex/config.toml"), *(paths.home() / name for name in names)]
    layers = [parse_toml(read_settings(file)) for file in files if file.is_file()]
    layers += map(_override, overrides)
    return {key: value for layer in layers for key, value in _flattened(layer)}


def _default_upstream(program: str) -> str:
    """Codex itself says how it is logged in, so that we open no file of credentials."""
    status = subprocess.run(
        [program, "login", "status"], capture_output=True, text=True, stdin=subprocess.DEVNULL
    )
    if status.returncode and not os.environ.get("CODEX_API_KEY"):
        raise RecallError("Codex is not logged in; run `codex login` first, or name --upstream")
    by_key = "API key" in status.stdout + status.stderr or os.environ.get("CODEX_API_KEY")
    return "https://api.openai.com/v1" if by_key else f"https://chatgpt.com{_CHATGPT_PATH}"


def _override(setting: str) -> Json:
    """Codex takes a value that is not TOML as a string."""
    with suppress(ValueError):
        return tomllib.loads(setting)
    key, _, value = setting.partition("=")
    return {key.strip(): value.strip()}


def _flattened(table: Json, prefix: str = "") -> Iterator[tuple[str, object]]:
    for name, value in table.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value
