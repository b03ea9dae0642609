"""Claude Code's mod: its files, and whether Claude Code would let it see requests."""

import hashlib
import json
import os
import re
import shlex
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from recall_tui.core.content import Json
from recall_tui.core.json_values import object_of
from recall_tui.hosts.claude import paths
from recall_tui.hosts.config_files import read_json
from recall_tui.store import atomic, extensions
from recall_tui.store.home import Home

MODULE = "hooks/register.js"
_FIRST_RELEASE = (2, 1, 321)  # that shows a mod the engine's requests
_GUARDED_PLANS = ("team", "enterprise")
_GUARDED = "your organisation keeps mods from Claude Code's requests"
_WITHOUT_MODS = ("--bare", "--safe-mode", "CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE")
_NOT_STEERED = (
    "recall-tui's mod sees no requests here, so this session is not steered. "
    "`recall-tui run --upstream URL -- claude`, with your provider's address, uses the proxy."
)
_SECONDS = 20


def installed_folder() -> Path:
    return paths.home() / "skills/recall-tui"


def files(options: Json | None) -> dict[str, str]:
    """By its place in the plugin, each file's text. `options` are those of an installed mod.

    A mod can import only from its own folder, so its two scripts are joined.
    """
    here = Path(__file__).parent
    about = {"name": "recall-tui", "description": "Sends the model the context that you chose"}
    shared = re.sub(r"(?m)^export ", "", (here.parent / "steering.js").read_text())
    own = re.sub(r"(?m)^import .*\n", "", (here / "mod.js").read_text())
    return {
        MODULE: f"const installed = {json.dumps(options)};\n\n{shared}\n{own}",
        "hooks/hooks.json": json.dumps({"modules": [f"./{Path(MODULE).name}"]}),
        ".claude-plugin/plugin.json": json.dumps(about),
    }


def for_run() -> Path:
    """A plugin in our cache. Claude Code reloads one that changes, so each text has its folder."""
    texts, home = files(None), Home.locate()
    folder = home.cache / f"mod-{hashlib.sha256(repr(texts).encode()).hexdigest()[:12]}"
    for name, text in texts.items():
        if not (file := folder / name).exists():
            home.prepare(file.parent)
            atomic.write_file(file, [text.encode()])
    return folder


def watchdog() -> Json:
    """Settings that tell the person if the mod did not load: mods can be switched off remotely."""
    attached = f'{shlex.quote(str(extensions.attached_file("")))}/"$CLAUDE_CODE_SESSION_ID"'
    warning = shlex.quote(json.dumps({"systemMessage": _NOT_STEERED}))
    hook = {"type": "command", "command": f"test -e {attached} || echo {warning}"}
    return {"hooks": {"Stop": [{"hooks": [hook]}]}}


def obstacle(program: str | None, arguments: Sequence[str] = ()) -> str:
    """Why the mod would not see requests, as far as that can be told beforehand. Often empty."""
    if flags := [flag for flag in _WITHOUT_MODS if flag in arguments or os.environ.get(flag)]:
        return f"{flags[0]} turns mods off"
    if read_json(paths.settings_file()).get("disableAllHooks"):
        return "disableAllHooks is set in its settings"
    if any(paths.managed_folder().glob("managed-*")) or read_json(
        paths.home() / "remote-settings.json"
    ):
        return _GUARDED
    if program is None:  # an editor has its own copy
        return ""
    release = tuple(map(int, re.findall(r"\d+", _answer(program, "--version"))[:3]))
    if release < _FIRST_RELEASE:
        return f"our mod needs Claude Code {'.'.join(map(str, _FIRST_RELEASE))} or later"
    with suppress(ValueError):  # Claude Code itself says, so that we open no file of credentials
        status = object_of(json.loads(_answer(program, "auth", "status")))
        return _GUARDED if status.get("subscriptionType") in _GUARDED_PLANS else ""
    return ""


def _answer(*command: str) -> str:
    with suppress(OSError, subprocess.TimeoutExpired):
        return subprocess.run(
            command, capture_output=True, text=True, errors="replace", stdin=subprocess.DEVNULL,
            timeout=_SECONDS, check=False,
        ).stdout  # fmt: skip
    return ""
