"""Evidence that a host is running on a session. Each host leaves a different trace.

Codex holds its file open. Claude Code registers its process with the session's id. The others
show only the folder that they work in, and pi even overwrites its own arguments.
"""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import orjson
import psutil

from recall_tui.core.history import About
from recall_tui.discovery.places import claude_home, pi_session_folder

_HOSTS = {
    "pi": "pi", "pi-coding-agent": "pi", "claude": "claude", "claude-code": "claude",
    "codex": "codex", "opencode": "opencode", ".opencode": "opencode", "dsh": "dsh",
}  # fmt: skip
_INTERPRETERS = ("node", "bun", "deno", "sh", "bash")
_CLOCK_SLACK = 2.0  # the start of a process is known only to about a second


@dataclass(frozen=True, slots=True)
class Owner:
    reason: str
    holds_open: bool = False  # its next records would go to the file that a write replaces


@dataclass(frozen=True, slots=True)
class Host:
    name: str
    pid: int
    cwd: str
    started: float
    arguments: tuple[str, ...]
    writing: frozenset[str]
    registered: str | None  # the session that Claude Code says this process is on


class Hosts(tuple[Host, ...]):
    """One scan of the processes, which then answers for any number of sessions."""

    @classmethod
    def running(cls, *claude_homes: Path) -> "Hosts":
        registry = _registry({claude_home(), *claude_homes})
        found = []
        for process in other_processes():
            with suppress(psutil.Error, OSError):
                session_id, since = registry.get(process.pid, (None, 0.0))
                # A killed Claude Code leaves its entry behind, and its pid may be used again.
                if session_id and process.create_time() > since + _CLOCK_SLACK:
                    session_id = None
                if name := "claude" if session_id else _host_name(process):
                    host = Host(
                        name, process.pid, process.cwd(), process.create_time(),
                        tuple(process.cmdline()[1:]), frozenset(_written_by(process)), session_id,
                    )  # fmt: skip
                    found.append(host)
        return cls(found)

    def owner(
        self, path: Path, format: str, session_id: str, cwd: str, modified: float, newest: bool
    ) -> Owner | None:
        """`newest` says that no other session of this host and folder was changed later."""
        for host in self:
            if host.name != format:
                continue
            if str(path) in host.writing:
                return Owner(f"{format} (pid {host.pid}) has it open for writing", True)
            if _is_given(host, path):
                return Owner(f"{format} (pid {host.pid}) is running on it")
            if host.registered:
                if host.registered == path.stem and _is_hosts_own(path, format, path.stem):
                    return Owner(f"{format} (pid {host.pid}) is running on it")
                continue
            named = bool(session_id) and session_id in host.arguments
            # A resumed pi writes nothing until its next prompt. Codex would hold the file.
            used = modified >= host.started or (newest and format == "pi")
            nearby = host.cwd == cwd and used and format != "codex"
            if (named or nearby) and _is_hosts_own(path, format, session_id):
                where = "on it" if named else "in its folder"
                return Owner(f"{format} (pid {host.pid}) is running {where}")
        return None


def owner(path: Path, format: str, about: About) -> Owner | None:
    """Unlike a scan for hosts, this also finds any other program that is writing to the file."""
    real = path.resolve()
    for process in other_processes():
        with suppress(psutil.Error, OSError):
            if _may_hold(process, real) and str(real) in _written_by(process):
                return Owner(f"{process.name()} (pid {process.pid}) has it open for writing", True)
    hosts = Hosts.running(*real.parents[2:3])
    modified, newest = time.time(), True
    with suppress(OSError):
        modified = real.stat().st_mtime
        siblings = real.parent.glob("*.jsonl") if hosts and format == "pi" else ()
        newest = all(other.stat().st_mtime <= modified for other in siblings)
    return hosts.owner(real, format, about.session_id, about.cwd, modified, newest)


def other_processes() -> Iterator[psutil.Process]:
    """Every scan starts here, so that tests can choose which processes there are."""
    for pid in psutil.pids():
        with suppress(psutil.Error):
            if pid != os.getpid():
                yield psutil.Process(pid)


def _registry(homes: set[Path]) -> dict[int, tuple[str | None, float]]:
    registry: dict[int, tuple[str | None, float]] = {}
    for file in (file for home in homes for file in home.glob("sessions/[0-9]*.json")):
        with suppress(OSError, ValueError, KeyError, TypeError):
            entry = orjson.loads(file.read_bytes())
            registry[int(file.stem)] = str(entry["sessionId"]), entry["startedAt"] / 1000
    return registry


def _host_name(process: psutil.Process) -> str | None:
    words = process.cmdline()[:2] or [""]
    program = Path(words[-1] if Path(words[0]).name in _INTERPRETERS else words[0])
    package = program.parts[-3:-1] if "node_modules" in program.parts else ()
    names = (program.stem, process.name(), *package)
    return next((_HOSTS[name] for name in names if name in _HOSTS), None)


def _may_hold(process: psutil.Process, path: Path) -> bool:
    """On Linux, the links alone rule out nearly every process, far faster than psutil does."""
    if not psutil.LINUX:
        return True
    with os.scandir(f"/proc/{process.pid}/fd") as descriptors:
        for descriptor in descriptors:
            with suppress(OSError):
                if os.readlink(descriptor) == str(path):  # noqa: PTH115
                    return True
    return False


def _written_by(process: psutil.Process) -> list[str]:
    files = process.open_files()
    if psutil.LINUX:
        return [file.path for file in files if file.mode != "r"]
    # Elsewhere the mode is not told, so our own readers are known by their name.
    ours = files and any("recall-tui" in word or "recall_tui" in word for word in process.cmdline())
    return [] if ours else [file.path for file in files]


def _is_given(host: Host, path: Path) -> bool:
    name = path.name
    return any(
        word.endswith(name) and (Path(host.cwd) / word.rpartition("=")[2]).resolve() == path
        for word in host.arguments
    )


def _is_hosts_own(path: Path, format: str, session_id: str) -> bool:
    """A copy has the session's id and folder too, but not its name and place."""
    if format == "opencode":
        return path.name == session_id
    folders = [folder.name for folder in path.parents[:4]]
    if format == "pi":
        placed = "sessions" in folders[1:2] or path.parent == pi_session_folder().resolve()
        return placed and path.stem.endswith(session_id)
    if format == "claude":
        return "projects" in folders[1:2] and path.stem == session_id
    return "sessions" in folders
