"""`install` adds pieces of text to a host's files, and `uninstall` takes them out.

Nothing else in a file is touched or copied. A record says what was inserted and created.
"""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Literal

from recall_tui import hosts
from recall_tui.core.errors import RecallError
from recall_tui.hosts.config_files import parse_json, read_settings
from recall_tui.hosts.installer import ConfigAddition, Feature
from recall_tui.store import atomic, extensions
from recall_tui.store.home import Home, refuse_newer

_VERSION = 3  # 2 has fewer kinds of entry; 1 has one, for the tools, in place of the list


@dataclass(frozen=True, slots=True)
class FileChange:
    path: Path
    features: tuple[Feature, ...]
    text: str  # what is inserted or removed
    replaces: str  # the user's own text, which gives way to it or comes back


@dataclass(frozen=True, slots=True)
class ConfigChange:
    path: Path  # the file that has the tools
    changes: list[FileChange]

    @property
    def text(self) -> str:
        return "".join(change.text for change in self.changes if change.path == self.path)


@dataclass(frozen=True, slots=True)
class InstallRecord:
    """What `install` did for one addition, so that `uninstall` can take it back."""

    path: str
    text: str
    created: list[str]  # the file and the folders above it that were not there before
    feature: str = "tools"
    replaced: str = ""


@dataclass(slots=True)
class _Files:
    """The texts as they will be. None is written until all are known to work out."""

    texts: dict[Path, str] = field(default_factory=dict)

    def __getitem__(self, path: Path) -> str:
        if path not in self.texts:
            self.texts[path] = read_settings(path)
        return self.texts[path]

    def take_out(self, addition: ConfigAddition, record: InstallRecord) -> bool:
        path = Path(record.path)
        before = self[path]
        there = replace(addition, path=path)
        self.texts[path] = there.removed(before, record.text, record.replaced)
        return self.texts[path] != before


def install(host: str, dry_run: bool = False) -> ConfigChange:
    additions, earlier, files = hosts.installer_of(host).additions(), records(host), _Files()
    changes, entries = [], []
    for addition in additions:
        feature, path = addition.key, addition.path
        old = earlier.get(feature)
        if old and Path(old.path) != path:
            raise RecallError(f"recall-tui is installed in {old.path}", "uninstall it first")
        if old and state_of(addition, old) == "current":
            entries.append(old)
            continue
        if old:
            files.take_out(addition, old)
        rest = files[path]
        try:
            insertion = addition.insertion(rest)
        except RecallError as error:
            raise RecallError(f"{path}: {error.cause}", error.advice) from None
        _, text, replaces = insertion
        if text:
            files.texts[path] = insertion.applied_to(rest)
            created = [str(place) for place in (path, *path.parents) if not place.exists()]
            entries.append(
                InstallRecord(str(path), text, old.created if old else created, feature, replaces)
            )
            changes.append(FileChange(path, addition.features, text, replaces))
    if changes and not dry_run:
        file = _records_file(host)
        Home.locate().prepare(file.parent)
        extensions.prepare()
        content = {"version": _VERSION, "additions": list(map(asdict, entries))}
        atomic.write_file(file, [json.dumps(content).encode()])
        for path in dict.fromkeys(change.path for change in changes):
            _write(path, files[path])
    return ConfigChange(additions[0].path, changes)


def uninstall(host: str, dry_run: bool = False) -> ConfigChange:
    additions, entries, files = hosts.installer_of(host).additions(), records(host), _Files()
    changes = [
        FileChange(Path(entry.path), addition.features, entry.text, entry.replaced)
        for addition in reversed(additions)
        if (entry := entries.get(addition.key)) and files.take_out(addition, entry)
    ]
    if entries and not dry_run:
        created = {Path(place) for entry in entries.values() for place in entry.created}
        for path, text in files.texts.items():
            if text.strip() in ("", "{}") and path in created:
                path.unlink(missing_ok=True)
            elif text != read_settings(path):
                _write(path, text)
        for folder in sorted(created - files.texts.keys(), reverse=True):
            with suppress(OSError):  # a folder that the host has used since then stays
                folder.rmdir()
        _records_file(host).unlink()
    tools = entries.get("tools")
    return ConfigChange(Path(tools.path) if tools else additions[0].path, changes[::-1])


def state_of(
    addition: ConfigAddition, record: InstallRecord
) -> Literal["current", "outdated", "removed"]:
    """An addition is outdated if `install` would now write something else."""
    settings = read_settings(addition.path)
    rest = addition.removed(settings, record.text, record.replaced)
    if rest == settings:
        return "removed"
    fresh = addition.insertion(rest)
    is_current = fresh.text == record.text or addition.same(fresh.applied_to(rest), settings)
    return "current" if is_current else "outdated"


def records(host: str) -> dict[str, InstallRecord]:
    stored = parse_json(read_settings(_records_file(host)) or "{}")
    refuse_newer(stored.pop("version", 0), "the record of what was installed", _VERSION)
    try:
        listed = stored.get("additions", [stored] if stored else [])
        entries = (InstallRecord(**entry) for entry in listed)
        return {entry.feature: entry for entry in entries}
    except TypeError:
        raise RecallError(f"{_records_file(host)} is damaged", "move it away") from None


def _records_file(host: str) -> Path:
    return Home.locate().root / "installed" / f"{host}.json"


def _write(path: Path, text: str) -> None:
    target = path.resolve()
    with atomic.explained(f"write {path}", "check its permissions"):
        target.parent.mkdir(parents=True, exist_ok=True)
        mode = target.stat().st_mode & 0o777 if target.exists() else 0o600
        atomic.write_file(target, [text.encode(errors="surrogateescape")], mode)
