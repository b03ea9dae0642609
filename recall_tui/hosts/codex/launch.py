"""Codex, which takes every setting on its command line."""

import json
import os
import re
import subprocess
import threading
import tomllib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from msgspec import structs

from recall_tui.core.content import Json
from recall_tui.core.errors import RecallError
from recall_tui.core.json_values import dumps, object_of, text_of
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
from recall_tui.hosts.providers import network
from recall_tui.hosts.writer import events

_CHATGPT = "https://chatgpt.com"
_CHATGPT_PATH = "/backend-api/codex"
_LOAD_BALANCER_COOKIES = ("__cf", "_cf", "cf_", "__oailb")
_ASSIGNMENT = re.compile(r"""(?m)^\s*(?:export\s+)?(\w+)\s*=[ \t]*(?:"(.*?)"|'(.*?)'|(\S*))""")
_QUERY_SECONDS = 30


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
        fixed = _env_file()
        env = dict(os.environ) | fixed
        exemption = network.loopback_exemption(env, fixed)
        base_url = request.upstream or text_of(config.get(key)) or _default_url(request.program)
        upstream, url = _upstream(base_url, env), request.url
        if base_url.rstrip("/").endswith(_CHATGPT_PATH):
            url += _CHATGPT_PATH  # it offers ChatGPT's own routes only at a URL that ends so
            own = (_CHATGPT, text_of(config.get("chatgpt_base_url")))
            if urlsplit(base_url).netloc in (urlsplit(one).netloc for one in own):
                workspace = _workspace([request.program, *config_flags(given)])
                upstream = _in_workspace(base_url, workspace, env)
        if config.get("features.unbounded_connection_retries") is not False:
            upstream = structs.replace(upstream, waits_for_network=True)
        settings = [*given, f'{key}="{url}"', "features.enable_request_compression=false"]
        # It gives a server that is not required one second, and then starts the turn without it.
        tools = tool_server() | {"required": "true", "startup_timeout_sec": "60"}
        tools["cwd"] = json.dumps(str(Path.cwd()), ensure_ascii=False)  # a session's may be gone
        settings += [f"mcp_servers.{SERVER}.{name}={value}" for name, value in tools.items()]
        return Launch([*config_flags(settings), *arguments], exemption, upstream)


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


def _default_url(program: str) -> str:
    """Codex itself says how it is logged in, so that we open no file of credentials."""
    status = subprocess.run(
        [program, "login", "status"], capture_output=True, text=True, stdin=subprocess.DEVNULL
    )
    if status.returncode and not os.environ.get("CODEX_API_KEY"):
        raise RecallError("Codex is not logged in; run `codex login` first, or name --upstream")
    by_key = "API key" in status.stdout + status.stderr or os.environ.get("CODEX_API_KEY")
    return "https://api.openai.com/v1" if by_key else _CHATGPT + _CHATGPT_PATH


def _env_file() -> dict[str, str]:
    """The network variables in Codex's `.env`, which outrank its environment."""
    found = _ASSIGNMENT.findall(read_settings(paths.home() / ".env"))
    return {name: "".join(value) for name, *value in found if network.is_network_variable(name)}


def _upstream(url: str, env: dict[str, str]) -> network.Upstream:
    own = {name: value for name, value in env.items() if not name.startswith(("CLAUDE", "NODE"))}
    return network.Upstream.at(network.checked(url), own)


def _in_workspace(url: str, workspace: Json, env: dict[str, str]) -> network.Upstream:
    """A ChatGPT workspace may be bound to a region, by an origin and a header of its own."""
    origin = text_of(workspace.get("backendOrigin")).rstrip("/")
    region, account = workspace.get("accountRoutingOverride"), workspace.get("chatgptAccountId")
    is_bound = region not in (None, "NO_CONSTRAINT")
    return structs.replace(
        _upstream(origin + urlsplit(url).path if origin else url, env),
        headers={"x-openai-account-routing-override": text_of(region)} if is_bound else {},
        only_for={"chatgpt-account-id": text_of(account)} if account else {},
        cookies=_LOAD_BALANCER_COOKIES,
    )


def _workspace(command: list[str]) -> Json:
    """Asks Codex how it would route this log-in. It applies that only to ChatGPT's own address."""
    client = {"name": "recall-tui", "version": "1"}
    hello = {"clientInfo": client, "capabilities": {"experimentalApi": True}}
    messages = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "initialized"},
        {"id": 2, "method": "account/read", "params": {}},
    ]
    with subprocess.Popen(
        [*command, "app-server"], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL, encoding="utf-8", errors="replace",
    ) as server:  # fmt: skip
        assert server.stdin and server.stdout
        limit = threading.Timer(_QUERY_SECONDS, server.terminate)
        limit.start()
        with suppress(BrokenPipeError):
            os.write(server.stdin.fileno(), b"".join(dumps(one) + b"\n" for one in messages))
        answers = (event for line in server.stdout for event in events(line))
        answer = next((one for one in answers if one.get("id") == 2), {})
        limit.cancel()
        server.terminate()
    if "result" not in answer:  # Codex itself sends nothing until it knows
        raise RecallError(
            "Codex cannot tell which region your ChatGPT workspace is bound to",
            "check the network and `codex login status`, and try again",
        )
    return object_of(object_of(answer["result"]).get("workspaceRouting"))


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
