"""`install` inserts one piece of text into one file of a host's, and `uninstall` takes it out.

Nothing else in the file is touched or copied. A receipt says what was inserted and created.
"""

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from recall_tui import hosts
from recall_tui.core.content import Json
from recall_tui.errors import RecallError
from recall_tui.hosts.launch import Launcher, parse_json
from recall_tui.store import atomic
from recall_tui.store.home import VERSION, Home, refuse_newer


@dataclass(frozen=True, slots=True)
class ConfigChange:
    path: Path
    text: str  # what is inserted or removed; empty if there is nothing to do


def install(host: str, dry_run: bool = False) -> ConfigChange:
    launcher = hosts.launcher(host)
    path = launcher.settings_file()
    old, earlier = _read(path), _receipt(host)
    if earlier and Path(earlier["path"]) != path:
        raise RecallError(f"the tools are installed in {earlier['path']}; uninstall them first")
    rest = _without(launcher, old, earlier) if earlier else old
    at, text = launcher.insertion(rest)
    if earlier and earlier["text"] == text and rest != old:
        return ConfigChange(path, "")
    if not dry_run:
        created = [str(place) for place in (path, *path.parents) if not place.exists()]
        receipt = {"path": str(path), "text": text, "created": earlier.get("created", created)}
        file = _receipt_file(host)
        Home.locate().prepare(file.parent)
        atomic.write_file(file, [json.dumps({"version": VERSION, **receipt}).encode()])
        _write(path, rest[:at] + text + rest[at:])
    return ConfigChange(path, text)


def uninstall(host: str, dry_run: bool = False) -> ConfigChange:
    launcher = hosts.launcher(host)
    receipt = _receipt(host)
    if not receipt:
        return ConfigChange(launcher.settings_file(), "")
    path = Path(receipt["path"])
    old = _read(path)
    new = _without(launcher, old, receipt)
    if not dry_run:
        if not new and str(path) in receipt["created"]:
            path.unlink(missing_ok=True)
            with suppress(OSError):  # a folder that the host has used since then stays
                for folder in receipt["created"][1:]:
                    Path(folder).rmdir()
        elif new != old:
            _write(path, new)
        _receipt_file(host).unlink()
    return ConfigChange(path, receipt["text"] if new != old else "")


def _without(launcher: Launcher, text: str, receipt: Json) -> str:
    if receipt["text"] in text:
        return text.replace(receipt["text"], "", 1)
    if (rewritten := launcher.without_tools(text, receipt["text"])) is not None:
        return rewritten
    if "recall_tui" in text:
        raise RecallError(f"our lines in {receipt['path']} have been edited; remove them by hand")
    return text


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
