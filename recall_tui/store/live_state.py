"""What a proxy and the other doors tell each other about a session, through small files.

The proxy writes its presence, its notes and any refusal, and anyone may write the mode.
"""

import hashlib
import os
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import cast, get_args

import orjson
import psutil

from recall_tui.core.content import Json
from recall_tui.errors import RecallError
from recall_tui.settings.definitions import Mode
from recall_tui.store import atomic
from recall_tui.store.home import VERSION, Home

MODES: tuple[Mode, ...] = get_args(Mode)

_FOLDER = "live"
_REFUSAL_SECONDS = 24 * 3600


@dataclass(frozen=True, slots=True)
class Notice:
    """Why the latest request did not carry the whole plan."""

    text: str
    failed: bool  # it went out as the host made it; otherwise only some of the plan was left out
    since: float  # seconds since the epoch; the same while the cause is


@dataclass(frozen=True, slots=True)
class Refusal:
    """A provider's answer to a request that we had changed. Hosts may retry without a word."""

    cause: str
    time: float  # seconds since the epoch


@dataclass(frozen=True, slots=True)
class Presence:
    """A running proxy that renders this session's plan into the host's requests."""

    pid: int
    notice: Notice | None


@dataclass(frozen=True, slots=True)
class LiveState:
    """The files of the session at `path`."""

    path: Path
    default_mode: Mode = "manual"

    def presence(self) -> Presence | None:
        return _presence(_read(self._file("proxy")))

    def announce(self, text: str = "", failed: bool = False) -> None:
        """Say that this process steers the session, with a notice if there is `text`."""
        notice = Notice(text, failed, time.time()) if text else None
        process = {"pid": os.getpid(), "started": psutil.Process().create_time()}
        _write(self._file("proxy"), {**process, "path": str(self.path.resolve()), "notice": notice})

    def is_ours(self) -> bool:
        """Whether this process was the last to announce itself."""
        return _read(self._file("proxy")).get("pid") == os.getpid()

    def withdraw(self) -> None:
        if self.is_ours():
            self._file("proxy").unlink(missing_ok=True)

    def refusal(self) -> Refusal | None:
        """The latest, for a day, whether or not the proxy still runs."""
        match _read(self._file("refusal")):
            case {"cause": str(cause), "time": float(at)} if time.time() - at < _REFUSAL_SECONDS:
                return Refusal(cause, at)
        return None

    def record_refusal(self, cause: str) -> None:
        _write(self._file("refusal"), {"cause": cause, "time": time.time()})

    def mode(self) -> Mode:
        """The mode chosen for this session, or else the one in the settings."""
        chosen = _read(self._file("mode")).get("mode")
        return cast(Mode, chosen) if chosen in MODES else self.default_mode

    def set_mode(self, chosen: Mode) -> None:
        """It holds from the next request on, and after a resume."""
        if chosen not in MODES:
            raise RecallError(f"{chosen!r} is no mode; choose one of {', '.join(MODES)}")
        _write(self._file("mode"), {"mode": chosen})

    def notes(self) -> dict[str, str]:
        """The texts that a proxy has added, each by the key of the message that it follows."""
        return dict(_read(self._file("notes")).get("notes", {}))

    def save_notes(self, notes: dict[str, str]) -> None:
        _write(self._file("notes"), {"notes": notes})

    def _file(self, kind: str) -> Path:
        name = hashlib.sha256(os.fsencode(self.path.resolve())).hexdigest()[:20]
        return Home.locate().root / _FOLDER / f"{name}.{kind}"


def steered() -> dict[Path, Presence]:
    """Every session that a running proxy steers."""
    stored = map(_read, (Home.locate().root / _FOLDER).glob("*.proxy"))
    return {Path(one["path"]): found for one in stored if (found := _presence(one))}


def _presence(stored: Json) -> Presence | None:
    with suppress(psutil.Error, KeyError, TypeError, ValueError):
        if psutil.Process(stored["pid"]).create_time() == stored["started"]:
            return Presence(stored["pid"], Notice(**stored["notice"]) if stored["notice"] else None)
    return None


def _read(file: Path) -> Json:
    with suppress(OSError, ValueError):
        stored = orjson.loads(file.read_bytes())
        if isinstance(stored, dict) and stored.get("version") == VERSION:
            return stored
    return {}


def _write(file: Path, values: Json) -> None:
    with atomic.explained(f"write {file}", "check RECALL_HOME"):
        Home.locate().prepare(file.parent)
        atomic.write_file(file, [orjson.dumps({"version": VERSION, **values})])
