"""Evidence that a host is running on a session.

The best is a file held open, a session that the host has registered, or its name on the command
line. Failing those, a host that runs in the session's folder and has written to it is on it.
"""

import os
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from recall_tui import hosts
from recall_tui.core.history import SessionInfo
from recall_tui.hosts.host import Host
from recall_tui.store import posix

_INTERPRETERS = ("node", "bun", "deno", "sh", "bash")
_CLOCK_SLACK = 2.0  # the start of a process is known only to about a second
_STARTING_SECONDS = 3.0  # in which a host starts its servers


@dataclass(frozen=True, slots=True)
class Owner:
    reason: str
    holds_open: bool = False  # its next records would go to the file that a write replaces
    is_leaving: bool = False  # only the host's server is left, which lets go within a minute or so
    pid: int = 0


@dataclass(frozen=True, slots=True)
class HostProcess:
    host: Host
    pid: int
    cwd: str
    started: float
    arguments: tuple[str, ...]
    writing: frozenset[str]
    registered: str  # the id of the session that the host says this process is on

    def owner_of(
        self, path: Path, session_id: str, cwd: str, modified: float, newest: bool
    ) -> Owner | None:
        """`newest` says that no other session of this host and folder was changed later."""
        host, who = self.host, f"{self.host.name} (pid {self.pid})"
        if str(path) in self.writing:
            return Owner(f"{who} has it open for writing", holds_open=True, pid=self.pid)
        if self._was_given(path) or (self.registered and host.would_resume(path, self.registered)):
            return Owner(f"{who} is running on it", pid=self.pid)
        if self.registered:
            return None
        named = bool(session_id) and session_id in self.arguments
        in_use = modified >= self.started or (newest and host.resumes_silently)
        nearby = self.cwd == cwd and in_use and not host.holds_file_open
        if (named or nearby) and host.would_resume(path, session_id):
            return Owner(f"{who} is running {'on it' if named else 'in its folder'}", pid=self.pid)
        return None

    def _was_given(self, path: Path) -> bool:
        return any(
            word.endswith(path.name) and Path(self.cwd, word.rpartition("=")[2]).resolve() == path
            for word in self.arguments
        )


def running(among: Sequence[Host], path: Path | None = None) -> list[HostProcess]:
    """One scan of the processes, which then answers for any number of sessions."""
    by_program = {program: host for host in among for program in host.programs}
    registry = {pid: (host, one) for host in among for pid, one in host.registrations(path).items()}
    found = []
    for process in other_processes():
        with suppress(psutil.Error, OSError):
            host, session_id = None, ""
            if process.pid in registry:
                registrar, registration = registry[process.pid]
                # A killed host leaves its entry behind, and its pid may be used again.
                if process.create_time() <= registration.started + _CLOCK_SLACK:
                    host, session_id = registrar, registration.session_id
            if host := host or next(filter(None, map(by_program.get, _names(process))), None):
                host_process = HostProcess(
                    host, process.pid, process.cwd(), process.create_time(),
                    tuple(process.cmdline()[1:]), frozenset(_written_by(process)), session_id,
                )  # fmt: skip
                found.append(host_process)
    return found


def is_host(pid: int) -> bool:
    """By its name alone, which is much quicker than `running`."""
    with suppress(psutil.Error, OSError):
        names = _names(psutil.Process(pid))
        return any(name in host.programs for host in hosts.agents() for name in names)
    return False


def owner(path: Path, format: str, about: SessionInfo) -> Owner | None:
    """Unlike a scan for hosts, this also finds any other program that is writing to the file."""
    real, host = path.resolve(), hosts.named(format)
    for process in other_processes():
        with suppress(psutil.Error, OSError):
            if posix.may_have_open(process.pid, real) and str(real) in _written_by(process):
                reason = f"{process.name()} (pid {process.pid}) has it open for writing"
                return Owner(reason, True, _is_leaving(host, process, about.cwd), process.pid)
    processes = running([host], real)
    modified, newest = time.time(), True
    with suppress(OSError):
        modified = real.stat().st_mtime
        if processes and host.resumes_silently:
            newest = all(other.stat().st_mtime <= modified for other in real.parent.glob("*.jsonl"))
    owners = (
        one.owner_of(real, about.session_id, about.cwd, modified, newest) for one in processes
    )
    return next(filter(None, owners), None)


