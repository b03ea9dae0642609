"""What is known of each `run` while it lasts: its processes, and the sessions that it steers.

`run` makes the record, its proxy or the service keeps it up to date, and the TUI follows it.
It holds no address of a provider, since that may have a key in it.
"""

import os
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from recall_tui.store import live_state
from recall_tui.store.home import Home
from recall_tui.store.live_state import ProcessId
from recall_tui.store.settings.definitions import Mode

VARIABLE = "RECALL_RUN"  # holds the run's id, for the tools that its host starts


@dataclass(frozen=True, slots=True)
class HostRun:
    id: str
    host: str
    cwd: str
    mode: Mode
    process: ProcessId  # the host in the terminal
    proxy: ProcessId | None = None  # or the host's process, once its extension has called
    current: str = ""  # the path of the host's session; empty until that has a file
    sessions: tuple[str, ...] = ()  # all that it has been on, the latest last

    @property
    def is_served(self) -> bool:
        return self.proxy is not None and self.proxy.is_working()

    def moved_to(self, path: str) -> "HostRun":
        """`path` is empty for a session that has no file yet."""
        sessions = (*(one for one in self.sessions if one != path), *filter(None, [path]))
        return replace(self, current=path, sessions=sessions)

    def save(self) -> None:
        live_state.write_state(_file(self.id), msgspec.to_builtins(self))

    def remove(self) -> None:
        for file in (_file(self.id), lock_file(self.id)):
            file.unlink(missing_ok=True)


def read(id: str) -> HostRun | None:
    with suppress(msgspec.ValidationError):
        return msgspec.convert(live_state.read_state(_file(id)), HostRun)
    return None


def every() -> list[HostRun]:
    """Newest first, with those that a crash of the machine has left behind."""
    found = filter(None, (read(file.stem) for file in folder().glob("*.run")))
    return sorted(found, key=lambda run: -run.process.started)


def in_folder(cwd: Path | None) -> HostRun | None:
    """The newest run whose host is still in its terminal there."""
    here = (run for run in every() if cwd and run.cwd == os.fspath(cwd))
    return next((run for run in here if run.process.exists()), None)


def on_session(path: Path) -> HostRun | None:
    on_it = (
        run for run in every() if run.current and Path(run.current).resolve() == path.resolve()
    )
    return next((run for run in on_it if run.process.exists()), None)


def folder() -> Path:
    return Home.locate().live / "runs"


def lock_file(id: str) -> Path:
    return folder() / f"{id}.lock"


def settings_file(id: str) -> Path:
    """Where a launcher may put settings that the host reads."""
    return folder() / f"{id}.json"


def _file(id: str) -> Path:
    return folder() / f"{id}.run"
