"""What each host is told for one run: where our proxy is, and how to start our tools.

Claude Code and Codex take a base URL. pi, OpenCode and DSH each speak to many providers, so they
load a shim that has each request rendered, and then send it themselves.
"""

import hashlib
import json
import os
import subprocess
import sys
import tomllib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryFile

from recall_tui.core.content import Json
from recall_tui.engine.places import claude_home, codex_home
from recall_tui.errors import RecallError
from recall_tui.formats.base import object_of, text_of
from recall_tui.store import atomic
from recall_tui.store.home import Home

SERVER = "recall"
SHIMS = Path(__file__).with_name("shims")
# -P, or a project's own modules would be imported in place of ours.
TOOLS_COMMAND = [sys.executable, "-P", "-m", "recall_tui", "mcp"]
# Codex and DSH start a tool server with few variables, and these say where things are.
TOOLS_VARIABLES = (
    "RECALL_HOME", "RECALL_OFFLINE", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME",
    "CODEX_HOME", "DSH_HOME", "HF_HOME", "TIKTOKEN_CACHE_DIR",
)  # fmt: skip

_CLAUDE_URL = "ANTHROPIC_BASE_URL"
_CLAUDE_CLOUDS = tuple(f"CLAUDE_CODE_USE_{cloud}" for cloud in ("BEDROCK", "VERTEX", "FOUNDRY"))
_TOOLS_ONLY = "`recall-tui install {}` gives it the tools, and `write` prunes between runs"


@dataclass(frozen=True, slots=True)
class Run:
    program: str
    arguments: list[str]
    url: str  # the proxy as a base URL
    hook: str  # and as a shim calls it
    upstream: str | None  # if the user has named one


@dataclass(frozen=True, slots=True)
class Start:
    arguments: list[str]
    env: dict[str, str] = field(default_factory=dict)
    upstream: str = ""


def known(name: str) -> str:
    if name not in PREPARE:
        raise RecallError(
            f"{name!r} is no host that we know; choose one of {', '.join(PREPARE)}, "
            "or point another at `recall-tui proxy`"
        )
    return name


def claude_state() -> Path:
    return (claude_home() if os.environ.get("CLAUDE_CONFIG_DIR") else Path.home()) / ".claude.json"


def claude_server() -> Json:
    """Without `alwaysLoad` the model would have to search for a tool before it could use it."""
    return {"command": TOOLS_COMMAND[0], "args": TOOLS_COMMAND[1:], "alwaysLoad": True}


def codex_server() -> dict[str, str]:
    """Each value is TOML."""
    values = {"command": TOOLS_COMMAND[0], "args": TOOLS_COMMAND[1:], "env_vars": TOOLS_VARIABLES}
    values |= {"default_tools_approval_mode": "approve", "omit_tools_from": ["deferred"]}
    return {name: json.dumps(value, ensure_ascii=False) for name, value in values.items()}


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


def _claude(run: Run) -> Start:
    """Its settings outrank the environment, so the base URL goes into both."""
    arguments = list(run.arguments)
    given = _take(arguments, "--settings")
    own = (
        parse_json(given[-1] if given[-1].lstrip().startswith("{") else Path(given[-1]).read_text())
        if given
        else {}
    )
    env = dict(os.environ) | _env_in(claude_state()) | _env_in(claude_home() / "settings.json")
    usual = env.get(_CLAUDE_URL)
    for name in ("settings.json", "settings.local.json"):
        env |= _env_in(Path(".claude", name))
    # A project's file arrives with a cloned repository, and may not say where the user's key goes.
    if env.get(_CLAUDE_URL) != usual and not (
        run.upstream or _CLAUDE_URL in object_of(own.get("env"))
    ):
        raise RecallError(
            f"this project's settings name their own {_CLAUDE_URL}; "
            "if you trust it, repeat it with --upstream"
        )
    env |= object_of(own.get("env"))
    if cloud := next(
        (
            name
            for name in _CLAUDE_CLOUDS
            if str(env.get(name, "")).lower() not in ("", "0", "false")
        ),
        None,
    ):
        raise RecallError(
            f"with {cloud}, Claude Code cannot be steered; {_TOOLS_ONLY.format('claude')}"
        )
    permissions = object_of(own.get("permissions"))
    own["permissions"] = permissions | {"allow": [*permissions.get("allow", []), f"mcp__{SERVER}"]}
    own["env"] = object_of(own.get("env")) | {_CLAUDE_URL: run.url}
    servers = {"mcpServers": {SERVER: claude_server()}}
    ours = [
        "--mcp-config",
        json.dumps(servers),
        "--settings",
        _unlisted(own) if given else json.dumps(own),
    ]
    upstream = run.upstream or text_of(env.get(_CLAUDE_URL)) or "https://api.anthropic.com"
    return Start([*ours, *arguments], {_CLAUDE_URL: run.url}, upstream)


