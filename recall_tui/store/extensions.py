"""The small files that tell a host's extension what to steer, and us where an extension is.

They let a session with no plan do without any process of ours. Their other side is
`hosts/steering.js`. A session's *name* is its file's, without the ending, or else its id.

`attached/NAME` says which process is on the session, and `attached/NAME.asking` that it waits for a
permission. `planned/NAME` is empty, unless a request has gone out without the service.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import orjson
import psutil

from recall_tui.store.home import Home
from recall_tui.store.ledger import planned_sessions

NO_CALLS = "no-calls"
_NAME = re.compile(r"\w[\w.-]{0,200}", re.ASCII)
_CLOCK_SECONDS = 2.0  # how far a process's start time may be off


@dataclass(frozen=True, slots=True)
class Attachment:
    """A running host whose extension sees the requests of a session."""

    pid: int
    mode: str  # that of its `run`, if it has one
    failure: str  # why the service did not render the latest request
    since: float


def attached_file(name: str) -> Path:
    return Home.locate().live / "attached" / name


def attachment(name: str, path: Path | None = None) -> Attachment | None:
    """With `path`, None if the host is on another file of that name."""
    with suppress(OSError, ValueError, KeyError, TypeError, psutil.Error):
        file = attached_file(name)
        stored, written = orjson.loads(file.read_bytes()), file.stat().st_mtime
        if path and stored.get("file") and Path(stored["file"]).resolve() != path.resolve():
            return None
        host = psutil.Process(stored["pid"])
        # A process that began after the file was written has only been given the same pid.
        if host.create_time() < written + _CLOCK_SECONDS and host.status() != psutil.STATUS_ZOMBIE:
            return Attachment(host.pid, stored.get("mode", ""), stored.get("failure", ""), written)
    return None


def is_asking(path: Path) -> bool:
    """Whether a running host has asked the person for a permission, and has no answer yet."""
    return bool(attachment(f"{path.stem}.asking"))


def has_rendered(path: Path) -> bool:
    """Whether the requests of this session leave its host with the plan in them."""
    return (Home.locate().live / "planned" / path.stem).exists() and bool(
        attachment(path.stem, path)
    )


def prepare() -> Path:
    """Make the folders that an extension writes to. Gives that of the planned sessions."""
    home = Home.locate()
    home.prepare(home.live / "attached")
    if not (planned := home.live / "planned").is_dir():
        home.prepare(planned)
        mark_planned(path.stem for path in planned_sessions(home))  # those of an earlier release
    return planned


def mark_planned(names: Iterable[str]) -> None:
    """Have extensions send us the requests of these sessions.

    The id of a call, or `NO_CALLS`, stands for a fork that begins as a planned session does.
    """
    folder = prepare()
    for name in filter(_NAME.fullmatch, names):
        if not (folder / name).exists():
            (folder / name).touch(0o600)


def take_missed(name: str) -> bool:
    """Whether a request has gone out without the service since this was last asked."""
    mark = Home.locate().live / "planned" / name
    with suppress(OSError):
        if mark.read_text() == "missed":
            mark.write_text("logged")  # and not empty, since the service has yet to hear of it
            return True
    return False


def forget_ended() -> None:
    """Remove what hosts that were killed have left behind."""
    for file in attached_file("").glob("*"):
        with suppress(OSError):
            if file.stat().st_size and not attachment(file.name):  # an empty one is being written
                file.unlink()
