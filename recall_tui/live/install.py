"""`install` inserts one piece of text into one file of a host's, and `uninstall` takes it out.

Nothing else in the file is touched or copied. A receipt says what was inserted and created.
"""

import json
import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from recall_tui.core.content import Json
from recall_tui.core.json_values import object_of
from recall_tui.discovery.places import codex_home
from recall_tui.errors import RecallError
from recall_tui.hosts import shim_launch
from recall_tui.hosts.claude import launch as claude
from recall_tui.hosts.codex import launch as codex
from recall_tui.hosts.launch import SERVER, TOOLS_COMMAND, parse_json
from recall_tui.live import launchers
from recall_tui.store import atomic
from recall_tui.store.home import VERSION, Home, refuse_newer

_SIGNATURE = "Added by `recall-tui install`; `recall-tui uninstall` removes it."


@dataclass(frozen=True, slots=True)
class Edit:
    path: Path
    text: str  # what is inserted or removed; empty if there is nothing to do


def install(host: str, dry_run: bool = False) -> Edit:
    path, insertion = _place(launchers.known(host))
    old, earlier = _read(path), _receipt(host)
    if earlier and Path(earlier["path"]) != path:
        raise RecallError(f"the tools are installed in {earlier['path']}; uninstall them first")
    rest = _without(host, old, earlier) if earlier else old
    at, text = insertion(rest)
    if earlier and earlier["text"] == text and rest != old:
        return Edit(path, "")
    if not dry_run:
        created = [str(place) for place in (path, *path.parents) if not place.exists()]
        receipt = {"path": str(path), "text": text, "created": earlier.get("created", created)}
        file = _receipt_file(host)
        Home.locate().prepare(file.parent)
        atomic.write_file(file, [json.dumps({"version": VERSION, **receipt}).encode()])
        _write(path, rest[:at] + text + rest[at:])
    return Edit(path, text)


def uninstall(host: str, dry_run: bool = False) -> Edit:
    receipt = _receipt(launchers.known(host))
    if not receipt:
        return Edit(_place(host)[0], "")
    path = Path(receipt["path"])
    old = _read(path)
    new = _without(host, old, receipt)
    if not dry_run:
        if not new and str(path) in receipt["created"]:
            path.unlink(missing_ok=True)
            with suppress(OSError):  # a folder that the host has used since then stays
                for folder in receipt["created"][1:]:
                    Path(folder).rmdir()
        elif new != old:
            _write(path, new)
        _receipt_file(host).unlink()
    return Edit(path, receipt["text"] if new != old else "")


def _place(host: str) -> tuple[Path, Callable[[str], tuple[int, str]]]:
    """The file, and what gives the offset and the text to insert into its content."""
    pi = Path(os.environ.get("PI_CODING_AGENT_DIR") or "~/.pi/agent").expanduser()
    config = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    path, insertion = {
        "claude": (claude.state_file(), _for_claude),
        "codex": (codex_home() / "config.toml", _for_codex),
        "pi": (pi / "extensions/recall-tui.js", _for_pi),
        "opencode": (config / "opencode/plugins/recall-tui.js", _for_opencode),
        "dsh": (shim_launch.dsh_patches(), _for_dsh),
    }[host]
    return path.absolute(), insertion


def _for_claude(old: str) -> tuple[int, str]:
    ours = {SERVER: claude.server()}
    if not old.strip():
        return 0, json.dumps({"mcpServers": ours}, indent=2) + "\n"
    state = parse_json(old)
    servers = object_of(state.get("mcpServers"))
    _refuse_if(SERVER in servers)
    wanted = state | {"mcpServers": servers | ours}

    def attempts() -> Iterator[tuple[int, Json, bool]]:
        yield old.find("{") + 1, {"mcpServers": ours}, bool(state)
        for found in re.finditer(r'"mcpServers"\s*:\s*\{', old):  # each project has one too
            yield found.end(), ours, bool(servers)

    for at, members, has_more in attempts():
        text = json.dumps(members)[1:-1] + "," * has_more
        with suppress(ValueError):
            if json.loads(old[:at] + text + old[at:]) == wanted:
                return at, text
    raise RecallError("mcpServers in Claude Code's settings is no object; mend it")