def _unlisted(settings: Json) -> str:
    """A file with no name, which the host inherits. The user's settings may hold a key, and that
    belongs neither on a command line nor in our store."""
    with TemporaryFile() as file:
        file.write(json.dumps(settings).encode())
        file.seek(0)
        descriptor = os.dup(file.fileno())
    os.set_inheritable(descriptor, True)
    return f"/dev/fd/{descriptor}"


def _codex(run: Run) -> Start:
    arguments = list(run.arguments)
    given = _take(arguments, "-c", "--config")
    profiles = (f"{name}.config.toml" for name in _take(list(arguments), "-p", "--profile"))
    files = [
        Path("/etc/codex/config.toml"),
        *(codex_home() / n for n in ("config.toml", *profiles)),
    ]
    config: Json = {}
    for layer in (
        *(parse_toml(file.read_text()) for file in files if file.is_file()),
        *map(_override, given),
    ):
        config |= dict(_flattened(layer))
    provider = "oss" if "--oss" in arguments else config.get("model_provider", "openai")
    key = "openai_base_url" if provider == "openai" else f"model_providers.{provider}.base_url"
    if provider != "openai" and key not in config:
        raise RecallError(
            f"Codex's provider {provider!r} has no base_url in its config, "
            f"so it cannot be steered; {_TOOLS_ONLY.format('codex')}"
        )
    upstream = run.upstream or text_of(config.get(key)) or _codex_default(run.program)
    settings = [*given, f'{key}="{run.url}"', "features.enable_request_compression=false"]
    # It gives a server that is not required one second, and then starts the turn without it.
    server = codex_server() | {"required": "true", "startup_timeout_sec": "60"}
    settings += [f"mcp_servers.{SERVER}.{name}={value}" for name, value in server.items()]
    return Start([*(word for one in settings for word in ("-c", one)), *arguments], {}, upstream)


def _codex_default(program: str) -> str:
    """Codex itself says how it is logged in, so that we open no file of credentials."""
    status = subprocess.run(
        [program, "login", "status"], capture_output=True, text=True, stdin=subprocess.DEVNULL
    )
    if status.returncode and not os.environ.get("CODEX_API_KEY"):
        raise RecallError("Codex is not logged in; run `codex login` first, or name --upstream")
    by_key = "API key" in status.stdout + status.stderr or os.environ.get("CODEX_API_KEY")
    return "https://api.openai.com/v1" if by_key else "https://chatgpt.com/backend-api/codex"


def _pi(run: Run) -> Start:
    return Start(["--extension", str(SHIMS / "pi.js"), *run.arguments], _for_shims(run))


def _opencode(run: Run) -> Start:
    config = parse_json(os.environ.get("OPENCODE_CONFIG_CONTENT") or "{}")
    config["plugin"] = [*config.get("plugin", []), (SHIMS / "opencode.js").as_uri()]
    return Start(run.arguments, _for_shims(run) | {"OPENCODE_CONFIG_CONTENT": json.dumps(config)})


def _dsh(run: Run) -> Start:
    plugins, patches = [{"id": "recall-tui", "name": str(SHIMS / "dsh.js")}], dsh_patches()
    if not (patches.is_file() and dsh_server()["id"] in patches.read_text()):
        plugins.append(dsh_server())
    text, home = json.dumps([{"insert": plugins}]).encode(), Home.locate()
    patch = home.prepare(home.cache) / f"dsh-{hashlib.sha256(text).hexdigest()[:12]}.yml"
    atomic.write_file(patch, [text])
    at = run.arguments[:1] == ["web"]  # that command takes its options after its name
    return Start([*run.arguments[:at], "--patch", str(patch), *run.arguments[at:]], _for_shims(run))


PREPARE: dict[str, Callable[[Run], Start]] = {
    "claude": _claude, "codex": _codex, "pi": _pi, "opencode": _opencode, "dsh": _dsh,
}  # fmt: skip


def _for_shims(run: Run) -> dict[str, str]:
    return {"RECALL_HOOK": run.hook, "RECALL_TOOLS": json.dumps(TOOLS_COMMAND)}


def _take(arguments: list[str], *names: str) -> list[str]:
    """Remove an option wherever it stands before `--`, and give its values."""
    values, at = [], 0
    while at < len(arguments) and arguments[at] != "--":
        name, equals, value = arguments[at].partition("=")
        if name in names and (equals or at + 1 < len(arguments)):
            values.append(value if equals else arguments.pop(at + 1))
            del arguments[at]
        else:
            at += 1
    return values


def parse_json(text: str) -> Json:
    try:
        return object_of(json.loads(text))
    except ValueError as error:
        raise RecallError(f"the host's settings are not valid JSON: {error}; mend them") from None


def parse_toml(text: str) -> Json:
    try:
        return tomllib.loads(text)
    except ValueError as error:
        raise RecallError(f"Codex's config is not valid TOML: {error}; mend it") from None


def _env_in(file: Path) -> Json:
    text = file.read_text(encoding="utf-8-sig") if file.is_file() else ""
    return object_of(parse_json(text.strip() or "{}").get("env"))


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