def possible_owner(path: Path, format: str, about: SessionInfo) -> Owner | None:
    """A host that leaves no trace of what it resumes may be on any session of its folder."""
    real, host = path.resolve(), hosts.named(format)
    if host.resumes_silently and host.would_resume(real, about.session_id):
        for process in running([host], real):
            if Path(process.cwd) == Path(about.cwd).resolve():
                who = f"{host.name} (pid {process.pid})"
                return Owner(f"{who} is running in its folder, and may have resumed it")
    return None


def environment(host: Host, path: Path) -> Mapping[str, str]:
    """The environment of the host that runs the session, or else ours, which a resume gets."""
    for pid, entry in host.registrations(path).items():
        with suppress(psutil.Error, OSError):
            if host.would_resume(path, entry.session_id):
                process = psutil.Process(pid)
                if process.create_time() <= entry.started + _CLOCK_SLACK:
                    return process.environ() or os.environ
    return os.environ


def started(pid: int) -> float:
    """When the process started, erring on the early side; 0 if it has gone."""
    with suppress(psutil.Error):
        return psutil.Process(pid).create_time() - _CLOCK_SLACK
    return 0


def has_command_since(pid: int, since: float, cwd: str) -> bool:
    """Whether a program that the host has started since then is running in the project."""
    with suppress(psutil.Error):
        host = psutil.Process(pid)
        since = max(since - _CLOCK_SLACK, host.create_time() + _STARTING_SECONDS)
        for child in host.children(recursive=True):
            with suppress(psutil.Error, OSError):
                if child.create_time() >= since and Path(child.cwd()).is_relative_to(cwd):
                    return True
    return False


def written_by_family(pid: int) -> set[str]:
    """The files that a process, or the program that it has started, has open for writing."""
    found: set[str] = set()
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        for member in (process, *(process.children() if _is_script(process) else ())):
            found.update(_written_by(member))
    return found


def other_processes() -> Iterator[psutil.Process]:
    """Every scan starts here, so that tests can choose which processes there are."""
    for pid in psutil.pids():
        with suppress(psutil.Error):
            if pid != os.getpid():
                yield psutil.Process(pid)


def _is_script(process: psutil.Process) -> bool:
    return any(Path(word).name in _INTERPRETERS for word in process.cmdline()[:1])


def _is_leaving(host: Host, holder: psutil.Process, cwd: str) -> bool:
    if not host.is_server(holder.cmdline()):
        return False
    servers = {holder.pid, *(child.pid for child in holder.children(recursive=True))}
    others = (one for one in running([host]) if one.pid not in servers)
    return not any(one.cwd == cwd and not host.is_server(one.arguments) for one in others)


def _names(process: psutil.Process) -> tuple[str, ...]:
    """What the process may be known by: its program or script, and that script's npm package."""
    words = process.cmdline()[:2] or [""]
    program = Path(words[-1] if Path(words[0]).name in _INTERPRETERS else words[0])
    package = program.parts[-3:-1] if "node_modules" in program.parts else ()
    return (program.stem, process.name(), *package)


def _written_by(process: psutil.Process) -> list[str]:
    files = process.open_files()
    if psutil.LINUX:
        return [file.path for file in files if file.mode != "r"]
    # Other systems do not tell the mode, so our own readers are known by their name.
    ours = files and any("recall-tui" in word or "recall_tui" in word for word in process.cmdline())
    return [] if ours else [file.path for file in files]