def _for_codex(old: str) -> tuple[int, str]:
    _refuse_if(SERVER in object_of(codex.parse_toml(old).get("mcp_servers")))
    values = (f"{name} = {value}" for name, value in codex.server().items())
    at, text = _appended(old, f"[mcp_servers.{SERVER}]  # {_SIGNATURE}", *values)
    codex.parse_toml(old + text)
    return at, text


def _for_pi(old: str) -> tuple[int, str]:
    _refuse_if(bool(old))
    return _appended(
        old,
        f"// {_SIGNATURE}",
        f"import {{ offerTools }} from {json.dumps(str(shim_launch.SHIMS / 'pi/tools.js'))};",
        f"const command = {json.dumps(TOOLS_COMMAND)};",
        "// Under `recall-tui run` the tools are there already.",
        "export default (pi) => process.env.RECALL_HOOK || offerTools(pi, command);",
    )


def _for_opencode(old: str) -> tuple[int, str]:
    _refuse_if(bool(old))
    return _appended(
        old,
        f"// {_SIGNATURE}",
        f"const {SERVER} = {json.dumps({'type': 'local', 'command': TOOLS_COMMAND})};",
        "export const Recall = async () => ({",
        f"  config: async (config) => void (config.mcp = {{ ...config.mcp, {SERVER} }}),",
        "});",
    )


def _for_dsh(old: str) -> tuple[int, str]:
    """The file is a YAML list, in brackets or in lines."""
    _refuse_if(shim_launch.dsh_server()["id"] in old)
    patch = json.dumps({"insert": [shim_launch.dsh_server()]})
    if bracket := re.match(r"(?:\s|#.*\n|---)*\[", old):
        return bracket.end(), f"{patch},"
    first = re.search(r"^( *)-\s", old, re.MULTILINE)
    return _appended(old, f"{first[1] if first else ''}- {patch}  # {_SIGNATURE}")


def _appended(old: str, *lines: str) -> tuple[int, str]:
    end = "\r\n" if "\r\n" in old else "\n"
    return len(old), end * bool(old) + end.join(lines) + end


def _without(host: str, text: str, receipt: Json) -> str:
    if receipt["text"] in text:
        return text.replace(receipt["text"], "", 1)
    if host == "claude" and text.strip():  # it writes its file anew at every start
        state = parse_json(text)
        if object_of(state.get("mcpServers")).pop(SERVER, None) is None:
            return text
        if not state["mcpServers"] and "mcpServers" in receipt["text"]:
            del state["mcpServers"]
        return json.dumps(state, indent=2, ensure_ascii=False)
    if "recall_tui" in text:
        raise RecallError(f"our lines in {receipt['path']} have been edited; remove them by hand")
    return text


def _refuse_if(taken: bool) -> None:
    if taken:
        raise RecallError(
            f"the host has tools named {SERVER!r} that we did not install; remove them first"
        )


def _receipt_file(host: str) -> Path:
    return Home.locate().root / "installed" / f"{host}.json"


def _receipt(host: str) -> Json:
    receipt = parse_json(_read(_receipt_file(host)) or "{}")
    refuse_newer(receipt.get("version", 0), "the record of what was installed")
    return receipt


def _read(path: Path) -> str:
    return path.read_bytes().decode(errors="surrogateescape") if path.exists() else ""


def _write(path: Path, text: str) -> None:
    target = path.resolve()
    with atomic.explained(f"write {path}", "check its permissions"):
        target.parent.mkdir(parents=True, exist_ok=True)
        mode = target.stat().st_mode & 0o777 if target.exists() else 0o600
        atomic.write_file(target, [text.encode(errors="surrogateescape")], mode)
