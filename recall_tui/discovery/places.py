"""Where each host keeps its sessions. Only names are read here, never a file."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

_UUID_LENGTH = 36
_DSH_LOG = re.compile(r"session(?:\.v(\d+))?\.jsonl(?:\.zstd)?")


class Place(NamedTuple):
    host: str
    id: str
    path: str
    subagent: bool = False  # where the name alone tells


def claude_home() -> Path:
    return _folder("CLAUDE_CONFIG_DIR", "~/.claude")


def codex_home() -> Path:
    return _folder("CODEX_HOME", "~/.codex")


def pi_session_folder() -> Path:
    """The one folder in which pi has been told to keep every session, or else their root."""
    return _folder("PI_CODING_AGENT_SESSION_DIR", str(_pi_root()))


def session_files(host: str | None = None, subagents: bool = False) -> Iterator[Place]:
    for name, places in {"claude": _claude, "pi": _pi, "codex": _codex, "dsh": _dsh}.items():
        if host in (None, name):
            yield from (place for place in places() if subagents or not place.subagent)
    if subagents and host in (None, "claude"):
        for path in claude_home().glob("projects/*/*/subagents/**/*.jsonl"):
            yield Place("claude", path.stem, str(path), True)


def _claude() -> Iterator[Place]:
    for stem, path in _logs(claude_home() / "projects", depth=1):
        yield Place("claude", stem, path, stem.startswith("agent-"))


def _pi() -> Iterator[Place]:
    for root in dict.fromkeys([_pi_root(), pi_session_folder()]):
        for stem, path in _logs(root, depth=1):
            yield Place("pi", stem.rpartition("_")[2], path)


def _codex() -> Iterator[Place]:
    for folder in ("sessions", "archived_sessions"):
        for stem, path in _logs(codex_home() / folder, depth=3):
            yield Place("codex", stem[-_UUID_LENGTH:], path)


def _dsh() -> Iterator[Place]:
    for project in _entries(_folder("DSH_HOME", "~/.dsh") / "sessions"):
        for session in _entries(project.path):
            # A migration leaves the older versions beside the current one.
            logs = ((_DSH_LOG.fullmatch(log.name), log.path) for log in _entries(session.path))
            if versions := [(int(match[1] or 0), path) for match, path in logs if match]:
                yield Place("dsh", session.name, max(versions)[1])


def _pi_root() -> Path:
    return _folder("PI_CODING_AGENT_DIR", "~/.pi/agent") / "sessions"


def _folder(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or default).expanduser().absolute()


def _logs(folder: Path | str, depth: int) -> Iterator[tuple[str, str]]:
    for entry in _entries(folder):
        if entry.name.endswith(".jsonl"):
            if entry.is_file():
                yield entry.name.removesuffix(".jsonl"), entry.path
        elif depth:
            yield from _logs(entry.path, depth - 1)


def _entries(folder: Path | str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return list(entries)
    except OSError:
        return []
