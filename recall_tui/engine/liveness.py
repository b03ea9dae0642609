"""Evidence that a host is running on a session file."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import orjson
import psutil

from recall_tui.core.history import About

_INTERPRETERS = ("node", "bun", "deno", "sh", "bash")


@dataclass(frozen=True, slots=True)
class Owner:
    reason: str
    holds_open: bool = False  # its next records would go to the file that a write replaces


def owner(path: Path, format: str, about: About) -> Owner | None:
    real = path.resolve()
    found = None
    for process in _others():
        with suppress(psutil.Error, OSError):
            if _writes_to(process, real):
                return Owner(f"{process.name()} (pid {process.pid}) has it open for writing", True)
            if not found and _is_host(process, format) and _works_on(process, real, about):
                found = Owner(f"{format} (pid {process.pid}) is running on it")
    return found


def _others() -> Iterator[psutil.Process]:
    return (process for process in psutil.process_iter() if process.pid != os.getpid())


def _writes_to(process: psutil.Process, path: Path) -> bool:
    # Only Linux tells the mode; elsewhere our own readers are told apart by their name.
    return any(
        file.path == str(path)
        and getattr(file, "mode", "r" if "recall-tui" in " ".join(process.cmdline()) else "a")
        != "r"
        for file in process.open_files()
    )


def _is_host(process: psutil.Process, format: str) -> bool:
    words = process.cmdline()[:2] or [""]
    program = words[-1] if Path(words[0]).name in _INTERPRETERS else words[0]
    names = (Path(program).stem, process.name(), *Path(program).parts[-3:-1])
    return any(name in (format, f"{format}-code", f"{format}-coding-agent") for name in names)


def _works_on(process: psutil.Process, path: Path, about: About) -> bool:
    cwd, arguments = Path(process.cwd()), process.cmdline()[1:]
    if any(word.endswith(path.name) and (cwd / word).resolve() == path for word in arguments):
        return True
    # A copy has the session's id and folder too, but only the host's own file lies in its tree.
    if not {"projects", "sessions"} & set(path.parts):
        return False
    if len(path.parents) > 2:
        with suppress(OSError, ValueError, AttributeError):  # Claude Code registers its processes
            registered = orjson.loads(
                (path.parents[2] / "sessions" / f"{process.pid}.json").read_bytes()
            )
            return bool(registered.get("sessionId") == about.session_id)
    if about.session_id and about.session_id in arguments:
        return True
    newest = max(path.parent.glob(f"*{path.suffix}"), key=lambda other: other.stat().st_mtime)
    return (
        str(cwd) == about.cwd and newest == path and path.stat().st_mtime >= process.create_time()
    )
